"""Registers `%wes` and `%%wes`. What they do loads on first use, so that this costs a kernel nothing.

IPython is kept from reading a question as code: a final `?`, a backslash or a `>>>` is just text.
"""

import re
import tokenize
from functools import wraps
from typing import Any

from IPython.core.error import UsageError
from IPython.core.inputtransformer2 import TokenTransformBase
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import no_var_expand

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.imports import guarded
from jupyter_wes.base.text import printable
from jupyter_wes.kernel.journal import recorder
from jupyter_wes.kernel.places import remember_result, remember_start
from jupyter_wes.kernel.scratch import keep_scratch_apart

_LINE_MAGIC = re.compile(r"%wes[ \t]+(.*)", re.DOTALL)
_CELL_MAGIC = re.compile(r"\s*%%wes(?:[ \t]+([^\n]*))?\n(.*)", re.DOTALL)


def register(shell: InteractiveShell) -> None:
    @no_var_expand
    def wes(line: str, cell: str | None = None) -> None:
        """Ask about your project. `%wes --help` lists the options."""
        try:
            with guarded():
                from jupyter_wes.kernel.refreshing import run_journal_action

                if not run_journal_action(shell, line, cell):
                    from jupyter_wes.kernel.magic_actions import run_magic

                    run_magic(shell, line, cell)
        except WesError as error:
            raise UsageError(printable(str(error))) from None
        except KeyboardInterrupt:  # An error still halts Run All, and this one has no traceback.
            raise UsageError("%wes was interrupted.") from None

    # IPython asks for this at `%wes?`.
    wes.getdoc = _full_help  # type: ignore[attr-defined]
    remember_start()
    shell.register_magic_function(wes, magic_kind="line_cell")
    _keep_questions_verbatim(shell)
    _load_again_silently(shell)
    keep_scratch_apart(shell)
    recorder.register(shell)
    shell.events.register("post_run_cell", remember_result)


@guarded()
def _full_help() -> str:
    from jupyter_wes.kernel.magic_actions import help_text

    return help_text()


def _load_again_silently(shell: Any) -> None:
    """A notebook needs its `%load_ext` cell for nbconvert, although in JupyterLab the magic is there already."""
    usual = shell.find_line_magic("load_ext")

    @wraps(usual)
    def load_ext(name: str) -> None:
        if not (name.strip() == "jupyter_wes" and "jupyter_wes" in shell.extension_manager.loaded):
            usual(name)

    shell.register_magic_function(load_ext, magic_name="load_ext")


def _keep_questions_verbatim(shell: InteractiveShell) -> None:
    manager: Any = shell.input_transformer_manager
    if _cell_magic not in manager.cleanup_transforms:
        manager.cleanup_transforms.insert(0, _cell_magic)
        manager.token_transformers.insert(0, _LineMagic)


def _cell_magic(lines: list[str]) -> list[str]:
    if not (match := _CELL_MAGIC.fullmatch("".join(lines))):
        return lines
    line, body = match.groups("")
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
