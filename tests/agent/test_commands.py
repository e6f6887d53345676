"""What counts as a /command."""

import pytest

from jupyter_wes import WesError
from tests.widgets.test_chat_widget import Page

MISSPELT = {
    "/comapct": "Did you mean /compact?",
    " /Compact ": "Did you mean /compact?",
    "/compact.": "Did you mean /compact?",
    "/udno 2": "Did you mean /undo?",
    "/rember Money is always Decimal.": "Did you mean /remember?",
    "/remember: Money is always Decimal.": "Did you mean /remember?",
    "/renmae total amount": "Did you mean /rename?",
    "/un-settle": "Did you mean /unsettle?",
    "/help": "The commands are /undo, ",
    "/压缩": "The commands are /undo, ",
}
QUESTIONS = ("/users returns 500, why?", "/tmp/a.csv is missing", "`/comapct`", "/ 2 or // 2?", "Does /compact cost?")


@pytest.mark.parametrize(("text", "advice"), MISSPELT.items())
def test_a_misspelt_command_is_not_billed(run, wes, session, model, text, advice):
    result = run("ask", text)
    assert (result.exit_code, advice in result.stderr) == (1, True)
    assert advice in Page(session).act("ask", text=text)["error"]
    with pytest.raises(WesError, match="is no question"):
        wes.ask(text)
    assert (model.requests, session.transcript.turns) == ([], [])


@pytest.mark.parametrize("text", QUESTIONS)
def test_a_question_may_start_with_a_slash(run, model, text):
    model.script("Because.")
    assert run("ask", text).stdout == "Because.\n"
