"""`run` with `stale`: one approval for a plan, the fewest cells that bring the notebook up to date, and a diff.

The plan is made again after each cell, so one whose inputs come out the same is left out.
"""

from collections.abc import Sequence
from functools import partial

from jupyter_wes.agent.host import Run
from jupyter_wes.agent.tools.cell_runs import (
    approve_acts,
    reload_modules,
    require_kernel,
    require_runnable_code,
    run_one,
    run_result,
    wait_if_under_way,
)
from jupyter_wes.agent.tools.comparing import Comparison
from jupyter_wes.agent.tools.context import ToolContext
from jupyter_wes.agent.tools.freshness import Assessed, assess, changed_modules, key_of, named, news
from jupyter_wes.base.errors import WesError
from jupyter_wes.base.threads import off_loop
from jupyter_wes.context.retrieval.kernel_state import cell_ranges, explainer_for_model
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import UNDER_WAY, Proposal, ProposalKind, RunState
from jupyter_wes.llm.messages import ToolCall
from jupyter_wes.notebook.cell_states import CellState
from jupyter_wes.notebook.explaining import UP_TO_DATE, Explainer, Step, acts_text, plan_summary
from jupyter_wes.notebook.planning import Goal, Refresh, plan
from jupyter_wes.syntax.document import Part
from jupyter_wes.syntax.shown import shown_text

_NO_JOURNAL = "Not run: Wes has no journal of this notebook's kernel, so it cannot tell what is stale. Name the cells."
_NONE_RAN = "No cell has run in this kernel. Give cells, to run them and what they need."
_MOST_MARKS = 4


async def refresh(
    context: ToolContext, call: ToolCall, wanted: Sequence[Part], seconds: int, *, is_further: bool = False
) -> str:
    """Runs the `wanted` cells and what they need, or without any, all that is out of date."""
    keys = [key_of(part) for part in sorted(wanted, key=lambda part: part.cell or 0)]
    now = await _look(context, keys)
    explainer = Explainer(now.staleness, context.workspace.root)
    by_cell = {s.state.cell.position: s for key in keys or [""] for s in explainer.steps(_goal(now, key))}
    steps = [step for _, step in sorted(by_cell.items())]
    if not steps:
        return _still_marked(context, now) or (
            UP_TO_DATE if now.staleness.states and now.staleness.reached else _NONE_RAN
        )
    first = now.part(steps[0].state)
    if result := await wait_if_under_way(context, call, now.path, first, seconds):
        raise WesError(f"Cell {first.cell} was already under way, so nothing was run. {result}")
    proposal = await off_loop("look", partial(_proposal, context, now, steps))
    await context.approvals.approve(call, proposal, is_further=is_further)
    return await _Refreshing(context, call, keys, seconds, [now.part(step.state) for step in steps]).run()


def needs_reruns(context: ToolContext, wanted: Sequence[Part]) -> bool:
    """Whether other cells must run again first, as for one that would convert a column a second time. It may block."""
    keys = [key_of(part) for part in wanted]
    if (now := assess(context, keys)) is None:
        return False
    positions = {position for key, position in now.positions.items() if key in keys}
    planned = (state for position in positions for state in plan(now.staleness, Goal(position)))
    return any(state.run and state.cell.position not in positions for state in planned)


async def _look(context: ToolContext, keys: Sequence[str]) -> Assessed:
    if (now := await off_loop("look", partial(assess, context, keys))) is None:
        raise WesError(_NO_JOURNAL)
    return now


def _goal(now: Assessed, key: str) -> Goal:
    if key and key not in now.positions:
        raise WesError("The user has deleted a cell that you named.")
    return Goal(now.positions.get(key))


def _proposal(context: ToolContext, now: Assessed, steps: Sequence[Step]) -> Proposal:
    """Code that has not run yet is shown whole, since the user may never have read it."""
    blocks = [f"# Reload {named(modules)}"] if (modules := changed_modules(context)) else []
    for step in steps:
        code = shown_text(now.path, now.part(step.state)).strip()
        first, _, rest = code.partition("\n")
        is_known = step.state.run is not None and not step.state.is_edited
        line = context.redactor.source(step._replace(why=step.why.partition("; ")[0]).line)
        blocks.append(f"# {line}\n{first} …" if is_known and rest else f"# {line}\n{code}")
    note = "It stops at the first error, and leaves out a cell whose inputs come out the same." if steps[1:] else ""
    return Proposal(ProposalKind.RUN, plan_summary(steps), now.path, note, code="\n\n".join(blocks))


def _still_marked(context: ToolContext, now: Assessed) -> str:
    lines = explainer_for_model(now.staleness, context.workspace).cell_lines()
    more = [f"and {len(lines) - _MOST_MARKS} more"] if len(lines) > _MOST_MARKS else []
    return "\n".join(["Running does not mend:", *lines[:_MOST_MARKS], *more]) if lines else ""


