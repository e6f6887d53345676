"""Recall against the budget on any folder: for Wes's slice, and for the plain lines around the function.

The questions are a seeded sample, each with the code that its slice should hold. Nothing is written into the folder.
"""

import os
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from posixpath import splitext
from statistics import mean
from typing import Any

from jupyter_wes import IndexSummary, WesError
from jupyter_wes.lessons.kit.counting import Count, Tokenizer, counting_note
from jupyter_wes.lessons.kit.display import BLUE, GREY, Picture, Remark, Summarized, Table, figure, footnote
from jupyter_wes.lessons.kit.exercises import checked, expect, plain, within
from jupyter_wes.lessons.kit.project import Definition, ScratchProject, Span, click_project
from jupyter_wes.lessons.kit.recordings import Recording

RECORDING = "commit_recall"
MAX_FILES = 3000
MAX_BYTES = 30_000_000
_INSTEAD = "Set FOLDER to another folder, or to None for the example."
_BUDGETS = (250, 500, 1000, 2000, 4000, 8000)
_MAX_QUESTIONS = 200
_FEWEST_COMMITS = 5
_CHANGED = range(2, 9)  # Functions in a commit. One that changes more is seldom about one thing.
_NEEDS_LISTED = 2
_FEW_QUESTIONS = 10
# For the exercise: a curve, a share, and the hint for whoever gets it wrong.
_CURVES = (
    ({500: 0.2, 1000: 0.95, 2000: 1.0}, 0.9, "Give the smallest budget that is enough, not its recall."),
    ({500: 0.2, 1000: 0.85, 2000: 0.92}, 0.9, "The share is of the curve's best recall, which may be below 1."),
    ({500: 0.25, 1000: 0.5, 2000: 1.0}, 0.5, "A recall that just reaches the share is enough."),
    ({500: 0.5, 1000: 0.8, 2000: 0.5}, 1.0, "The best recall need not be the last."),
)


class FolderError(WesError):
    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [str(self)]


@dataclass(frozen=True, repr=False)
class Project(Summarized):
    """`endings` counts its source files, the commonest first."""

    code: ScratchProject
    endings: tuple[tuple[str, int], ...]
    index: IndexSummary

    @property
    def name(self) -> str:
        return self.code.name

    def summary(self) -> Remark:
        kinds = ", ".join(f"{count:,} {ending}" for ending, count in self.endings)
        told = [f"{self.name}: {self.index.symbols:,} symbols and {self.index.edges:,} edges. Source files: {kinds}."]
        if [ending for ending, _ in self.endings] == [".ipynb"]:
            told.append("It has only notebooks, so the questions are about the functions and variables of their cells.")
        if skipped := self.index.skipped:
            told.append(f"Files skipped: {len(skipped):,}, such as {skipped[0].path} ({skipped[0].reason}).")
        return Remark(" ".join(told))


def open_project(folder: str | os.PathLike[str] | None = None) -> Project:
    """None stands for a copy of click. A folder that cannot be measured says why."""
    code = click_project() if folder is None else ScratchProject(_existing(folder))
    endings = _source_endings(code)
    index = code.index()
    if not index.files:
        why = f" {index.skipped[0].path}: {index.skipped[0].reason}." if index.skipped else ""
        raise FolderError(f"No source file in {code.root} could be read.{why} {_INSTEAD}")
    return Project(code, tuple(endings.most_common()), index)


def _existing(folder: str | os.PathLike[str]) -> Path:
    try:
        root = Path(folder).expanduser().resolve()
        is_file = root.is_file()
        is_empty = root.is_dir() and not any(root.iterdir())
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise FolderError(f"Cannot open {folder!r}: {error}. {_INSTEAD}") from None
    if is_file:
        raise FolderError(f"{root} is a file. Set FOLDER to the folder of its project.")
    if not root.is_dir():
        escapes = "" if str(folder).isprintable() else ' Write a Windows path with an r before it, as r"C:\\temp".'
        raise FolderError(f"There is no folder {root}.{escapes} {_INSTEAD}")
    if is_empty:
        raise FolderError(f"{root} is empty. {_INSTEAD}")
    return root


def _source_endings(code: ScratchProject) -> Counter[str]:
    """Stops at the limits, before anything is read."""
    endings = Counter[str]()
    total = 0
    for path, size in code.source_files():
        endings[splitext(path)[1].lower()] += 1
        total += size
        if endings.total() > MAX_FILES or total > MAX_BYTES:
            raise FolderError(
                f"{code.root} is too large for this lesson, which takes up to {MAX_FILES:,} source files and "
                f"{MAX_BYTES // 1_000_000} MB of source. Set FOLDER to one project, or to one of its subfolders."
            )
    if not endings:
        raise FolderError(
            f"{code.root} has no Python, TypeScript, JavaScript, Java, R or Julia code and no notebook, "
            f"outside what is ignored. {_INSTEAD}"
        )
    return endings


