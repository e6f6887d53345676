"""Equal values get equal fingerprints and unequal ones do not, without a call of the user's code."""

import gc
import sys
import warnings
import weakref
from textwrap import dedent

import pytest

from jupyter_wes.kernel.journal.fingerprints import fingerprint

# Each line is a value that differs from all the others of its group. Those joined by `==` are the same.
VALUES = {
    "": """
        None
        0
        False
        0.0
        1j
        10**40
        float("nan")
        ""
        b""
        "a" * 1000 == "".join(["a"] * 1000)
        "a" * 999 + "\\ud800"
        bytearray(b"a")
        []
        ()
        {}
        set()
        [1, 2]
        [2, 1]
        [1.0, 2]
        ["ab", "c"]
        ["a", "bc"]
        [[1], [1]] == [[1]] * 2
        [[1, 1]]
        {1, 9} == {9, 1}
        frozenset({1, 9})
        {"a": 1, "b": 2}
        {"a": 2, "b": 1}
        {"b": 2, "a": 1}
        {1: [2]}
        {1: [3]}
        {1: 2}.keys()
        range(3)
        slice(3)
        collections.OrderedDict(a=1, b=2)
        (lambda d: d.move_to_end("a") or d)(collections.OrderedDict(a=1, b=2))
        collections.defaultdict(list)
        collections.defaultdict(int)
        collections.Counter("aab")
        collections.deque([1], 2)
        collections.deque([1], 3)
        collections.namedtuple("P", "x y")(1, 2)
        collections.namedtuple("P", "x z")(1, 2)
        array.array("i", [1])
        array.array("I", [1])
        types.SimpleNamespace(a=1)
        types.SimpleNamespace(a=2)
        pathlib.Path("a/b") == pathlib.Path("a") / "b"
        pathlib.Path("a/c")
        datetime.date(2020, 1, 1)
        datetime.datetime(2020, 1, 1)
        datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)
        datetime.datetime(2020, 1, 1, tzinfo=zoneinfo.ZoneInfo("Asia/Tokyo"))
        datetime.timedelta(1) == datetime.timedelta(hours=24)
        decimal.Decimal("1.5")
        fractions.Fraction(3, 2)
        re.compile("a")
        re.compile("a", re.I)
        random.Random(1)
        random.Random(2)
        random.choice
        random
        re
        re.sub
        len
        list[int]
        int | None
        ValueError("a")
        ValueError("b")
        enum.Enum("E", "a b").a
        enum.Enum("E", "a b").b
        enum.IntEnum("E", "a b").b
        functools.partial(max, 1)
        functools.partial(max, 2)
        functools.cache(lambda: 1)
        functools.cache(lambda: 2)
        lambda x: x + 1
        lambda x: x + 2
        lambda x: x - 1
        lambda x=1: x + 1
        lambda *, x=1: x + 1
        (lambda k: lambda: k)(1)
        (lambda k: lambda: k)(2)
        defined("def f(): return g") == defined("\\n\\n# Why.\\ndef f():\\n    return g")
        defined("def f(): return h")
        defined("def f(): return [lambda: 1]")
        defined("def f(): return [lambda: 2]")
        defined("class f:\\n def m(self): return super().m()")
        defined("class f:\\n def m(self): return super().n()")
        defined("class f:\\n @property\\n def m(self): return 1")
        defined("class f:\\n @property\\n def m(self): return 2")
        defined("class f(abc.ABC): pass")
        defined("@dataclasses.dataclass\\nclass f: x: int = 0")(1)
        defined("@dataclasses.dataclass\\nclass f: x: int = 0")(2)
        defined("@dataclasses.dataclass(slots=True)\\nclass f: x: int")(1)
        defined("@dataclasses.dataclass(slots=True)\\nclass f: x: int")(2)
        defined("class f(str): pass")("a")
        defined("class f(str): pass")("b")
        defined("class f(float): pass")(1)
        defined("class f(float): pass")(2)
        defined("f = []; f.append(f)")
        defined("f = [[]]; f[0].append(f)")
    """,
    "numpy": """
        numpy.arange(6) == numpy.arange(12)[::2] // 2
        numpy.arange(6.0)
        numpy.arange(6).reshape(2, 3) == numpy.asfortranarray(numpy.arange(6).reshape(2, 3))
        numpy.arange(6).reshape(3, 2)
        numpy.zeros(0)
        numpy.array(1.0)
        numpy.float64(1)
        numpy.float64(2)
        numpy.float32(1)
        numpy.longdouble(1)
        numpy.str_("a")
        numpy.array(["a", "b"])
        numpy.array(["a", "b"], dtype=object)
        numpy.array(["a", [1]], dtype=object)
        numpy.array(["a" * 30], dtype="T")
        numpy.array(["b" * 30], dtype="T")
        numpy.array([1], dtype="M8[s]")
        numpy.array([1], dtype="M8[D]")
        numpy.array([(1, 2.0)], dtype=numpy.dtype("u1,f8", align=True))
        numpy.ma.array([1, 2], mask=[0, 1])
        numpy.ma.array([1, 2], mask=[1, 0])
        numpy.dtype("f4")
        numpy.mean
        numpy.log
        numpy.random.rand
        numpy.random.randn
        numpy.random.default_rng(1)
        numpy.random.default_rng(2)
        (lambda g: [g.random(), g][1])(numpy.random.default_rng(1))
        numpy.random.RandomState(1)
        numpy.random.RandomState(2)
    """,
    "pandas": """
        pandas.DataFrame()
        pandas.DataFrame(index=[1])
        pandas.DataFrame({"a": [1, 2], "b": [3, 4]}) == pandas.DataFrame({"a": [1, 2]}).assign(b=[3, 4])
        pandas.DataFrame({"b": [3, 4], "a": [1, 2]})
        pandas.DataFrame({"a": [1, 2], "b": [3, 5]})
        pandas.DataFrame({"a": [1, 2], "b": [3.0, 4]})
        pandas.DataFrame({"a": [1, 2], "b": [3, 4]}, index=[1, 0])
        pandas.DataFrame({"a": [1, 2], "b": [3, 4]}).rename_axis("i")
        pandas.DataFrame({"a": [1, 2], "b": [3, 4]}).rename_axis(columns="i")
        defined("f = pandas.DataFrame({'a': [1, 2], 'b': [3, 4]}); f.attrs['unit'] = 'kg'")
        defined("f = pandas.DataFrame({'a': [1, 2], 'b': [3, 4]}); f.note = 'kg'")
        pandas.DataFrame([[1, 2]], columns=["a", "a"])
        pandas.DataFrame([[2, 1]], columns=["a", "a"])
        pandas.DataFrame([[1, 2]], columns=[0, 1])
        pandas.DataFrame([[1, 2]], columns=["0", "1"])
        pandas.DataFrame([[1, 2]], columns=[0.5, 1.5])
        pandas.DataFrame([[1, 2]], columns=[0.5, 2.5])
        pandas.DataFrame([range(600)])
        pandas.DataFrame([range(1, 601)])
        pandas.DataFrame({"a": ["x", "y"], "b": [1, 2]}).groupby(["a", "b"]).size()
        pandas.DataFrame({"a": ["x", "z"], "b": [1, 2]}).groupby(["a", "b"]).size()
        pandas.DataFrame({"a": ["x", "y"], "b": [1, 2]}).groupby("a").agg(["min", "max"])
        pandas.DataFrame({"a": ["x", "y"], "b": [1, 2]}).groupby("a")
        pandas.DataFrame({"t": pandas.date_range("2020", periods=2, tz="UTC")})
        pandas.DataFrame({"t": pandas.date_range("2020", periods=2, tz="UTC").tz_convert("Asia/Tokyo")})
        pandas.DataFrame({"t": pandas.date_range("2020", periods=2)})
        pandas.DataFrame({"t": pandas.period_range("2020", periods=2, freq="M")})
        pandas.Series([1, 2])
        pandas.Series([1, 2], name="a")
        pandas.Series(["ab", "c", None]) == pandas.Series(["z", "ab", "c", None])[1:].reset_index(drop=True)
        pandas.Series(["a", "bc", None])
        pandas.Series(["a", "bc", ""])
        pandas.Series(["a", "bc", None], dtype="string[python]")
        pandas.Series([1, None], dtype="Int64") == pandas.Series([1, 7], dtype="Int64").mask([False, True])
        pandas.Series([1, 1], dtype="Int64")
        pandas.Series(["a", "b"], dtype="category")
        pandas.Series(["a", "c"], dtype="category")
        pandas.Series(["a", "b"], dtype="category").cat.as_ordered()
        pandas.cut(pandas.Series([1, 5]), 2)
        pandas.cut(pandas.Series([1, 6]), 2)
        pandas.Series([0, 1], dtype="Sparse[int]")
        pandas.Series([1, 0], dtype="Sparse[int]")
        pandas.Series([datetime.date(2020, 1, 1), pandas.NaT, pandas.NA])
        pandas.date_range("2020", periods=2)
        pandas.DatetimeIndex(list(pandas.date_range("2020", periods=2)))
        pandas.Timestamp("2020")
        pandas.Timestamp("2020") + pandas.Timedelta(1)
        pandas.Timedelta(1)
        pandas.Period("2020")
        pandas.Interval(0, 1)
        pandas.offsets.Day(2)
    """,
    "pyarrow": """
        pyarrow.table({"a": [1, None, 3]}) == pyarrow.table({"a": pyarrow.chunked_array([[0, 1], [None, 3]])[1:]})
        pyarrow.table({"a": [1, 3, None]})
        pyarrow.table({"b": [1, 3, None]})
        pyarrow.chunked_array([["a"], [None, "b"]]) == pyarrow.chunked_array([["a", None, "b"]])
        pyarrow.chunked_array([["a", "", "b"]])
        pyarrow.array([True, False]) == pyarrow.array([False, True, False])[1:]
        pyarrow.array([False, True])
        pyarrow.array([[1], [2, 3]])
        pyarrow.array([[1, 2], [3]])
        pyarrow.array(["a", "b"]).dictionary_encode()
        pyarrow.array(["a", "c"]).dictionary_encode()
        pyarrow.array([1], pyarrow.timestamp("ns"))
        pyarrow.array([], pyarrow.int8())
    """,
    "polars": """
        polars.DataFrame()
        polars.DataFrame({"a": [1, 2]}) == polars.concat([polars.DataFrame({"a": [n]}) for n in (1, 2)], rechunk=False)
        polars.DataFrame({"a": [2, 1]})
        polars.DataFrame({"b": [2, 1]})
        polars.DataFrame({"a": [2.0, 1]})
        polars.DataFrame({"a": [0, None]})
        polars.DataFrame({"a": [None, 0]})
        polars.DataFrame({"a": [["x"], ["y", "z"]]})
        polars.DataFrame({"a": [["x", "y"], ["z"]]})
        polars.DataFrame({"a": [{"x": 1}]})
        polars.DataFrame({"a": [{"x": 2}]})
        polars.Series(["a", "b"])
        polars.Series(["a", "b"], dtype=polars.Categorical)
        polars.Series(["a", "c"], dtype=polars.Categorical)
    """,
    "scipy.sparse": """
        scipy.sparse.csr_array([[0, 1]])
        scipy.sparse.csr_array([[1, 0]])
        scipy.sparse.coo_array([[1, 0]])
        scipy.sparse.dok_array([[1, 0]])
        scipy.sparse.dok_array([[2, 0]])
        scipy.sparse.lil_array([[1, 0]])
    """,
    "sklearn.ensemble sklearn.linear_model sklearn.neighbors": """
        sklearn.linear_model.Ridge()
        sklearn.linear_model.Ridge(2)
        sklearn.linear_model.Ridge().fit([[0], [1]], [0, 1])
        sklearn.linear_model.Ridge().fit([[0], [1]], [0, 2])
        sklearn.ensemble.RandomForestRegressor(2, random_state=0).fit([[0], [1]], [0, 1])
        sklearn.ensemble.RandomForestRegressor(2, random_state=0).fit([[0], [2]], [0, 1])
        sklearn.ensemble.GradientBoostingRegressor(n_estimators=2, random_state=0).fit([[0], [2]], [0, 1])
        sklearn.neighbors.KNeighborsRegressor(1).fit([[0], [1], [2], [3]], [0, 1, 2, 3])
    """,
    "torch": """
        torch.arange(6).reshape(2, 3) == torch.arange(6).reshape(2, 3).T.contiguous().T
        torch.arange(6)
        torch.ones(2, dtype=torch.bfloat16)
        torch.ones(2)
        torch.ones(2, requires_grad=True)
        defined("f = torch.ones(2, requires_grad=True); f.sum().backward()")
        defined("torch.manual_seed(1); f = torch.nn.Linear(2, 2)")
        defined("torch.manual_seed(2); f = torch.nn.Linear(2, 2)")
        defined("torch.manual_seed(2); f = torch.optim.Adam(torch.nn.Linear(2, 2).parameters())")
        torch.Generator().manual_seed(1)
        torch.Generator().manual_seed(2)
    """,
}
STANDARD = (
    "abc array collections dataclasses datetime decimal enum fractions functools pathlib random re types zoneinfo"
)


