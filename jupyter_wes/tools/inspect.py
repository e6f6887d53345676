"""The `inspect` tool."""

from contextlib import suppress
from pathlib import Path

from jupyter_wes.context.data.files import describe_file, is_data_file
from jupyter_wes.context.disclosure import WITH_VALUES, Consent, outgoing
from jupyter_wes.context.live import NO_KERNEL, LiveKernel, Origin
from jupyter_wes.errors import WesError
from jupyter_wes.providers.messages import ToolSpec
from jupyter_wes.syntax.document import UnreadableError
from jupyter_wes.tools.toolbox import PrivateFileError, Toolbox
from jupyter_wes.workspace.files import Files

SPEC = ToolSpec(
    "inspect",
    "Get the type and columns of a live variable, obj.attr or data file, or an imported library symbol's "
    "signature and docs. No name lists the variables.",
    {"type": "object", "properties": {"name": {"type": "string"}}},
)


def run(box: Toolbox, name: str = "") -> str:
    name = name.strip().removeprefix("@").removesuffix(WITH_VALUES).removesuffix("()")  # Only the user can opt in.
    kernel = box.notebook.kernel if box.notebook else None
    if is_data_file(name) and (path := _existing(box, name)):
        text = _file(box, path)
    elif is_data_file(name) and not (kernel and kernel.look(name)):
        raise WesError(f"There is no file {name}.")
    elif box.notebook is None:
        raise WesError("No notebook is open, so there are no variables.")
    elif kernel is None:
        raise WesError(f"{NO_KERNEL}. To look at one, run {box.notebook.document.language.title()} code.")
    elif name:
        text = _object(box, kernel, name)
    else:
        text = "\n".join(f"{variable}: {kind}" for variable, kind in kernel.variables()) or "There are no variables."
    rows = text.split("\n")
    kept = box.fitting(pieces := box.wrapped(rows))
    return text if len(kept) == len(pieces) else "\n".join([*kept, f"[{len(pieces) - len(kept):,} more lines]"])


def _existing(box: Toolbox, name: str) -> str | None:
    """From the root, or from the notebook's folder as its code would write it."""
    beside = [(Path(box.notebook.path).parent / name).as_posix()] if box.notebook else []
    refusal = None
    for path in (name, *beside):
        try:
            with suppress(OSError):
                if (file := box.workspace.locate(path)).exists():
                    return file.relative_to(box.workspace.root).as_posix()
            refusal = None
        except WesError as error:
            refusal = error
    if refusal:
        raise refusal
    return None


def _file(box: Toolbox, path: str) -> str:
    if path not in box.approved and not Files(box.workspace).includes(path):
        raise PrivateFileError(path, "is ignored by the project")
    try:
        return "\n".join(filter(None, describe_file(box.workspace, path, Consent(box.workspace.home).to_values)))
    except UnreadableError as error:
        raise WesError(f"Cannot inspect {path}: {error}.") from error


def _object(box: Toolbox, kernel: LiveKernel, name: str) -> str:
    if not all(part.isidentifier() for part in name.split(".")):
        raise WesError("Give a name such as df or model.fit. Expressions are not evaluated.")
    seen = kernel.look(name) or kernel.look_in_modules(name)
    if seen is None:
        raise WesError(f"The kernel has no {name}. Nothing is imported, and no property is evaluated, to find it.")
    lines = [seen.text, _whereabouts(box, seen.origin) if seen.origin else ""]
    if seen.is_data and Consent(box.workspace.home).to_values:
        lines.append(kernel.values(name))
    elif seen.is_data:
        lines.append(f"Values are withheld. The user can send them by writing @{name}{WITH_VALUES}.")
    return outgoing("\n".join(filter(None, lines)))


def _whereabouts(box: Toolbox, origin: Origin) -> str:
    place = "a cell"
    if origin.file:
        try:
            place = box.workspace.relative(Path(origin.file))
        except ValueError:
            place = "a file outside the workspace"
    return f"{origin.name or 'It'} is defined in {place}."
