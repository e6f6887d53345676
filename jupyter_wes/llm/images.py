"""The plots in a cell's outputs, as images that every provider takes.

Also which models see images, what an image costs, and what stands in for one that is not sent.
"""

import base64
import io
import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import guarded
from jupyter_wes.llm.messages import Image, ToolResult
from jupyter_wes.workspace.providers import PROVIDERS, provider_prefix

if TYPE_CHECKING:
    import PIL.Image

# By name, since few servers say. Some drop an image silently, and their model then makes up what it shows.
_SEES = re.compile(
    r"(?i)claude|gpt-(?:4o|4\.[15]|4-turbo|[5-9])|(?:^|[/:])o(?:[13](?!-mini)|4)\b|gemini|gemma-?(?:3(?!n|.1b)|4)"
    r"|llava|pixtral|llama-?4|vision|(?<![a-z])vl(?![a-z])|internvl|smolvlm|minicpm-v|moondream"
)
_TILED = re.compile(r"gpt-(?:4o|4-turbo|4\.[15](?!-mini|-nano)|5(?:\.1)?(?![.\d]|-mini|-nano))|(?:^|[/:])o[13]\b")
_EARLY_CLAUDE = re.compile(r"claude-(?:3|\w+-4(?!-[7-9]\b))")
_DATA_URL = re.compile(r"data:image/\w+;base64,")
_MAX_IMAGES = 4
_MAX_BYTES = 3_750_000  # Anthropic takes 5 MB of base64.
_SCALED_EDGE = 1568  # More pixels cost more tokens, and a plot is no clearer.
_MAX_READ_BYTES = 30_000_000
_MAX_READ_PIXELS = 64_000_000
_PNG = "image/png"
_JPEG = "image/jpeg"
_END_MARKS = {_PNG: b"\0\0\0\0IEND\xaeB`\x82", _JPEG: b"\xff\xd9"}
_OTHER_KINDS = {
    "image/svg": "An SVG image",
    "image/": "An image in another format",
    "application/pdf": "A PDF figure",
    "application/vnd.plotly": "A Plotly figure",
    "application/vnd.vega": "A Vega chart",
    "application/vnd.bokehjs_exec": "A Bokeh figure",
}


def images_in(outputs: list[dict[str, Any]]) -> tuple[list[Image], list[str]]:
    """The first few images in nbformat outputs, and a sentence for each kind of thing that was left out."""
    images: list[Image] = []
    notes = []
    beyond = 0
    for output in outputs:
        if not (isinstance(output, dict) and isinstance(output.get("data"), dict)):
            continue
        data = output["data"]
        encoded = data.get(_PNG, data.get(_JPEG))
        if encoded is None:
            kinds = (name for start, name in _OTHER_KINDS.items() if any(kind.startswith(start) for kind in data))
            if kind := next(kinds, None):
                notes.append(f"{kind} is left out: only PNG and JPEG can be sent.")
        elif len(images) == _MAX_IMAGES:
            beyond += 1
        else:
            metadata = output.get("metadata")
            wants_dark = isinstance(metadata, dict) and metadata.get("needs_background") == "dark"
            try:
                images.append(_image(encoded, "black" if wants_dark else "white"))
            except WesError as error:
                notes.append(f"An image is left out: {error}.")
    if beyond:
        notes.append(f"Only the first {_MAX_IMAGES} of {_MAX_IMAGES + beyond} images are sent.")
    return images, [note if times == 1 else f"{note} ({times} times)" for note, times in Counter(notes).items()]


def sees_images(model: str) -> bool:
    return _SEES.search(model) is not None


def image_tokens(image: Image, model: str) -> int:
    """By the provider's rule. For a model that is not known, by Claude's, which is the dearest."""
    width, height = image.width, image.height
    if _TILED.search(model):
        scale = min(1, 2048 / max(width, height), 768 / min(width, height))
        return 85 + 170 * _squares(width * scale, height * scale, 512)
    provider = provider_prefix(model)
    if provider and PROVIDERS[provider].counts_images_in_patches and "claude" not in model:
        scale = min(1, 2048 / max(width, height))
        return min(_squares(width * scale, height * scale, 32), 2500)
    edge, most = (1568, 1568) if _EARLY_CLAUDE.search(model) else (2576, 4784)
    scale = min(1, edge / max(width, height))
    return min(_squares(width * scale, height * scale, 28), most)


