"""Measures recall against the budget: for Wes's slice, and for the plain lines around the function."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, takewhile
from statistics import mean

from jupyter_wes.context.slicer import build_slice
from jupyter_wes.graph.model import Symbol
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.graph.sources import Sources
from jupyter_wes.lessons.budgeting.projects import FolderError, Project
from jupyter_wes.lessons.budgeting.questions import Question, Span, about_callers, about_commits
from jupyter_wes.lessons.estimates import whole_number
from jupyter_wes.lessons.kit.scratch import counter
from jupyter_wes.llm.tokens import Count
from jupyter_wes.workspace.root import Workspace

BUDGETS = (250, 500, 1000, 2000, 4000, 8000)
MAX_QUESTIONS = 200
FEWEST_COMMITS = 5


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
    whole_number("questions", questions, most=MAX_QUESTIONS)
    with open_graph(project.workspace) as graph:
        sample = about_callers(graph, questions, seed)
    if not sample:
        raise FolderError(
            f"Outside its tests, {project.name} has no function that other code calls and no variable that another "
            "cell uses, so there is nothing to ask about. Set FOLDER to a larger project, or to None for the example."
        )
    return Measured(**vars(_measure(project.workspace, sample)), project=project, sample=sample, seed=seed)


def commit_curve(project: Project, questions: int, seed: int) -> Curve | None:
    """None without enough history. The slices come from a copy without it, or they would look the answer up."""
    whole_number("questions", questions, most=MAX_QUESTIONS)
    with open_graph(project.workspace) as graph:
        sample = about_commits(graph, max(questions, FEWEST_COMMITS), seed)
    return _measure(project.without_history, sample) if len(sample) >= FEWEST_COMMITS else None


def _measure(workspace: Workspace, sample: Sequence[Question]) -> Curve:
    count, curve = cache(counter().count), Curve({}, {}, {}, len(sample))
    with open_graph(workspace) as graph:
        sources = Sources(graph, {})
        for budget in BUDGETS:
            slices = [build_slice(graph, question.text, budget, count) for question in sample]
            shown = ([Span(i.path, i.cell, i.start_line, i.end_line) for i in one.items] for one in slices)
            curve.recall[budget] = mean(map(Question.recall, sample, shown))
            curve.nearby[budget] = mean(q.recall(nearest_lines(sources, q.about, budget, count)) for q in sample)
            curve.tokens[budget] = round(mean(one.tokens for one in slices))
    return curve


def nearest_lines(sources: Sources, symbol: Symbol, budget: int, count: Count) -> list[Span]:
    """As many as fit, from the symbol's own file or notebook."""
    parts = sources.document(symbol.path).parts
    lines = [(part.cell, number, text) for part in parts for number, text in enumerate(part.lines, 1)]
    own = [
        at
        for at, (cell, number, _) in enumerate(lines)
        if cell == symbol.cell and symbol.start_line <= number <= symbol.end_line
    ] or [0]
    order = sorted(range(len(lines)), key=lambda at: max(own[0] - at, at - own[-1], 0))
    used = accumulate(count(lines[at][2] + "\n") for at in order)
    fitting = takewhile(lambda pair: pair[1] <= budget, zip(order, used, strict=True))
    return [Span(symbol.path, lines[at][0], lines[at][1], lines[at][1]) for at, _ in fitting]