@dataclass(frozen=True)
class Question:
    about: Definition
    needs: tuple[Span, ...]

    @property
    def text(self) -> str:
        return f"What breaks if I change `{self.about.full_name}`?"

    def recall(self, shown: Iterable[Span]) -> float:
        """The share of the needs of which at least half of the lines are shown."""
        lines = {(span.path, span.cell, line) for span in shown for line in range(span.first, span.last + 1)}
        held = [
            2 * sum((path, cell, line) in lines for line in range(first, last + 1)) > last - first
            for path, cell, first, last in self.needs
        ]
        return sum(held) / len(held)


def _about_callers(code: ScratchProject, count: int, seed: int) -> list[Question]:
    """Each needs the lines of the calls that the graph confirms. Notebooks' variables make up for too few functions."""
    definitions = code.definitions()
    random.Random(seed).shuffle(definitions)
    functions = [each for each in definitions if each.is_function and not each.is_test]
    variables = [each for each in definitions if each.is_variable and not each.is_test]
    questions = []
    for definition in (*functions, *variables):
        if calls := code.confirmed_calls(definition):
            questions.append(Question(definition, tuple(calls)))
        if len(questions) == count:
            break
    return questions


def about_commits(code: ScratchProject, count: int, seed: int) -> list[Question]:
    """Each names one function that a real commit changed, and needs the others, as they are today."""
    groups = [group for group in code.changed_together() if len(group) in _CHANGED]
    chance = random.Random(seed)
    questions = []
    for group in chance.sample(groups, min(count, len(groups))):
        about = chance.choice(group)
        needs = tuple(other.span._replace(first=other.line) for other in group if other != about)
        questions.append(Question(about, needs))
    return questions


@dataclass(frozen=True)
class Curve:
    """Means over the questions, by budget. `tokens` is what the slices took of it."""

    recall: dict[int, float]
    nearby: dict[int, float]
    tokens: dict[int, int]
    questions: int


@dataclass(frozen=True)
class Measured(Curve):
    project: Project = field(repr=False)
    sample: Sequence[Question] = field(repr=False)
    seed: int


def recall_curve(project: Project, questions: int = 16, seed: int = 0) -> Measured:
    """The truth is the graph's own callers."""
    questions = within("questions", questions, most=_MAX_QUESTIONS)
    sample = _about_callers(project.code, questions, plain(seed))
    if not sample:
        raise FolderError(
            f"Outside its tests, {project.name} has no function that other code calls and no variable that another "
            "cell uses, so there is nothing to ask about. Set FOLDER to a larger project, or to None for the example."
        )
    return Measured(**vars(_measure(project.code, sample)), project=project, sample=sample, seed=seed)


def commit_curve(project: Project, questions: int, seed: int) -> Curve | None:
    """None without enough history."""
    questions = within("questions", questions, most=_MAX_QUESTIONS)
    sample = about_commits(project.code, max(questions, _FEWEST_COMMITS), plain(seed))
    return _measure(project.code, sample) if len(sample) >= _FEWEST_COMMITS else None


def _measure(code: ScratchProject, sample: Sequence[Question]) -> Curve:
    count = cache(Tokenizer.at_hand().count)
    nearest = [_nearest_lines(code, question.about.span, count) for question in sample]
    curve = Curve({}, {}, {}, len(sample))
    for budget in _BUDGETS:
        slices = [code.slice(question.text, budget, count) for question in sample]
        shown = ([Span(item.path, item.cell, item.start_line, item.end_line) for item in one.items] for one in slices)
        nearby = ([line for line, needed in lines if needed <= budget] for lines in nearest)
        curve.recall[budget] = mean(map(Question.recall, sample, shown))
        curve.nearby[budget] = mean(map(Question.recall, sample, nearby))
        curve.tokens[budget] = round(mean(one.tokens for one in slices))
    return curve


def _nearest_lines(code: ScratchProject, around: Span, count: Count) -> list[tuple[Span, int]]:
    """The lines of its own file or notebook, the nearest first, each with the budget that it takes to reach it."""
    lines = [
        (Span(around.path, cell, number, number), text)
        for cell, texts in code.lines(around.path).items()
        for number, text in enumerate(texts, 1)
    ]
    own = [
        at
        for at, (line, _) in enumerate(lines)
        if line.cell == around.cell and around.first <= line.first <= around.last
    ]
    first, last = (own[0], own[-1]) if own else (0, 0)
    reached = []
    used = 0
    for at in sorted(range(len(lines)), key=lambda at: max(first - at, at - last, 0)):
        line, text = lines[at]
        used += count(f"{text}\n")
        if used > _BUDGETS[-1]:
            break
        reached.append((line, used))
    return reached


