"""Passes an event or a request through the `Redactor`, whatever made it.

A file's text is masked whole where it is read, before it is cut or quoted. This is the net beneath that. It walks every
field, so a new kind of event or block is covered without anybody thinking of it.
"""

from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from jupyter_wes.conversation import events
from jupyter_wes.llm.messages import Image, Message, ToolSpec
from jupyter_wes.privacy.redactor import Redactor

_T = TypeVar("_T")
_AS_THEY_ARE = (
    events.Changing,  # Undo's record, which holds the original bytes and is never sent.
    events.Proposal,  # It is made from masked text, and must not hide what the model wrote.
    events.TextStreamed,
    events.AnswerCut,
    events.OutputStreamed,  # Masked as an output, and not stored.
    events.Compared,  # Masked as outputs, and never sent.
    Image,
    ToolSpec,
)
_SHORTEST = 8  # Characters. Ids and the like are shorter.


def redacted(value: _T, redactor: Redactor) -> _T:
    """The same object if nothing in it is masked. The model's own messages stay, as a provider requires."""
    result: Any = value
    if isinstance(value, str):
        result = redactor.source(value) if len(value) >= _SHORTEST else value
        return value if result == value else result
    if isinstance(value, _AS_THEY_ARE) or (isinstance(value, Message) and value.role == "assistant"):
        return value
    if isinstance(value, tuple):
        result = tuple(redacted(each, redactor) for each in value)
        return value if result == value else result
    if is_dataclass(value):
        old = {field.name: getattr(value, field.name) for field in fields(value)}
        changed = {name: new for name, each in old.items() if (new := redacted(each, redactor)) is not each}
        return cast(_T, replace(result, **changed) if changed else result)
    return value
