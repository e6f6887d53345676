"""A cell's outputs, reduced to what a reader would compare: words, tables, pictures and errors, without the noise."""

import base64
import binascii
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import count
from typing import Any

import xxhash

from jupyter_wes.base.text import clean_text
from jupyter_wes.notebook.comparison.shown_tables import Table, read_html, size_in_text

Output = Mapping[str, Any]  # In nbformat's form.

MOST_READ = 500_000  # Characters of one output. The rest is compared as it stands, noise and all.
_MOST_PICTURE = 2_000_000  # Characters of base64, for it to be shown.
_RASTERS = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8\xff", "image/gif": b"GIF8"}
_PNG_NOTES = (b"tEXt", b"zTXt", b"iTXt", b"tIME", b"eXIf")

_TERMINAL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x08+")
_ADDRESS = re.compile(r"(?<=\bat )0x[0-9a-fA-F]{6,16}\b|(?<=: )0x[0-9a-f]{6,16}(?=>)")
_RUN_FILE = re.compile(r"ipykernel_\d+[/\\]\d+\.py|<ipython-input-\d+-\w+>")
_WARNING = re.compile(r"(?m)^\S.{0,300}?:\d+: (\w*Warning: .*)\n?(?:  \S.*\n?)?")
_BAR = re.compile(r"(?m)^.{0,200}?\[[\d:]+(?:<[\d:?]+)?, +[\d.?]+ ?\w*/\w+(?=[,\]])\]?")
_SECONDS = r"\d[\d.]{0,20} ?(?:[nuµμm]?s|secs?|seconds?)\b"
_TIMING = re.compile(
    r"(?m)^(?:CPU times|Wall time): .*|^.{1,40} per loop \(mean ± std.*|^The slowest run took .*"
    rf"|{_SECONDS}(?: -)? {_SECONDS}/(?:step|epoch|sample)"
    r"|(?i:\b(?:took|elapsed(?: time)?|(?:done|finished|completed|trained|fitted|ran) in|time taken"
    rf"|(?:run|total|fit|training|execution) ?time)[:= ]{{1,9}}{_SECONDS})"
)
_SUMMARY_DATE = re.compile(r"\bDate: +(?:\w{3}, \d\d \w{3} \d{4}|\d{4}-\d\d-\d\d \d\d:\d\d)|\bTime: +\d\d:\d\d:\d\d")
_LOG_TIME = re.compile(r"(?m)^\[?\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d[.,\d]*(?=.{0,60}\b(?:DEBUG|INFO|WARNING|ERROR)\b)")
_ELLIPSIS = re.compile(r"(?m)(?:^|[ \[,])\.\.\.(?:$|[ ,\])}])|[…⋮]|\.\.\.  |(?<=.{40})\.\.\.$|\[ reached getOption")
_RATE_LIMIT = re.compile(r"IOPub (?:data|message) rate exceeded")
_ID = re.compile(r"""\bid=["']([^"']{1,200})["']""")
_UUID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")
_SVG_NOTES = re.compile(r"(?s)<metadata>.{0,5000}?</metadata>")
_TOKEN = re.compile(r"[\w-]+")
CUT = "part of it is not displayed"
SCRIPTED = "it is drawn by a script or from elsewhere"


class Form(StrEnum):
    TEXT = "text"
    TABLE = "table"
    PLOT = "plot"
    ERROR = "error"
    WARNING = "warning"
    OTHER = "output"


@dataclass(frozen=True)
class Shown:
    """One output. Two with one `digest` look the same, which proves nothing of what is `unseen`."""

    form: Form
    digest: str
    text: str = ""
    tables: tuple[Table, ...] = ()
    size: tuple[int, ...] = ()  # Of a table that is printed as text.
    picture: str = ""  # A raster's data URL.
    name: str = ""  # Of an error or a warning.
    unseen: str = ""  # Why it cannot be compared in full.
    is_opaque: bool = False  # Nor does another digest prove a change.
    has_script: bool = False  # Which may differ by ids of its own.
    timings: tuple[str, ...] = ()


def read_outputs(outputs: Sequence[Output]) -> list[Shown]:
    """How a stream is split, and where stderr falls within it, differ from run to run."""
    shown: list[Shown] = []
    printed: list[str] = []
    logged: list[str] = []
    for output in outputs:
        if output.get("output_type") == "stream":
            (logged if output.get("name") == "stderr" else printed).append(_joined(output.get("text", "")))
        elif (one := _display(output)) is not None:
            shown += [*_stream("".join(printed)), one]
            printed = []
    log = "".join(logged)
    warnings = dict.fromkeys(_WARNING.findall(log[:MOST_READ]))
    shown += [*_stream("".join(printed)), *_stream(_WARNING.sub("", log[:MOST_READ]) + log[MOST_READ:])]
    return shown + [Shown(Form.WARNING, _digest(text), text, name=text.partition(":")[0]) for text in warnings]


def _joined(text: object) -> str:
    """A file has text as a list of lines."""
    if isinstance(text, list) and all(isinstance(line, str) for line in text):
        return "".join(text)
    return text if isinstance(text, str) else json.dumps(text, sort_keys=True, indent=1, default=str)


