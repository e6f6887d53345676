"""A project's rules and skills, as the model gets them."""

from pathlib import Path

import pytest

from jupyter_wes.context.guidance import RULE_TOKENS, find_skills, load_rules
from jupyter_wes.llm.estimate import estimate_tokens
from tests.standin import Reply
from tests.support.asking import ask, everything, results, sizes, system, texts
from tests.support.projects import write_files

RULE = "Money is always Decimal. 金额用分。\n"


def rules(workspace, folder=""):
    return load_rules(workspace, folder, RULE_TOKENS, estimate_tokens)


def test_each_kind_of_file_is_in_the_system_prompt(shop, session, model):
    names = ("AGENTS.md", "CLAUDE.md", ".cursorrules", ".github/copilot-instructions.md")
    write_files(shop, "".join(f"# --- {name}\nRule of {name}\n" for name in names))
    model.script("Fine.")
    turn = ask(session, "hello")
    assert all(f'<rules from="{name}">\nRule of {name}\n</rules>' in system(model.requests[0]) for name in names)
    assert [section.path for section in turn.prompt.preamble.sections if section.path] == list(names)


@pytest.mark.parametrize(
    "copy",
    [
        lambda file: file.symlink_to("AGENTS.md"),
        lambda file: file.write_bytes(RULE.replace("\n", "\r\n").encode("utf-8-sig")),
        lambda file: file.write_bytes(RULE.encode("utf-16")),
        lambda file: file.write_text("@AGENTS.md\n"),
        lambda file: file.write_text("AGENTS.md"),
        lambda file: file.write_text("@CLAUDE.md\n"),
    ],
)
def test_a_linked_copy_is_loaded_once(root, workspace, copy):
    (root / "AGENTS.md").write_text(RULE, "utf-8")
    copy(root / "CLAUDE.md")
    assert [section.text for section in rules(workspace).sections] == [f'<rules from="AGENTS.md">\n{RULE}</rules>']


def test_an_included_file_and_those_of_the_notebooks_folders_count(root, workspace):
    files = "# --- CLAUDE.md\nSee\n@docs/style.md\n# --- docs/style.md\nA\n# --- a/AGENTS.md\nB\n# --- z/AGENTS.md\nC\n"
    write_files(root, files)
    assert {section.path for section in rules(workspace, "a/b").sections} == {
        "CLAUDE.md",
        "docs/style.md",
        "a/AGENTS.md",
    }


@pytest.mark.parametrize("target", ["../outside.md", ".env", ".git/config"])
def test_a_link_to_a_private_file_is_refused(root, workspace, target):
    write_files(root, f"# --- {target}\nPRIVATE\n# --- CLAUDE.md\n@../outside.md\n")
    (root / "AGENTS.md").symlink_to(target)
    loaded = rules(workspace)
    assert loaded.sections == ()
    assert loaded.warnings[0].startswith("The rules in AGENTS.md are not used: ")


def test_a_long_file_is_cut_without_crowding_out_a_short_one(shop, session, model):
    (shop / "AGENTS.md").write_text("".join(f"- Rule number {n} is to be kept.\n" for n in range(3000)))
    (shop / ".cursorrules").write_text(RULE, "utf-8")
    model.script("Fine.")
    turn = ask(session, "hello")
    assert "AGENTS.md is long" in turn.steps[0].text
    assert RULE in system(model.requests[0])
    assert "read on in AGENTS.md with start_line=" in system(model.requests[0])
    assert estimate_tokens(system(model.requests[0])) < RULE_TOKENS + 600


def test_an_edited_rule_follows_the_history_once_and_keeps_the_cache(shop, session, model):
    model.script("One.", "Two.", "Three.", "Four.")
    for rule in ("Use tabs.", "Use spaces.", "Use spaces.", "Use tabs."):
        (shop / "AGENTS.md").write_text(rule)
        ask(session, "hello")
    assert len({system(request) for request in model.requests}) == 1
    changes = [text.split("\n")[2] for text in texts(model.requests[-1]) if text.startswith("These rules have changed")]
    assert changes == ["Use spaces.", "Use tabs."]
    assert model.usages[-1]["cache_read_input_tokens"] == sizes(model)[-2]


