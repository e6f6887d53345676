"""Reads the arrays, tables and models of the data libraries for a `Walk`. Each is loaded if its object exists.

Equal values get equal digests however they are laid out: in any strides, blocks or chunks, and whatever lies under a
missing value.
"""

import sys
from collections.abc import Iterator
from typing import Any

from xxhash import xxh3_128, xxh3_128_digest

from jupyter_wes.kernel.journal.python_objects import OPAQUE, fields, inherited, whole
from jupyter_wes.kernel.journal.walking import (
    SAMPLE_ITEMS,
    SCALAR_COST,
    Reading,
    Walk,
    class_name,
    has_member,
    loaded,
    mixed,
    spread,
    stored,
)

_MAX_COLUMNS = 500  # A wider table has no parts, which would cost more than its values.
_COPY_COST = 4  # Of bytes that must be gathered before they are hashed.
_TABLE_SAMPLE_ROWS = 16
_PANDAS_OWN = {"_mgr", "_name", "_attrs", "_flags", "_is_copy", "_item_cache", "_cacher", "_cache"}


# NumPy


def _array(walk: Walk, thing: Any) -> bytes:
    ndarray = sys.modules["numpy"].ndarray
    array = ndarray.view(thing, type=ndarray)
    walk.note_shape(thing, *array.shape)
    owner = _hold_buffer(walk, array)
    if class_name(type(owner))[0] == "mmap":  # To read one whose file has shrunk would end the process.
        return mixed(walk.opaque(owner), str(array.shape))
    gaps = walk.gaps
    digest = _values(walk, array)
    if walk.gaps > gaps:
        walk.unseen.add(id(owner))
    return digest


def _hold_buffer(walk: Walk, array: Any) -> object:
    """Views lead to the one owner of their memory."""
    ndarray = sys.modules["numpy"].ndarray
    owner = array
    while issubclass(type(owner), ndarray) and (base := ndarray.base.__get__(owner)) is not None:
        owner = base
    walk.holds.add(id(owner))
    if walk.is_shielding:
        walk.shielded.add(id(owner))
    return owner


def _array_cost(array: Any) -> int:
    if array.dtype.hasobject:
        return int(array.size * SCALAR_COST)
    return int(array.nbytes * (1 if array.flags.c_contiguous or array.flags.f_contiguous else _COPY_COST))


def _values(walk: Walk, array: Any) -> bytes:
    dtype = array.dtype
    if dtype.names:  # The padding between fields holds anything.
        return mixed(*(mixed(name, _values(walk, array[name])) for name in dtype.names))
    head = f"{dtype.str}{array.shape}"
    if walk.sample_size or _array_cost(array) > walk.left:
        walk.gaps += 1
        array = array.flat[spread(array.size, walk.sample_size or SAMPLE_ITEMS)]
    if dtype.hasobject:
        return mixed(head, walk.items(array.ravel().tolist()))
    if dtype.char in "gG":  # So does that of a long double.
        return mixed(head, walk.items([str(each) for each in array.flat]))
    walk.afford(array.nbytes)
    return mixed(head, xxh3_128_digest(array.ravel().view("u1")) if array.nbytes else b"")


def _numpy_scalar(walk: Walk, scalar: Any) -> bytes:
    return _values(walk, sys.modules["numpy"].generic.__array__(scalar))


def _random_state(walk: Walk, generator: Any) -> bytes:
    module = loaded("numpy.random.mtrand")
    if generator is module["_rand"]:  # That one is hidden state.
        return b"global"
    return walk.digest(module["RandomState"].get_state(generator, legacy=False))


def _bit_generator(walk: Walk, generator: Any) -> bytes:
    if not _is_from(generator, "numpy"):
        return walk.opaque(generator)
    seeds = generator.seed_seq
    return walk.of(generator.state, seeds.n_children_spawned if _is_from(seeds, "numpy") else None)


def _is_from(thing: object, package: str) -> bool:
    return class_name(type(thing))[0].partition(".")[0] == package


def _own(package: str, read: Any, is_mutable: bool = False) -> Reading:
    """For a class whose methods are called, which a subclass from elsewhere may have overridden."""
    return whole(lambda walk, thing: read(walk, thing) if _is_from(thing, package) else walk.opaque(thing), is_mutable)


