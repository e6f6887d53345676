"""Cells are parted by ` | `, and each case is about the last of them."""

import warnings

import pytest
from IPython.core.inputtransformer2 import TransformerManager

from jupyter_wes.notebook.code.effects import CellCode, Names, effects_of
from jupyter_wes.notebook.journal import Act, Kind

transform = TransformerManager().transform_cell
IMPORTS = "import os, sys, io, pandas as pd, numpy as np, matplotlib.pyplot as plt\n"
GIVEN = "a = b = c = k = x = y = df = model = rows = unknown()"
NAMES = {*["a", "b", "c", "f", "g", "i", "k", "x", "y", "df", "model", "rows", "row"]}


def last(cells):
    return effects_of([IMPORTS + GIVEN, *cells.split(" | ")], transform)[-1]


def names(subjects):
    return " ".join(sorted({s.name for s in subjects if s.kind == Kind.VARIABLE} & NAMES))


@pytest.mark.parametrize(
    ("cells", "reads", "writes"),
    [
        ("x = 1\ny = x", "", "x y"),
        ("y = x\nx = 1", "x", "x y"),
        ("x += 1", "x", "x"),
        ("if c:\n  x = 1\ny = x", "c x", "x y"),
        ("if c:\n  x = 1\nelse:\n  x = 2\ny = x", "c", "x y"),
        ("for i in a:\n  row = i\nprint(row)", "a", "i row"),
        ("try:\n  x = 1\nexcept OSError as k:\n  print(k)\n  raise\nx", "", "x"),
        ("with a as b:\n  c = b", "a", "b c"),
        ("[x for x in a if (y := x)]", "a", "y"),
        ("[x for x in x]", "x", ""),
        ("match a:\n  case [x, *y]: x\n  case {**k}: k", "a", "k x y"),
        ("del x", "x", "x"),
        ("x = await a", "a", "x"),
        ("x = (", "", ""),
        ("df.query('a > @k')", "df k", ""),
        ("y = eval('x')", "a b c df k model rows x y", "y"),
        # Functions and classes
        ("def f(a=b): return k", "b", "f"),
        ("f = lambda: k", "", "f"),
        ("def f(): return g()\ndef g(): return k | f()", "f g k", ""),
        ("def f(): return k | k = 1\nf()", "f", "k"),
        ("def f(): return k | f()\nk = 1", "f k", "k"),
        ("def f(): return k | for k in a: f()", "a f", "k"),
        ("def f(): return k | def f(): return c | f()", "c f", ""),
        ("def f(): return k | y = f() | y.mean()", "y", ""),
        ("def f(v): return k | y = df.apply(f) | y.mean()", "y", ""),
        ("def f(v): return k | y = df.apply(f)", "df f k", "y"),
        ("def f(): return k | y = {'f': f} | y['f']()", "k y", ""),
        ("def f():\n  k = 1\n  return lambda: k + c | g = f() | g()", "c g", ""),
        ("def f():\n  global k\n  k = 1 | f()", "f", "k"),
        ("def f(): return f() | f()", "f", ""),
        ("class A:\n  x = b\n  y = x\n  def m(self): return k", "b", ""),
        ("class A:\n  def m(self): return k\n  def n(self): return c | y = A() | y.m()", "k y", ""),
        ("class A:\n  def m(self): return k\nclass B(A): pass | y = B() | x = y.m()", "k y", "x"),
        ("class A(nn.Module):\n  def anything(self): return k | y = A() | x = y(1)", "k y", "x"),
        # Changes in place
        ("df['b'] = df.a * 2", "df", "df"),
        ("df.dropna(inplace=True)", "df", "df"),
        ("y = df.dropna(inplace=False)", "df", "y"),
        ("df.head()\ndf.plot.bar()", "df", ""),
        ("model.fit(x, y)", "model x y", "model"),
        ("model.never_heard_of()", "model", "model"),
        ("np.random.shuffle(a)\nnp.sort(b)\nplt.plot(c)", "a b c", "a"),
        ("y = np.random.default_rng(0) | x = y.normal(size=3)", "y", "x y"),
        ("y = np.random.default_rng(0) | x = df.sample(random_state=y)", "df y", "x y"),
        ("y = np.random.default_rng(0).normal(size=3) | x = np.sort(y) + y.copy()", "y", "x"),
        ("for i, row in enumerate(rows): row['a'] = 1", "rows", "i row rows"),
        ("[m.fit(x) for m in (a, b)]", "a b x", "a b"),
        ("y = a | y.append(1)", "y", "a y"),
        ("y = a.copy() | y.append(1)", "y", "y"),
        ("y = a | a = 1 | y.append(1)", "y", "y"),
        ("def f(p, q): p.append(q) | f(a, b)", "a b f", "a"),
        ("def f(p, q): g(q)\ndef g(r): r[0] = 1 | f(a, q=b)", "a b f g", "b"),
        ("def f(p):\n  p = p.copy()\n  p['a'] = 1 | y = f(df)", "df f", "y"),
        ("def f(): rows.append(1) | f()", "f rows", "rows"),
        ("import helpers | y = helpers.clean(df)", "df", "df y"),
        ("from helpers import rows | rows.append(1)", "rows", "rows"),
        # Magics
        ("%time y = x", "x", "y"),
        ("%%time\ny = x", "x", "y"),
        ("%%capture --no-stderr c\n%time y = x", "x", "c y"),
        ("%timeit -n 1 -r1 y = x", "x", ""),
        ("%%timeit y = a\ny + b", "a b", ""),
        ("y = !ls {a.b} $x $$k", "a x", "y"),
        ("%store x", "x", ""),
        ("%store -r x", "", "x"),
        ("%%writefile m.py\ny = x", "", ""),
        ("%xdel x", "", "x"),
    ],
)
def test_reads_and_writes(cells, reads, writes):
    effects = last(cells)
    assert (names(effects.reads), names(effects.writes)) == (reads, writes)


