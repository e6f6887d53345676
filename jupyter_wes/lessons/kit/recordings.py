"""What a real model or tokenizer once gave, for machines that have none. Each recording says how it was made."""

import json
from dataclasses import asdict, dataclass
from datetime import date
from importlib.resources import files
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Recording:
    """`source` names the model or vocabulary and what ran it. `command` makes the recording anew."""

    source: str
    command: str
    recorded: str
    data: Any

    @classmethod
    def load(cls, name: str) -> "Recording":
        return cls(**json.loads((files("jupyter_wes.lessons") / "recorded" / f"{name}.json").read_text("utf-8")))

    @classmethod
    def read(cls, file: Path) -> "Recording":
        """One that a student made. Anything else raises ValueError or TypeError."""
        return cls(**json.loads(file.read_bytes()))

    @classmethod
    def of_today(cls, source: str, command: str, data: Any) -> "Recording":
        return cls(source, command, date.today().isoformat(), data)

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(asdict(self), ensure_ascii=False, indent=1) + "\n", "utf-8")

    @property
    def label(self) -> str:
        return f"Recorded on {self.recorded} from {self.source}, with: {self.command}"
