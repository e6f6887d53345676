"""A rehearsed turn on click's source: its requests by category and by item, their growth, and the answer's room."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from jupyter_wes import WesError
from jupyter_wes.lessons.kit.counting import DEFAULT_BUDGET, Tokenizer, as_sent
from jupyter_wes.lessons.kit.display import BLUE, GREY, RED, Picture, Remark, Slider, Sliders, Summarized, Table, figure
from jupyter_wes.lessons.kit.exercises import NotYetError, checked, expect, within
from jupyter_wes.lessons.kit.project import click_project
from jupyter_wes.lessons.kit.rehearsal import READING_TOOLS, Call, rehearse_turn
from jupyter_wes.lessons.kit.requests import Category, Request, reserved_for_answer

_MOST_CALLS = 60
_LARGEST_BUDGET = 100_000
_MOST_ITEMS = 1000
_LEAST_LABELLED = 0.04  # Of the tallest bar. Thinner layers have no room for a label.
_WINDOWS = (4_096, 8_192, 12_288, 16_384, 24_576, 32_768, 65_536, 131_072, 200_000, 1_000_000)
_OUTPUTS = (500, 1_000, 2_000, 3_000, 4_000, 8_000, 16_000, 32_000)

# For the exercises: the window, the reserve, the first request, and what a round adds.
_BUDGETS = (
    (32_000, 4_000, 6_500, 1_000),
    (200_000, 16_000, 5_500, 3_000),
    (10_000, 2_000, 4_000, 1_000),
    (8_000, 4_000, 4_000, 500),
    (8_000, 4_000, 6_500, 500),
)
_WANTED = "Context.fail"
_SLACK = 2  # A call may return this many times the tokens of the function itself.


@dataclass(frozen=True, repr=False)
class Rehearsal(Summarized):
    """`requests` has the first one, and one more after each call."""

    question: str
    requests: Sequence[Request]
    tokenizer: Tokenizer

    def summary(self) -> Remark:
        about = f"about {click_project().name}, and sent nothing."
        if len(self.requests) == 1:
            return Remark(f"Wes built one request {about}")
        script = "The tools really ran, but a script chose the calls, not a model."
        return Remark(f"Wes built {len(self.requests)} requests {about} {script}")


def rehearse(question: str, calls: Sequence[Call] = (), budget: int = DEFAULT_BUDGET) -> Rehearsal:
    """`budget` is the most tokens of code that go with the question. Nothing is compacted."""
    if not isinstance(question, str) or not question.strip():
        raise WesError("Give a question, as a string.")
    if not isinstance(calls, list | tuple) or len(calls) > _MOST_CALLS:
        raise WesError(f"Give the calls as a list of at most {_MOST_CALLS}.")
    script = list(map(_checked_call, calls))
    budget = within("budget", budget, 1, _LARGEST_BUDGET)
    tokenizer = Tokenizer.at_hand()
    requests = rehearse_turn(click_project(), question, script, budget, tokenizer.count)
    return Rehearsal(as_sent(question), requests, tokenizer)


def _checked_call(call: object) -> Call:
    match call:
        case (str(name), dict(arguments)) if name in READING_TOOLS:
            return name, arguments
        case (str(name), dict()):
            raise WesError(f"The lesson runs only {', '.join(READING_TOOLS)}, and not {name}.")
    raise WesError(f'A call is a tool and its arguments, such as ("search", {{"text": "echo"}}), not {call!r}.')


def take_apart(turn: Rehearsal) -> Picture:
    """Its last request."""
    tokens = turn.requests[-1].by_category()
    total = sum(tokens.values())
    asked = turn.tokenizer.count(turn.question)
    drawing, axes = figure(height=2.9)
    labels = [category.label for category in tokens]
    bars = axes.barh(labels, list(tokens.values()), 0.7, color=[category.colour for category in tokens])
    axes.bar_label(bars, [f"{size:,}" for size in tokens.values()], padding=4)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_xlabel(turn.tokenizer.unit.capitalize())
    headline = f"The question is {asked:,} of the request's {total:,} tokens ({asked / total:.1%})"
    axes.set_title(headline, loc="left")
    return Picture.of(drawing, f"{headline}. {_listed(tokens)}, in {turn.tokenizer.unit}.")


def largest_items(turn: Rehearsal, top: int = 8) -> Table:
    top = within("top", top, 1, _MOST_ITEMS)
    parts = sorted(turn.requests[-1].parts(), key=lambda part: -part.tokens)
    total = sum(part.tokens for part in parts)
    rows = [
        (part.label, part.category.label, "fixed" if part.is_fixed else "accumulating", part.tokens)
        for part in parts[:top]
    ]
    if rest := parts[top:]:
        rows.append((f"{len(rest)} smaller items", "", "", sum(part.tokens for part in rest)))
    return Table(
        ("Item", "Category", "Kind", "Tokens", "Share"),
        [(*row, f"{row[-1] / total:.0%}") for row in rows],
        f"The last request, in {turn.tokenizer.unit}.",
    )


def growth(turn: Rehearsal) -> Picture:
    requests = [request.by_category() for request in turn.requests]
    fixed = sum(part.tokens for part in turn.requests[0].parts() if part.is_fixed)
    last = requests[-1]
    total = sum(last.values())
    drawing, axes = figure(height=3.8)
    bottoms = [0] * len(requests)
    for category in last:
        sizes = [request[category] for request in requests]
        axes.bar(range(1, len(requests) + 1), sizes, 0.8, bottom=bottoms, color=category.colour)
        if sizes[-1] > _LEAST_LABELLED * total and not category.is_fixed:
            _label(axes, bottoms[-1] + sizes[-1] / 2, f"{category.label}: {sizes[-1]:,}")
        bottoms = [bottom + size for bottom, size in zip(bottoms, sizes, strict=True)]
    axes.axhline(fixed, color="black", linewidth=0.8, linestyle="--")
    _label(axes, fixed / 2, f"Fixed (system, tools): {fixed:,}")
    _mark_rounds(axes, turn, "Round (the calls are scripted)")
    largest = max(last, key=last.__getitem__)
    headline = f"{largest.label}: {last[largest] / total:.0%} of request {len(requests)}"
    headline += f". The fixed part: {fixed / total:.0%}"
    axes.set_title(headline, loc="left")
    return Picture.of(drawing, f"{headline}. {_listed(last)}, in {turn.tokenizer.unit}.")


def room_for_output(turn: Rehearsal) -> Sliders:
    return Sliders(
        partial(_draw_room, turn),
        window=Slider("Window", _WINDOWS, 12_288),
        max_output=Slider("Longest answer wanted", _OUTPUTS, 3_000),
    )


def _draw_room(turn: Rehearsal, window: int, max_output: int) -> Picture:
    """The same requests, as Wes would measure them against another window."""
    used = [request.tokens for request in turn.requests]
    reserved = reserved_for_answer(window, max_output)
    rounds = range(1, len(used) + 1)
    drawing, axes = figure(height=3.6)
    axes.bar(rounds, used, 0.8, color=BLUE, label="The request")
    label = f"Kept for the answer: {reserved:,}"
    axes.bar(rounds, [reserved] * len(used), 0.8, bottom=used, color=GREY, alpha=0.45, label=label)
    axes.axhline(window, color=RED)
    _label(axes, window, f"Window: {window:,}", color=RED)
    _mark_rounds(axes, turn, "Round")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    kept = f"Wes keeps {reserved:,} tokens for the answer"
    kept += ", the most that it grants in a window of this size." if reserved < max_output else "."
    return Picture.of(drawing, f"{kept} {_room_left(used, reserved, window)}")


def _room_left(used: Sequence[int], reserved: int, window: int) -> str:
    for number, size in enumerate(used, 1):
        if size + reserved >= window:
            alone = ", although the request alone would fit" if size <= window else ""
            return f"Round {number} is the first without that much room{alone}."
    return f"Every request fits, the last with {window - used[-1] - reserved:,} tokens to spare."


def _label(axes: Any, height: float, text: str, **style: Any) -> None:
    axes.text(1.005, height, text, transform=axes.get_yaxis_transform(), va="center", **style)


def _mark_rounds(axes: Any, turn: Rehearsal, label: str) -> None:
    axes.locator_params(axis="x", integer=True, nbins=15, min_n_ticks=1)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel=label, ylabel=turn.tokenizer.unit.capitalize(), xlim=(0.4, len(turn.requests) + 0.6))


def _listed(tokens: Mapping[Category, int]) -> str:
    return ", ".join(f"{category.label} {size:,}" for category, size in tokens.items())


def check_rounds_that_fit(answer: Any) -> Remark:
    def test(rounds_that_fit: Callable[..., Any]) -> str:
        for budget in _BUDGETS:
            window, _, first, added = budget
            given = rounds_that_fit(*budget)
            right = _fitting(*budget)
            said = f"rounds_that_fit{budget} gave {given!r}."
            expect(given == int(given), f"{said} Only whole requests can be sent.")
            expect(given >= 0, f"{said} If even the first request is too large, none fits.")
            if given != right:
                expect(given != _fitting(window, 0, first, added), f"{said} Leave room for the answer.")
                expect(given != right - 1, f"{said} The first request counts, and so does one that fits exactly.")
                raise NotYetError(f"{said} Request n holds first + (n - 1) * added tokens.")
        window, _, first, added = _BUDGETS[0]
        return (
            f"A window of {window:,} holds {_fitting(*_BUDGETS[0])} such requests, "
            f"and not the {_fitting(window, 0, first, added)} that it seems to without the reserve."
        )

    return checked(answer, test)


def _fitting(window: int, reserved: int, first: int, added: int) -> int:
    return len(range(first, window - reserved + 1, added))


def check_cheap_call(answer: Any) -> Remark:
    def test(call: Any) -> str:
        project = click_project()
        path, _, first, last = [each for each in project.definitions() if each.name == _WANTED][-1].span
        text = (project.root / path).read_text("utf-8")
        function = "\n".join(text.split("\n")[first - 1 : last])
        try:
            turn = rehearse("What does it raise?", [call], budget=1)
        except WesError as error:
            raise NotYetError(str(error)) from None
        count = turn.tokenizer.count
        (result,) = turn.requests[-1].tool_results()
        said = f"Your call returned {count(result):,} {turn.tokenizer.unit}"
        expect(function in result, f"{said}, but not the whole of {_WANTED}. Which tool takes a function's name?")
        expect(count(result) <= _SLACK * count(function), f"{said}, most of them other code. Ask for less.")
        return f"{said}. Its whole file has {count(text):,}."

    return checked(answer, test)