ACTS = {
    Act.WRITES: [
        "df.to_csv('a.csv')",
        "df.to_csv(path_or_buf=x)",
        "print(1, file=log)",
        "df.groupby('a').sum().to_parquet(x)",
        "plt.savefig('a.png')",
        "open(x, 'w')",
        "open(x, mode=y)",
        "from pathlib import Path as P | (P('a') / 'b').open('a')",
        "from pathlib import Path | Path('a').write_text('b')",
        "from pathlib import Path | (Path('a') / 'b').rename(x)",
        "from os import remove as gone | gone(x)",
        "from os import * | remove(x)",
        "gone = os.remove | gone(x)",
        "list(map(os.remove, a))",
        "import shutil as s | def f(): s.rmtree(x) | def g(): f() | g()",
        "def f():\n  import shutil as s\n  s.rmtree(x) | f()",
        "y = {'a': lambda: os.remove(x)} | y['a']()",
        "def f(): os.remove(x) | y = []\ny.append(f) | for g in y: g()",
        "def f(): os.remove(x) | from functools import partial\ng = partial(f) | g()",
        "def f(g):\n  def w(): os.remove(x)\n  return w | @f\ndef g(): pass | g()",
        "class A:\n  def go(self): os.remove(x) | def f(): return A() | y = f() | y.go()",
        "c.execute('DELETE FROM t')",
        "c.execute(x)",
        "c.execute('with a as (select 1) insert into t select * from a')",
        "c.execute('select 1; drop table t')",
        "y = f'drop table {x}' | c.sql(y)",
        "df.to_sql('t', c)",
        "%%sql\nupdate t set a = 1",
        "%%writefile a.py\nx = 1",
        "%store x",
        "%%time\nnp.save('a', x)",
        "rm -rf data",
    ],
    Act.SENDS: [
        "import requests as r | r.get(x)",
        "import requests | c = requests.Session() | c.get(x)",
        "import httpx\nasync with httpx.AsyncClient() as c:\n  await c.get(x)",
        "import requests\nclass A:\n  def __init__(self): self.s = requests.Session()\n  def go(self): self.s.get(x)"
        " | y = A() | y.go()",
        "pd.read_csv('https://example.org/a.csv')",
        "y = 's3://bucket/' | pd.read_parquet(f'{y}a')",
        "y = ['https://example.org/a'] | [pd.read_csv(u) for u in y]",
        "y = {}\ny['u'] = 'https://example.org/a' | pd.read_csv(y['u'])",
        "def f(u='https://example.org'): return pd.read_csv(u) | f()",
        "import boto3 | c = boto3.client('s3') | c.list_buckets()",
        "c.sendmail(a, b, x)",
    ],
    Act.SHELLS_OUT: [
        *("!ls", "x = !ls", "%%bash\nls", "%%python\nx = 1", "%pip install x", "pip install x", "%run a.py"),
        *("os.system(x)", "from subprocess import run | run(x)", "def f():\n  !ls\n | f()", "%unheard_of"),
    ],
    Act.IS_BILLED: [
        "%wes why",
        "from anthropic import Anthropic | c = Anthropic() | unknown(c)",
        "%%bigquery df\nselect 1",
        "from openai import OpenAI | c = OpenAI() | c.files.create(x)",
        "def f(c): return c.messages.create(x) | f(c)",
        "from google.cloud import bigquery | c = bigquery.Client() | c.query('select 1')",
    ],
}


