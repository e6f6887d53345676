"""Which files code reads and writes."""

import pytest

from jupyter_wes.graph.data.flow import DataFlow
from jupyter_wes.graph.data.paths import can_be_one
from jupyter_wes.graph.queries import open_graph
from tests.support.projects import write_files, write_notebook

IMPORTS = """import glob, json, os, pickle, sqlite3, duckdb, joblib, torch
import numpy as np, pandas as pd, polars as pl, matplotlib.pyplot as plt
from pathlib import Path
import config, store"""
MODULES = """
# --- config.py
import os
from pathlib import Path
ROOT = Path(__file__).resolve().parent
RAW = ROOT / "data" / "raw.csv"
OUT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "out")
# --- store.py
import pandas as pd
def save(frame, path):
    frame.to_csv(path)
class Shelf:
    def __init__(self, folder):
        self.folder = folder
    def get(self, name):
        return pd.read_csv(f"{self.folder}/{name}.csv")
"""
# Code in nb/n.ipynb, and what it reads (<) and writes (>).
CASES = {
    "pd.read_csv('a.csv').to_parquet(path='../b.parquet')": "<nb/a.csv >b.parquet",
    "pl.scan_csv('./a.csv').sink_parquet('b.pq')": "<nb/a.csv >nb/b.pq",
    r"pd.read_excel('..\\data\\表 1.xlsx')": "<data/表 1.xlsx",
    "pd.read_csv(config.RAW)": "<data/raw.csv",
    "pd.read_csv(str(config.RAW.with_suffix('.tsv')))": "<data/raw.tsv",
    "x.to_csv(config.RAW.parents[1] / (config.RAW.stem + '_2.csv'))": ">raw_2.csv",
    "x.to_csv(f'{config.OUT}/a.csv')": ">out/a.csv",
    "x.to_csv(f'{config.ROOT}/a.csv')": ">a.csv",
    "x.to_csv(Path.cwd().parent.joinpath('data', 'a.csv'))": ">data/a.csv",
    "x.to_csv(Path('..', 'data') / 'a.csv')": ">data/a.csv",
    "x.to_csv(os.path.join(os.getcwd(), os.pardir, 'a.csv'))": ">a.csv",
    "x.to_csv(os.environ.get('OUT', 'out') + '/a.csv')": ">nb/out/a.csv",
    "store.save(x, 'a.csv')": ">nb/a.csv",
    "store.Shelf('../data').get('a')": "<data/a.csv",
    "for year in years: pd.read_csv(f'sales_{year}.csv')": "<nb/sales_*.csv",
    "[pd.read_csv(p) for p in sorted(glob.glob('parts/*.csv'))]": "<nb/parts/*.csv",
    "for p in Path('parts').rglob('*.csv'): pd.read_csv(p)": "<nb/parts/**/*.csv",
    "for n in os.listdir('parts'): pd.read_csv(os.path.join('parts', n))": "<nb/parts/*",
    "pd.read_csv(somewhere / 'a.csv')": "<**/a.csv",
    "pd.read_csv(input())": "<**",
    "with open('m.pkl', 'wb') as f: pickle.dump(m, f)": ">nb/m.pkl",
    "json.load(open('a.json')); open('log.txt', mode='a')": "<nb/a.json >nb/log.txt",
    "Path('a.txt').write_text(Path('b.txt').read_text())": "<nb/b.txt >nb/a.txt",
    "Path('a.txt').open('w')": ">nb/a.txt",
    "np.save('a', x); np.load('a.npy')": ">nb/a.npy <nb/a.npy",
    "joblib.dump(m, 'm.joblib'); torch.save(m, 'm.pt'); torch.load('m.pt')": ">nb/m.joblib >nb/m.pt <nb/m.pt",
    "from sklearn.externals import joblib as j; j.load('m.pkl')": "<nb/m.pkl",
    "import argparse; p = argparse.ArgumentParser(); p.add_argument('-o', '--out-file', default='a.csv')\n"
    "x.to_csv(p.parse_args().out_file)": ">nb/a.csv",
    "plt.savefig('a.png'); fig.savefig('b.png')": ">nb/a.png >nb/b.png",
    "with pd.ExcelWriter('a.xlsx') as w: x.to_excel(w)": ">nb/a.xlsx",
    "c = sqlite3.connect('a.db'); x.to_sql('t', c); pd.read_sql('select 1', c)": ">nb/a.db <nb/a.db",
    "sqlite3.connect('a.db').cursor().execute('INSERT INTO t VALUES (1)')": ">nb/a.db",
    "duckdb.sql(\"COPY (SELECT * FROM 'a.csv') TO 'b.parquet'\")": "<nb/a.csv >nb/b.parquet",
    "spark.read.option('header', 1).csv('a').write.mode('overwrite').parquet('b')": "<nb/a >nb/b",
    "os.chdir('..'); pd.read_csv('data/a.csv')": "<data/a.csv",
    "%cd ../data\npd.read_csv('a.csv')": "<data/a.csv",
    "!cp a.csv ../b.csv && true": "<nb/a.csv >b.csv",
    "name = 'a'\n!curl -o {name}.csv $url\n!sort <b.tsv >c.tsv\n!ls -l n.ipynb": ">nb/a.csv <nb/b.tsv >nb/c.tsv",
    "%%writefile a.csv\nx,y": ">nb/a.csv",
    "pd.read_csv('s3://me:' + 'word@bucket/a.csv?token=1')": "<s3://bucket/a.csv",
    "user.save('now'); x.to_csv(); x.to_json(orient='records'); sqlite3.connect(':memory:').execute('select 1')": "",
    "import io; pd.read_csv(io.StringIO('a,b')); x.query(\"a == 'b.csv'\")": "",
}


