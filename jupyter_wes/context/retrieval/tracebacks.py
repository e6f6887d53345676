"""The frames of a traceback from Python, IPython, pytest, Node or Java, and the workspace's code behind them."""

import re
from posixpath import basename
from typing import NamedTuple
from urllib.parse import unquote

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.retrieval.candidates import Candidate, cell_symbol, innermost, span
from jupyter_wes.graph.sources import Sources
from jupyter_wes.notebook.live import NotebookView

_MAX_FRAMES = 5
_READ_FRAMES = 200
_LINE_CHARACTERS = 600
_LINE = r"(?P<line>\d{1,7})"
_FRAMES = [
    re.compile(pattern)
    for pattern in (
        rf'File "(?P<path>[^"]+)", line {_LINE}(?:, in (?P<name>[\w<>.]+))?',
        rf"\b(?:Cell|Input) In ?\[[\d ]*\](?:, line {_LINE})?(?:, in (?P<name>[\w<>.]+))?",
        rf"^\s*File (?P<path>\S.*?):{_LINE}(?:, in (?P<name>[\w<>.]+)|\s*$)",
        r"^(?P<path><ipython-input-[\w-]+>|\S+\.py) in (?P<name>[\w<>.]+)",
        rf"^(?P<path>\S+\.py):{_LINE}:(?: in (?P<name>[\w<>.]+)| \w+$|\s*$)",
        rf"^\s*at (?:\S*/)?(?P<package>(?:\w+\.)*)[\w$]+\.(?P<name>[\w$<>]+)\((?P<path>[\w$]+\.java):{_LINE}\)",
        rf"^\s*at (?:async |new )?(?:(?P<name>[\w$.<>#]+)(?: \[as \w+\])? \()?(?P<path>.+?):{_LINE}:\d+\)?\s*$",
    )
]
_MAY_BE_FRAME = re.compile(r"File |In ?\[|\.py[: ]|<ipython-|\bat ")
_ARROW = re.compile(r"-*> +(\d{1,7}) (.*)")
_IN_CELL = re.compile(r"^$|<ipython-input|ipykernel_\d+/")
_LIBRARY = re.compile(
    r"(?i)/(?:site-packages|dist-packages|node_modules)/|/(?:lib/python[\d.]+|python[\d.]*/lib|(?-i:Lib))/"
)
_COMPILED = re.compile(r"\.(?:pyx|pxi|pxd)$|^<frozen ")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Frame(NamedTuple):
    path: str
    line: int
    name: str
    code: str = ""

    @property
    def is_in_cell(self) -> bool:
        return _IN_CELL.search(self.path) is not None

    @property
    def is_library(self) -> bool:
        return not self.is_in_cell and (_LIBRARY.search(f"/{self.path}") or _COMPILED.search(self.path)) is not None


def frame_begun_by(line: str) -> Frame | None:
    found = _header(line[:_LINE_CHARACTERS].rstrip())
    return _frame(found) if found else None


def is_marked(line: str) -> bool:
    """Whether IPython's arrow points at it."""
    return _ARROW.match(line) is not None


def read_frames(text: str) -> tuple[list[Frame], str]:
    """The frames, innermost first, and the text without them: a library's names there are not the question's."""
    outward: list[Frame] = []  # Node and Java begin with the innermost frame, Python ends with it.
    inward: list[Frame] = []
    rest = []
    in_frame = False
    for whole in _COLOUR_CODE.sub("", text).split("\n"):
        line = whole[:_LINE_CHARACTERS].rstrip()
        if found := _header(line):
            in_frame = not line.lstrip().startswith("at ")
            (inward if in_frame else outward).append(_frame(found))
            rest.append(f"{line[: found.start()]} {whole[found.end() :] if found.start() else ''}")
        elif in_frame and (arrow := _ARROW.match(line)):
            inward[-1] = inward[-1]._replace(line=int(arrow[1]), code=arrow[2].strip())
        elif in_frame and line.startswith(" "):
            inward[-1] = inward[-1]._replace(code=inward[-1].code or line.strip())
        else:
            in_frame = False
            rest.append(whole)
    frames = list(dict.fromkeys([*reversed(inward), *outward]))
    own = [frame for frame in frames[_READ_FRAMES:] if not frame.is_library]
    return frames[:_READ_FRAMES] + own[:_READ_FRAMES], "\n".join(rest)


def frame_targets(
    frames: list[Frame], paths: list[str], sources: Sources, notebook: NotebookView | None
) -> list[Candidate]:
    by_name: dict[str, list[str]] = {}
    for path in paths:
        by_name.setdefault(basename(path), []).append(path)
    found: dict[str, Candidate] = {}
    for frame in frames:
        try:
            if frame.is_in_cell:
                target = _in_cell(frame, sources, notebook) if notebook else None
            else:
                target = _in_file(frame, by_name.get(basename(frame.path), []), sources)
        except WesError:
            continue
        if target:
            found.setdefault(target.key, target)
        if len(found) == _MAX_FRAMES:
            break
    return list(found.values())


def _header(line: str) -> re.Match[str] | None:
    return next(filter(None, (f.search(line) for f in _FRAMES)), None) if _MAY_BE_FRAME.search(line) else None


def _frame(header: re.Match[str]) -> Frame:
    parts = {name: value or "" for name, value in header.groupdict().items()}
    path = parts.get("package", "").replace(".", "/") + parts.get("path", "").replace("\\", "/")
    path = unquote(path.removeprefix("file://")) if path.startswith("file://") else path
    return Frame(path, int(parts.get("line") or 0), parts["name"].rpartition(".")[2])


def _in_file(frame: Frame, namesakes: list[str], sources: Sources) -> Candidate | None:
    """The traceback may come from another machine, so a path need only end alike. The function's name confirms it."""
    theirs = "/" + frame.path.removeprefix("./")
    is_library = _LIBRARY.search(theirs) is not None
    alike = [p for p in namesakes if f"/{p}".endswith(theirs) or theirs.endswith("/" + p.removeprefix("src/"))]
    path = max((p for p in alike if not is_library or "/" in p.removeprefix("src/")), key=len, default=None)
    if path is None:
        return None
    symbols = sources.symbols(path)
    line = frame.line
    symbol = innermost(symbols, None, line)
    named = [s for s in symbols if s.short_name == frame.name]
    if named and symbol not in named:  # The file has been edited since.
        symbol = min(named, key=lambda s: abs(s.line - line))
        line = line if symbol.start_line <= line <= symbol.end_line else symbol.line
    elif not named and frame.name.isidentifier() and path.endswith(".py"):
        return None
    length = len(sources.lines(path, None))
    if symbol is None and 0 < line <= length:
        symbol = span(path, "<module>", "range", None, max(line - 5, 1), min(line + 4, length))
    return Candidate(symbol, f"in the traceback, at line {frame.line}", sites=[line]) if symbol else None


def _in_cell(frame: Frame, sources: Sources, notebook: NotebookView) -> Candidate | None:
    """`In[7]` counts executions, not cells, so the cell is the one that has the quoted line."""
    cells = [part for part in notebook.document.parts if part.kind == "code" and frame.code and frame.code in part.text]
    places = [(p, n) for p in cells for n, text in enumerate(p.lines, 1) if text.strip() == frame.code]
    if not places:
        return None
    part, line = min(places, key=lambda at: (at[1] != frame.line, abs((at[0].cell or 0) - (notebook.active or 0))))
    symbol = innermost(sources.symbols(notebook.path), part.cell, line) or cell_symbol(notebook.path, part)
    return Candidate(symbol, f"in the traceback, at line {line}", sites=[line])
