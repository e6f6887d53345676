"""The model brings a notebook up to date from the sidebar."""

from playwright.sync_api import expect

from tests.standin import Reply
from tests.support.asking import all_results, edit
from tests.support.lab_work import accept, proposal
from tests.support.projects import write_notebook

CELLS = (
    "import pandas as pd, matplotlib.pyplot as plt\nfrom rates import scaled",
    "prices = pd.DataFrame({'net': [1, 2, 3]})\nprices['gross'] = scaled(prices.net)\nprices",
    "plt.plot(prices.gross);",
    "prices.to_csv('prices.csv')\nprint('saved')",
)


def test_an_edit_of_a_module_is_run_through_and_compared(root, start_lab, model):
    (root / "rates.py").write_text("def scaled(n):\n    return n * 2\n")
    write_notebook(root / "a.ipynb", *CELLS)
    edits = [edit("rates.py", "n * 2", "n ** 2"), edit("a.ipynb", "'saved'", "'sav' + 'ed'")]
    model.script(Reply(tools=[*edits, ("run", {"stale": True})]), "Seen.")
    lab = start_lab().open("a.ipynb")
    expect(lab.status).to_have_text("Wes: ready")
    lab.open_sidebar()
    for number in range(1, 5):
        lab.run_cell(number)
    expect(lab.page.locator(".jp-OutputArea-output", has_text="saved")).to_be_visible(timeout=60_000)
    lab.ask("square it")
    turn = lab.turns.first
    accept(turn, "Change 2 files")
    expect(proposal(turn, "Run up to 4 cells")).to_contain_text("Reload `rates`")
    accept(turn, "Run up to 4 cells", "Run")
    expect(proposal(turn, "Run cell 4, which writes")).to_be_visible()
    assert "3,9" not in (root / "prices.csv").read_text()
    accept(turn, "Run cell 4, which writes", "Run")
    expect(turn).to_contain_text("Seen.")
    expect(turn.locator(".wes-results img")).to_have_count(2)
    assert "3,9" in (root / "prices.csv").read_text()
    result = all_results(model)[-1]
    assert "2 of 3 outputs changed" in result
    assert "6 → 9" in result
