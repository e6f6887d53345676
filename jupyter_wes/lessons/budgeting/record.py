"""Records both curves of a git clone, for folders that have no history.

python -m jupyter_wes.lessons.budgeting.record CLONE "NAME at COMMIT"
"""

import sys
from dataclasses import fields
from pathlib import Path

from jupyter_wes.lessons.budgeting.curves import RECORDING, Curve, commit_curve, open_project, recall_curve
from jupyter_wes.lessons.kit.counting import VOCABULARY, Tokenizer
from jupyter_wes.lessons.kit.recordings import Recording

_QUESTIONS = 100


def main(clone: str, name: str) -> None:
    project = open_project(clone)
    commits = commit_curve(project, _QUESTIONS, seed=0)
    if commits is None:
        raise SystemExit(f"{clone} has too little history.")
    curves = {"callers": recall_curve(project, _QUESTIONS), "commits": commits}
    data = {truth: {f.name: getattr(curve, f.name) for f in fields(Curve)} for truth, curve in curves.items()}
    source = f"a clone of {name}, in {VOCABULARY if Tokenizer.at_hand().is_exact else 'estimated'} tokens"
    command = f'python -m jupyter_wes.lessons.budgeting.record CLONE "{name}"'
    Recording.of_today(source, command, data).save(Path(__file__).parents[1] / "recorded" / f"{RECORDING}.json")


if __name__ == "__main__":
    main(*sys.argv[1:])
