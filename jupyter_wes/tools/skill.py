"""The `skill` tool."""

from collections.abc import Mapping

from jupyter_wes.context.skills import Skill
from jupyter_wes.errors import WesError
from jupyter_wes.providers.messages import ToolSpec
from jupyter_wes.syntax.document import UnreadableError
from jupyter_wes.tools.toolbox import SKIP, Toolbox
from jupyter_wes.workspace.windows import require_ordinary

SPEC = ToolSpec(
    "skill",
    "Load a skill's instructions. With file, read another file of that skill. The name * lists all skills.",
    {
        "type": "object",
        "properties": {"name": {"type": "string"}, "file": {"type": "string"}, **SKIP},
        "required": ["name"],
    },
)
_FILES_LISTED = 30


def run(box: Toolbox, skills: Mapping[str, Skill], name: str, file: str | None = None, skip: int = 0) -> str:
    if name == "*":
        return box.listing([f"{s.name}: {s.description}" for s in skills.values()], skip) or "There are no skills."
    if name not in skills:
        raise WesError(f"There is no skill named {name}. The name * lists them.")
    skill = skills[name]
    require_ordinary(skill.folder, file or "")
    try:
        lines = (skill.read(file) if file else skill.instructions()).split("\n")
    except UnreadableError as error:
        raise WesError(f"Cannot read {file or name}: {error}.") from error
    if not file and (names := skill.other_files()):
        lines += ["", f"The skill's other files: {', '.join(names[:_FILES_LISTED])}"]
    return box.listing(box.wrapped(lines), skip)
