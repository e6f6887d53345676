from typing import Literal

import pytest

from jupyter_wes.base.commands import Commands
from jupyter_wes.base.errors import WesError

COMMANDS = Commands("/")


@COMMANDS.add(help="Order some tea")
def _order(context: str, cups: int, kind: Literal["green", "black"] | None = None, hot: bool = False):
    return context, cups, kind, hot


@COMMANDS.add(misuse="Say what to note.")
def _note(context: str, text: str):
    return text


@COMMANDS.add()
def _continue(context: str):
    return "On."


def test_a_function_gives_its_command_a_name_and_a_usage():
    assert list(COMMANDS) == ["order", "note", "continue"]
    assert [command.usage for command in COMMANDS.values()] == ["/order CUPS [KIND] [HOT]", "/note TEXT", "/continue"]
    assert [command.needs_argument for command in COMMANDS.values()] == [True, True, False]


@pytest.mark.parametrize(
    ("fields", "arguments"),
    [
        ({"cups": 2}, (2, None, False)),
        ({"cups": "2", "kind": "green", "hot": "1"}, (2, "green", True)),
        ({"cups": 0, "kind": None, "hot": "", "action": "order", "context": "theirs"}, (0, None, False)),
    ],
)
def test_fields_are_converted_by_the_annotations(fields, arguments):
    assert COMMANDS["order"].run("ours", fields) == ("ours", *arguments)


@pytest.mark.parametrize("cups", [None, "", "two", "-1", "²", 1.5, True, [2]])
def test_a_missing_or_unfit_argument_is_named(cups):
    with pytest.raises(WesError, match="/order needs a valid cups"):
        COMMANDS["order"].run("ours", {"cups": cups})


def test_a_word_that_is_not_among_the_choices_is_refused():
    with pytest.raises(WesError, match="/order needs a valid kind"):
        COMMANDS["order"].run("ours", {"cups": 1, "kind": "red"})


def test_typed_text_is_the_first_argument():
    assert COMMANDS["note"].run_with_text("ours", "two words") == "two words"
    assert COMMANDS["continue"].run_with_text("ours", "") == "On."
    with pytest.raises(WesError, match="Say what to note"):
        COMMANDS["note"].run_with_text("ours", "")
    with pytest.raises(WesError, match="/continue takes no text"):
        COMMANDS["continue"].run_with_text("ours", "now")
