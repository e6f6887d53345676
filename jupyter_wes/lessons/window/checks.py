"""The checks of lesson 1's exercises."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.accounting import count_categories
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.lessons.kit.exercises import NotYetError, checked, expect
from jupyter_wes.lessons.kit.tables import Remark
from jupyter_wes.lessons.window.rehearsal import click_project, rehearse
from jupyter_wes.lessons.window.samples import MYSTERY
from jupyter_wes.lessons.window.tokenizing import source, tokens_in
from jupyter_wes.llm.messages import ToolResult

# The window, the reserve, the first request, and what a round adds.
_BUDGETS = (
    (32_000, 4_000, 6_500, 1_000),
    (200_000, 16_000, 5_500, 3_000),
    (10_000, 2_000, 4_000, 1_000),
    (8_000, 4_000, 4_000, 500),
    (8_000, 4_000, 6_500, 500),
)
_WANTED = "Context.fail"
_SLACK = 2  # A call may return this many times the tokens of the function itself.


def check_ranking(answer: Any) -> Remark:
    def test(names: Any) -> str:
        is_complete = isinstance(names, list | tuple) and sorted(map(str, names)) == sorted(MYSTERY)
        expect(is_complete, f"Give a list with each of these once: {', '.join(MYSTERY)}.")
        tokens = {name: len(tokens_in(MYSTERY[name])) for name in names}
        for first, second in pairwise(names):
            hint = "Length in characters is a poor guide: ask how often a tokenizer has met such text."
            expect(tokens[first] <= tokens[second], f"Look again at {first} and {second}. {hint}")
        return f"In tokens: {', '.join(f'{name} {size}' for name, size in tokens.items())}. {source()}"

    return checked(answer, test)


def check_rounds_that_fit(answer: Any) -> Remark:
    def test(rounds_that_fit: Callable[..., Any]) -> str:
        for budget in _BUDGETS:
            window, _, first, added = budget
            given, right = rounds_that_fit(*budget), _fitting(*budget)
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
        with open_graph(click_project()) as graph:
            symbol = graph.find(_WANTED)[-1]
        text = (click_project().root / symbol.path).read_text("utf-8")
        function = "\n".join(text.split("\n")[symbol.start_line - 1 : symbol.end_line])
        try:
            turn = rehearse("What does it raise?", [call], budget=1)
        except WesError as error:
            raise NotYetError(str(error)) from None
        count, (result,) = turn.model.count, turn.prompts[-1].entries[-1].message.blocks
        spent = count_categories(turn.prompts[-1], count)["tool_results"]
        said = f"Your call returned {spent:,} {turn.counted}"
        is_whole = isinstance(result, ToolResult) and function in result.text
        expect(is_whole, f"{said}, but not the whole of {_WANTED}. Which tool takes a function's name?")
        expect(spent <= _SLACK * count(function), f"{said}, most of them other code. Ask for less.")
        return f"{said}. Its whole file has {count(text):,}."

    return checked(answer, test)
