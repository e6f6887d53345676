"""Keeps IPython from reading a question as code: a final `?`, a backslash or a `>>>` is just text."""

import re
import tokenize
from typing import Any

from IPython.core.inputtransformer2 import TokenTransformBase
from IPython.core.interactiveshell import InteractiveShell

_LINE_MAGIC = re.compile(r"%wes[ \t]+(.*)", re.DOTALL)
_CELL_MAGIC = re.compile(r"\s*%%wes(?:[ \t]+([^\n]*))?\n(.*)", re.DOTALL)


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
