"""No path leaves the workspace, by whichever door it comes in."""

import os
import shutil

import pytest

from jupyter_wes import Assistant
from jupyter_wes.agent.commands import run_command
from jupyter_wes.agent.host import Host
from jupyter_wes.agent.tools.registry import TOOLS
from jupyter_wes.base.errors import WesError
from jupyter_wes.context.guidance import find_skills
from jupyter_wes.context.items import Steering
from jupyter_wes.kernel import link, places
from tests.standin import Reply
from tests.support.asking import ask, edit, everything, results, set_settings, system
from tests.support.projects import write_files, write_notebook
from tests.support.watching import untouched

OUTSIDE = """
# --- far.py
def far():
    return "PRIVATE"
# --- far.csv
PRIVATE,b
1,2
# --- far.md
PRIVATE
# --- skill/SKILL.md
PRIVATE
"""
FILES = ("far.py", "far.csv", "far.md", "far.ipynb")


@pytest.fixture
def outside(shop, tmp_path):
    """Links lead there from the workspace. Its name begins like the workspace's."""
    folder = tmp_path / f"{shop.name}-outside"
    write_files(folder, OUTSIDE)
    write_notebook(folder / "far.ipynb", "def far_cell():\n    return 'PRIVATE'")
    (shop / "door").symlink_to(folder)
    (shop / "dangling.py").symlink_to(folder / "new.py")
    (shop / "loop.py").symlink_to("loop.py")
    for name in FILES:
        (shop / name).symlink_to(folder / name)
    before = contents(folder)
    with untouched(folder):
        yield folder
    assert contents(folder) == before


def contents(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}


def ways_out(outside):
    folders = (f"../{outside.name}", str(outside), "door", f"shop/../door/../{outside.name}")
    files = [f"{folder}/{name}" for folder in folders for name in (*FILES, "new.ipynb")]
    return [*folders, *files, *FILES, "dangling.py", "loop.py", "a\0.csv", "x" * 300 + ".csv", "loop.py/a.csv"]


def tools_that_take_a_path():
    """By their schemas, so that a new tool is covered."""
    for spec in (tool.spec for tool in TOOLS.values()):
        for argument in sorted({"path", "file", "symbol", "name"} & spec.schema["properties"].keys()):
            yield pytest.param(spec, argument, id=f"{spec.name}-{argument}")


@pytest.mark.parametrize(("spec", "argument"), list(tools_that_take_a_path()))
def test_a_tool_stays_inside(shop, outside, session, model, monkeypatch, spec, argument):
    write_files(shop, "# --- .agents/skills/own/SKILL.md\nMine\n")
    for name in ("door", "loop.py", *FILES):
        shutil.copy(shop / name, shop / ".agents/skills/own" / name, follow_symlinks=False)
    others = {"text": "privat", "relation": "callers", "after": 0, "sources": ["x"], "new": "x", "name": "own"}
    others |= {"cell": 1} if spec.name == "output" else {}
    others |= {"do": "markdown", "first": 1} if spec.name == "notebook" else {}
    others |= {"symbol": "total", "path": "moved.py"} if spec.name == "move" else {}
    given = {name: value for name, value in others.items() if name in spec.schema["properties"]}
    values = [f"{path}::far" if argument == "symbol" else path for path in ways_out(outside)]
    session.host = Host(yes=True)
    calls = [("call_tool", {"name": spec.name, "arguments": {**given, argument: value}}) for value in values]
    monkeypatch.setattr("jupyter_wes.agent.tools.calls._has_one_failed", lambda *_: False)  # Each is a case.
    model.script(Reply(tools=calls), "Done.")
    turn = ask(session, "go")
    for value, result in zip(values, turn.results.values(), strict=True):
        assert result.is_error or result.text in ("No matches.", "No files match."), value
        assert "\0" in value or not result.text.startswith(("The tool failed", "Not run", "The argument")), value
    assert not turn.work
    assert "PRIVATE" not in everything(model.requests[-1])


def test_a_question_and_a_plan_bring_nothing_from_outside(shop, outside, session, model):
    set_settings("send_values = true")
    write_notebook(shop / "a.ipynb", f"%run door/far.py\n%run ../{outside.name}/far.ipynb\nimport far\nfar.far()")
    ways = ways_out(outside)
    questions = [" ".join(f'@"{way}"{end}' for way in ways[at : at + 15]) for at in (0, 15, 30) for end in ("", ":1-2")]
    questions += ["\n".join(f'  File "{way}", line 2, in far' for way in ways), "@a.ipynb `far` `far_cell` @shop/.."]
    keys = tuple(f"{way}::{name}" for way in ways for name in (way, "far", f"<values of {way}>"))
    for question in questions:
        for steering in (Steering(), Steering("files", pinned=keys)):
            turn = session.preview(question, None, steering)
            assert turn.preview, turn.end.message
            assert "PRIVATE" not in everything(turn.preview.body)
    model.script(Reply(tools=[("plan", {"steps": ["change @door/far.py, @far.md and `far`"]})]), "Done.", "Done.")
    assert ask(session, "go").plan
    assert "PRIVATE" not in everything(model.requests)


