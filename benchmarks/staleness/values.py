"""What variables hold, as digests that can be compared between processes. It shares nothing with Wes's fingerprints.

It calls the libraries freely, reads every byte, and samples nothing.
"""

import hashlib
import random
import re
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xxhash

Piece = tuple[str, str]  # A variable, and one of its columns or else WHOLE.
WHOLE = ""
GENERATORS = "<random generators>"
_DEPTH = 6
_VOLATILE = re.compile(r"0x[0-9a-f]{6,}|Out\[\d+\]|(Date|Time):(</th>|\}|\s|<td>|&)+[\w,: ]+|T_[0-9a-f]{5}")


def steady(text: str) -> str:
    """Without addresses, prompts' numbers, the time of a statsmodels summary and the ids of a styled table."""
    return _VOLATILE.sub("", text)


def digest(value: Any) -> str:
    return hashlib.sha1(repr(_plain(value, _DEPTH)).encode()).hexdigest()


def pieces(variables: Mapping[str, Any]) -> dict[Piece, str]:
    """A frame counts by its columns, so that a cell which sets one does not answer for the others."""
    found = {(GENERATORS, WHOLE): digest([random.getstate()[1][-1], random.getstate()[1][0], np.random.get_state()])}
    for name, value in variables.items():
        if isinstance(value, pd.DataFrame):
            index = digest(value.index)
            found[name, WHOLE] = index
            found.update(((name, label), f"{index}{content}") for label, content in _columns(value))
        else:
            found[name, WHOLE] = digest(value)
    return found


def _columns(frame: Any) -> Iterator[tuple[str, Any]]:
    # `frame[label]` would fill pandas' cache of columns, which changes what a chained assignment does.
    for number, label in enumerate(frame.columns):
        yield repr(label), _array(frame._get_column_array(number))


def _array(array: Any) -> Any:
    if isinstance(array, pd.Categorical):
        return [_array(array.codes), _array(array.categories), array.ordered]
    values = np.asarray(array)
    content = steady(repr(values.tolist())).encode() if values.dtype.hasobject else values.tobytes()
    return [array.dtype, values.shape, xxhash.xxh3_64_intdigest(content)]


def _plain(value: Any, depth: int) -> Any:
    kind = type(value)
    library = kind.__module__.partition(".")[0]
    if isinstance(value, str | bytes | int | float | complex | np.generic | None):
        return repr(value)
    if depth == 0 or library in ("matplotlib", "seaborn"):  # A figure is compared as its cell's picture.
        return kind.__name__
    if isinstance(value, pd.MultiIndex):
        return [list(value.names), _array(value.to_flat_index())]
    if isinstance(value, pd.Index):
        return [value.name, _array(value)]
    if isinstance(value, np.ndarray | pd.api.extensions.ExtensionArray):
        return _array(value)
    if isinstance(value, types.ModuleType | type):
        return value.__name__
    return [kind.__name__, [_plain(each, depth - 1) for each in _contents(value, library)]]


def _contents(value: Any, library: str) -> list[Any]:
    if isinstance(value, pd.DataFrame):
        return [value.index, value.columns, repr(list(_columns(value)))]
    if isinstance(value, pd.Series):
        return [value.name, value.index, value.array]
    if isinstance(value, pd.core.groupby.GroupBy):
        return [value.obj, value.keys]
    if library == "polars" and hasattr(value, "hash_rows"):
        return [repr(value.schema), value.hash_rows().to_numpy()]
    if library == "polars" and hasattr(value, "to_list"):
        return [value.name, repr(value.to_list())]
    if isinstance(value, dict):
        return [each for pair in value.items() for each in pair]
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(map(digest, value))
    if isinstance(value, types.FunctionType):
        return _function(value)
    if isinstance(value, np.random.RandomState):
        return [value.get_state()]
    if isinstance(value, np.random.Generator):
        return [value.bit_generator.state]
    if library == "statsmodels":  # Its objects keep what they have been asked for, so most attributes come and go.
        return [getattr(value, name, None) for name in ("params", "model", "endog", "exog")]
    public = {name: each for name, each in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
    return [dict(sorted(public.items()))] if public else [steady(repr(value))]


def _function(function: types.FunctionType) -> list[Any]:
    """A notebook's function counts by name, since ipyflow rewrites its code. One from a module counts by its code."""
    if function.__module__ == "__main__" or function.__module__ not in sys.modules:
        return [function.__qualname__, function.__defaults__]
    code = function.__code__
    constants = [each for each in code.co_consts if not isinstance(each, types.CodeType)]
    return [function.__qualname__, function.__defaults__, code.co_code, code.co_names, constants]
