import base64
import hashlib
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from jupyter_wes.agent.session import Session
from jupyter_wes.base.errors import WesError
from jupyter_wes.lessons import window as lesson
from jupyter_wes.lessons.kit.exercises import RIGHT, WRONG
from jupyter_wes.lessons.kit.project import click_project
from jupyter_wes.lessons.kit.recordings import Recording
from jupyter_wes.lessons.kit.requests import Request
from jupyter_wes.lessons.window.anatomy import _draw_room
from jupyter_wes.lessons.window.record import record
from jupyter_wes.lessons.window.tokenizing import MYSTERY, RECORDING, TEXTS, tokens_in
from jupyter_wes.llm import tokens, vocabulary
from jupyter_wes.workspace.root import wes_home
from tests.standin import Reply
from tests.support.projects import write_files

QUESTION = "What breaks if I add a parameter to Context.invoke?"
CALLS = [("search", {"text": "invoke"}), ("read", {"path": "click/decorators.py", "start_line": 1})]
SKILL = """\
# --- .claude/skills/bread/SKILL.md
---
description: Bake bread.
---
Knead it, wait for an hour, and knead it again.
"""


@pytest.fixture
def tiny_vocabulary(monkeypatch):
    pieces = [bytes([byte]) for byte in range(256)] + [b"hi", b" hi"]
    data = b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(pieces))
    monkeypatch.setattr(vocabulary, "SHA256", hashlib.sha256(data).hexdigest())
    monkeypatch.setattr(tokens, "_loaded", {})
    vocabulary.own_path(wes_home()).parent.mkdir(parents=True)
    vocabulary.own_path(wes_home()).write_bytes(data)


@pytest.fixture
def no_vocabulary(monkeypatch):
    """tiktoken's own cache in the temporary folder may hold the real one."""
    monkeypatch.setattr(vocabulary, "SHA256", "none has this hash")


def test_without_the_vocabulary_samples_come_from_the_recording_and_other_text_is_estimated(no_vocabulary, tmp_path):
    recording = Recording.load(RECORDING)
    assert set(recording.data) == {*TEXTS.values(), *MYSTERY.values()}
    assert all(b"".join(tokens_in(text)).decode() == text for text in recording.data)
    assert recording.label in lesson.token_boundaries().caption and recording.label in lesson.token_counts().caption
    assert "by Wes's estimate" in lesson.count("hi hi!").text
    refused = CliRunner().invoke(record, [str(tmp_path / "new.json")])
    assert refused.exit_code == 1 and "wes tokenizer fetch" in refused.output
    assert not (tmp_path / "new.json").exists()


def test_with_a_vocabulary_all_is_counted_live_and_can_be_recorded(tiny_vocabulary, tmp_path):
    assert "just now" in lesson.token_counts().caption
    counted = lesson.count("hi hi<é").text
    assert "make 5 tokens" in counted and r"hi | ·hi | < | \xc3 | \xa9" in counted
    assert CliRunner().invoke(record, [str(tmp_path / "new.json")]).exit_code == 0
    assert f'"{" ".join("1" * len(MYSTERY["checksum"]))}"' in (tmp_path / "new.json").read_text("utf-8")


def test_a_rehearsal_builds_the_requests_of_a_real_turn(model):
    turn = lesson.rehearse(QUESTION, CALLS)
    assert model.headers == []
    workspace, count = click_project().workspace, turn.tokenizer.count
    assert turn.requests[0] == Request(Session(workspace).preview(QUESTION).prompt, count)
    model.script(*(Reply(tools=[call]) for call in CALLS), "Done.")
    real = Session.named(workspace, None).ask(QUESTION).result()
    assert Request(real.prompt, count).by_category() == turn.requests[-1].by_category()


def test_a_students_settings_and_skills_change_nothing_and_their_home_is_left_alone(monkeypatch):
    plain = lesson.rehearse(QUESTION, CALLS)
    write_files(Path.home(), SKILL)
    monkeypatch.setenv("WES_MODEL", "openai:tiny")
    monkeypatch.setenv("WES_CONTEXT_WINDOW", "4096")
    assert lesson.rehearse(QUESTION, CALLS).requests == plain.requests
    assert "bread" not in repr(lesson.skills())
    assert not Path(os.environ["WES_HOME"]).exists()


