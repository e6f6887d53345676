"""Events as stored JSON. The tags and field names here are a released format: add, but never rename."""

import json
from dataclasses import fields, is_dataclass
from enum import EnumType
from functools import cache
from typing import Any, get_args, get_type_hints

from jupyter_wes.context.accounting import WindowUse
from jupyter_wes.context.items import Item, Omitted, Selection, Slice, Steering
from jupyter_wes.context.window import Entry, Plan, PlanStep, Preamble, Section
from jupyter_wes.conversation import events
from jupyter_wes.conversation.events import Proposal
from jupyter_wes.editing.changes import Change
from jupyter_wes.editing.checking.findings import Finding
from jupyter_wes.llm import messages
from jupyter_wes.llm.usage import Usage
from jupyter_wes.notebook.comparison import results
from jupyter_wes.notebook.comparison.differences import Move
from jupyter_wes.workspace.storage import NewerStateError

_TYPES: dict[str, Any] = {
    "turn_started": events.TurnStarted,
    "turn_resumed": events.TurnResumed,
    "epoch_started": events.EpochStarted,
    "model_chosen": events.ModelChosen,
    "compacted": events.Compacted,
    "kept": events.Kept,
    "settled": events.Settled,
    "settled_earlier": events.SettledEarlier,
    "plan_changed": events.PlanChanged,
    "step_started": events.StepStarted,
    "tool_answered": events.ToolAnswered,
    "proposed": events.Proposed,
    "decided": events.Decided,
    "changing": events.Changing,
    "checked": events.Checked,
    "ran": events.Ran,
    "compared": events.Compared,
    "results_diff": results.ResultsDiff,
    "result_change": results.Change,
    "move": Move,
    "undone": events.Undone,
    "rerooted": events.Rerooted,
    "proposal": Proposal,
    "change": Change,
    "finding": Finding,
    "noticed": events.Noticed,
    "message_added": events.MessageAdded,
    "request_started": events.RequestStarted,
    "request_reported": events.RequestReported,
    "answer_cut": events.AnswerCut,
    "previewed": events.Previewed,
    "turn_ended": events.TurnEnded,
    "message": messages.Message,
    "text": messages.Text,
    "thinking": messages.Thinking,
    "tool_call": messages.ToolCall,
    "tool_result": messages.ToolResult,
    "image": messages.Image,
    "tool_spec": messages.ToolSpec,
    "item": Item,
    "omitted": Omitted,
    "slice": Slice,
    "steering": Steering,
    "selection": Selection,
    "plan": Plan,
    "plan_step": PlanStep,
    "preamble": Preamble,
    "entry": Entry,
    "section": Section,
    "usage": Usage,
    "window_use": WindowUse,
}
_TAGS = {kind: tag for tag, kind in _TYPES.items()}
UNREADABLE = "This conversation is damaged, or was written by a newer jupyter_wes. Upgrade, or start a new one."


def dumps(event: events.Event) -> str:
    return json.dumps(_encode(event))


def loads(text: str) -> events.Event:
    try:
        event = _decode(json.loads(text))
    except (KeyError, TypeError, ValueError) as error:
        raise NewerStateError(UNREADABLE) from error
    if not isinstance(event, events.Event):
        raise NewerStateError(UNREADABLE)
    return event


def _encode(value: Any) -> Any:
    if is_dataclass(value):
        return {
            "type": _TAGS[type(value)],
            **{f.name: _encode(getattr(value, f.name)) for f in fields(value)},
        }
    if isinstance(value, Move):
        return {"type": _TAGS[Move], **value._asdict()}
    if isinstance(value, dict):  # Wrapped, so that a model's own "type" key is never read as a tag.
        return {"type": "json", "value": value}
    return [_encode(item) for item in value] if isinstance(value, tuple) else value


def _decode(value: Any) -> Any:
    if isinstance(value, dict):
        tag = value.pop("type")
        if tag == "json":
            return value["value"]
        values = {name: _decode(inner) for name, inner in value.items()}
        for name, enum in _enum_fields(tag).items():
            if values.get(name) is not None:
                values[name] = enum(values[name])
        return _TYPES[tag](**values)
    return tuple(map(_decode, value)) if isinstance(value, list) else value


@cache
def _enum_fields(tag: str) -> dict[str, EnumType]:
    hints = get_type_hints(_TYPES[tag]).items()
    return {name: kind for name, hint in hints for kind in (hint, *get_args(hint)) if isinstance(kind, EnumType)}