class _Refreshing:
    """An approved plan, while it runs. Cells are known by their keys."""

    def __init__(
        self, context: ToolContext, call: ToolCall, wanted: Sequence[str], seconds: int, planned: Sequence[Part]
    ) -> None:
        self._context = context
        self._call = call
        self._wanted = wanted
        self._seconds = seconds
        self._approved = {key_of(part): part.text for part in planned}
        self._runs: dict[str, Run] = {}
        self._last: tuple[Part, Run] | None = None
        self._left: tuple[int, ...] = ()

    async def run(self) -> str:
        context = self._context
        reloaded = await reload_modules(context, self._call, self._seconds)
        before = await _look(context, self._wanted)
        comparison = await off_loop("look", partial(Comparison, context, before))
        obstacle = ""
        try:
            for index in range(len(self._wanted) or 1):
                if not await self._reach(self._wanted[index:] or [""]):
                    break
            else:
                self._left = ()
        except WesError as error:
            if not self._runs:
                raise WesError(f"{reloaded}{error}{self._not_run}") from error
            obstacle = str(error)
        return reloaded + await self._report(comparison, obstacle)

    async def _reach(self, goals: Sequence[str]) -> bool:
        """The first of the goals. False once a cell does not finish well."""
        context = self._context
        ran: list[str] = []
        allowed: Part | None = None  # Its yes holds for one run.
        while True:
            now = await _look(context, self._wanted)
            positions = now.positions
            done = [positions[key] for key in ran if key in positions]
            coming = {state.cell.position for key in goals for state in plan(now.staleness, _goal(now, key), done)}
            self._left = tuple(sorted(coming))
            if (state := Refresh(_goal(now, goals[0]), done).next(now.staleness)) is None:
                return True
            part = now.part(state)
            is_allowed = allowed is not None and (allowed.id, allowed.text) == (part.id, part.text)
            if not is_allowed and await self._ask_again(now, state):
                allowed = part
                continue  # The notebook may have changed while the user thought it over.
            allowed = None
            ran.append(key_of(part))
            await reload_modules(context, self._call, self._seconds)  # A cell may have written one.
            self._left = tuple(position for position in self._left if position != part.cell)
            runner, _ = require_kernel(context)
            outcome = await run_one(context, self._call, runner, part.text, part, self._seconds, "", self._left)
            self._last = part, outcome
            if outcome.state != RunState.FINISHED:
                return False
            self._runs[key_of(part)] = outcome

    async def _ask_again(self, now: Assessed, state: CellState) -> bool:
        """Whether the plan's approval did not cover it."""
        part = now.part(state)
        require_runnable_code(part.text)
        if self._approved.get(key_of(part), part.text) != part.text:
            raise WesError(f"Cell {part.cell} was changed after you asked to run it.")
        if state.acts:
            await approve_acts(self._context, self._call, now.path, part, acts_text(state.acts))
        elif key_of(part) not in self._approved:
            title = f"Also run cell {part.cell}, which turned out to be needed"
            proposal = Proposal(ProposalKind.RUN, title, now.path, code=shown_text(now.path, part))
            await self._context.approvals.approve(self._call, proposal, is_further=True)
        else:
            return False
        self._approved[key_of(part)] = part.text
        return True

    @property
    def _not_run(self) -> str:
        return f" Not run: {cell_ranges(self._left)}." if self._left else ""

    async def _report(self, comparison: Comparison, obstacle: str) -> str:
        """The cell that did not finish comes last, since an error's last line is what a summary keeps."""
        context = self._context
        emit = context.conversation.emit
        if self._last is None:  # The user was quicker.
            emit(events.Ran(self._call.id, RunState.FINISHED))
            return UP_TO_DATE
        part, outcome = self._last
        lines = []
        if outcome.state == RunState.FINISHED:
            emit(events.Ran(self._call.id, outcome.state, outcome.id, cells_left=self._left))
        if self._runs:
            now = await _look(context, self._wanted)
            diff, told = await off_loop("compare", partial(comparison.finish, now, self._runs, self._wanted))
            emit(events.Compared(self._call.id, diff))
            ran = [position for key, position in now.positions.items() if key in self._runs]
            # Cells that were not asked for may stay out of date, so the diff does not tell all.
            left = news(None, now) if self._wanted and not self._left else ""
            remark = f" {left}" if left else now.remark
            lines += [f"Ran {cell_ranges(ran)}.{remark}", context.limit.start_and_end(told)]
        if outcome.state != RunState.FINISHED:
            again = " Once it has ended, run with stale again." if self._left and outcome.state in UNDER_WAY else ""
            lines.append(f"Cell {part.cell}: {run_result(context, outcome, self._not_run + again)}")
        elif obstacle:
            lines.append(obstacle + self._not_run)
        elif not self._wanted:
            lines.append(_still_marked(context, now))
        return "\n".join(filter(None, lines))