def test_the_tables_and_the_reserve_agree_with_the_meter():
    turn = lesson.rehearse(QUESTION, CALLS)
    sizes = {category.label: size for category, size in turn.requests[-1].by_category().items()}
    assert sum(row[3] for row in lesson.largest_items(turn, top=3).rows) == sum(sizes.values())
    none, as_wes_does, every = (row[-1] for row in lesson.deferred_tools(turn).rows)
    assert none > as_wes_does == sizes["Tool definitions"] > every
    exactly = sum(sizes.values()) + 1000
    assert "Round 3 is the first without" in _draw_room(turn, exactly, 1000).description
    assert "the last with 7 tokens to spare" in _draw_room(turn, exactly + 7, 1000).description
    sliders = lesson.room_for_output(turn)
    assert "Every request fits" in sliders.picture.description
    sliders.controls["window"].value = 4096
    assert "first without that much room" in sliders.picture.description


def test_a_projects_own_skills_are_measured(root):
    with pytest.raises(WesError, match="has no skills"):
        lesson.skills(root)
    write_files(root, SKILL)
    (name, description, always, loaded), _ = lesson.skills(root).rows
    assert (name, description) == ("bread", "Bake bread.") and 0 < always < loaded


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((" ",), "Give a question"),
        ((QUESTION, [], 0), "budget must be a whole number"),
        ((QUESTION, CALLS * 31), "at most 60"),
        ((QUESTION, CALLS[0]), "A call is a tool and its arguments"),
        ((QUESTION, [("edit", {"path": "click/core.py"})]), "runs only"),
        ((QUESTION, [("read", {"path": "nowhere.py"})]), "Call 1, to read, failed: There is no file"),
    ],
)
def test_a_wrong_argument_is_explained(arguments, message):
    with pytest.raises(WesError, match=message):
        lesson.rehearse(*arguments)


@pytest.mark.parametrize(
    ("check", "answer", "hint"),
    [
        (lesson.check_ranking, sorted(MYSTERY, key=lambda name: len(MYSTERY[name])), "checksum and sentence"),
        (lesson.check_ranking, ["indented", "sentence"], "each of these once"),
        (lesson.check_rounds_that_fit, lambda w, r, f, a: 1 + (w - f) // a, "room for the answer"),
        (lesson.check_rounds_that_fit, lambda w, r, f, a: (w - r - f) // a, "first request counts"),
        (lesson.check_rounds_that_fit, lambda w, r, f, a: len(range(f, w - r, a)), "fits exactly"),
        (lesson.check_rounds_that_fit, lambda w, r, f, a: 1 + (w - r - f) / a, "whole requests"),
        (lesson.check_rounds_that_fit, lambda w, r, f, a: 1 + (w - r - f) // a, "none fits"),
        (lesson.check_rounds_that_fit, lambda w, r, f, a: (w - r) // a, "Request n holds"),
        (lesson.check_cheap_call, ("read", {"path": "click/core.py"}), "not the whole"),
        (lesson.check_cheap_call, ("search", {"text": "def fail"}), "not the whole"),
        (lesson.check_cheap_call, "read Context.fail", "a tool and its arguments"),
    ],
)
def test_a_wrong_answer_gets_a_hint(check, answer, hint):
    assert (verdict := check(answer).text).startswith(WRONG) and hint in verdict


def test_a_range_of_lines_is_a_cheap_call_only_if_it_is_tight():
    lines = (click_project().root / "click" / "core.py").read_text("utf-8").split("\n")
    start = next(number for number, line in enumerate(lines, 1) if "def fail(" in line)

    def verdict(length):
        arguments = {"path": "click/core.py", "start_line": start, "end_line": start + length}
        return lesson.check_cheap_call(("read", arguments)).text

    assert verdict(8).startswith(RIGHT) and "Ask for less" in verdict(100)
