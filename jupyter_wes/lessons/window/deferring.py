"""What it saves to announce a tool or a skill in one line, and load it only when it is needed."""

from collections.abc import Collection
from pathlib import Path

from jupyter_wes import WesError
from jupyter_wes.lessons.kit.counting import Tokenizer
from jupyter_wes.lessons.kit.display import Table
from jupyter_wes.lessons.kit.project import ScratchProject
from jupyter_wes.lessons.kit.rehearsal import own_tools, tool_tokens
from jupyter_wes.lessons.window.anatomy import Rehearsal

# By name: the description, and the instructions.
_SKILLS = {
    "release": (
        "Prepare and publish a release. Use when asked to bump the version, tag or publish.",
        """\
1. Make sure that the working tree is clean and that you are on the main branch. If not, stop and say so.
2. Read the changelog's unreleased section. Choose the version: a patch for fixes alone, a minor version for
   anything new, and a major version if something public was removed or now behaves differently.
3. Write the version in pyproject.toml and nowhere else. Give the changelog's section that version and today's date.
4. Run the whole test suite on the oldest and the newest Python that we support.
5. Build the source archive and the wheel. Install the wheel in an empty environment, import the package, and run
   the first example of the README.
6. Commit with the subject "Release X.Y.Z", and tag that commit. Ask before you push the tag: that publishes it.
7. Open a new unreleased section in the changelog.

Never reuse a version, even if its upload failed half-way. Take the next patch number instead.""",
    ),
    "deprecate": (
        "Retire a public name without breaking users. Use when renaming or removing anything public.",
        """\
A public name is one that the documentation mentions. It keeps working for two minor releases after its warning.

1. Find every caller with the graph, and search the documentation and examples for the name as text.
2. Add the replacement first, and move our own callers to it, so that the package never warns about itself.
3. Keep the old name as a thin wrapper. It raises DeprecationWarning with stacklevel=2, and the message names
   the replacement and the version in which the old name goes away.
4. For a renamed parameter, accept both names, and raise TypeError if both are given.
5. Add one test that the old name still works and warns. Move all other tests to the new name.
6. Note it in the docstring and in the changelog, with a line of code before and after.""",
    ),
    "bug-report": (
        "Turn a bug report into a failing test. Use when given an issue or a traceback from a user.",
        """\
1. Note the reporter's versions of the package, of Python and of the operating system. Ask if one is missing.
2. Run their example unchanged. If it does not fail, say what you ran and what you saw, and stop.
3. Take things away until nothing more can go without the failure going too.
4. Write what is left as a test, beside the tests of the same module. Name it after the behaviour that is expected.
5. Watch it fail for the reason in the report, and only then look for the cause.
6. Look for the same mistake in the neighbouring code, and cover those places too.

Remove names, paths and tokens from anything that you copy out of the report.""",
    ),
}


def deferred_tools(turn: Rehearsal) -> Table:
    """Wes's own tools: none deferred, those that it does defer, and all."""

    def row(label: str, deferred: Collection[str]) -> tuple[str, int, int, int, int, int]:
        tokens = tool_tokens(deferred, turn.tokenizer.count)
        return label, len(deferred), tokens.definitions, tokens.lines, tokens.loaders, sum(tokens)

    tools = own_tools()
    rare = sorted(name for name, is_deferred in tools.items() if is_deferred)
    rows = [row("None", ()), row("The rare ones, as Wes does", rare), row("All", tools)]
    return Table(
        ("Deferred", "How many", "Full definitions", "One-line entries", "The loader", "In every request"),
        rows,
        f"In {turn.tokenizer.unit}. Wes has {len(tools)} tools and defers {', '.join(rare)}, "
        f"which saves {rows[0][-1] - rows[1][-1]:,} tokens a request.",
    )


def skills(project: str | Path | None = None) -> Table:
    """Those of a project's folder, or by default three that were written for the lesson."""
    tokenizer = Tokenizer.at_hand()
    caption = f"In {tokenizer.unit}, from Wes's skill loader."
    if project is None:
        opened = _sample_project()
        caption += " These skills were written for the lesson."
    else:
        opened = ScratchProject(Path(project).expanduser())
    sizes, announced = opened.skill_sizes(tokenizer.count)
    if not sizes:
        raise WesError(f"{project} has no skills. Each is a file .agents/skills/NAME/SKILL.md, or the same in .claude.")
    total = ("All, with their heading", "", announced, sum(size.loaded for size in sizes))
    return Table(("Skill", "What the model always sees", "In every request", "Once loaded"), [*sizes, total], caption)


def _sample_project() -> ScratchProject:
    files = {
        f".agents/skills/{name}/SKILL.md": f"---\ndescription: {description}\n---\n{instructions}\n"
        for name, (description, instructions) in _SKILLS.items()
    }
    return ScratchProject.with_files(files)
