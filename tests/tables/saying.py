"""What Wes says of a file, and the frame that its advice loads."""

import json

import pandas as pd
import pyarrow

from jupyter_wes.context.data_files import describe_file


def said(workspace, name, data=None, with_values=False):
    if data is not None:
        (workspace.root / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return "\n".join(filter(None, describe_file(workspace, name, with_values)))


def loaded(text, path, default="pd.read_csv(path)"):
    call = next((line.removeprefix("Load: ") for line in text.split("\n") if line.startswith("Load: ")), default)
    return eval(call, {"pd": pd, "pyarrow": pyarrow, "json": json, "path": path})