def _digest(*texts: str) -> str:
    return xxhash.xxh3_128_hexdigest("\0".join(texts).encode("utf-8", "surrogatepass"))


def _stream(text: str) -> list[Shown]:
    shown = _words(text)
    return [shown] if shown.text or shown.timings or len(text) > MOST_READ else []


def _words(whole: str) -> Shown:
    text, timings = _without_noise(whole[:MOST_READ])
    size = size_in_text(text)
    is_cut = _ELLIPSIS.search(text) or _RATE_LIMIT.search(text)
    form = Form.TABLE if size else Form.TEXT
    return Shown(form, _digest(text, whole[MOST_READ:]), text, size=size, unseen=CUT if is_cut else "", timings=timings)


def _without_noise(text: str) -> tuple[str, tuple[str, ...]]:
    """And the timings that were taken out, since one of them may be what the user is after."""
    lines = _TERMINAL.sub("", text).split("\n")
    text = clean_text("\n".join(line.rstrip().rpartition("\r")[2] for line in lines))
    text = _RUN_FILE.sub("<cell>", _ADDRESS.sub("0x", _LOG_TIME.sub("", _BAR.sub("", text))))
    if "Dep. Variable:" in text or "Dependent Variable:" in text:
        text = _SUMMARY_DATE.sub(lambda match: " " * len(match[0]), text)
    timings = tuple(_TIMING.findall(text))
    return "\n".join(line for line in _TIMING.sub("", text).split("\n") if line.strip()), timings


def _display(output: Output) -> Shown | None:
    if output.get("output_type") == "error":
        name = clean_text(str(output.get("ename", "Error")))
        text, _ = _without_noise(f"{name}: {output.get('evalue', '')}"[:MOST_READ])
        return Shown(Form.ERROR, _digest(text), text, name=name)
    data = output.get("data")
    if not isinstance(data, Mapping):
        return Shown(Form.OTHER, "", unseen="it was cut short", is_opaque=True)
    plain = _joined(data.get("text/plain", ""))
    if "application/vnd.jupyter.widget-view+json" in data:
        is_bar = _BAR.match(plain[:MOST_READ])
        return None if is_bar else Shown(Form.OTHER, "", unseen="it is a widget", is_opaque=True)
    if mime := next((mime for mime in _RASTERS if mime in data), None):
        return _raster(mime, _joined(data[mime]))
    if "image/svg+xml" in data:
        return Shown(Form.PLOT, _digest(_without_ids(_SVG_NOTES.sub("", _joined(data["image/svg+xml"])))))
    if chart := next((mime for mime in data if "plotly" in mime or "vega" in mime), None):
        return Shown(Form.PLOT, _digest(_joined(data[chart])))
    if "text/html" in data:
        return _page(_joined(data["text/html"]), plain)
    if mime := next((mime for mime in ("text/markdown", "text/latex", "application/json") if mime in data), None):
        return _words(_joined(data[mime]))
    if data.keys() - {"text/plain"}:
        return Shown(Form.OTHER, "", unseen="Wes cannot read its format", is_opaque=True)
    return _words(plain) if data else None


def _page(html: str, plain: str) -> Shown:
    if len(html) > MOST_READ:
        return Shown(Form.OTHER, _digest(html), unseen="it is too large", is_opaque=True)
    page = read_html(html)
    if page.is_live:  # Its plain text can still show a change, as an estimator's does.
        return replace(_words(plain), unseen=SCRIPTED)
    text, timings = _without_noise(page.text)
    digest = _digest(text, repr(page.tables), _without_ids(html, page.looks))
    unseen = CUT if any(table.is_cut for table in page.tables) else ""
    form = Form.TABLE if page.tables else Form.TEXT
    return Shown(form, digest, text, page.tables, unseen=unseen, has_script="<script" in html, timings=timings)


def _without_ids(markup: str, part: str | None = None) -> str:
    """Each id is numbered by its first use, so what refers to what still counts."""
    ids = set(_ID.findall(markup))
    numbers: dict[str, str] = {}
    counter = count()

    def numbered(match: re.Match[str]) -> str:
        if match[0] not in numbers:
            numbers[match[0]] = f"#{next(counter)}"
        return numbers[match[0]]

    text = _TOKEN.sub(lambda match: numbered(match) if match[0] in ids else match[0], markup if part is None else part)
    return _UUID.sub(numbered, text)


def _raster(mime: str, encoded: str) -> Shown:
    try:
        raw = base64.b64decode(encoded)
    except (binascii.Error, ValueError):
        raw = b""
    if not raw.startswith(_RASTERS[mime]):
        return Shown(Form.PLOT, "", unseen="it is no valid image", is_opaque=True)
    pixels = b"".join(_png_chunks(raw)) if mime == "image/png" else raw
    url = f"data:{mime};base64,{base64.b64encode(raw).decode()}" if len(encoded) <= _MOST_PICTURE else ""
    return Shown(Form.PLOT, xxhash.xxh3_128_hexdigest(pixels), picture=url)


def _png_chunks(raw: bytes) -> Iterator[bytes]:
    at = 8
    while at < len(raw):
        end = at + 8 + int.from_bytes(raw[at : at + 4])
        if raw[at + 4 : at + 8] not in _PNG_NOTES:
            yield raw[at + 4 : end]
        at = end + 4
