"""Marks and plans for kernels without the journal, asked as a page asks. A bar parts the cells of a case."""

import subprocess
import sys

import pytest

from jupyter_wes.base.errors import WesError
from jupyter_wes.server import stale


class Page:
    """A notebook that has run from the top. A cell's id is its first position."""

    def __init__(self, language, text):
        self.language = language
        self.cells = dict(enumerate(text.split(" | "), 1))
        self.runs = []
        self.run(*self.cells)

    def run(self, *ids, **more):
        for id in ids:
            self.runs.append({"number": len(self.runs) + 1, "cell_id": str(id), "code": self.cells[id], **more})

    def ask(self, ask, **fields):
        cells = [{"position": at, "id": str(id), "code": code} for at, (id, code) in enumerate(self.cells.items(), 1)]
        question = {"ask": ask, **fields}
        return stale.answer({"language": self.language, "cells": cells, "runs": self.runs, "question": question})

    def marks(self):
        return {int(mark["id"]): "; ".join(mark["causes"]) for mark in self.ask("marks")}

    def refresh(self, **goal):
        ran = []
        while step := self.ask("next", ran=ran, **goal)["step"]:
            ran.append(step["id"])
            self.run(int(step["id"]))
        return [int(id) for id in ran]

    def acts(self):
        """Of the last cell."""
        return self.ask("plan", cell=str(len(self.cells)))["steps"][-1]["acts"]


CHAINS = {
    "R": "library(stats) | x <- 1 | f <- function() x + 1 | y <- f() | z <- 5 | print(y)",
    "julia": "using Statistics | x = 1 | f() = x + 1 | y = f() | z = 5 | println(y)",
    "python": "import math | x = 1 | def f(): return x + math.e | y = f() | z = 5 | print(y, math.pi)",
}


@pytest.mark.parametrize(("language", "text"), CHAINS.items())
def test_an_edit_reaches_its_readers_through_a_function(language, text):
    page = Page(language, text)
    page.cells[2] = f"# A note.\n{page.cells[2].replace(' ', '  ')}  # Another."
    page.run(1)
    assert page.marks() == {}
    page.cells[2] = page.cells[2].replace("1", "2")
    assert page.marks() == {
        2: "edited since it ran",
        4: "`x` comes from cell 2, which is out of date",
        6: "`y` comes from cell 4, which is out of date",
    }
    assert page.refresh() == [2, 4, 6]
    assert page.marks() == {}
    page.run(2)  # Its value is not known to be the same.
    assert page.marks()[4] == "`x` may have changed in cell 2"
    del page.cells[2]
    assert "uses `x`, which no cell defines any more" in page.marks()[4]


@pytest.mark.parametrize(
    ("language", "change"),
    [
        ("R", "d$a <- d$a * 2"),
        ("R", "names(d) <- 'a'"),
        ("R", "d %<>% head()"),
        ("R", "d[, a := a * 2]"),
        ("R", "data.table::setorder(d, a)"),
        ("julia", "push!(d, 2)"),
        ("julia", "filter!(isodd, d)"),
        ("julia", "d .*= 2"),
        ("julia", "d[1] += 2"),
        ("julia", "@transform!(d, :a = 2)"),
        ("julia", "grow!(v) = push!(v, 1)\ngrow!(d)"),
        ("julia", "grow() = push!(d, 1)\ngrow()"),
        ("python", "d.append(2)"),
    ],
)
def test_a_change_in_place_that_ran_twice_leads_back_to_the_source(language, change):
    page = Page(language, f"d = make() | other = 1 | {change} | print(d)")
    assert page.marks() == {}
    page.run(3)
    assert "ran again on its own change to `d`" in page.marks()[3]
    assert page.refresh() == [1, 3, 4]


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("R", "set.seed(1) | a <- 1 | b <- rnorm(1)"),
        ("R", "source('1.R') | # Nothing. | clean(d)"),
        ("julia", "Random.seed!(1) | a = 1 | b = rand()"),
        ("python", "%run 1.py | a = 1 | clean()"),
    ],
)
def test_what_no_variable_shows(language, text):
    page = Page(language, text)
    page.cells[1] = page.cells[1].replace("1", "2")
    assert page.marks().keys() == {1, 3}
    assert page.refresh() == [1, 3]


