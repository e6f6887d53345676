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
from jupyter_wes.agent.events import Compacted
from jupyter_wes.chat import Chat
from jupyter_wes.workspace.root import Workspace

DATA = Path(__file__).with_name("long_conversations")
RECORDING = DATA / "plain_summaries.json"
WINDOWS = (32_000, 1_000_000)
_SUMMARY = "The user asked what several functions do and what would break, and each was explained. " * 8
_PLAIN_TASK = (
    "Summarize this conversation for the assistant who continues it. Keep every rule and decision of the user."
)
_SUMMARISER_READS = 16_000  # Characters at a time: its window is 8,192 tokens.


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
        chat, sizes = Chat.named(Workspace.find(root), "long"), []
        for exchange in exchanges:
            model.script(Reply(tools=[("read", exchange.read)]), exchange.answer)
            turn = chat.finish(chat.ask(exchange.question))
            if turn.answer != exchange.answer:
                raise SystemExit(f"A turn failed: {turn.end}")
            texts = [turn.question, turn.answer, *(item.block for item in turn.items)]
            sizes.append(sum(len(text.encode()) for text in texts) // 4)
        turns, usages = chat.transcript.turns, list(map(usage_of, model.usages))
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


def sliding_window(exchanges: list[Exchange], outcome: Outcome) -> str:
    """The last turns that fit under the same threshold."""
    first = next(n for n in range(len(exchanges)) if sum(outcome.turn_tokens[n:]) <= outcome.threshold)
    return "\n".join(exchange.question for exchange in exchanges[first:])


def record(url: str, exchanges: list[Exchange], outcome: Outcome) -> dict[str, Any]:
    """At the same threshold, all but the current turn become a summary. The model is spared the code."""
    summary, first = "", 0
    for current in range(len(exchanges)):
        if sum(outcome.turn_tokens[first : current + 1]) > outcome.threshold:
            dialogue = "\n".join(f"User: {e.question}\nAssistant: {e.answer}" for e in exchanges[first:current])
            for at in range(0, len(dialogue), _SUMMARISER_READS):
                summary = _summarise(
                    url, f"Earlier: {summary}\n{dialogue[at : at + _SUMMARISER_READS]}\n\n{_PLAIN_TASK}"
                )
            first = current
    return {"summary": summary, "turns_summarised": first}


def _summarise(url: str, prompt: str) -> str:
    body = {"messages": [{"role": "user", "content": prompt}], "max_tokens": 400, "temperature": 0}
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
        digest = hashlib.sha256(repr(exchanges).encode()).hexdigest()[:12]
        for window in WINDOWS:
            wes, case = converse(options.root, exchanges, window, _SUMMARY), f"{turns} turns, {window} tokens, {digest}"
            failing = converse(options.root, exchanges, window, Fail(400))
            if options.record:
                recorded["cases"][case] = record(options.record, exchanges, wes)
                RECORDING.write_text(json.dumps(recorded, indent=2, ensure_ascii=False) + "\n", "utf-8")
            plain = "not recorded"
            if found := recorded["cases"].get(case):
                later = "\n".join(exchange.question for exchange in exchanges[found["turns_summarised"] :])
                plain = str(sum(r.text in later or r.key.lower() in found["summary"].lower() for r in rules))
            print(
                f"{turns} turns in {window:,}: of {len(rules)} rules, Wes {present(rules, wes.last_request)}, "
                f"with a failing summariser {present(rules, failing.last_request)}, "
                f"a sliding window {present(rules, sliding_window(exchanges, wes))}, a plain summary {plain}; "
                f"{wes.compactions} compactions; cached {wes.usage.cache_hit_rate:.0%} of all input, "
                f"{wes.answers.cache_hit_rate:.0%} of the answers'; "
                f"largest request with its reserve {max(wes.largest, failing.largest):,}",
                flush=True,
            )


if __name__ == "__main__":
    main()
