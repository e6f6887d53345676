"""How much of a folder's code is masked: `python benchmarks/masking.py FOLDER .py .ts`. Prints each masked line."""

import sys
from contextlib import suppress
from pathlib import Path

from jupyter_wes.syntax.document import UnreadableError, read_document
from jupyter_wes.syntax.shown import shown_lines


def main(folder: Path, endings: list[str]) -> None:
    total = masked = 0
    for file in sorted(file for file in folder.rglob("*") if file.suffix in endings):
        path = file.relative_to(folder).as_posix()
        with suppress(UnreadableError):
            for part in read_document(file).parts:
                changed = [new for old, new in zip(part.lines, shown_lines(path, part), strict=True) if new != old]
                total += len(part.lines)
                masked += len(changed)
                for line in changed:
                    print(f"{path}: {line.strip()[:160]}")
    print(f"{masked:,} of {total:,} lines are masked.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
