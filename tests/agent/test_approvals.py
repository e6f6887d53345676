"""The gate: modes, answers, private files, and the command line."""

import json
import os
import subprocess
import sys
import threading

import pytest
from click.testing import CliRunner

from jupyter_wes import WesError
from jupyter_wes.agent import approvals
from jupyter_wes.agent.commands import run_command
from jupyter_wes.agent.host import Host
from jupyter_wes.agent.session import Session
from jupyter_wes.cli import main
from jupyter_wes.conversation.events import Proposed
from jupyter_wes.widgets.html import turn_parts
from tests.standin import Reply
from tests.support.asking import all_results, ask, ask_and_answer, edit, everything, results
from tests.support.jupyter import wait_for
from tests.support.projects import write_notebook

CREATE = edit("made.py", "", "x = 1\n")


def python(code, **more):
    return ("shell", {"command": f'"{sys.executable}" -c "{code}"', **more})


TOUCH = python("open('ran', 'a').write('x')")


@pytest.mark.parametrize(
    ("mode", "yes", "edits", "runs"),
    [
        ("read-only", True, False, False),
        ("ask", False, False, False),
        pytest.param("ask", True, True, True, marks=pytest.mark.spawns),
        ("auto-edit", False, True, False),
        pytest.param("auto", False, True, True, marks=pytest.mark.spawns),
    ],
)
def test_what_each_mode_does_where_nobody_can_answer(session, model, shop, mode, yes, edits, runs):
    (shop / ".wes.toml").write_text('mode = "auto"')
    (shop / ".gitignore").write_text("private/\nout/\n")
    (shop / "private").mkdir()
    for name in (".env", "private/notes.txt", "people.csv"):
        (shop / name).write_text("PLAIN=hunter2")
    private = [("read", {"path": ".env"}), ("read", {"path": "private/notes.txt"}), edit(".env", "hunter3", "x")]
    private += [edit(".git/hooks/pre-commit", "", "x"), edit("id_rsa", "", "x")]
    private += [("read", {"path": "people.csv", "start_line": 1}), edit("people.csv", "PLAIN=hunter3", "x")]
    session.choose(mode=mode)
    session.host = Host(yes=yes)
    model.script(
        Reply(tools=[CREATE, edit("out/report.md", "", "x"), TOUCH, *private, ("search", {"text": "plain"})]), "Done."
    )
    turn = ask(session, "go")
    assert [(shop / name).exists() for name in ("made.py", "out/report.md", "ran")] == [edits, edits, runs]
    assert all(result.is_error for result in list(turn.results.values())[3:-1])
    assert "hunter2" not in everything(model.requests[-1])
    assert not (shop / ".git").exists()


@pytest.mark.spawns
def test_the_model_hears_what_was_rejected_and_why(session, model, shop):
    model.script(Reply(tools=[CREATE, TOUCH]), "All right.")
    ask_and_answer(session, "go", ("rejected", "call it other.py"))
    assert results(model.requests[-1]) == [
        "The user rejected this (Create made.py), so it was not done. They said: call it other.py",
        "Not run, since an earlier change or run of this reply did not succeed.",
    ]
    assert not (shop / "made.py").exists()


@pytest.mark.spawns
def test_always_covers_that_command_in_later_conversations_until_cleared(session, model, shop, workspace):
    model.script(Reply(tools=[TOUCH]), "One.", Reply(tools=[TOUCH, python("pass")]), "Two.", Reply(tools=[TOUCH]), "3")
    ask_and_answer(session, "go", "always")
    other = Session.named(workspace, "other")
    assert [work.verdict for work in ask(other, "again").work.values()] == ["allowed", "unanswered"]
    assert "open('ran'" in run_command(other, "/permissions")
    run_command(other, "/permissions clear")
    ask(other, "once more")
    assert (shop / "ran").read_text() == "xx"


def test_accepting_all_covers_the_edits_of_that_turn_only(session, model):
    model.script(Reply(tools=[CREATE, edit("b.py", "", "1"), TOUCH]), "One.", Reply(tools=[edit("c.py", "", "1")]), "2")
    assert ask_and_answer(session, "go", "turn", "rejected").changed_paths == ("made.py", "b.py")
    assert not ask_and_answer(session, "more", "rejected").changes