SKILLS = """
# --- .agents/skills/plots/SKILL.md
---
name: plots
description: >
  Draws charts
  in the house style.
---
BODY OF PLOTS
# --- .agents/skills/plots/palette.txt
teal
# --- .claude/skills/deploy/SKILL.md
---
description: Use when: shipping a release
---
BODY OF DEPLOY
# --- .claude/skills/bare/SKILL.md
# Tidy a table
"""


def test_a_skill_costs_a_line_until_it_is_used(shop, session, model):
    write_files(shop, SKILLS)
    write_files(Path.home(), "# --- .claude/skills/mine/SKILL.md\n---\ndescription: My own\n---\nBODY OF MINE\n")
    write_files(Path.home(), "# --- .agents/skills/plots/SKILL.md\nSHADOWED\n")
    load = [{"name": "plots"}, {"name": "plots", "file": "palette.txt"}, {"name": "mine"}]
    model.script(Reply(tools=[("call_tool", {"name": "skill", "arguments": each}) for each in load]), "Done.")
    ask(session, "hello")
    assert (
        system(model.requests[0])
        .partition("\n\n<memory")[0]
        .endswith(
            "- plots: Draws charts in the house style.\n\n- bare: Tidy a table\n\n"
            "- deploy: Use when: shipping a release\n\n- mine: My own"
        )
    )
    assert "BODY" not in everything(model.requests[0])
    assert results(model.requests[1]) == [
        "BODY OF PLOTS\n\nThe skill's other files: palette.txt",
        "teal\n",
        "BODY OF MINE",
    ]


def test_a_skill_reaches_no_file_but_its_own(shop, session, workspace, model):
    write_files(shop, f"{SKILLS}# --- ../out/SKILL.md\nPRIVATE\n# --- .agents/skills/plots/.env\nPRIVATE\n")
    (shop / ".agents/skills/out").symlink_to(shop.parent / "out")
    (shop / ".agents/skills/plots/link").symlink_to(shop.parent / "out/SKILL.md")
    assert "out" not in find_skills(workspace)
    files = ("../../../../out/SKILL.md", "link", ".env", str(shop.parent / "out/SKILL.md"))
    model.script(Reply(tools=[("skill", {"name": "plots", "file": file}) for file in files]), "Done.")
    assert [result.is_error for result in ask(session, "hello").results.values()] == [True] * 4
    assert "PRIVATE" not in everything(model.requests[1])


def test_hundreds_of_skills_stay_within_their_share_and_can_be_listed(shop, session, model):
    write_files(
        shop, "".join(f"# --- .agents/skills/s{n:03}/SKILL.md\nDoes the task number {n} well\n" for n in range(400))
    )
    model.script(Reply(tools=[("skill", {"name": "*", "skip": 399})]), "Done.")
    ask(session, "hello")
    assert estimate_tokens(system(model.requests[0])) < 2200
    assert results(model.requests[1]) == ["s399: Does the task number 399 well"]


def test_a_deleted_rules_file_is_taken_back(shop, session, model):
    (shop / "AGENTS.md").write_text("Use tabs. " * 9000)
    model.script("One.", "Two.")
    ask(session, "hello")
    assert "Use tabs. Use tabs." in system(model.requests[0])
    (shop / "AGENTS.md").unlink()
    ask(session, "hello")
    assert texts(model.requests[1])[-2].endswith('now read:\n<rules from="AGENTS.md">\n</rules>')


INCLUDED = ["docs/style.md", "docs/style guide (v2).md", "docs/a_b.rst", "Makefile", "ruff.toml", "文档/风格.md"]


