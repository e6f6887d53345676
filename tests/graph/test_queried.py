from pathlib import Path

import pytest

from jupyter_wes.syntax import queried
from tests.support.projects import write_files, write_notebook

LANGUAGES = {"r": ("ir", "R"), "julia": ("julia-1.11", "julia")}


def edges(wes, kind):
    assert not wes.index().skipped
    return [edge for edge in wes.edges() if edge.kind == kind]


def notebook(root, grammar, *cells):
    kernel, language = LANGUAGES[grammar]
    write_notebook(root / "study.ipynb", *cells, kernel=kernel, language=language)


@pytest.mark.parametrize("grammar", LANGUAGES)
def test_each_capture_is_documented(grammar):
    query = queried.query_for(grammar)
    names = [query.capture_name(index) for index in range(query.capture_count)]
    assert [name for name in names if name[0] != "_" and f"`@{name}`" not in queried.__doc__] == []


@pytest.mark.parametrize("grammar", LANGUAGES)
def test_a_variable_comes_from_the_last_cell_that_defines_it(wes, root, grammar):
    notebook(root, grammar, "x = 1", "y = x", "x = x + 1", "print(x, y)", "y[1] = 0", "y")
    found = {(e.src_cell, e.dst.rpartition(".")[2], e.dst_cell) for e in edges(wes, "USES")}
    assert found == {(2, "x", 1), (3, "x", 1), (4, "x", 3), (4, "y", 2), (5, "y", 2), (6, "y", 2), (6, "y", 5)}


@pytest.mark.parametrize(
    ("grammar", "cells"),
    [
        ("r", ["x <- 1", "if (ok) x <- 2", "sapply(1:3, function(x) x)", "x"]),
        ("julia", ["x = 1", "for i in 1:3\n  x += i\nend", "[x for x in 1:3]", "x"]),
    ],
)
def test_a_branch_adds_an_origin_and_a_local_is_no_use(wes, root, grammar, cells):
    notebook(root, grammar, *cells)
    assert {(e.src_cell, e.dst_cell) for e in edges(wes, "USES") if e.src_cell > 2} == {(4, 1), (4, 2)}


@pytest.mark.parametrize(("grammar", "definition"), [("r", "f <- function(x) 1"), ("julia", "f(x) = 1")])
def test_a_later_cell_shadows_a_function(wes, root, grammar, definition):
    notebook(root, grammar, definition, "f(1)", definition, "f(1)")
    assert {(e.src_cell, e.dst_cell) for e in edges(wes, "CALLS")} == {(2, 1), (4, 3)}


def test_a_later_cell_adds_a_method(wes, root):
    notebook(root, "julia", "f(x::Int) = 1", "f(x::String) = 2", "f(y)")
    assert {e.dst_cell for e in edges(wes, "CALLS")} == {1, 2}


@pytest.mark.parametrize("path", ["study.R", "study.jl"])
def test_a_script_with_markers_has_cells(wes, root, path):
    (root / path).write_text("# %%\nx = 1\n# %%\nx = 2\n# %%\nprint(x)\n")
    assert [(e.src, e.dst_line) for e in edges(wes, "USES")] == [("<cell 3>", 4)]


def test_values_imports_and_bases(wes, root):
    write_files(
        root,
        """
        # --- lib.R
        half <- function(x) x / 2
        # --- main.R
        source("lib.R")
        run <- function(xs) sapply(xs, half)
        quiet <- function(x) list(half = x$half)
        # --- lib.jl
        abstract type Shape end
        twice(x) = 2x
        # --- main.jl
        include("lib.jl")
        struct Box <: Shape
            twice::Int
        end
        run(xs) = map(twice, xs)
        quiet(x) = g(:twice, x.twice; twice=1)
        """,
    )
    assert {(e.src, e.dst) for e in edges(wes, "REFERENCES")} == {("run", "half"), ("run", "twice")}
    assert {(e.src_path, e.dst_path) for e in edges(wes, "IMPORTS")} == {("main.R", "lib.R"), ("main.jl", "lib.jl")}
    assert ("Box", "Shape") in {(e.src, e.dst) for e in wes.edges() if e.kind != "DEFINES"}


def test_methods_of_other_modules_and_of_instances_are_named(wes, root):
    (root / "main.jl").write_text("Base.show(io, x) = 1\nBase.:(==)(a, b) = 1\n(box::Box{T})(x) where T = 1\n")
    assert {e.dst for e in edges(wes, "DEFINES")} == {"Base.show", "Base.==", "(Box)"}


@pytest.mark.parametrize(("grammar", "ending"), [("r", "R"), ("julia", "jl")])
def test_code_cut_anywhere_is_still_indexed(wes, root, grammar, ending):
    text = (Path(__file__).with_name("cases") / f"{grammar}.txt").read_text("utf-8")
    for cut in range(0, len(text), 37):
        (root / f"cut{cut}.{ending}").write_text(text[max(cut - 300, 0) : cut] + text[cut + 5 : cut + 200])
    assert edges(wes, "CALLS")


@pytest.mark.parametrize(("path", "definition"), [("a.R", "f <- function(x) 1"), ("a.jl", "f(x) = 1")])
@pytest.mark.parametrize("deep", ["f(" * 600 + ")" * 600, "1" + " + f(1)" * 600, "1" + " |> f()" * 600], ids=len)
def test_deep_nesting_keeps_the_rest(wes, root, path, definition, deep):
    (root / path).write_text(f"{definition}\n{deep}\nf(1)\n")
    assert 3 in {e.src_line for e in edges(wes, "CALLS")}