def namespace(libraries=""):
    """Like a notebook's, with `defined(code)` for the `f` that some statements make."""
    names = {"__name__": "__main__"}
    for module in f"{STANDARD} {libraries}".split():
        pytest.importorskip(module)
        exec(f"import {module}", names)

    def defined(code):
        exec(code, own := dict(names))
        return own["f"]

    names["defined"] = defined
    return names


def value(thing):
    return fingerprint(thing).value


@pytest.mark.parametrize("libraries", VALUES)
def test_equal_values_match_and_others_do_not(libraries):
    names = namespace(libraries)
    seen = {}
    wrong = []
    for line in dedent(VALUES[libraries]).strip().splitlines():
        things = [eval(code, names) for code in line.split(" == ") * 2]
        with warnings.catch_warnings(record=True, action="always") as warned:
            first, *others = map(value, things)
            held = value([things[0]])
        if warned or not (first.is_exact and all(map(first.matches, others))):
            wrong.append(f"inexact or unsteady: {line}")
        wrong += [f"{line} matches {other}" for other, (a, b) in seen.items() if a.matches(first) or b.matches(held)]
        seen[line] = first, held
    assert wrong == []


@pytest.mark.parametrize(
    ("libraries", "making", "looking"),
    [
        ("", "f = pathlib.Path('a/b')", "hash(f), f.parts, f.name"),
        ("", "class f: pass", "import copy; copy.copy(f())"),
        ("pandas", "f = pandas.DataFrame({'a': ['x', 'y'], 'b': 1})", "f.a.str.len(), f.loc[0], f.plot, repr(f)"),
        ("pandas", "f = pandas.Series(['x'], index=[('a', 1)])", "f.str.len(), f.index.is_unique, f[('a', 1)]"),
        ("pandas", "f = pandas.DataFrame({'a': ['x', 'y'], 'b': 1}).groupby('a')", "f.sum(), f.groups, f.b.mean()"),
        ("scipy.sparse", "f = scipy.sparse.csr_array([[1, 0]])", "f.has_sorted_indices, f.has_canonical_format"),
    ],
)
def test_a_look_that_fills_a_cache_changes_nothing(libraries, making, looking):
    names = namespace(libraries)
    exec(making, names)
    before = value(names["f"])
    exec(looking, names)
    assert value(names["f"]).matches(before)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_each_column_is_a_part(library):
    module = pytest.importorskip(library)
    make = getattr(module, "DataFrame", None) or module.table
    before, after = value(make({"a": [1], "b": ["x"]})), value(make({"a": [1], "b": ["y"], "c": [2]}))
    assert (list(after.parts), after.shape) == (["a", "b", "c"], (1, 3))
    assert before.matches(after, ["a"])
    assert not before.matches(after, ["b"])


