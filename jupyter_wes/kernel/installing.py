"""How to put this copy of Wes into another environment. The package is on no index."""

import json
import re
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

_UNKNOWN = "/path/to/your/clone/of/jupyter_wes"


def install_source() -> str:
    """The clone or the wheel that pip installed from."""
    with suppress(metadata.PackageNotFoundError, OSError, ValueError, KeyError):
        url = urlsplit(json.loads(metadata.distribution("jupyter_wes").read_text("direct_url.json") or "")["url"])
        if url.scheme == "file" and not url.netloc and (path := Path(url2pathname(url.path))).exists():
            return path.as_posix()
    return _UNKNOWN


def install_command() -> str:
    """For a cell. IPython and the shell would each expand some characters, whatever the quotes."""
    source = install_source()
    if re.fullmatch(r"[\w/:.+-]+", source):
        return f"%pip install {source}"
    if re.fullmatch(r"[\w/:.+ ()@,-]+", source):
        return f'%pip install "{source}"'
    return f"%pip install {_UNKNOWN}"
