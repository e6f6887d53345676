"""The diff of results, as text and as HTML."""

import base64
import io
import subprocess
import sys

import pandas as pd
import polars as pl
import pytest
from PIL import Image, PngImagePlugin

from jupyter_wes.notebook.comparison.results import Results, compare
from jupyter_wes.notebook.journal import Value, variable
from jupyter_wes.widgets.results_view import results_html


def printed(text, name="stdout"):
    return {"output_type": "stream", "name": name, "text": text}


def shown(content, mime="text/html"):
    return {"output_type": "display_data", "data": {mime: getattr(content, "_repr_html_", lambda: content)()}}


def failed(name, message):
    return {"output_type": "error", "ename": name, "evalue": message, "traceback": []}


def picture(colour, note=""):
    file, notes = io.BytesIO(), PngImagePlugin.PngInfo()
    notes.add_text("Software", note)
    Image.new("RGB", (4, 4), colour).save(file, "png", pnginfo=notes)
    return shown(base64.b64encode(file.getvalue()).decode(), "image/png")


def diff(old, new):
    old, new = ([printed(x)] if isinstance(x, str) else x if isinstance(x, list) else [x] for x in (old, new))
    return compare(Results({1: old}), Results({1: new}))


def summary(coefficient, time):
    """Laid out as statsmodels does."""
    return shown(
        f"<table><tr><th>Dep. Variable:</th><td>y</td><th>Time:</th><td>{time}</td></tr></table>"
        "<table><tr><td></td><th>coef</th><th>std err</th></tr>"
        f"<tr><th>temp</th><td> {coefficient}</td><td> 0.5</td></tr></table>"
    )


def wide(columns):
    return shown(pd.DataFrame([range(columns)]).to_html(max_cols=4, show_dimensions=True))


def svg(id, date, path="M 0 0"):
    text = f'<svg><metadata>{date}</metadata><g clip-path="url(#{id})"/><clipPath id="{id}"/><path d="{path}"/></svg>'
    return shown(text, "image/svg+xml")


FRAME = pd.DataFrame({"temp": [1.5, 2.5], "city": ["Oslo", "Rome"]})
LONG = pd.DataFrame({"n": range(310)})
WIDGET = shown({"model_id": "a"}, "application/vnd.jupyter.widget-view+json")

NOISE = [
    ("<Model object at 0x7f01a2b3c4d0>", "<Model object at 0x7f99a2b3c4d0>"),
    ("CPU times: user 2 ms\nWall time: 3 ms\n5", "CPU times: user 4 ms\nWall time: 9 ms\n5"),
    ("Fitted in 1.5 s", "Fitted in 2.5 s"),
    ("  0%| | 0/9 [00:00<?, ?it/s]\r100%|█| 9/9 [00:01<00:00, 8.1it/s]\n5", "100%|█| 9/9 [00:02<00:00, 1.2s/it]\n5"),
    ([printed("a"), printed("b\n")], printed(["ab\n"])),
    (
        [printed("5"), printed("/tmp/ipykernel_1/22.py:3: UserWarning: mind\n  f()\n", "stderr")],
        [printed("/opt/lib/m.py:9: UserWarning: mind\n  g()\n", "stderr"), printed("5")],
    ),
    (summary(167.0, "09:00:00"), summary(167.0, "09:05:01")),
    (shown(FRAME.style.highlight_max()), shown(FRAME.style.highlight_max())),
    (svg("p1a2b3", "Monday"), svg("p9f8e7", "Friday")),
    (picture("red", "3.9"), picture("red", "3.10")),
]
CHANGES = [
    ("coef: 167.0.", "coef: 44.6.", "coef: 167.0 → 44.6"),
    ("1,310 rows kept", "215 rows kept", "rows kept: 1,310 → 215"),
    ("{'mean': np.float64(0.5)}", "{'mean': np.float64(nan)}", "mean: 0.5 → nan"),
    ("mean trip: 12 s", "mean trip: 14 s", "mean trip: 12 → 14"),
    ("Time: 09:00:00", "Time: 09:05:00", "00 → 05"),
    ("mask 0xff00ff00", "mask 0xff00ff01", "0xff00ff00 → mask 0xff00ff01"),
    ("a\nb 1\nc", "new\na\nb 2\nc", "1 number moved; 1 line changed\n    b: 1 → 2\n    new: new"),
    (str(FRAME), str(FRAME.assign(temp=[1.5, 3.5])), "row 1, temp: 2.5 → 3.5"),
    (str(LONG), str(LONG[:215]), "table: 310 → 215 rows"),
    (summary(167.0, "09:00:00"), summary(44.6, "09:05:01"), "changed in `coef`\n    temp, coef: 167.0 → 44.6"),
    (shown(LONG), shown(LONG[:215]), "table: 310 → 215 rows"),
    (shown(FRAME), shown(FRAME.rename(columns={"temp": "t"})), "gained `t`; lost `temp`"),
    (shown(FRAME), shown(FRAME[::-1]), "table: rows in another order"),
    (shown(FRAME), shown(FRAME[["city", "temp"]]), "table: columns in another order"),
    (wide(30), wide(31), "31 columns; other columns are displayed"),
    (shown(pl.DataFrame({"a": [1, 2]})), shown(pl.DataFrame({"a": [1, 3]})), "row 2, a: 2 → 3"),
    (shown(pl.DataFrame({"a": [1]})), shown(pl.DataFrame({"a": [1]}).cast(pl.Int8)), "another type in `a`"),
    (shown(FRAME.style.highlight_max()), shown(FRAME.style.highlight_min()), "changed in its layout"),
    (svg("p1", ""), svg("p1", "", "M 0 1"), "plot: changed"),
    (picture("red"), picture("blue"), "plot: changed"),
    ([], failed("KeyError", "'temp'"), "error: KeyError is new"),
    (failed("KeyError", "'temp'"), "5", "error: KeyError is gone"),
    ("5", [printed("5"), printed("m.py:1: RuntimeWarning: overflow\n", "stderr")], "RuntimeWarning is new"),
    ("x" * 600_000 + "a", "x" * 600_000 + "b", "past the part that Wes reads"),
]
NOT_COMPARED = [
    (WIDGET, WIDGET, "it is a widget"),
    ([], "5", "there was no earlier output"),
    (shown(LONG), shown(LONG.replace(150, 0)), "No change in the part that is displayed"),
    (str(LONG), str(LONG.replace(150, 0)), "No change in the part that is displayed"),
    (*[str(pd.DataFrame({"a": ["x" * 80 + end]})) for end in "ab"], "No change in the part that is displayed"),
    (*[shown('<iframe src="map.html"></iframe>')] * 2, "from elsewhere"),
    (*[shown("<script>fetch('d.json')</script>")] * 2, "by a script"),
    (*[{"output_type": "omitted"}] * 2, "cut short"),
]


