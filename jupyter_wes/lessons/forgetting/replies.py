"""A real model's summaries and settlements, by step. They belong to the script, whatever Wes's prompts become."""

import json
from dataclasses import dataclass
from pathlib import Path

from jupyter_wes.base.errors import WesError
from jupyter_wes.lessons.forgetting.runs import COMPACTION, PLAIN, SETTLEMENT, step
from jupyter_wes.lessons.forgetting.script import BREAKS, script_digest
from jupyter_wes.lessons.kit.recordings import Recording
from jupyter_wes.lessons.kit.tables import Remark
from jupyter_wes.llm.messages import Request

COMMAND = "python -m jupyter_wes.lessons.forgetting"
STEPS = tuple(step(kind, turn) for kind in (PLAIN, COMPACTION, SETTLEMENT) for turn in BREAKS)


@dataclass(frozen=True, eq=False)
class Replies:
    recording: Recording

    def __getitem__(self, name: str) -> str:
        return str(self.recording.data["replies"][name])

    async def ask(self, name: str, request: Request) -> str:
        return self[name]

    def __repr__(self) -> str:
        return self.recording.label

    def _repr_html_(self) -> str:
        return Remark(self.recording.label)._repr_html_()


def recorded(file: str | Path | None = None) -> Replies:
    """The replies that come with the lesson, or those in a file of your own."""
    recording = Recording.load("forgetting") if file is None else read_recording(Path(file).expanduser())
    if missing := [name for name in STEPS if name not in recording.data["replies"]]:
        raise WesError(f"The recording lacks the {missing[0]}. Run {COMMAND} on the same file to finish it.")
    return Replies(of_this_script(recording))


def read_recording(file: Path) -> Recording:
    try:
        recording = Recording(**json.loads(file.read_bytes()))
        if all(isinstance(text, str) for text in (recording.data["script"], *recording.data["replies"].values())):
            return recording
    except OSError as error:
        raise WesError(f"Cannot read {file}: {error.strerror}. {COMMAND} FILE makes a recording.") from None
    except (ValueError, TypeError, KeyError, AttributeError):
        pass
    raise WesError(f"{file} is not a recording of this lesson.")


def of_this_script(recording: Recording) -> Recording:
    if recording.data["script"] != script_digest():
        raise WesError(f"The script has changed since these replies were recorded. Run {COMMAND} with a new file.")
    return recording