HOSTILE = """
calls = []
def spy(name, usual):
    def method(*arguments, **keywords):
        calls.append(name)
        return usual(*arguments, **keywords)
    return method
SPECIAL = '''__repr__ __str__ __eq__ __hash__ __len__ __iter__ __getitem__ __getattribute__ __reduce__ __reduce_ex__
    __bool__ __lt__ __array__ __array_finalize__ __fspath__ __int__ __float__ keys values items view ravel tolist
    getstate get_state'''.split()
def spied(base, meta=type):
    members = {name: spy(name, getattr(base, name)) for name in SPECIAL if callable(getattr(base, name, None))}
    members.pop("__array_finalize__", None)
    for name in ("__class__", "lazy"):
        members[name] = property(spy(name, type))
    return meta("Spied", (base,), members)
Meta = type("Meta", (type,), {n: spy(n, getattr(type, n)) for n in ("__eq__", "__hash__", "__getattribute__")})
"""


@pytest.mark.parametrize(
    ("libraries", "code"),
    [
        ("", "spied(object, Meta)()"),
        ("", "type('T', (), {'__dict__': property(spy('dict', id)), '__getattr__': spy('getattr', getattr)})()"),
        ("", "[spied(base, Meta)([1]) for base in (list, tuple, set, frozenset, collections.deque, bytes, bytearray)]"),
        ("", "[spied(base)(1) for base in (int, float, complex, str, decimal.Decimal, random.Random, ValueError)]"),
        ("", "[spied(base)({spied(object)(): 1}) for base in (dict, collections.OrderedDict)]"),
        ("", "{spied(str)('key'): {spied(object)()}}"),
        (
            "",
            "[spied(datetime.datetime)(2020, 1, 1, tzinfo=spied(datetime.tzinfo)()), spied(type(pathlib.Path()))('a')]",
        ),
        ("", "spied(types.ModuleType)('lazy')"),
        ("", "(calls.append(each) for each in 'a')"),
        ("numpy", "[numpy.arange(3).view(spied(numpy.ndarray))[1:], numpy.array([spied(object)()])]"),
        ("pandas", "spied(pandas.DataFrame)({'a': [spied(object)()]}, index=[spied(object)()])"),
        ("pandas", "pandas.DataFrame([[1]], columns=[spied(object)()])"),
        ("pandas", "pandas.Series([spied(object)()], dtype='category')"),
        ("polars", "spied(polars.DataFrame)({'a': polars.Series([spied(object)()], dtype=polars.Object)})"),
        ("polars", "polars.LazyFrame({'a': [1]}).map_batches(spy('lazy', id))"),
        ("torch", "torch.ones(2).as_subclass(spied(torch.Tensor))"),
    ],
)
def test_none_of_the_users_code_is_called(libraries, code):
    names = namespace(libraries)
    exec(HOSTILE, names)
    thing = eval(code, names)
    names["calls"].clear()
    fingerprint(thing)
    fingerprint([thing, 1])
    assert names["calls"] == []