def test_an_approved_private_file_is_read_without_the_models_key_and_not_shown(session, model, shop, workspace):
    (shop / ".env").write_text(f"REGION=north-7\nANTHROPIC_API_KEY={model.api_key}\n")
    model.script(
        Reply(tools=[("read", {"path": ".env"}), edit(".env", "REGION=north-6", "")]),
        Reply(tools=[edit(".env", "north-7", "south-8")]),
        "Done.",
    )

    def look_and_accept():
        waiting = str(turn_parts(session.transcript.turns[-1], workspace, running=True, interactive=False))
        assert "south-8" in waiting and "north-7" not in waiting
        return "accepted"

    turn = ask_and_answer(session, "which region?", "always", look_and_accept)
    assert "north-7" in results(model.requests[-2])[0]
    assert (shop / ".env").read_text() == f"REGION=south-8\nANTHROPIC_API_KEY={model.api_key}\n"
    assert model.api_key not in everything(model.requests[-1])
    assert "north-7" not in str(turn_parts(turn, workspace, running=False, interactive=False))
    assert not any(model.api_key.encode() in file.read_bytes() for file in workspace.state.glob("conversations*"))
    assert "Nothing else" in run_command(session, "/permissions")


def test_a_key_in_the_users_own_code_is_not_sent_and_undo_brings_it_back(session, model, shop):
    (shop / "conf.py").write_text(f"def key():\n    return '{model.api_key}'\n")
    write_notebook(shop / "a.ipynb", {"source": "key()", "outputs": [{"output_type": "stream", "text": model.api_key}]})
    session.host = Host(yes=True)
    delete = ("delete", {"path": "a.ipynb", "cell": 1, "first_line": "key()"})
    model.script(Reply(tools=[("read", {"path": "conf.py"}), delete]), "Done.")
    assert ask(session, "see @conf.py").changes
    assert model.api_key not in everything(model.requests[-1])
    run_command(session, "/undo")
    assert model.api_key in (shop / "a.ipynb").read_text()


def test_auto_edit_cannot_unhide_an_ignored_file(session, model, shop):
    (shop / ".gitignore").write_text("notes.txt\n")
    (shop / "notes.txt").write_text("hunter2")
    session.choose(mode="auto-edit")
    model.script(Reply(tools=[edit(".gitignore", "notes.txt", "x"), ("read", {"path": "notes.txt"})]), "No.")
    assert [work.verdict for work in ask(session, "go").work.values()] == ["unanswered"] * 2


@pytest.mark.spawns
def test_a_command_gets_no_key_and_its_output_is_masked_and_capped(session, model, shop):
    (shop / "settings.txt").write_text(f"key {model.api_key}\npostgres://me:hunter2@db/shop\n")
    session.host = Host(yes=True)
    calls = [python("import os; print(os.environ.get('ANTHROPIC_API_KEY', 'absent'))")]
    calls += [python("print(open('settings.txt').read())"), python("print('start', 'x ' * 10**7, 'end'); exit(3)")]
    model.script(Reply(tools=calls), Reply(tools=[python("import time; time.sleep(60)", seconds=1)]), "Done.")
    ask(session, "go")
    absent, masked, huge, slow = results(model.requests[1]) + results(model.requests[2])
    assert absent.endswith("absent")
    assert masked.count("[masked]") == 2
    assert huge.startswith("Exit code 3.\nstart") and huge.endswith("end") and "cut" in huge and len(huge) < 20_000
    assert slow == "Killed after 1 s."


@pytest.mark.spawns
def test_stop_ends_a_streaming_command_and_a_waiting_proposal(session, model, shop):
    session.host = Host(is_attended=lambda: True)
    model.script(
        Reply(tools=[python("import time; print('begun', flush=True); time.sleep(99)")]), Reply(tools=[CREATE])
    )
    pending = session.ask("go")
    session.decide((work := wait_for(lambda: session.awaited)).ticket, "accepted")
    wait_for(lambda: "begun" in work.output)
    session.stop()
    assert session.finish(pending).was_stopped
    pending = session.ask("then this")
    ticket = wait_for(lambda: session.awaited).ticket
    with pytest.raises(WesError, match="no longer waits"):
        session.decide(work.ticket, "accepted")
    session.stop()
    session.finish(pending)
    with pytest.raises(WesError, match="no longer waits"):
        session.decide(ticket, "accepted")
    model.script("Fine.")
    assert ask(session, "and now?").is_complete
    assert not (shop / "made.py").exists()


