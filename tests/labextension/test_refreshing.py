"""`%wes --refresh` with a page, which has the unsaved cells and takes the outputs."""

from playwright.sync_api import expect

from tests.support.projects import write_notebook


def test_a_refresh_from_a_cell_puts_the_outputs_under_their_cells(root, start_lab):
    write_notebook(root / "a.ipynb", "rate = 2", "print('total', rate * 3)\nrate", "%wes --refresh")
    lab = start_lab().open("a.ipynb").open_sidebar()
    lab.run_cell(1)
    lab.run_cell(2)
    expect(lab.output(2)).to_contain_text("total 6")
    lab.type_cell(1, "rate = 5")
    lab.run_cell(3)
    expect(lab.output(3)).to_contain_text("No cell is out of date.")
    expect(lab.output(3)).to_contain_text("Ran 2 cells: 1, 2.")
    expect(lab.output(3)).to_contain_text("6 → 15")
    expect(lab.output(3)).not_to_contain_text("Output of cell")
    expect(lab.output(2)).to_contain_text("total 15")