@pytest.mark.parametrize(
    ("libraries", "code", "shape", "parts"),
    [
        ("", "iter([1])", (), []),
        ("", "list(range(300_000))", (300_000,), []),
        ("", "[[n] for n in range(20_000)]", (20_000,), []),
        ("", "functools.reduce(lambda inner, _: [inner], range(5000), [])", (1,), []),
        ("", "{'rows': iter([1]), 'n': 1}", (2,), ["rows", "n"]),
        ("numpy", "numpy.broadcast_to(1.0, (10**6, 10**6))", (10**6, 10**6), []),
        ("pandas", "pandas.DataFrame({'a': 0.0, 'b': 1.0}, index=range(5 * 10**6))", (5 * 10**6, 2), ["a", "b"]),
        ("polars", "polars.select(a=polars.repeat(1, 10**7))", (10**7, 1), ["a"]),
        ("pyarrow", "pyarrow.table({'a': pyarrow.repeat('x', 10**7)})", (10**7, 1), ["a"]),
    ],
)
def test_what_is_too_big_or_opaque_is_never_the_same_unless_it_was_left_alone(libraries, code, shape, parts):
    thing = eval(code, namespace(libraries))
    first, second = fingerprint(thing), fingerprint(thing)
    assert (first.value.is_exact, first.value.shape, list(first.value.parts)) == (False, shape, parts)
    assert not first.value.matches(second.value)
    assert first.value.matches(second.following(first).value)