def _reduced(walk: Walk, thing: Any) -> bytes:
    recipe = thing.__reduce__()
    return walk.digest(recipe if type(recipe) is str else recipe[1:3])


def _printed(walk: Walk, thing: Any) -> bytes:
    return mixed(str(thing))


# pandas


def _pandas_table(walk: Walk, table: Any) -> bytes:
    own = stored(table)
    manager = own["_mgr"]
    blocks = manager.blocks
    index = manager.axes[-1]
    is_frame = len(manager.axes) == 2
    width = sum(len(block.mgr_locs) for block in blocks) if is_frame else 1
    rows = blocks[0].shape[-1] if blocks else type(index).__len__(index) if _is_from(index, "pandas") else 0
    walk.note_shape(table, *((rows, width) if is_frame else (rows,)))
    added = {name: own[name] for name in own.keys() - _PANDAS_OWN if not has_member(type(table), name)}  # No accessor.
    rest = walk.of(own.get("_name"), own.get("_attrs") or None, dict(sorted(added.items())) or None)
    with walk.table(table, sum(_pandas_cost(block.values) for block in blocks), width):
        walk.is_shielding = True  # Nothing writes to an index.
        rest = mixed(rest, walk.digest(index))
        # From pandas 3 on, a write to a frame copies what that shares with another.
        walk.is_shielding = not loaded("pandas")["__version__"].startswith(("1.", "2."))
        if not is_frame:
            return mixed(rest, walk.digest(blocks[0].values))
        labels = manager.axes[0]
        if width > _MAX_COLUMNS:
            return mixed(rest, walk.digest(labels), _wide_frame(walk, blocks, width))
        names = labels.tolist() if _is_from(labels, "pandas") else [None] * width
        is_named = all(type(name) is str for name in names) and len(set(names)) == width
        header = walk.of(stored(labels).get("_name")) if is_named else walk.digest(labels)
        return mixed(rest, header, walk.columns(table, _pandas_columns(walk, blocks, names)))


def _pandas_cost(values: Any) -> int:
    if type(values) is sys.modules["numpy"].ndarray:
        return _array_cost(values)
    if not _is_from(values, "pandas"):
        return 0
    if hasattr(values, "_pa_array"):
        return _arrow_cost(values._pa_array)
    return _array_cost(values._ndarray) if hasattr(values, "_ndarray") else len(values) * 8 * _COPY_COST


def _pandas_columns(walk: Walk, blocks: Any, names: list[Any]) -> Iterator[tuple[str, bytes]]:
    ndarray = sys.modules["numpy"].ndarray
    places = {at: (block.values, row) for block in blocks for row, at in enumerate(block.mgr_locs.as_array.tolist())}
    owners = {id(b.values): _hold_buffer(walk, b.values) for b in blocks if type(b.values) is ndarray}
    for at, name in enumerate(names):
        values, row = places[at]
        if type(values) is ndarray:
            digest = _values(walk, values[row])
            if walk.sample_size:
                walk.unseen.add(id(owners[id(values)]))
        else:
            digest = walk.digest(values[row] if _is_from(values, "pandas") and values.ndim == 2 else values)
        yield str(name) if type(name) is str or type(name) is int else _label_text(name, at), digest


def _label_text(label: Any, position: int) -> str:
    if type(label) is tuple and all(type(level) is str or type(level) is int for level in label):
        return str(label)
    return f"column {position + 1}"


def _wide_frame(walk: Walk, blocks: Any, width: int) -> bytes:
    if len(blocks) == 1 and blocks[0].mgr_locs.as_array.tolist() == list(range(width)):
        return walk.digest(blocks[0].values)
    return walk.items([each for block in blocks for each in (block.mgr_locs.as_array, block.values)])


def _private(*names: str) -> Reading:
    return whole(lambda walk, thing: walk.of(*(stored(thing).get(name) for name in names)))


def _backed_array(walk: Walk, array: Any) -> bytes:
    base = loaded("pandas._libs.arrays")["NDArrayBacked"]
    return walk.of(base._ndarray.__get__(array), base._dtype.__get__(array))


