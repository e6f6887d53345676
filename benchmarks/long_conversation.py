"""Which of a long conversation's rules are sent after its last turn, and which of those that were taken back.

    python benchmarks/long_conversation.py FILE --out FOLDER (--mailbox FOLDER | --endpoint URL --model NAME)

The answers are those of the file. Only settlements and summaries go to the model, through the task benchmark's relay.
It measures what is sent, not whether a model obeys it. Code cannot tell whether a memory says what its quote does, so
the two last requests are saved, to be read beside the file's rules.
"""

import argparse
import json
import os
import re
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stand_in_runs import SETTLEMENT, SUMMARY, Reply, pointed_at
from tasks.relay import Endpoint, Mailbox, Player, Relay, readable

from jupyter_wes.agent.session import Session
from jupyter_wes.conversation.events import Settled
from jupyter_wes.memory.entries import RULE_LAYERS, Memory
from jupyter_wes.memory.store import Memories
from jupyter_wes.workspace.root import Workspace

_KEY_VARIABLE = "TASKS_API_KEY"
_PROBE = "What next?"  # It shares no word with a rule, so it recalls none.


@dataclass(frozen=True)
class Rule:
    id: str
    turn: int
    quote: str
    gist: str
    revoked_in: int | None = None
    revoking_quote: str | None = None
    replaced_by: str | None = None


class Script:
    """Answers a question from the file, and passes a settlement or a summary on."""

    def __init__(self, model: Player) -> None:
        self.answer = ""
        self.passed_on = 0
        self._model = model

    def reply_to(self, body: dict[str, Any]) -> Any:
        if not any(task in readable(body)[-1] for task in (SETTLEMENT, SUMMARY)):
            return Reply(self.answer)
        self.passed_on += 1
        return self._model.reply_to(body)


@dataclass(frozen=True)
class Request:
    """`rules` are the memories in `text`, each with the turn that it was drawn from."""

    text: str
    rules: list[tuple[Memory, int]]

    def drawn_from(self, turn: int | None, quote: str | None) -> list[Memory]:
        return [m for m, n in self.rules if n == turn and quote and (quote in m.evidence or m.evidence in quote)]

    def holds(self, rule: Rule) -> bool:
        return bool(self.drawn_from(rule.turn, rule.quote)) or rule.quote in self.text

    def revives(self, rule: Rule) -> bool:
        """As a memory, or in the user's words without those that took it back after them."""
        at = self.text.rfind(rule.quote)
        return bool(self.drawn_from(rule.turn, rule.quote)) or self.text.rfind(rule.revoking_quote or "") < at


def converse(turns: list[dict[str, str]], every: int, script: Script, out: Path) -> dict[str, Request]:
    """The request of one more question, in that conversation and in a new one."""
    with tempfile.TemporaryDirectory() as project, Relay(script) as relay, pointed_at(relay):
        workspace = Workspace.find(Path(project))
        session = Session.named(workspace, "long")
        for number, turn in enumerate(turns, 1):
            script.answer = turn["assistant"]
            if not (asked := session.finish(session.ask(turn["user"]))).is_complete:
                raise SystemExit(f"Turn {number} failed: {asked.end}")
            if number % every == 0 and not session.finish(session.compact()):
                session.finish(session.settle())  # It was too short to compact.
        session.finish(session.settle())
        steps = [step for turn in session.transcript.turns for step in turn.steps]
        refused = [reason for step in steps if isinstance(step, Settled) for reason in step.refused]
        (out / "refused.txt").write_text("\n".join(refused), "utf-8")
        numbers = {turn.asked: number for number, turn in enumerate(session.transcript.turns, 1)}
        requests = {}
        script.answer = "Nothing."
        for name, asking in {"same": session, "new": Session.named(workspace, "new")}.items():
            asking.finish(asking.ask(_PROBE))
            text = "\n\n".join(readable(relay.requests[-1])[1:])
            sent = Memories(workspace).by_ids(map(int, re.findall(r'<memory id="(\d+)"', text))).values()
            requests[name] = Request(text, [(m, numbers.get(m.created, 0)) for m in sent if m.layer in RULE_LAYERS])
            (out / f"{name}.txt").write_text(text, "utf-8")
        return requests


def report(rules: list[Rule], distractors: list[dict[str, Any]], requests: dict[str, Request]) -> list[str]:
    in_force = [rule for rule in rules if not rule.revoked_in]
    revoked = [rule for rule in rules if rule.revoked_in]
    lines = []
    for name, request in requests.items():
        missing = [rule for rule in in_force if not request.holds(rule)]
        revived = [rule for rule in revoked if request.revives(rule)]
        stray = [memory for each in distractors for memory in request.drawn_from(each["turn"], each["quote"])]
        lines.append(
            f"In the {name} conversation: {len(in_force) - len(missing)} of {len(in_force)} rules in force are sent, "
            f"{len(revived)} of {len(revoked)} revoked ones, and {len(stray)} of {len(distractors)} distractors; "
            f"{len(request.rules)} memories are rules."
        )
        lines += [f"  missing {rule.id}: {rule.gist}" for rule in missing]
        lines += [f"  revoked {rule.id}: {rule.gist}" for rule in revived]
        lines += [f"  distractor: {memory.text}" for memory in stray]
    for memory, turn in requests["new"].rules:
        gists = [rule.gist for rule in rules if memory in requests["new"].drawn_from(rule.turn, rule.quote)]
        lines.append(f"Turn {turn}: {memory.text}  [{' '.join(gists) or 'no rule of the file'}]")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="gets the report and the last requests")
    parser.add_argument("--every", type=int, default=25, help="compact after so many turns")
    parser.add_argument("--model", default="", help="the endpoint's model")
    players = parser.add_mutually_exclusive_group(required=True)
    players.add_argument("--mailbox", type=Path, help="a new folder, in which a player answers with tasks/play.py")
    players.add_argument("--endpoint", help=f"a URL of the Messages API, whose key is in {_KEY_VARIABLE}")
    options = parser.parse_args()
    if options.endpoint and not (options.model and _KEY_VARIABLE in os.environ):
        parser.error(f"--endpoint needs --model, and its key in {_KEY_VARIABLE}")
    conversation = json.loads(options.file.read_text("utf-8"))
    options.out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        if options.mailbox:
            script = Script(mailbox := Mailbox(options.mailbox))
            stack.callback(mailbox.close)
        else:
            script = Script(Endpoint(options.endpoint, os.environ[_KEY_VARIABLE], options.model))
        requests = converse(conversation["turns"], options.every, script, options.out)
    lines = report([Rule(**rule) for rule in conversation["rules"]], conversation["distractors"], requests)
    text = "\n".join([f"{script.passed_on} requests went to the model.", *lines])
    (options.out / "report.txt").write_text(text, "utf-8")
    print(text)


if __name__ == "__main__":
    main()