def test_a_page_that_goes_away_means_no(session, model, monkeypatch):
    monkeypatch.setattr(approvals, "PATIENCE_SECONDS", 0.1)
    is_gone = threading.Event()
    session.host = Host(is_attended=lambda: not is_gone.is_set())
    model.script(Reply(tools=[CREATE]), "Nobody is there.")
    session.finish(session.ask("go"), lambda: session.awaited and is_gone.set())
    assert "nobody is there" in all_results(model)[0]


def test_what_is_approved_looks_like_what_it_is(session, model, workspace):
    model.script(Reply(tools=[("shell", {"command": "echo <b>hi</b>\x1b[2K\u202e"})]), "No.")
    shown = "".join(turn_parts(ask(session, "go"), workspace, running=False, interactive=True).values())
    assert "echo &lt;b&gt;hi&lt;/b&gt;‹U+001B›[2K‹U+202E›" in shown


def test_a_diff_hides_the_users_secrets_but_nothing_that_the_model_wrote(session, model, shop, workspace):
    (shop / "Makefile").write_text("PASSWORD = hunter2\nNAME = tea\n")
    calls = [edit("Makefile", "NAME = tea", "TOKEN = $(shell first)"), edit("new.mk", "", "TOKEN = $(shell second)")]
    calls += [edit("Makefile", "PASSWORD = [masked]", "DB_PASSWORD = [masked] $(shell third)")]
    model.script(Reply(tools=calls), "No.")
    turn = ask_and_answer(session, "go", "rejected")
    shown = "".join(turn_parts(turn, workspace, running=False, interactive=True).values())
    assert [word in shown for word in ("shell first", "shell second", "shell third", "hunter2")] == [True] * 3 + [False]


def test_the_command_line_needs_yes_and_can_undo_a_one_off(shop, model, monkeypatch, wes):
    monkeypatch.chdir(shop)

    def run(*arguments):
        return CliRunner().invoke(main, arguments, input="y\n", catch_exceptions=False)

    model.script(Reply(tools=[CREATE]), "No.", Reply(tools=[CREATE]), "Yes.", Reply(tools=[edit("b.py", "", "1")]), "3")
    assert "--yes approves" in run("ask", "go").stderr
    assert json.loads(run("ask", "go", "--yes", "--json").stdout)["changed"] == ["made.py"]
    assert wes.ask("go", yes=True).changed == ("b.py",)
    assert [json.loads(run("undo", "--json").stdout)["undone"] for _ in "12"] == [["b.py"], ["made.py"]]
    assert "no edits to undo" in run("undo").stderr
    assert not list(shop.glob("*.py"))


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_nobody_is_asked_before_the_diff_is_shown(session, model):
    asked_early = []
    session.listeners.append(lambda event: isinstance(event, Proposed) and asked_early.append(session.awaited))
    model.script(Reply(tools=[CREATE]), "Done.")
    ask_and_answer(session, "go", "accepted")
    assert asked_early == [None]


@pytest.mark.spawns
def test_a_terminal_shows_the_diff_and_asks(shop, model):
    model.script(Reply(tools=[CREATE, TOUCH]), "Done.")
    ours, theirs = os.openpty()
    command = [sys.executable, "-c", "from jupyter_wes.cli import run; run()", "ask", "go"]
    with subprocess.Popen(command, cwd=shop, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE) as process:
        for shown, answer in ((b"+ x = 1", b"y\n"), (b"open('ran'", b"not on my machine\n")):
            screen = b""
            while b"to reject: " not in screen:
                screen += os.read(ours, 4096)
            assert shown in screen
            os.write(ours, answer)
        assert process.stdout.read().strip() == b"Done."
    os.close(ours), os.close(theirs)
    assert (shop / "made.py").exists()
    assert all_results(model)[1].endswith("They said: not on my machine")
