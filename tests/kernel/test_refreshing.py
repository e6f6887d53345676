"""`%wes --stale`, `--refresh` and `--why` in a real kernel with no lab extension."""

import os
import re
import time

import pytest

from tests.support.projects import write_notebook

LOAD = "%load_ext jupyter_wes"
NOTE = {"cell_type": "markdown", "source": "# Prices"}
IDS = {"the file's": "c{}".format, "VS Code's": "vscode-notebook-cell:/a.ipynb#W{}".format, "none": lambda _: None}


class Front:
    """Sends the cells of a saved notebook, with or without ids, and types the `answers` when asked."""

    def __init__(self, kernel, file, cells, id_of=IDS["the file's"]):
        self.kernel, self.file, self.cells, self.id_of = kernel, file, list(cells), id_of
        self.asked = []
        self.save()
        for position, cell in enumerate(cells, 1):
            if isinstance(cell, str) and not cell.startswith("%wes"):
                self.run(position)

    def save(self, **edits):
        for name, code in edits.items():
            self.cells[int(name[1:]) - 1] = code
        write_notebook(self.file, *self.cells)
        os.utime(self.file, (time.time(), time.time()))  # A file's own clock lags.

    def run(self, position, code=None, answers=None):
        client, texts = self.kernel.client, []

        def collect(message):
            content = message["content"]
            texts.append(
                content.get("text") or content.get("data", {}).get("text/plain", "") + "\n" * ("data" in content)
            )

        def answer(message):
            self.asked.append(message["content"]["prompt"])
            client.input(answers.pop(0))

        client.session.metadata = {"cellId": self.id_of(position)}
        hooks = {"output_hook": collect, "stdin_hook": answer, "allow_stdin": answers is not None}
        client.execute_interactive(code or self.cells[position - 1], timeout=90, **hooks)
        return re.sub(r"(under )?[\d.]+ s last time", "T", "".join(texts))

    def ask(self, line, answers=None):
        return self.run(len(self.cells), f"%wes {line}", answers)


@pytest.mark.parametrize("id_of", IDS.values(), ids=IDS)
def test_a_saved_edit_and_an_unsaved_one_are_refreshed_without_the_agent(kernel, root, id_of):
    cells = [LOAD, NOTE, "rate = 2", "prices = [1, 2]", "total = sum(prices) * rate", "print('total', total)", "%wes"]
    front = Front(kernel, root / "a.ipynb", cells, id_of)
    assert front.ask("--stale", []) == "No cell is out of date.\n"

    front.run(3, "rate = 3")
    assert front.ask("--stale", []).splitlines() == [
        "cell 5: `rate` has changed in cell 3",
        "cell 6: `total` comes from cell 5, which is out of date",
    ]
    told = front.ask("--refresh", [])
    assert told.startswith("Run up to 2 cells, which took T:\n  cell 5 (T): `rate` has changed in cell 3\n")
    assert "total 9\nRan 2 cells: 5, 6.\n" in told and "6 → 9" in told and told.endswith("No cell is out of date.\n")

    front.save(c3="rate = 3", c4="prices = [1, 2, 3]")
    assert "--refresh total" in front.ask("--why total", [])
    assert "Ran 2 cells: 4, 5." in front.ask("--refresh total", [])
    assert "9 → 18" in front.ask("--refresh 6", [])
    assert front.ask("--refresh", []) == "Nothing needs to run.\nNo cell is out of date.\n"
    assert front.run(7, "import sys; print([name for name in sys.modules if 'wes.agent' in name])") == "[]\n"


