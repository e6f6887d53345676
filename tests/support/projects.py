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
