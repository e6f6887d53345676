"""Which of twenty rules are still in the last request of a long conversation, and what the cache served.

    python benchmarks/long_conversation.py CLICK [--rules FILE] [--record URL]

It measures presence in the request, not a model's obedience. Wes's scripted summary and settlement hold no rule, so
whatever survives was kept by code. The plain summary is a recording of a real model: --record makes it anew.
"""

import argparse
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

from conversation_script import Exchange, Rule, load_rules, script
from stand_in_runs import SETTLEMENT, SUMMARY, Fail, Reply, connected, usage_of

from jupyter_wes import Assistant, Usage
from jupyter_wes.agent.session import Session
from jupyter_wes.conversation.events import Compacted
from jupyter_wes.workspace.root import Workspace

DATA = Path(__file__).with_name("long_conversations")
RECORDING = DATA / "plain_summaries.json"
WINDOWS = (32_000, 1_000_000)
_SUMMARY = "The user asked what several functions do and what would break, and each was explained. " * 8
_PLAIN_TASK = (
    "Summarize this conversation for the assistant who continues it. Keep every rule and decision of the user."
)
_SUMMARISER_READS = 8000  # Characters at a time.


@dataclass(frozen=True)
class Outcome:
    last_request: str
    compactions: int
    usage: Usage
    answers: Usage
    largest: int
    turn_tokens: list[int]  # What each turn added to the history.
    threshold: int


def converse(root: Path, exchanges: list[Exchange], window: int, summary: Any) -> Outcome:
    with connected(window=window) as (model, _):
        model.whenever(SUMMARY, summary)
        model.whenever(SETTLEMENT, '{"entries": []}' if isinstance(summary, str) else summary)
        Assistant(root).index()
        session, sizes = Session.named(Workspace.find(root), "long"), []
        for exchange in exchanges:
            model.script(Reply(tools=[("read", exchange.read)]), exchange.answer)
            turn = session.finish(session.ask(exchange.question))
            if turn.answer != exchange.answer:
                raise SystemExit(f"A turn failed: {turn.end}")
            texts = [turn.question, turn.answer, *(item.block for item in turn.items)]
            sizes.append(sum(len(text.encode()) for text in texts) // 4)
        turns, usages = session.transcript.turns, list(map(usage_of, model.usages))
        requests = [request for turn in turns for request in turn.requests]
        return Outcome(
            "\n".join(
                block.get("text", "") for message in model.requests[-1]["messages"] for block in message["content"]
            ),
            sum(isinstance(step, Compacted) for turn in turns for step in turn.steps),
            sum(usages, Usage()),
            sum((request.usage for request in requests if request.purpose == "answer"), Usage()),
            max(usage.prompt for usage in usages) + requests[-1].window.reserved,
            sizes,
            requests[-1].window.compact_at or window,
        )


def present(rules: list[Rule], text: str) -> int:
    """Word for word, and a reversal after its rule."""
    return sum(r.text in text and (not r.reversal or text.rfind(r.reversal) > text.rfind(r.text)) for r in rules)


def first_in_window(outcome: Outcome) -> int:
    """The first of the last turns that fit under the same threshold."""
    return next(n for n in range(len(outcome.turn_tokens)) if sum(outcome.turn_tokens[n:]) <= outcome.threshold)


def questions(exchanges: list[Exchange]) -> str:
    return "\n".join(exchange.question for exchange in exchanges)


def record(url: str, exchanges: list[Exchange]) -> list[dict[str, Any]]:
    """A running summary, after as many turns at a time as the model can read. It is spared the code."""
    summaries: list[dict[str, Any]] = [{"turns": 0, "summary": ""}]
    dialogue = ""
    for turns, exchange in enumerate(exchanges, 1):
        dialogue += f"User: {exchange.question}\nAssistant: {exchange.answer}\n"
        if len(dialogue) > _SUMMARISER_READS:
            prompt = f"Earlier: {summaries[-1]['summary']}\n{dialogue}\n{_PLAIN_TASK}"
            summaries, dialogue = [*summaries, {"turns": turns, "summary": _summarise(url, prompt)}], ""
    return summaries


def plain_summary(rules: list[Rule], exchanges: list[Exchange], summaries: list[dict[str, Any]], first: int) -> int:
    """Generously: all turns that the summary does not cover stay, and in the summary a rule's key word is enough."""
    last = [found for found in summaries if found["turns"] <= first][-1]
    later = questions(exchanges[last["turns"] :])
    return sum(rule.text in later or rule.key.lower() in last["summary"].lower() for rule in rules)


def _summarise(url: str, prompt: str) -> str:
    body = {"messages": [{"role": "user", "content": prompt}], "max_tokens": 200, "temperature": 0}
    headers = {"content-type": "application/json"}
    with urlopen(Request(f"{url}/v1/chat/completions", json.dumps(body).encode(), headers)) as response:
        return str(json.load(response)["choices"][0]["message"]["content"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--rules", type=Path, default=DATA / "rules.json")
    parser.add_argument("--turns", type=int, nargs="+", default=[30, 100])
    parser.add_argument("--record", metavar="URL", help="a Chat Completions server with the model that the file names")
    options = parser.parse_args()
    rules, recorded = load_rules(options.rules), json.loads(RECORDING.read_text("utf-8"))
    for turns in options.turns:
        exchanges = script(options.root, turns, rules)
        case = f"{turns} turns, {hashlib.sha256(repr(exchanges).encode()).hexdigest()[:12]}"
        if options.record:
            recorded["cases"][case] = record(options.record, exchanges)
            RECORDING.write_text(json.dumps(recorded, indent=2, ensure_ascii=False) + "\n", "utf-8")
            continue
        for window in WINDOWS:
            wes, failing = (converse(options.root, exchanges, window, summary) for summary in (_SUMMARY, Fail(400)))
            first, summaries = first_in_window(wes), recorded["cases"].get(case)
            plain = plain_summary(rules, exchanges, summaries, first) if summaries else "not recorded"
            print(
                f"{turns} turns in {window:,}: of {len(rules)} rules, Wes {present(rules, wes.last_request)}, "
                f"with a failing summariser {present(rules, failing.last_request)}, "
                f"a sliding window {present(rules, questions(exchanges[first:]))}, a plain summary {plain}; "
                f"{wes.compactions} compactions; cached {wes.usage.cache_hit_rate:.0%} of all input, "
                f"{wes.answers.cache_hit_rate:.0%} of the answers'; "
                f"largest request with its reserve {max(wes.largest, failing.largest):,}",
                flush=True,
            )


if __name__ == "__main__":
    main()
