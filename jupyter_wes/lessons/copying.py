"""Copies the course out of the package."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from jupyter_wes import WesError

_LEFT_OUT = frozenset({"__pycache__", ".ipynb_checkpoints", ".pytest_cache", "refresh.py"})


@dataclass(frozen=True)
class Copied:
    """`kept` were there already, with other content."""

    copied: list[str]
    kept: list[str]


def copy_course(folder: Path, with_solutions: bool) -> Copied:
    """Never overwrites: a file that is there may hold a student's work."""
    source = _course()
    result = Copied([], [])
    left_out = _LEFT_OUT if with_solutions else _LEFT_OUT | {"solutions"}
    names = sorted(file.relative_to(source) for file in source.rglob("*") if file.is_file())
    try:
        for name in (name for name in names if left_out.isdisjoint(name.parts)):
            target = folder / name
            if not (target.exists() or target.is_symlink()):
                target.parent.mkdir(parents=True, exist_ok=True)
                _copy_whole(source / name, target)
                result.copied.append(name.as_posix())
            elif not target.is_file() or target.read_bytes() != (source / name).read_bytes():
                result.kept.append(name.as_posix())
    except (FileExistsError, NotADirectoryError) as error:
        raise WesError(f"Cannot copy the course to {folder}: a file is where a folder must be.") from error
    except OSError as error:
        raise WesError(f"Cannot copy the course to {folder}: {error.strerror}.") from error
    return result


def _copy_whole(source: Path, target: Path) -> None:
    """A cut-off copy would be taken for the student's own, and kept."""
    try:
        shutil.copyfile(source, target)
    except OSError:
        target.unlink(missing_ok=True)
        raise


def _course() -> Path:
    """A wheel holds it; an editable install has it in the clone."""
    packaged = Path(__file__).with_name("course")
    return packaged if packaged.is_dir() else Path(__file__).parents[2] / "notebooks"
