"""The plots in a cell's outputs, as images that every provider takes."""
# MERGED vision: Which models see images, what an image costs, and what stands in for one that is not sent.

import base64
import io
import math
import re
import struct
import zlib
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import guarded
from jupyter_wes.llm.messages import Image, ToolResult

# By name, since few servers say. Some drop an image silently, and their model then makes up what it shows.
_SEES = re.compile(
    r"(?i)claude|gpt-(?:4o|4\.[15]|4-turbo|[5-9])|(?:^|[/:])o(?:[13](?!-mini)|4)\b|gemini|gemma-?(?:3(?!n|.1b)|4)"
    r"|llava|pixtral|llama-?4|vision|(?<![a-z])vl(?![a-z])|internvl|smolvlm|minicpm-v|moondream"
)
_TILED = re.compile(r"gpt-(?:4o|4-turbo|4\.[15](?!-mini|-nano)|5(?:\.1)?(?![.\d]|-mini|-nano))|(?:^|[/:])o[13]\b")
_EARLY_CLAUDE = re.compile(r"claude-(?:3|\w+-4(?!-[7-9]\b))")
_DATA_URL = re.compile(r"data:image/\w+;base64,")
MAX_IMAGES = 4
_MAX_BYTES = 3_750_000  # Anthropic takes 5 MB of base64.
_MAX_EDGE = 8000
_SCALED_EDGE = 1568  # More pixels cost more tokens, and a plot is no clearer.
_MAX_READ_BYTES, _MAX_READ_PIXELS = 30_000_000, 64_000_000
_PNG, _JPEG = "image/png", "image/jpeg"
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_OTHER_KINDS = {
    "image/svg": "An SVG image",
    "image/": "An image in another format",
    "application/pdf": "A PDF figure",
    "application/vnd.plotly": "A Plotly figure",
    "application/vnd.vega": "A Vega chart",
    "application/vnd.bokehjs_exec": "A Bokeh figure",
}


def sees_images(model: str) -> bool:
    return _SEES.search(model) is not None


def image_tokens(image: Image, model: str) -> int:
    """By the provider's rule. For a model that is not known, by Claude's, which is the dearest."""
    width, height = image.width, image.height
    if _TILED.search(model):
        scale = min(1, 2048 / max(width, height), 768 / min(width, height))
        return 85 + 170 * _squares(width * scale, height * scale, 512)
    if model.startswith("openai:") and "claude" not in model:
        scale = min(1, 2048 / max(width, height))
        return min(_squares(width * scale, height * scale, 32), 2500)
    edge, most = (1568, 1568) if _EARLY_CLAUDE.search(model) else (2576, 4784)
    scale = min(1, edge / max(width, height))
    return min(_squares(width * scale, height * scale, 28), most)


def without_images(result: ToolResult, why: str, keeps: Callable[[Image], bool] = lambda _: False) -> ToolResult:
    notes = [f"\n[An image of {i.width}x{i.height} pixels is left out: {why}]" for i in result.images if not keeps(i)]
    return replace(result, text=result.text + "".join(notes), images=tuple(filter(keeps, result.images)))


def without_base64(body: Any) -> Any:
    """A request's body, to be read by a person."""
    if isinstance(body, list):
        return [without_base64(item) for item in body]
    if not isinstance(body, dict):
        return body
    if body.get("type") == "base64" and isinstance(data := body.get("data"), str):
        return {**body, "data": _size_of(data)}
    if isinstance(url := body.get("url"), str) and (start := _DATA_URL.match(url)):
        return {**body, "url": start[0] + _size_of(url[start.end() :])}
    return {key: without_base64(value) for key, value in body.items()}


def _squares(width: float, height: float, side: int) -> int:
    return math.ceil(round(width, 3) / side) * math.ceil(round(height, 3) / side)


def _size_of(data: str) -> str:
    return f"[an image of {len(data) * 3 // 4:,} bytes]"