def test_a_cell_that_writes_needs_a_yes_each_time_and_an_error_stops(kernel, root):
    cells = [
        LOAD,
        "n = 1",
        "with open('n.txt', 'a') as file:\n    file.write(str(n))",
        "m = 6 // n",
        "print(m)",
        "%wes",
    ]
    front = Front(kernel, root / "a.ipynb", cells)
    front.save(c2="n = 2")
    told = front.ask("--refresh --yes")
    assert "Stopped before cell 3. It writes to a file or a database, and nobody" in told
    assert "Still out of date:\ncell 3: `n` has changed in cell 2" in told
    assert "Stopped before cell 3" in front.ask("--refresh --yes", [""])
    assert (root / "n.txt").read_text() == "1"
    assert "Ran 3 cells: 3, 4, 5." in front.ask("--refresh", ["y"])

    front.save(c2="n = 0")
    told = front.ask("--refresh", ["yes"])
    assert "Stopped at cell 4, which failed with ZeroDivisionError." in told
    assert "cell 5: `m` comes from cell 4, which has failed" in told
    assert front.asked == ["Cell 3 writes to a file or a database. Run it? [y/N] "] * 3
    assert (root / "n.txt").read_text() == "120"


def test_a_changed_module_is_reloaded_and_a_broken_one_stops_all(kernel, root):
    (root / "rates.py").write_text("def rate():\n    return 2\n")
    front = Front(kernel, root / "a.ipynb", [LOAD, "from rates import rate", "print(rate())", "%wes"])
    (root / "rates.py").write_text("def rate():\n    return (\n")
    told = front.ask("--refresh")
    assert "Could not reload" in told and "Ran" not in told and "Traceback" not in told
    (root / "rates.py").write_text("def rate():\n    return 300\n")
    assert "cell 3: `rate` changed in rates.py" in front.ask("--stale")
    told = front.ask("--refresh")
    assert told.startswith("Reload `rates`.\n") and "300\nRan 2 cells: 2, 3." in told


@pytest.mark.spawns
def test_without_a_notebook_the_inputs_are_the_cells(restart, root):
    kernel = restart()
    (root / "n.txt").write_text("1")
    for code in (LOAD, "n = int(open('n.txt').read())", "n += 1"):
        kernel.run(code)
    (root / "n.txt").write_text("41")
    assert "No saved notebook was found" in kernel.text("%wes --refresh")
    assert kernel.text("n") == "42"
    assert kernel.text("%wes --stale").endswith("No cell is out of date.\n")


def test_misuse_is_named(kernel, root):
    front = Front(kernel, root / "a.ipynb", [LOAD, NOTE, "n = 1", "%wes"])
    refusals = {
        "--why": "needs the name of a variable",
        "--why does this fail?": "leave out the dashes",
        "--why m": "No cell has made a variable `m`",
        "--refresh 2": "no cell 2 with code",
        "--refresh m": "`m` cannot be rebuilt",
        "--refresh n + 1": "a cell's number, a variable's name",
        "--stale n": "takes no text",
        "--stale --model x": "takes no --model",
    }
    for line, words in refusals.items():
        assert words in front.ask(line), line
    (root / "a.ipynb").write_text("{")
    assert "a.ipynb cannot be read" in front.ask("--stale")


def test_a_module_whose_top_level_acts_is_reloaded_only_after_a_yes(kernel, root):
    text = "with open('log', 'a') as log: log.write('x')\ndef f(): return "
    (root / "acting.py").write_text(text + "1")
    front = Front(kernel, root / "a.ipynb", [LOAD, "from acting import f", "print(f())", "%wes"])
    (root / "acting.py").write_text(text + "22")
    for answers in (None, ["n"]):
        assert "Stopped before reloading `acting`, whose top level writes" in front.ask("--refresh --yes", answers)
    assert (root / "log").read_text() == "x"
    assert "22\n" in front.ask("--refresh", ["y"])
    assert (root / "log").read_text() == "xx"


def test_a_refresh_that_fails_in_its_last_cell_does_not_call_all_up_to_date(kernel, root):
    front = Front(kernel, root / "a.ipynb", [LOAD, "x = 1", "y = 1 / x", "%wes"])
    front.run(2, "x = 0")
    told = front.ask("--refresh")
    assert "Stopped at cell 3" in told and "No cell is out of date" not in told