@pytest.fixture
def files(wes, workspace):
    def run(*paths):
        wes.index()
        with open_graph(workspace) as graph:
            uses = [use for use in DataFlow(graph).files(paths) if use.sites[0].path in paths]
        return sorted(f"{'>' if use.is_write else '<'}{use.target}" for use in uses)

    return run


@pytest.mark.parametrize("code", CASES)
def test_paths_as_people_write_them(root, files, code):
    write_files(root, MODULES)
    write_notebook(root / "nb/n.ipynb", IMPORTS, code)
    expected = CASES[code].replace(" <", "\n<").replace(" >", "\n>").splitlines()
    assert files("nb/n.ipynb") == sorted(expected)


def test_a_script_runs_where_its_files_are(root, files):
    code = "open('here.txt'); open('data/new.csv', 'w'); open('../up.csv')"
    write_files(root, f"# --- scripts/s.py\n{code}\n# --- scripts/here.txt\n# --- data/old.csv\n")
    assert files("scripts/s.py") == ["<scripts/here.txt", "<up.csv", ">data/new.csv"]


def test_r_reads_and_writes(root, files):
    code = 'out <- "b.rds"\nd <- readr::read_csv(file.path("data", "a.csv"))\nsaveRDS(d, out)\nd |> write.csv("c.csv")'
    write_files(root, f"# --- s.R\n{code}\n# write.csv(d, 'no.csv')\n")
    assert files("s.R") == ["<data/a.csv", ">b.rds", ">c.csv"]


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("a/s_*.csv", "a/*_2020.csv", True),
        ("a/s_*.csv", "a/t_*.csv", False),
        ("a/*.csv", "a/b/c.csv", False),
        ("a/**/*.csv", "a/c.csv", True),
        ("**/c.csv", "a/b/c.csv", True),
        ("a/parts", "a/parts/*.parquet", True),
        ("a/part", "a/parts", False),
        ("a/[1]*.csv", "a/[1]x.csv", True),
        ("**", "a.csv", False),
    ],
)
def test_whether_two_paths_can_be_one_file(one, other, expected):
    assert can_be_one(one, other) == can_be_one(other, one) == expected