def test_a_sample_that_differs_renews_the_token():
    numbers = list(range(300_000))
    before = fingerprint(numbers)
    numbers.reverse()
    assert not fingerprint(numbers).following(before).value.matches(before.value)


def test_nothing_is_kept_alive_or_imported():
    names = namespace("numpy")
    thing = names["defined"]("class f:\n def m(self): pass")()
    thing.a = names["numpy"].zeros(3)
    watched = [weakref.ref(each) for each in (thing, thing.a, type(thing), type(thing).m)]
    modules = set(sys.modules)
    found = fingerprint(thing)
    assert type(thing).m in found.code
    assert set(sys.modules) == modules
    del thing
    assert watched[0]() is None
    gc.collect()
    assert [each() for each in watched] == [None] * 4


@pytest.mark.parametrize("make", [bytearray, lambda data: __import__("array").array("B", data)])
def test_a_buffer_can_grow_while_it_is_hashed(make, monkeypatch):
    from jupyter_wes.kernel.journal.walking import Walk

    data, hashed = make(b"ab"), Walk.buffer
    before = fingerprint(data).value
    monkeypatch.setattr(Walk, "buffer", lambda walk, flat: data.append(0) or hashed(walk, flat))  # As a thread would.
    assert fingerprint(data).value.matches(before)
    assert len(data) == 3 and not fingerprint(data).value.matches(before)