def test_a_fresh_kernel_gets_the_packages_and_inputs_of_a_cell():
    page = Page("R", "library(dplyr) | d <- read.csv('d.csv') | e <- 1 | d %>% filter(a > 1)")
    page.runs = []
    assert page.refresh(cell="4") == [1, 2, 4]


@pytest.mark.parametrize(("language", "removal"), [("R", "rm(x)"), ("R", "rm(list = ls())"), ("python", "del x")])
def test_a_use_below_a_removal(language, removal):
    page = Page(language, f"x = 1 | print(x) | {removal}")
    page.cells = {id: page.cells[id] for id in (1, 3, 2)}
    assert "uses `x`, which cell 2 deletes" in page.marks()[2]


@pytest.mark.parametrize(
    ("language", "text", "acts"),
    [
        ("R", "readr::write_csv(d, 'd.csv')", "writes"),
        ("R", "cat('a', file = 'log')", "writes"),
        ("R", "keep <- function(d) saveRDS(d, 'd') | each <- function() lapply(ds, keep) | each()", "writes"),
        ("R", "f <- function() unlink('d'); f()", "writes"),
        ("R", "fs <- list(a = function() system('ls')) | fs$a()", "runs another"),
        ("R", "read.csv('https://example.org/d.csv')", "uses the network"),
        ("R", "x <- (", "has code that Wes cannot read"),
        ("R", "keep <- function(d) saveRDS(d, 'd')", ""),
        ("R", "save <- 1 | cat('system(1)', save) # unlink('d')", ""),
        ("julia", 'CSV.write("d.csv", d)', "writes"),
        ("julia", "function go()\n  HTTP.get(u)\nend | go()", "uses the network"),
        ("julia", "read(`ls`)", "runs another"),
        ("julia", "keep = d -> save(path, d) | keep(d)", "writes"),
        ("julia", "d = map(r -> r.a, download(u)) | sum(d)", ""),
        ("python", "!ls", "runs another"),
        ("scala", "val x = 1", "has code that Wes cannot read"),
    ],
)
def test_acts(language, text, acts):
    said = Page(language, text).acts()
    assert said.startswith(acts) if acts else not said


def test_another_language_is_only_edited():
    page = Page("scala", "val x = 1 | println(x)")
    page.cells[1] = "val x = 2"
    assert page.marks() == {1: "edited since it ran"}
    assert page.refresh() == [1]


def test_the_spaces_in_a_string_count():
    page = Page("R", r'x <- "a \n b"')
    page.cells[1] = r'x <- "a  \n b"'
    assert page.marks() == {1: "edited since it ran"}


def test_outputs_are_compared_and_no_variable_is():
    page = Page("R", "x <- 1; x")
    shown = [{"output_type": "stream", "name": "stdout", "text": "[1] 1"}]
    reruns = [{"id": "1", "before": shown, "after": shown}]
    assert page.ask("compare", reruns=reruns, since=0)["summary"] == "The output is the same."


def test_bad_questions_are_refused_by_their_cause():
    page = Page("R", "x <- '\ud800'")
    assert page.marks() == {}
    for fields, cause in [
        ({"ask": "all"}, "question.ask"),
        ({"ask": "compare", "reruns": [{"id": "1"}]}, "question.reruns.0.before"),
        ({"ask": "plan", "cell": "9"}, "no longer in the notebook"),
        ({"ask": "history"}, "needs a valid name"),
    ]:
        with pytest.raises(WesError, match=cause):
            page.ask(**fields)
    page.cells[1] = "x" * (stale.MOST_CODE + 1)
    with pytest.raises(WesError, match="at most 2,000,000 characters"):
        page.marks()
    page.runs *= 2
    with pytest.raises(WesError, match="each run a number"):
        page.marks()


@pytest.mark.spawns
def test_the_server_loads_no_data_frames_for_it():
    code = """
import sys
from jupyter_wes.server.stale import answer
for language in ("python", "r"):
    cells = [{"position": 1, "id": "a", "code": "x = f(1)"}]
    assert answer({"language": language, "cells": cells, "runs": [], "question": {"ask": "plan", "cell": "a"}})["steps"]
assert not {"numpy", "pandas"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