def images_in(outputs: list[dict[str, Any]]) -> tuple[list[Image], list[str]]:
    """The first few images in nbformat outputs, and a sentence for each kind of thing that was left out."""
    images: list[Image] = []
    notes, beyond = [], 0
    for output in outputs:
        if not isinstance(output, dict) or not isinstance(data := output.get("data"), dict):
            continue
        if (encoded := data.get(_PNG, data.get(_JPEG))) is None:
            kinds = (name for start, name in _OTHER_KINDS.items() if any(kind.startswith(start) for kind in data))
            if kind := next(kinds, None):
                notes.append(f"{kind} is left out: only PNG and JPEG can be sent.")
        elif len(images) == MAX_IMAGES:
            beyond += 1
        else:
            wants_dark = isinstance(about := output.get("metadata"), dict) and about.get("needs_background") == "dark"
            try:
                images.append(_image(encoded, "black" if wants_dark else "white"))
            except WesError as error:
                notes.append(f"An image is left out: {error}.")
    if beyond:
        notes.append(f"Only the first {MAX_IMAGES} of {MAX_IMAGES + beyond} images are sent.")
    counted = {note: notes.count(note) for note in dict.fromkeys(notes)}
    return images, [note if times == 1 else f"{note} ({times} times)" for note, times in counted.items()]


def _image(encoded: Any, background: str) -> Image:
    try:
        text = "".join(encoded) if isinstance(encoded, list) else encoded
        if len(text) * 3 // 4 > _MAX_READ_BYTES:
            raise WesError(f"it is too large (over {_MAX_READ_BYTES // 10**6} MB)")
        raw = base64.b64decode(text)
        # The bytes decide, since a provider refuses an image that is not what its label says.
        kind, (width, height) = (_PNG, _png_size(raw)) if raw.startswith(b"\x89PNG") else (_JPEG, _jpeg_size(raw))
        if not width * height:
            raise ValueError("The image is empty.")
    except (ValueError, TypeError, struct.error):
        raise WesError("it is damaged") from None
    if width * height <= _MAX_READ_PIXELS and (pillow := _pillow()):
        try:
            kind, raw, (width, height) = _fitted(pillow, kind, raw, background)
        except Exception:  # Each of Pillow's decoders has errors of its own.
            raise WesError("it is damaged") from None
    if max(width, height) > _MAX_EDGE or len(raw) > _MAX_BYTES:
        raise WesError(f"it is too large ({width}x{height} pixels, {len(raw) / 10**6:.1f} MB)")
    return Image(kind, base64.b64encode(raw).decode(), width, height)


def _png_size(raw: bytes) -> tuple[int, int]:
    position, name = 8, b""
    while name != b"IEND":
        length, name = struct.unpack_from(">I4s", raw, position)
        end = position + 8 + length
        if (zlib.crc32(raw[position + 4 : end]),) != struct.unpack_from(">I", raw, end):
            raise ValueError("A chunk's checksum is wrong.")
        position = end + 4
    width, height = struct.unpack_from(">II", raw, 16)
    return width, height


def _jpeg_size(raw: bytes) -> tuple[int, int]:
    position = 2
    while raw.startswith(b"\xff\xd8") and raw[position : position + 1] == b"\xff":
        marker, length = struct.unpack_from(">BH", raw, position + 1)
        if marker in _JPEG_FRAMES and raw.find(b"\xff\xd9", position) > 0:
            height, width = struct.unpack_from(">HH", raw, position + 5)
            return width, height
        position += 1 if marker == 0xFF else 2 + length
    raise ValueError("There is no whole JPEG frame.")


@guarded()
def _pillow() -> Any:
    try:
        return import_module("PIL.Image")
    except ImportError:
        return None


@guarded()  # Pillow imports a format's module on first use.
def _fitted(pillow: Any, kind: str, raw: bytes, background: str) -> tuple[str, bytes, tuple[int, int]]:
    """Small enough, and opaque: black labels on a transparent plot may otherwise be shown on black."""
    picture = pillow.open(io.BytesIO(raw)).convert("RGBA")
    if max(picture.size) <= _SCALED_EDGE and len(raw) <= _MAX_BYTES and picture.getextrema()[3][0] == 255:
        return kind, raw, picture.size
    picture.thumbnail((_SCALED_EDGE, _SCALED_EDGE))
    picture = pillow.alpha_composite(pillow.new("RGBA", picture.size, background), picture).convert("RGB")
    for attempt in (kind, _JPEG):
        picture.save(saved := io.BytesIO(), attempt.removeprefix("image/"), quality=90)
        if saved.tell() <= _MAX_BYTES:
            break
    return attempt, saved.getvalue(), picture.size
