"""Which cell each run was of. Code counts beside ids: a pasted cell gets a new id, and some front ends send none."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from jupyter_wes.notebook.journal import Cell, CellRun

SCRATCH = "scratch"  # The digest of a run of the model's scratch code, which is of no cell.


def positions_of(runs: Sequence[CellRun], cells: Sequence[Cell]) -> dict[int, int]:
    """By the runs' numbers. A run that was of none of these cells is left out."""
    by_id = {cell.id: cell.position for cell in cells if cell.id}
    last_of_id = {run.cell_id: run for run in runs}
    ran = {by_id[run.cell_id] for run in runs if run.cell_id in by_id}
    by_code: defaultdict[str, list[int]] = defaultdict(list)
    for cell in cells:
        by_code[cell.effects.digest].append(cell.position)
    following = dict(pairwise([0, *(cell.position for cell in cells)]))
    positions = {}
    previous = furthest = 0

    def likeliest(alike: Sequence[int]) -> int | None:
        """Of cells with the same code: the next one down, the same again, or one that is not beyond those that ran."""
        near = [at for at in alike if at <= following.get(furthest, furthest)] or alike
        return min(near, key=lambda at: (at != following.get(previous), at < previous, at), default=None)

    for run in runs:
        if run.cell_id is None:
            position = likeliest(by_code[run.digest])
        elif (position := by_id.get(run.cell_id)) is None:
            position = likeliest([at for at in by_code[last_of_id[run.cell_id].digest] if at not in ran])
            if position:
                by_id[run.cell_id] = position
                ran.add(position)
        if position:
            positions[run.number] = previous = position
            furthest = max(furthest, position)
    return positions