def sample_questions(curve: Measured, rows: int = 5) -> Table:
    def needs(question: Question) -> str:
        listed = ", ".join(span.place for span in question.needs[:_NEEDS_LISTED])
        more = len(question.needs) - _NEEDS_LISTED
        return f"{listed} and {more} more" if more > 0 else listed

    shown = [[question.text, needs(question)] for question in curve.sample[:rows]]
    caption = f"Showing {len(shown)} of {curve.questions} questions, drawn with the seed {curve.seed}."
    if curve.questions < _FEW_QUESTIONS:
        caption += " With so few, one question moves the curve a long way."
    return Table(["Question", "The calls that its slice should hold"], shown, caption)


def draw_curve(curve: Measured) -> Picture:
    drawing, (recall, size) = figure(2, width=9, height=3.4, width_ratios=[3, 2])
    _plot(recall, curve, f"Recall of the graph's own callers, {curve.questions} questions")
    recall.legend(frameon=False)
    bars = size.bar([f"{budget:,}" for budget in curve.tokens], list(curve.tokens.values()), 0.65, color=BLUE)
    size.bar_label(bars, [f"{tokens:,}" for tokens in curve.tokens.values()], padding=2, fontsize=9)
    size.set(xlabel="Budget (tokens)", yticks=[])
    size.margins(y=0.1)
    size.spines["left"].set_visible(False)
    size.set_title("Tokens in a slice, on average", loc="left", fontsize=11)
    footnote(drawing, f"Measured now on {curve.project.name}. {counting_note()}")
    return Picture.of(drawing, f"On {curve.project.name}, by the graph's own callers. {_told(curve)}")


def against_commits(curve: Measured, questions: int = 30) -> Picture:
    """Beside the curve of the graph's callers. A folder with too little history gets a recording of click."""
    callers: Curve = curve
    if commits := commit_curve(curve.project, questions, curve.seed):
        source = f"Measured now on {curve.project.name}. {counting_note()}"
    else:
        recording = Recording.load(RECORDING)
        callers, commits = (_restored(recording.data[truth]) for truth in ("callers", "commits"))
        lack = (
            f"Git gave under {_FEWEST_COMMITS} usable commits for {curve.project.name}, so both panels are a recording."
        )
        source = lack + "\n" + recording.label.replace(" with: ", "\nwith: ")
    drawing, (left, right) = figure(2, width=9, height=3.8, sharey=True)
    _plot(left, callers, f"The graph's own callers, {callers.questions} questions")
    _plot(right, commits, f"What real commits changed, {commits.questions} questions")
    right.legend(frameon=False)
    footnote(drawing, source)
    return Picture.of(drawing, f"{' '.join(source.split())} By real commits: {_told(commits)}")


def _restored(stored: dict[str, Any]) -> Curve:
    """JSON's keys are text."""
    recall, nearby, tokens = ({int(k): v for k, v in stored[name].items()} for name in ("recall", "nearby", "tokens"))
    return Curve(recall, nearby, tokens, stored["questions"])


def _plot(axes: Any, curve: Curve, title: str) -> None:
    budgets = [f"{budget:,}" for budget in curve.recall]
    axes.plot(budgets, list(curve.recall.values()), "o-", color=BLUE, label="Wes's slice", zorder=3)
    axes.plot(budgets, list(curve.nearby.values()), "s--", color=GREY, label="the nearest lines", markersize=4)
    for at, (recall, nearby) in enumerate(zip(curve.recall.values(), curve.nearby.values(), strict=True)):
        offset = (4, -15) if nearby > recall else (-7, 7)
        axes.annotate(f"{recall:.0%}", (at, recall), offset, textcoords="offset points", ha="center", color=BLUE)
    axes.set(xlabel="Budget (tokens)", ylim=(-0.1, 1.12))
    axes.margins(x=0.1)
    axes.set_yticks([0, 0.5, 1], ["0%", "50%", "100%"])
    axes.set_title(title, loc="left", fontsize=11)


def _told(curve: Curve) -> str:
    points = (f"{recall:.0%} at {budget:,} ({curve.nearby[budget]:.0%})" for budget, recall in curve.recall.items())
    return f"The slice's recall by budget, with that of the nearest lines in brackets: {', '.join(points)}."


def check_enough(answer: Any, curve: Curve) -> Remark:
    def test(enough: Any) -> str:
        for recall, share, hint in _CURVES:
            right = min(budget for budget in recall if recall[budget] >= share * max(recall.values()))
            given = enough(dict(recall), share)
            expect(given == right, f"{hint} For {recall} and {share} you gave {given}.")
        return f"On your curve, {enough(dict(curve.recall), 0.9):,} tokens give nine tenths of the best recall."

    return checked(answer, test)
