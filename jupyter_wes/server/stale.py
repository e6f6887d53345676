"""Answers a question about stale cells, for a kernel that keeps no journal. It reads no file and runs nothing."""

from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import guarded
from jupyter_wes.notebook.static_runs import SeenRun, assess
from jupyter_wes.widgets.page_answers import QUESTIONS, Situation

MOST_CELLS = 3000
MOST_RUNS = 5000
MOST_CODE = 2_000_000  # Characters, of the cells and of the runs each.


class _Cell(BaseModel):
    position: Annotated[int, Field(gt=0)]
    id: str
    code: str


class _Run(BaseModel):
    number: int
    cell_id: str
    code: str
    has_failed: bool = False
    seconds: Annotated[float, Field(allow_inf_nan=False)] = 0


class _Rerun(BaseModel):
    id: str
    before: list[dict[str, Any]]
    after: list[dict[str, Any]]
    is_cut: bool = False


class _Question(BaseModel):
    ask: Literal["marks", "plan", "next", "history", "compare"]
    cell: str | None = None
    name: str | None = None
    ran: list[str] = []
    reruns: list[_Rerun] = []
    since: int = 0


class _Request(BaseModel):
    language: str
    cells: Annotated[list[_Cell], Field(max_length=MOST_CELLS)]
    runs: Annotated[list[_Run], Field(max_length=MOST_RUNS)]
    question: _Question


@guarded()
def answer(body: object) -> object:
    """It blocks."""
    try:
        request = _Request.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise WesError(f"{'.'.join(map(str, first['loc'])) or 'The body'}: {first['msg']}.") from None
    cells = sorted((cell.position, cell.id, cell.code) for cell in request.cells)
    runs = sorted(SeenRun(run.number, run.cell_id, run.code, run.has_failed, run.seconds) for run in request.runs)
    positions = {id: position for position, id, _ in cells}
    if len(set(positions.values())) < len(cells) or len({run.number for run in runs}) < len(runs):
        raise WesError("Each cell needs an id and a position of its own, and each run a number.")
    if max(sum(len(code) for _, _, code in cells), sum(len(run.code) for run in runs)) > MOST_CODE:
        raise WesError(f"Without its journal, Wes follows at most {MOST_CODE:,} characters of code.")
    situation = Situation(positions, partial(assess, request.language, cells, runs))
    return QUESTIONS[request.question.ask].run(situation, request.question.model_dump())
