"""Registers `%wes` and `%%wes`. All else loads on first use, so that this costs a kernel nothing."""
# MERGED failures: Which of this kernel's errors are over, since their cell has run well after them.
# MERGED verbatim: Keeps IPython from reading a question as code: a final `?`, a backslash or a `>>>` is just text.

import re
import tokenize
from typing import Any

from IPython.core.error import UsageError
from IPython.core.inputtransformer2 import TokenTransformBase
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import no_var_expand

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import guarded
from jupyter_wes.base.text import printable
from jupyter_wes.kernel.inspection.modules import note_imports
from jupyter_wes.kernel.places import remember_cell, remember_start

mended: set[int] = set()  # Execution counts.
_failed: dict[str, list[int]] = {}  # By a cell's id, or else its source.
_LINE_MAGIC = re.compile(r"%wes[ \t]+(.*)", re.DOTALL)
_CELL_MAGIC = re.compile(r"\s*%%wes(?:[ \t]+([^\n]*))?\n(.*)", re.DOTALL)
HELP = """\
%wes TEXT            Ask about your project. "This" means the cell above and its output.
%%wes                The same, with the rest of the cell as the question.
%wes --fix [TEXT]    Fix the nearest failed cell above, or else this kernel's last error.
%wes --context TEXT  Show the code, the exact request and its estimated cost. Nothing is sent.
%wes --cost [BY]     Show what this conversation has cost, or the ledger by turn, conversation, model or day.
%wes --new [TEXT]    Settle this conversation, and start a new one.
%wes --resume [NAME] List the conversations, or go on with one.
%wes --memory [TEXT] Show this workspace's memory, one layer of it, or what matches TEXT.
%wes /COMMAND        /undo, /permissions, /compact, /settle, /unsettle, /remember TEXT or /forget ID.
%wes --continue      Go on with a turn that a limit has paused.
%wes --help          Show this.

These go with any of the above, or alone:
  --model NAME       Use this model for the conversation, such as deepseek:deepseek-flash.
  --effort LEVEL     Use this effort for the conversation.
  --mode MODE        Use this mode for the conversation: read-only, ask, auto-edit or auto.

These go with a question:
  --fresh            Ask again. Without it, an unchanged cell shows its stored answer.
  --yes              Approve this question's edits and commands.
  --budget N         Send at most N tokens of code with this question.

TEXT is sent as typed. Put -- before a question that starts with two dashes.
In JupyterLab, the sidebar and %wes share the notebook's conversation."""
_OPTION = re.compile(r"\s*(--[\w-]*|-h)(?:=(\S*))?(?:\s+|$)")
_VALUE = re.compile(r"(?!--)(\S*)\s*")
_ACTIONS = ("--fix", "--context", "--cost", "--new", "--resume", "--memory", "--continue", "--help", "-h")
_WITH_VALUE = ("--model", "--effort", "--mode", "--budget")
_FLAGS = ("--fresh", "--yes")


def note_result(result: Any) -> None:
    if result is None or result.info is None:
        return
    cell = getattr(result.info, "cell_id", None) or result.info.raw_cell
    if result.success:
        mended.update(_failed.pop(cell, []))
    elif result.execution_count:
        _failed.setdefault(cell, []).append(result.execution_count)


def _cell_magic(lines: list[str]) -> list[str]:
    if not (match := _CELL_MAGIC.fullmatch("".join(lines))):
        return lines
    line, body = match[1] or "", match[2]
    # IPython refuses a cell magic without a body.
    call = f"run_cell_magic('wes', {line!r}, {body!r})" if body.strip() else f"run_line_magic('wes', {line!r})"
    return [f"get_ipython().{call}\n"]


class _LineMagic(TokenTransformBase):
    priority = 0

    @classmethod
    def find(cls, tokens_by_line: list[list[tokenize.TokenInfo]]) -> "_LineMagic | None":
        for tokens in tokens_by_line:
            first = next((t for t in tokens if t.type not in (tokenize.INDENT, tokenize.DEDENT)), None)
            if first and first.string == "%" and _LINE_MAGIC.match(first.line.lstrip()):
                return cls(first.start)
        return None

    def transform(self, lines: list[str]) -> list[str]:
        line = lines[self.start_line]
        question = line[self.start_col + len("%wes") :].strip()
        call = f"{line[: self.start_col]}get_ipython().run_line_magic('wes', {question!r})\n"
        return [*lines[: self.start_line], call, *lines[self.start_line + 1 :]]


def keep_questions_verbatim(shell: InteractiveShell) -> None:
    manager: Any = shell.input_transformer_manager
    if _cell_magic not in manager.cleanup_transforms:
        manager.cleanup_transforms.insert(0, _cell_magic)
        manager.token_transformers.insert(0, _LineMagic)


def parse(line: str, cell: str | None) -> tuple[str | None, dict[str, str], str]:
    """The action, if any; the values of the other options, "" for a flag; and the question."""
    action, values = None, {}
    while match := _OPTION.match(line):
        option, value, line = match[1], match[2], line[match.end() :]
        if option == "--":
            break
        if option in _WITH_VALUE:
            if value is None and (after := _VALUE.match(line)):
                value, line = after[1], line[after.end() :]
            if not value:
                raise UsageError(f"%wes {option} needs a value.")
            values[option.removeprefix("--")] = value
        elif option in _FLAGS and value is None:
            values[option.removeprefix("--")] = ""
        elif option not in _ACTIONS or value is not None:
            raise UsageError(
                f"%wes has no option {match[0].strip()}. Put -- before a question that starts so; see %wes --help."
            )
        elif action:
            raise UsageError(f"%wes takes one of {action} and {option}, not both.")
        else:
            action = option
    return action, values, "\n".join(filter(None, [line.strip(), (cell or "").strip("\n")]))


def register(shell: InteractiveShell) -> None:
    @no_var_expand
    def wes(line: str, cell: str | None = None) -> None:
        option, values, text = parse(line, cell)
        if option in ("--help", "-h") or not (option or values or text.strip()):
            print(HELP)
            return
        try:
            with guarded():
                from jupyter_wes.kernel.magic_actions import carry_out

                carry_out(shell, option, values, text)
        except WesError as error:
            raise UsageError(printable(str(error))) from None
        except KeyboardInterrupt:  # An error still halts Run All, and this one has no traceback.
            raise UsageError("%wes was interrupted.") from None

    wes.__doc__ = HELP
    remember_start()
    shell.register_magic_function(wes, magic_kind="line_cell")
    keep_questions_verbatim(shell)
    shell.events.register("pre_run_cell", remember_cell)
    shell.events.register("post_run_cell", note_result)
    shell.events.register("post_run_cell", note_imports)
