"""What it saves to announce a tool or a skill in one line, and load it only when it is needed."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from jupyter_wes.agent.tools.deferred import CALL, DESCRIBE, deferred_section
from jupyter_wes.base.errors import WesError
from jupyter_wes.context.accounting import count_categories
from jupyter_wes.context.guidance import SKILL_TOKENS, find_skills, skill_sections
from jupyter_wes.context.window import Preamble, Prompt
from jupyter_wes.lessons.kit.scratch import counter, scratch_folder
from jupyter_wes.lessons.kit.tables import Table
from jupyter_wes.lessons.window.rehearsal import Rehearsal, unit_of
from jupyter_wes.lessons.window.samples import SKILLS
from jupyter_wes.llm.messages import ToolSpec
from jupyter_wes.workspace.root import Workspace


def deferred_tools(turn: Rehearsal) -> Table:
    """Wes's own tools: none deferred, those that it does defer, and all."""
    tools = {name: tool for name, tool in turn.tools.items() if tool.spec not in (CALL, DESCRIBE)}

    def row(label: str, deferred: Iterable[str]) -> tuple[str, int, int, int, int, int]:
        hidden = {name: replace(tools[name], is_deferred=True) for name in deferred}
        full = _size(turn, [tool.spec for name, tool in tools.items() if name not in hidden])
        lines = turn.model.count(deferred_section(hidden).text) if hidden else 0
        gateways = _size(turn, [CALL, DESCRIBE]) if hidden else 0
        return label, len(hidden), full, lines, gateways, full + lines + gateways

    rare = [name for name, tool in tools.items() if tool.is_deferred]
    rows = [row("None", ()), row("The rare ones, as Wes does", rare), row("All", tools)]
    return Table(
        ("Deferred", "How many", "Full definitions", "One-line entries", "The two loaders", "In every request"),
        rows,
        f"In {turn.counted}. Wes has {len(tools)} tools and defers {', '.join(sorted(rare))}, "
        f"which saves {rows[0][-1] - rows[1][-1]:,} tokens a request.",
    )


def _size(turn: Rehearsal, specs: list[ToolSpec]) -> int:
    return count_categories(Prompt(Preamble(turn.model.name, (), tuple(specs)), ()), turn.model.count)["tools"]


def skills(project: str | Path | None = None) -> Table:
    """Those of a project's folder, or by default three that were written for the lesson."""
    root = _sample_project() if project is None else Path(project).expanduser().resolve()
    found = {name: s for name, s in find_skills(Workspace(root, scratch_folder())).items() if s.path}
    if not found:
        raise WesError(f"{project} has no skills. Each is a file .agents/skills/NAME/SKILL.md, or the same in .claude.")
    tokens = counter()
    sections = skill_sections(found, SKILL_TOKENS, tokens.count)
    lines = {section.path: tokens.count(section.text) for section in sections}
    rows = [(s.name, s.description, lines.get(s.path, 0), tokens.count(s.instructions())) for s in found.values()]
    always = sum(tokens.count(section.text) for section in sections)
    rows.append(("All, with their heading", "", always, sum(row[-1] for row in rows)))
    origin = " These skills were written for the lesson." * (project is None)
    columns = ("Skill", "What the model always sees", "In every request", "Once loaded")
    return Table(columns, rows, f"In {unit_of(tokens)}, from Wes's skill loader.{origin}")


def _sample_project() -> Path:
    root = scratch_folder()
    for name, (description, instructions) in SKILLS.items():
        (folder := root / ".agents" / "skills" / name).mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\ndescription: {description}\n---\n{instructions}\n", "utf-8")
    return root
