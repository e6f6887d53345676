"""How to put this copy of Wes into another environment. The package is on no index."""

import json
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

_UNKNOWN = "/path/to/your/clone/of/jupyter_wes"


def install_command() -> str:
    """For a cell. pip has noted the clone or the wheel that it installed from."""
    source = _UNKNOWN
    with suppress(metadata.PackageNotFoundError, OSError, ValueError, KeyError):
        url = urlsplit(json.loads(metadata.distribution("jupyter_wes").read_text("direct_url.json") or "")["url"])
        if url.scheme == "file" and not url.netloc and (path := Path(url2pathname(url.path))).exists():
            source = path.as_posix()
    is_plain = all(character.isalnum() or character in "/:._-" for character in source)
    return f"%pip install {source}" if is_plain else f'%pip install "{source}"'