@pytest.mark.parametrize(
    "line",
    [
        *("({})", "[{}]", "**{}**", "_{}_", "`{}`", '"{}"', "<{}>", "See {}.", "- {}: read it", "{}, and more.md"),
        *("{}#part", "[{}](https://example.org)", "|{}|", "请看{}的规则。", "> {}!\r\nNext"),
    ],
)
def test_an_include_is_found_however_it_is_written(root, workspace, line):
    for name in INCLUDED:
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(f"Keep to {name} in all that you do.\n", "utf-8")
    (root / "AGENTS.md").write_text("\n".join(line.format(f"@{name}") for name in INCLUDED), "utf-8")
    loaded = rules(workspace)
    assert ({section.path for section in loaded.sections} - {"AGENTS.md"}, loaded.warnings) == (set(INCLUDED), ())


@pytest.mark.parametrize(
    "written", ['"docs/a b.md"', r"docs/a\ b.md", "docs/a%20b.md", r"docs\a b.md", "./docs/a b.md", "/docs/a b.md"]
)
def test_a_name_may_be_quoted_escaped_or_start_from_the_root(root, workspace, written):
    write_files(root, f"# --- .github/copilot-instructions.md\nSee @{written}\n# --- docs/x.md\n")
    (root / "docs/a b.md").write_text("A rule.")
    assert "docs/a b.md" in [section.path for section in rules(workspace).sections]


@pytest.mark.parametrize(
    ("written", "why"),
    [
        ("**@docs/gone.md**", "docs/gone.md are not used: there is no such file"),
        ("(@Gone Guide.md)", "Gone Guide.md are not used: there is no such file"),
        ("@docs/gone guide.md", "docs/gone guide.md are not used: there is no such file"),
        ("@gone.toml", "there is no such file"),
        ("@docs/GONE", "there is no such file"),
        ("@docs/style.md.bak", "there is no such file"),
        ("@docs/", "it is a folder"),
        ("@~/rules.md", "outside the workspace"),
        ("@../rules.md", "outside the workspace"),
        ("[@.env]", "secrets"),
        ("@rows.csv", "a data file"),
        ("@mine.md", "the project ignores"),
    ],
)
def test_an_include_that_is_not_used_says_why(root, workspace, written, why):
    names = ("docs/style.md", ".env", "rows.csv", "mine.md")
    write_files(root, "".join(f"# --- {name}\nPRIVATE\n" for name in names) + "# --- .gitignore\nmine.md\n")
    (root / "AGENTS.md").write_text(f"Read {written} first.")
    loaded = rules(workspace)
    assert ([section.path for section in loaded.sections], [why in text for text in loaded.warnings]) == (
        ["AGENTS.md"],
        [True],
    )


def test_other_uses_of_the_sign_are_no_includes(root, workspace):
    text = "Use @pytest.fixture, @app.route('/a.py'), @types/node and a@2.1. Ask @ann about README.md, or me@docs.md."
    write_files(root, f"# --- AGENTS.md\n{text}\n# --- README.md\nA\n# --- docs.md\nB\n")
    loaded = rules(workspace)
    assert (len(loaded.sections), loaded.warnings) == (1, ())


def test_includes_beyond_the_limit_are_named(root, workspace):
    write_files(
        root, "".join(f"# --- {n}.md\nRule {n}, then @{n + 1}.md\n" for n in range(30)) + "# --- AGENTS.md\n@0.md"
    )
    assert rules(workspace).warnings == ("The rules in 19.md are not used: only 20 files of rules are read.",)


def test_an_include_that_breaks_during_a_conversation_is_told_once(shop, session, model):
    model.whenever("", "Fine.")
    said = []
    for text in ("Use tabs.", "Use tabs, as @gone.md says.", "Use tabs, as @gone.md says."):
        (shop / "AGENTS.md").write_text(text)
        said.append(sum("gone.md are not used" in step.text for step in ask(session, "hello").steps))
    assert said == [0, 1, 0]
