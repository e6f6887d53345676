"""Registers `%wes` and `%%wes`. All else loads on first use, so that this costs a kernel nothing."""

import re

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import no_var_expand

from jupyter_wes.errors import WesError
from jupyter_wes.imports import guarded
from jupyter_wes.kernel.places import remember_cell, remember_start
from jupyter_wes.kernel.verbatim import keep_questions_verbatim

HELP = """\
%wes TEXT            Ask about your project. "This" means the cell above and its output.
%%wes                The same, with the rest of the cell as the question.
%wes --context TEXT  Show the code, the exact request and its estimated cost. Nothing is sent.
%wes --cost          Show what this conversation has cost, and the ledger.
%wes --new [TEXT]    Start a new conversation.
%wes --help          Show this.

TEXT is sent as typed. Put -- before a question that starts with two dashes.
In JupyterLab, the sidebar and %wes share the notebook's conversation."""
_OPTION = re.compile(r"\s*(--[\w-]*|-h)(?:\s+|$)")
_OPTIONS = ("--context", "--cost", "--new", "--help", "-h")


def parse(line: str, cell: str | None) -> tuple[str | None, str]:
    """The option, if any, and the question."""
    option = None
    while match := _OPTION.match(line):
        line = line[match.end() :]
        if match[1] == "--":
            break
        if match[1] not in _OPTIONS:
            raise UsageError(
                f"%wes has no option {match[1]}. Put -- before a question that starts so; see %wes --help."
            )
        if option:
            raise UsageError(f"%wes takes one option at a time, not {option} and {match[1]}.")
        option = match[1]
    return option, "\n".join(filter(None, [line.strip(), (cell or "").strip("\n")]))


def register(shell: InteractiveShell) -> None:
    @no_var_expand
    def wes(line: str, cell: str | None = None) -> None:
        option, text = parse(line, cell)
        if option in ("--help", "-h") or not (option or text.strip()):
            print(HELP)
            return
        try:
            with guarded():
                from jupyter_wes.kernel.magic_actions import carry_out

                carry_out(shell, option, text)
        except WesError as error:
            raise UsageError(str(error)) from None
        except KeyboardInterrupt:  # An error still halts Run All, and this one has no traceback.
            raise UsageError("%wes was interrupted.") from None

    wes.__doc__ = HELP
    remember_start()
    shell.register_magic_function(wes, magic_kind="line_cell")
    keep_questions_verbatim(shell)
    shell.events.register("pre_run_cell", remember_cell)