def _masked_array(walk: Walk, array: Any) -> bytes:
    data, mask = stored(array)["_data"], stored(array)["_mask"]
    _hold_buffer(walk, data)
    if not walk.sample_size and _array_cost(data) <= walk.left:
        data = data[~mask]
    return walk.of(data, mask)


def _index(walk: Walk, index: Any) -> bytes:
    own = stored(index)
    data = own["_data"]
    frequency = own.get("_freq", stored(data).get("_freq"))  # pandas 2 keeps it with the data.
    return walk.of(data, own.get("_name"), frequency)


# Arrow and polars


def _arrow_cost(column: Any) -> int:
    """By its length too, since `nbytes` goes through every chunk."""
    return len(column) * _COPY_COST if len(column) > 2**23 else int(column.nbytes) * 2


def _arrow_column(walk: Walk, column: Any) -> bytes:
    arrow = sys.modules["pyarrow"]
    walk.note_shape(column, len(column))
    kind = column.type
    if not _is_from(kind, "pyarrow") and not _is_from(kind, "pandas"):
        return walk.opaque(column)
    head = f"{kind} {len(column)}"
    if walk.sample_size or len(column) > 2**23 or not walk.afford(_arrow_cost(column)):
        walk.opaque(column)
        places = range(len(column))[spread(len(column), min(walk.sample_size or SAMPLE_ITEMS, _TABLE_SAMPLE_ROWS))]
        is_flat = not kind.num_fields and _is_from(kind, "pyarrow")
        return mixed(head, *(_arrow_item(column[at]) for at in places if is_flat))
    chunks = [chunk for chunk in getattr(column, "chunks", [column]) if len(chunk)]
    is_text = kind in (arrow.string(), arrow.large_string(), arrow.binary(), arrow.large_binary())
    is_number = arrow.types.is_primitive(kind) and kind not in (arrow.bool_(), arrow.null())
    if "numpy" in sys.modules and (is_text or is_number):
        return mixed(head, *_arrow_buffers(chunks, kind, is_text))
    if not chunks:
        return mixed(head)
    batch = arrow.RecordBatch.from_arrays([arrow.concat_arrays(chunks)], [""])
    sink = arrow.BufferOutputStream()
    with arrow.RecordBatchStreamWriter(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return mixed(head, xxh3_128_digest(sink.getvalue()))


def _arrow_item(scalar: Any) -> bytes | str:
    if not scalar.is_valid:
        return b""
    return str(scalar.value if hasattr(scalar, "value") else scalar.as_py())  # A time's `as_py` would import pandas.


def _arrow_buffers(chunks: list[Any], kind: Any, is_text: bool) -> list[bytes]:
    numpy = sys.modules["numpy"]
    gaps, lengths, values = xxh3_128(), xxh3_128(), xxh3_128()
    row = 0
    for chunk in chunks:
        buffers = chunk.buffers()
        start, end = chunk.offset, chunk.offset + len(chunk)
        valid: Any = slice(None)
        if chunk.null_count:
            valid = numpy.unpackbits(numpy.frombuffer(buffers[0], "u1"), count=end, bitorder="little")[start:].view("?")
            gaps.update(numpy.flatnonzero(~valid) + row)
        if is_text:
            offsets = numpy.frombuffer(buffers[1], "i8" if "large" in str(kind) else "i4", end + 1)[start:]
            lengths.update(offsets[1:] - offsets[:-1])
            values.update(memoryview(buffers[2] or b"")[offsets[0] : offsets[-1]])
        else:
            values.update(numpy.frombuffer(buffers[1], f"V{kind.bit_width // 8}", end)[start:][valid].view("u1"))
        row += len(chunk)
    return [gaps.digest(), lengths.digest(), values.digest()]


def _arrow_table(walk: Walk, table: Any) -> bytes:
    walk.note_shape(table, *table.shape)
    columns = table.columns
    rest = walk.digest(table.schema.metadata)
    with walk.table(table, sum(map(_arrow_cost, columns)), len(columns)):
        digests = (_arrow_column(walk, column) for column in columns)
        return mixed(rest, str(table.num_rows), walk.columns(table, zip(table.schema.names, digests, strict=True)))


def _polars_frame(walk: Walk, thing: Any) -> bytes:
    frame = sys.modules["polars"].DataFrame._from_pydf(stored(thing)["_df"])  # Without a subclass's overrides.
    walk.note_shape(thing, *frame.shape)
    with walk.table(thing, frame.height * frame.width * 8 * _COPY_COST, frame.width):
        return mixed(str(frame.height), walk.columns(thing, _polars_columns(walk, frame)))


def _polars_series(walk: Walk, thing: Any) -> bytes:
    series = sys.modules["polars"].Series._from_pyseries(stored(thing)["_s"])
    walk.note_shape(thing, len(series))
    with walk.table(thing, len(series) * 8 * _COPY_COST, 1):
        return mixed(*next(_polars_columns(walk, series.to_frame())))


def _polars_columns(walk: Walk, frame: Any) -> Iterator[tuple[str, bytes]]:
    """One query hashes each value with its row's number, and adds those up."""
    polars = sys.modules["polars"]
    dtypes = dict(zip(frame.columns, map(str, frame.dtypes), strict=True))
    is_exact = not walk.sample_size and walk.afford(int(frame.estimated_size()))
    query = frame.lazy()
    if not is_exact:
        query = query.gather_every(max(1, frame.height // SAMPLE_ITEMS) | 1)
    if "Categorical" in dtypes.values():  # Its codes depend on what else the process has seen.
        query = query.with_columns(polars.col(polars.Categorical).cast(polars.String))
    row = polars.int_range(polars.len(), dtype=polars.UInt64).hash(1)
    # To hash a column of objects would call them.
    sums = query.select(polars.exclude(polars.Object).hash(2).xor(row).hash(3).sum()).collect(engine="in-memory")
    found = sums.row(0, named=True) if sums.height else {}
    for name, dtype in dtypes.items():
        walk.gaps += not is_exact or name not in found
        yield name, mixed(dtype, str(found.get(name)))


# The others


def _sparse(walk: Walk, matrix: Any) -> bytes:
    own = stored(matrix)
    walk.note_shape(matrix, *map(int, own["_shape"]))
    content = {name: own[name] for name in sorted(own) if "has_" not in name}  # Those flags are found out on demand.
    return mixed(walk.digest(content), walk.digest(dict.copy(matrix)) if issubclass(type(matrix), dict) else b"")


def _tensor(walk: Walk, thing: Any) -> bytes:
    torch = sys.modules["torch"]
    with torch._C.DisableTorchFunction():
        walk.note_shape(thing, *thing.shape)
        tensor = thing.detach()
        gradient = thing.grad if thing.is_leaf else None
        head = mixed(f"{tensor.dtype} {tensor.shape} {tensor.device} {thing.requires_grad}", walk.digest(gradient))
        if tensor.layout != torch.strided or tensor.is_quantized:
            return mixed(head, walk.opaque(thing))
        storage = tensor.untyped_storage()._cdata  # An address, as an id is.
        walk.holds.add(storage)
        size = tensor.numel() * tensor.element_size()
        if tensor.device.type != "cpu" or not walk.afford(size):  # To read a GPU's would wait for it.
            walk.unseen.add(storage)
            return mixed(head, walk.opaque(thing), "" if thing.is_inference() else str(thing._version))
        flat = tensor.resolve_conj().resolve_neg().contiguous()
        # Not through `numpy()`, after which a tensor can never be resized.
        data = (sys.modules["ctypes"].c_char * size).from_address(flat.data_ptr()) if size else b""
        return mixed(head, xxh3_128_digest(data))


def _drawing(walk: Walk, thing: Any) -> bytes:
    """To draw on an axes changes its figure."""
    own = stored(thing)
    figure = own.get("_parent_figure") or own.get("figure")
    if figure is not None:
        walk.holds.add(id(figure))
    return walk.opaque(thing)


def _widget(walk: Walk, thing: Any) -> bytes:
    """Its value is the sample, since the page changes that between runs."""
    return mixed(walk.opaque(thing), walk.digest(stored(thing).get("_trait_values", {}).get("value")))


_PANDAS_SCALAR = _own("pandas", _reduced)
_ARROW_COLUMN = _own("pyarrow", _arrow_column)
_ARROW_TABLE = _own("pyarrow", _arrow_table)
_NAMED = whole(lambda walk, thing: walk.digest(thing.__name__))

READINGS = {
    "numpy.ndarray": Reading(_array),
    "numpy.generic": Reading(_numpy_scalar, is_mutable=False),
    "numpy.dtype": whole(_printed),
    "numpy.ufunc": _NAMED,
    "numpy._ArrayFunctionDispatcher": fields("_implementation"),
    "numpy.RandomState": Reading(_random_state),
    "numpy.Generator": inherited("numpy.random", "Generator", "bit_generator"),
    "numpy.BitGenerator": Reading(_bit_generator),
    "numpy.SeedSequence": inherited("numpy.random", "SeedSequence", "state"),
    "pandas.NDFrame": whole(_pandas_table, is_mutable=True),
    "pandas.Index": whole(_index, is_mutable=True),
    "pandas.RangeIndex": _private("_range", "_name"),
    "pandas.MultiIndex": _private("_levels", "_codes", "_names"),
    "pandas.NDArrayBacked": whole(_backed_array, is_mutable=True),
    "pandas.BaseMaskedArray": whole(_masked_array, is_mutable=True),
    "pandas.ArrowExtensionArray": _private("_pa_array", "_dtype")._replace(is_mutable=True),
    "pandas.CategoricalDtype": _private("_categories", "_ordered"),
    "pandas.DatetimeTZDtype": _private("_unit", "_tz"),
    "pandas.StringDtype": _own("pandas", lambda walk, dtype: mixed(dtype.storage, str(dtype.na_value))),
    "pandas.ExtensionDtype": _own("pandas", _printed),
    "pandas.PeriodDtype": _own("pandas", _printed),
    "pandas.IntIndex": _PANDAS_SCALAR,
    "pandas.BlockIndex": _PANDAS_SCALAR,
    "pandas.Timestamp": _PANDAS_SCALAR,
    "pandas.Timedelta": _PANDAS_SCALAR,
    "pandas.Period": _PANDAS_SCALAR,
    "pandas.Interval": _PANDAS_SCALAR,
    "pandas.BaseOffset": _own("pandas", lambda walk, offset: mixed(repr(offset))),
    "pandas.NaTType": whole(_printed),
    "pandas.NAType": whole(_printed),
    "polars.DataFrame": whole(_polars_frame, is_mutable=True),
    "polars.Series": whole(_polars_series, is_mutable=True),
    "pyarrow.Array": _ARROW_COLUMN,
    "pyarrow.ChunkedArray": _ARROW_COLUMN,
    "pyarrow.Table": _ARROW_TABLE,
    "pyarrow.RecordBatch": _ARROW_TABLE,
    "pyarrow.DataType": _own("pyarrow", _printed),
    "pytz.BaseTzInfo": _own("pytz", lambda walk, zone: mixed(repr(zone))),
    "scipy._spbase": whole(_sparse, is_mutable=True),
    "sklearn.Tree": _own("sklearn", _reduced, is_mutable=True),
    "sklearn.KDTree": _own("sklearn", lambda walk, tree: walk.digest(tree.get_arrays()[:2])),
    "sklearn.BallTree": _own("sklearn", lambda walk, tree: walk.digest(tree.get_arrays()[:2])),
    "sklearn.CyLossFunction": _own("sklearn", _reduced),
    "torch.Tensor": _own("torch", _tensor, is_mutable=True),
    "torch.Generator": _own("torch", lambda walk, generator: walk.digest(generator.get_state()), is_mutable=True),
    "torch.dtype": whole(_printed),
    "torch.device": whole(_printed),
    "matplotlib": whole(_drawing, is_mutable=True),
    "traitlets.HasTraits": whole(_widget, is_mutable=True),
    # These lead to the whole process, or to another.
    "jupyter_wes": OPAQUE,
    "pyspark": OPAQUE,
    "sqlalchemy": OPAQUE,
}