@pytest.mark.parametrize(("old", "new"), NOISE, ids=range(len(NOISE)))
def test_noise_is_no_change(old, new):
    assert old != new
    assert diff(old, new).is_same


@pytest.mark.parametrize(("old", "new", "said"), CHANGES, ids=range(len(CHANGES)))
def test_a_change_is_named(old, new, said):
    assert diff(old, new).has_changes
    assert said in diff(old, new).text()


@pytest.mark.parametrize(("old", "new", "said"), NOT_COMPARED, ids=range(len(NOT_COMPARED)))
def test_what_was_not_compared_is_not_the_same(old, new, said):
    found = diff(old, new)
    assert not found.is_same and not found.has_changes
    assert said in found.text() and "the same" not in found.text()


def test_the_headline():
    results = Results({cell: [printed("5"), picture("red")] for cell in (1, 2, 3)})
    assert compare(results, results).text() == "All 6 outputs are the same."
    assert compare(results, Results(results.outputs, cut=[2])).text() == (
        "4 outputs are the same; 1 output could not be compared in full.\nNot compared, as it was cut short: cell 2."
    )
    assert diff("took 1 s\n5", "took 2 s\n5").text() == "The output is the same, apart from timings."
    assert not diff([], []).is_same


def table(rows=310, is_exact=True, **parts):
    return Value("index", parts, is_exact, "DataFrame", (rows, len(parts)))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (table(a="1", b="2"), table(a="1", b="2"), "no variable changed"),
        (table(a="1", b="2"), table(a="1", b="3"), "`d`: values changed in `b`"),
        (table(a="1"), table(215, a="2", b="3"), "`d`: 310 → 215 rows; 1 → 2 columns; gained `b`"),
        (table(9, False, a="1", b="~1"), table(9, False, a="2", b="~2"), "`d`: values changed in `a`\n"),
        (table(9, False, a="1", b="~1"), table(9, False, a="1", b="~2"), "no exact fingerprint: `d`"),
        (Value("1", {"Ada": "1"}, type="dict"), Value("1", {"Ada": "2"}, type="dict"), "`d`: 1 item changed"),
        (Value("1", type="int"), Value("2", type="str"), "`d`: int → str"),
    ],
)
def test_variables(old, new, said):
    assert said in compare(Results({}, {variable("d"): old}), Results({}, {variable("d"): new})).text() + "\n"


def test_the_form_without_values_has_none():
    old = [printed("Ada earns 5100"), shown(FRAME.set_index("city"))]
    new = [printed("Ada earns 7300"), shown(FRAME.set_index("city") * 7), failed("KeyError", "Ada")]
    assert diff(old, new).text(values=False).splitlines() == [
        "3 of 3 outputs changed.",
        "- Cell 1, error: KeyError is new",
        "- Cell 1, text: 1 number moved",
        "- Cell 1, table: 2 displayed values changed in `temp`",
    ]


@pytest.mark.parametrize("output", [shown, lambda frame: printed(str(frame))])
def test_examples_come_from_each_changed_column_in_turn(output):
    frame = pd.DataFrame({"rides": range(100, 112), "same": 1, "wet_days": range(10, 22)})
    (change,) = diff([output(frame)], [output(frame.add([5, 0, 1]))]).outputs
    assert [move.label.rpartition(" ")[2] for move in change.moves] == ["rides", "wet_days"] * 4


def test_many_large_outputs_give_a_short_diff():
    old, new = (Results({cell: [printed(f"loss {n} {n}\n" * 500)] for cell in range(1, 51)}) for n in (1, 2))
    text = compare(old, new).text()
    assert "1,000 numbers moved" in text and "and 992 more" in text and text.endswith("And 20 more changes.")
    assert len(text) < 10_000


def test_the_html_holds_text_and_rasters_only():
    markup = "<img src=x onerror=go()>"
    old = [printed("a"), shown(FRAME), picture("red"), svg("a", ""), picture("green")]
    new = [printed(markup), shown(FRAME.assign(**{markup: 1})), picture("blue"), svg("a", "", "M 1 1")]
    html = results_html(diff(old, [*new, shown('"><b>', "image/png"), failed(markup, markup)]))
    assert html.count("<img") == html.count('<img src="data:image/png;base64,iVBOR') == 2
    assert "&lt;img src=x onerror=go()&gt;" in html
    assert "<svg" not in html and "<table" not in html


@pytest.mark.spawns
def test_it_is_light_to_import():
    heavy = "{'jinja2', 'pandas', 'numpy', 'PIL', 'pydantic', 'tree_sitter'}"
    code = f"import sys, jupyter_wes.widgets.results_view; assert not {heavy} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
