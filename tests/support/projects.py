"""Small projects, written as one text."""

import json
import re
import subprocess
import textwrap


def write_files(root, text):
    """Each file starts at a line `# --- path`."""
    _, *pieces = re.split(r"^# --- (.+)\n", textwrap.dedent(text), flags=re.MULTILINE)
    files = dict(zip(pieces[::2], pieces[1::2], strict=True))
    for path, source in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(source, "utf-8")
    return files


def write_notebook(file, *cells, kernel="python3", language="python"):
    """A cell is its source, or a dict of fields."""
    code = {"cell_type": "code", "metadata": {}, "execution_count": None, "outputs": []}
    notebook = {
        "nbformat": 4,
        "nbformat_minor": 5,
        "metadata": {"kernelspec": {"name": kernel, "display_name": kernel, "language": language}},
        "cells": [
            {**code, "id": f"c{number}", **({"source": cell} if isinstance(cell, str) else cell)}
            for number, cell in enumerate(cells, 1)
        ],
    }
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(notebook, ensure_ascii=False), "utf-8")


SHOP = """
# --- pyproject.toml
# --- shop/__init__.py
# --- shop/payments.py
from abc import ABC, abstractmethod


class Pay(ABC):
    @abstractmethod
    def charge(self, amount): ...


class Card(Pay):
    def charge(self, amount):
        return f"card {amount}"


class Battery:
    def charge(self, amount):
        return "UNRELATED BATTERY"
# --- shop/orders.py
from shop.payments import Pay


def total(prices):
    return sum(prices)


def checkout(pay: Pay, prices):
    return pay.charge(total(prices))


def archive():
    return "UNRELATED ARCHIVE"
# --- shop/routes.py
from shop.orders import checkout
from shop.payments import Card


def post_order(prices):
    return checkout(Card(), prices)
# --- tests/test_routes.py
from shop.routes import post_order


def test_post_order():
    assert post_order([1, 2]) == "card 3"
"""


def git(folder, *arguments, given=None, check=True):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, input=given, check=check, capture_output=True, text=True).stdout.strip()


def configure(folder, **values):
    for name, value in values.items():
        git(folder, "config", name.replace("_", "."), value)


WEATHER = """
# --- pyproject.toml
# --- data/raw.csv
day,rain_hours,rides
1,2,3
# --- config.py
from pathlib import Path

DATA = Path(__file__).parent / "data"
FEATURES = ["rain_hours"]
# --- prepare.py
import pandas as pd

from config import DATA


def load():
    return pd.read_csv(DATA / "raw.csv")


def save(frame, name):
    frame.to_parquet(DATA / f"{name}.parquet")


if __name__ == "__main__":
    days = load()
    days["wet"] = days.rain_hours > 1
    save(days, "clean")
    pd.DataFrame({"unit": ["h"]}).to_csv(DATA / "units.csv")
# --- garden.py
import pandas as pd

beds = pd.DataFrame({"rain_hours": [1]})
print(beds["rain_hours"])


def loose(thing):
    return thing["rain_hours"]
"""


def write_weather(root):
    """A chain of files: raw.csv, clean.parquet, model.pkl, scores.csv."""
    write_files(root, WEATHER)
    write_notebook(
        root / "work/train.ipynb",
        "import joblib\nimport pandas as pd\nfrom config import FEATURES",
        "df = pd.read_parquet('../data/clean.parquet')\nunits = pd.read_csv('../data/units.csv')",
        "model = fit(df[FEATURES], df['wet'])",
        "joblib.dump(model, 'model.pkl')",
        "print(units)",
    )
    write_notebook(
        root / "work/score.ipynb",
        "import joblib\nmodel = joblib.load('model.pkl')",
        "model.report().to_csv('scores.csv')",
    )