def test_rules_skills_and_manifests_are_not_read_through_links(shop, outside, session, model):
    for name in ("AGENTS.md", "requirements.txt", "package.json", "Makefile", "environment.yml", ".gitignore"):
        (shop / name).symlink_to(outside / "far.md")
    write_files(shop, f"# --- CLAUDE.md\nOwn rule @door/far.md @{outside}/far.md @../{outside.name}/far.md @far.md\n")
    (shop / ".agents/skills/half").mkdir(parents=True)
    (shop / ".agents/skills/half/SKILL.md").symlink_to(outside / "far.md")
    (shop / ".agents/skills/whole").symlink_to(outside / "skill")
    (shop / ".claude").mkdir()
    (shop / ".claude/skills").symlink_to(outside)
    model.script("Fine.")
    ask(session, "hello")
    assert "Own rule" in system(model.requests[0])
    assert "PRIVATE" not in everything(model.requests)


PRIVATE_FILES = """
# --- .gitignore
private/
.claude/
CLAUDE.md
# --- private/diary.md
PRIVATE
# --- private/SKILL.md
Committed with force
# --- .aws/SKILL.md
Committed too
# --- .aws/config
PRIVATE
# --- config.yaml
password: PRIVATE
# --- rows.csv
a,b
PRIVATE,2
"""


@pytest.mark.parametrize("target", ["private/diary.md", "config.yaml", "rows.csv", "state/notes.md"])
def test_rules_bring_no_file_that_needs_approval_or_masking(shop, model, monkeypatch, target):
    monkeypatch.setenv("WES_HOME", str(shop / "state"))
    write_files(shop, f"{PRIVATE_FILES}# --- state/notes.md\nPRIVATE\n")
    (shop / "AGENTS.md").symlink_to(target)
    (shop / "CLAUDE.md").write_text(f"My own, which git ignores. @{target} Use the key {model.api_key}")
    model.script("Fine.")
    Assistant(shop).ask("hello")
    assert "My own, which git ignores." in system(model.requests[0])
    assert "PRIVATE" not in system(model.requests[0])
    assert model.api_key not in everything(model.requests)


def test_a_skill_opens_no_private_folder_and_masks_what_read_would(shop, session, workspace, model):
    own = f"# --- .claude/skills/own/SKILL.md\nUse {model.api_key}\n# --- .claude/skills/own/.env\n"
    write_files(shop, f"{PRIVATE_FILES}{own}# --- kit/SKILL.md\nShared\n# --- kit/db.yaml\npassword: PRIVATE\n")
    write_files(shop, "# --- kit/private/diary.md\nPRIVATE\n# --- kit/rows.csv\na,b\nPRIVATE,2\n")
    for name in ("private", ".aws", "kit"):
        (shop / ".claude/skills" / name.strip(".")).symlink_to(shop / name)
    assert set(find_skills(workspace)) == {"own", "kit"}
    calls = [("skill", {"name": "kit", "file": file}) for file in ("db.yaml", "private/diary.md", "rows.csv")]
    model.script(Reply(tools=[*calls, ("skill", {"name": "own"})]), "Done.")
    ask(session, "hello")
    assert results(model.requests[1])[::3] == ["password: [masked]\n", "Use [masked]"]
    assert "PRIVATE" not in everything(model.requests)
    assert model.api_key not in everything(model.requests)


def test_the_sidebars_actions_stay_inside(shop, outside, session, model, monkeypatch):
    monkeypatch.setattr(places.start, "server_root", shop)
    widget = link._chat_widget(session)
    assert widget._act("complete", {"text": "door/"}) == {"completions": []}
    assert widget._act("complete", {"text": "../"}) == {"completions": []}
    for way in ways_out(outside):
        with pytest.raises(WesError):
            widget._act("graph", {"at": {"path": way, "line": 2, "word": "far"}})
    for way in ("door/far.py", "far.py", str(outside / "far.py"), f"../{outside.name}/far.py"):
        marked = {"path": way, "cell": None, "start_line": 1, "end_line": 1, "text": "def far():"}
        assert "PRIVATE" not in str(widget._act("preview", {"text": "explain this", "selection": marked}))


@pytest.mark.parametrize("replaced", ["sub", "sub/far.py"])
def test_undo_does_not_follow_a_link_that_has_taken_a_files_place(shop, outside, session, model, replaced):
    write_files(shop, '# --- sub/far.py\ndef far():\n    return "old"\n')
    session.host = Host(yes=True)
    model.script(Reply(tools=[edit("sub/far.py", "old", "PRIVATE")]), "Done.")
    assert ask(session, "go").changes
    (shop / replaced).rename(shop / "moved")
    (shop / replaced).symlink_to(os.path.normpath(outside / os.path.relpath(replaced, "sub")))
    with pytest.raises(WesError, match="outside the workspace"):
        run_command(session, "/undo")