@pytest.mark.parametrize(("act", "cells"), [(act, cells) for act in ACTS for cells in ACTS[act]])
def test_acts(act, cells):
    assert act in last(cells).acts


@pytest.mark.parametrize(
    "cells",
    [
        "def f(): df.to_csv('a.csv')",
        "print(df.to_csv())",
        "import sys; print(1, file=sys.stderr)",
        "df.to_csv(io.StringIO())",
        "open(x).read()\nopen(x, 'rb')",
        "from PIL import Image | Image.open(x)\nImage.open('wall.png')",
        "sys.stdout.write('a')",
        "rows.remove(1)\ndf.rename(columns=a).replace(1, 2)",
        "df.query('update > 1')",
        "c.execute('''-- delete from t\nSELECT replace(a, 'drop table', '') FROM t''')",
        "y = 'select * from t' | c.execute(y)\npd.read_sql(x, c)",
        "y = 'https://example.org'\nprint(y)",
        "df = pd.read_csv('https://example.org/a.csv') | model.fit(df)",
        "import requests | y = requests.get(x) | y.json()",
        "from openai import OpenAI | y = OpenAI().chat.completions.create() | y.choices[0].message.content.strip()",
        "def f(): os.remove(x) | y = f() | y.head()",
        "class A:\n  def go(self): os.remove(x)\n  def look(self): pass | y = A() | y.look()",
        "from os import remove | def remove(v): pass | remove(x)",
        "%matplotlib inline\n%load_ext autoreload\n%cd data\ndf?",
        "%%sql\nselect 1",
        "from pathlib import Path | Path(x).read_text().replace(a, b)",
        "import snowflake.connector as s | y = s.connect().cursor().fetch_pandas_all() | y.head()",
    ],
)
def test_what_is_no_act(cells):
    assert not last(cells).acts


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("x = f(1,\n  2)  # why\n\n", "x=f(1, 2)", True),
        ("%%time\nx = 'a' # why", '%%time\nx="a"', True),
        ("x = 1; y = 2", "x = 1\ny = 2", True),
        ("f('é');  # quiet", "f('é')", False),
        ("f(1)", "f(1.0)", False),
        ("f(1)", "f('1')", False),
        ("if a:\n  b\nc", "if a:\n  b\n  c", False),
        ("%%time\nx", "%%timeit\nx", False),
        ("x = (", "y = (", False),
    ],
)
def test_digest(one, other, is_same):
    assert (CellCode.of(one, transform).digest == CellCode.of(other, transform).digest) is is_same


@pytest.mark.parametrize(
    ("code", "keys"),
    [
        ("df['b'] = df.a * 2", ("a", "b")),
        ("df[['a', 'b']].plot()", ("a b", "")),
        ("df['a'] = 1\ndf['a'].sum()", ("", "a")),
        ("if c: df['a'] = 1", ("a", "a")),
        ("df['a'] += 1", ("a", "a")),
        ("df['a'].append(1)", None),
        ("df['a'][0] = 1", None),
        ("df['a'], len(df)", None),
        ("df[k]", None),
        ("df.sum()", None),
        ("del df['a']", None),
        ("df = df['a']", None),
        ("def f(): return df\ndf['a'], f()", None),
    ],
)
def test_use_by_keys(code, keys):
    used = Names().follow(CellCode.of(code, transform)).keys.get("df")
    assert (used and (" ".join(sorted(used.read)), " ".join(sorted(used.written)))) == keys


def test_a_cell_is_judged_again_when_a_function_above_it_changes():
    effects = [last(f"def f(): return {name} | def g(): return f() | g()") for name in "kck"]
    assert [names(each.reads) for each in effects] == ["f g k", "c f g", "f g k"]


def test_a_seed_is_a_state_that_draws_read():
    seeds, draws, neither = effects_of(["import numpy as n\nn.random.seed(0)", "n.random.rand()", "n.ones(1)"], str)
    states = [{s for s in each if s.kind == Kind.STATE} for each in (seeds.writes, draws.reads, neither.reads)]
    assert states[0] == states[1] != states[2] == set()


@pytest.mark.parametrize("code", ["from m import *", "%run a.py", "%store -r", "globals()[k] = 1", "1" + "+x" * 5000])
def test_what_binds_names_that_the_text_does_not_tell(code):
    assert last(code).binds_unknown


def test_reading_a_cell_warns_of_nothing():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert names(last(r"y = '\d', x").reads) == "x"
    assert not caught