def without_images(result: ToolResult, why: str, keeps: Callable[[Image], bool] = lambda _: False) -> ToolResult:
    dropped = [image for image in result.images if not keeps(image)]
    notes = [f"\n[An image of {image.width}x{image.height} pixels is left out: {why}]" for image in dropped]
    return replace(result, text=result.text + "".join(notes), images=tuple(filter(keeps, result.images)))


def without_base64(body: Any) -> Any:
    """A request's body, to be read by a person."""
    if isinstance(body, list):
        return [without_base64(item) for item in body]
    if not isinstance(body, dict):
        return body
    if body.get("type") == "base64" and isinstance(body.get("data"), str):
        return {**body, "data": _size_of(body["data"])}
    url = body.get("url")
    if isinstance(url, str) and (start := _DATA_URL.match(url)):
        return {**body, "url": start[0] + _size_of(url[start.end() :])}
    return {key: without_base64(value) for key, value in body.items()}


def _squares(width: float, height: float, side: int) -> int:
    return math.ceil(round(width, 3) / side) * math.ceil(round(height, 3) / side)


def _size_of(data: str) -> str:
    return f"[an image of {len(data) * 3 // 4:,} bytes]"


def _image(encoded: Any, background: str) -> Image:
    try:
        text = "".join(encoded) if isinstance(encoded, list) else encoded
        if len(text) * 3 // 4 > _MAX_READ_BYTES:
            raise WesError(f"it is too large (over {_MAX_READ_BYTES // 10**6} MB)")
        raw = base64.b64decode(text)
        # The bytes decide, since a provider refuses an image that is not what its label says.
        kind = _PNG if raw.startswith(b"\x89PNG") else _JPEG
        with guarded():  # Pillow imports more of itself as it goes.
            return _fitted(_opened(kind, raw), kind, raw, background)
    except WesError:
        raise
    except Exception:  # Each of Pillow's decoders has errors of its own.
        raise WesError("it is damaged") from None


def _opened(kind: str, raw: bytes) -> "PIL.Image.Image":
    """Whole, but not yet decoded. `PIL.Image.open` would warn of a huge image, or refuse to tell its size."""
    from PIL.JpegImagePlugin import JpegImageFile
    from PIL.PngImagePlugin import PngImageFile

    reader = PngImageFile if kind == _PNG else JpegImageFile
    reader(io.BytesIO(raw)).verify()
    stream = io.BytesIO(raw)
    picture = reader(stream)
    # A notebook may have set LOAD_TRUNCATED_IMAGES, which holds for the whole process.
    if _END_MARKS[kind] not in raw[stream.tell() :]:
        raise ValueError("The image is cut off.")
    return picture


def _fitted(picture: "PIL.Image.Image", kind: str, raw: bytes, background: str) -> Image:
    """Small enough, and opaque: black labels on a transparent plot may otherwise be shown on black."""
    import PIL.Image

    if picture.width * picture.height > _MAX_READ_PIXELS:
        raise _too_large(picture, raw)
    picture = picture.convert("RGBA")
    is_opaque = picture.getchannel("A").getextrema()[0] == 255
    if max(picture.size) > _SCALED_EDGE or len(raw) > _MAX_BYTES or not is_opaque:
        picture.thumbnail((_SCALED_EDGE, _SCALED_EDGE))
        picture = PIL.Image.alpha_composite(PIL.Image.new("RGBA", picture.size, background), picture).convert("RGB")
        raw = _saved(picture, kind)
    if len(raw) > _MAX_BYTES:
        kind = _JPEG
        raw = _saved(picture, kind)
    if len(raw) > _MAX_BYTES:
        raise _too_large(picture, raw)
    return Image(kind, base64.b64encode(raw).decode(), picture.width, picture.height)


def _saved(picture: "PIL.Image.Image", kind: str) -> bytes:
    stream = io.BytesIO()
    picture.save(stream, kind.removeprefix("image/"), quality=90)
    return stream.getvalue()


def _too_large(picture: "PIL.Image.Image", raw: bytes) -> WesError:
    return WesError(f"it is too large ({picture.width}x{picture.height} pixels, {len(raw) / 10**6:.1f} MB)")
