"""The lesson's conversation and its rules, as script.toml has them, and what is left of a rule in a request.

That a rule is in a request says nothing of whether a model would obey it.
"""

import hashlib
import json
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from importlib.resources import files
from random import Random

from jupyter_wes.lessons.kit.conversation import Exchange, History
from jupyter_wes.lessons.kit.counting import estimate
from jupyter_wes.lessons.kit.display import Passages, Table
from jupyter_wes.lessons.kit.exercises import within

BREAKS = (10, 20)  # The turns after which a history is summarised, or a new conversation begins.
_REGIONS = ("north", "south", "east", "west")
_PLANS = ("two", "four", "veggie")
# Each table's header, and its row from a source of chance and the row's number.
_TABLES: dict[str, tuple[str, Callable[[Random, int], str]]] = {
    "customers": (
        "id,signed_up,plan,region,cancelled",
        lambda c, n: f"{c.randint(1000, 49_000)},{_day(c)},{c.choice(_PLANS)},{c.choice(_REGIONS)},",
    ),
    "orders": (
        "id,delivered,amount,status",
        lambda c, n: f"{c.randint(1000, 49_000)},{_day(c)},{c.randint(3800, 8200)},ok",
    ),
    "months": (
        "month,customers,rate",
        lambda c, n: f"{2024 + n // 12}-{n % 12 + 1:02},{c.randint(27_000, 31_000)},{_shares(c, 1)}",
    ),
    "thresholds": ("threshold,flagged,caught,right", lambda c, n: f"{(n + 1) / 40:.3f},{_shares(c, 3)}"),
    "regions": ("region,depot,late,cancelled", lambda c, n: f"{_REGIONS[n % 4]},{n + 1},{_shares(c, 2)}"),
}


@dataclass(frozen=True)
class Rule:
    name: str
    says: str
    key: str
    reversal: str = ""
    is_casual: bool = False

    @property
    def last_word(self) -> str:
        return self.reversal or self.says


class Fate(StrEnum):
    VERBATIM = "word for word"
    KEY_WORD = "key word only"
    OUTDATED = "old version last"
    GONE = "gone"


def made_up_table(name: str, rows: int = 20) -> str:
    """It gives the script the bulk of a real tool result. Its figures mean nothing."""
    header, row = _TABLES[name]
    chance = Random(name)
    return "\n".join([header, *(row(chance, number) for number in range(rows))])


def _day(chance: Random) -> str:
    return f"{chance.randint(2023, 2025)}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"


def _shares(chance: Random, count: int) -> str:
    return ",".join(f"{chance.uniform(0.03, 0.6):.3f}" for _ in range(count))


def _exchange(number: int, user: str, assistant: str, shows: str = "") -> Exchange:
    return Exchange(number, user, assistant, shows, made_up_table(shows) if shows else "")


_WRITTEN = tomllib.loads((files("jupyter_wes.lessons.forgetting") / "script.toml").read_text("utf-8"))
# The last turn has no answer: its request is what the lesson looks at.
SCRIPT = tuple(_exchange(number, **turn) for number, turn in enumerate(_WRITTEN["turns"], 1))
SIZES = tuple(History.of([exchange]).tokens for exchange in SCRIPT)
RULES = tuple(Rule(**rule) for rule in _WRITTEN["rules"])


def turns(*numbers: int) -> Passages:
    """The script's turns of those numbers."""
    texts = {}
    for number in numbers:
        exchange = SCRIPT[within("A turn", number, 1, len(SCRIPT)) - 1]
        lines = [f"User: {exchange.user}"]
        if exchange.shows:
            lines.append(f"[A tool shows a table of {exchange.shows}.]")
        if exchange.assistant:
            lines.append(f"Assistant: {exchange.assistant}")
        texts[f"Turn {exchange.number}"] = "\n".join(lines)
    return Passages(texts, "A script: both sides were written for this lesson, and no model answered.")


def rules() -> Table:
    rows = []
    for rule in RULES:
        rows.append((turn_of(rule.says), rule.name, rule.says, "in passing" if rule.is_casual else ""))
        if rule.reversal:
            rows.append((turn_of(rule.reversal), rule.name, rule.reversal, f"reverses turn {turn_of(rule.says)}"))
    tokens = sum(estimate(rule.last_word) for rule in RULES)
    caption = f"The rules that stand are {tokens:,} of the conversation's {sum(SIZES):,} tokens."
    return Table(("Turn", "Rule", "The user's words", "Said"), sorted(rows), f"{caption} Token counts are estimates.")


def turn_of(sentence: str) -> int:
    return next(exchange.number for exchange in SCRIPT if sentence in exchange.user)


def script_digest() -> str:
    """Of all that a recorded model reads of the script. It is spared the tables."""
    dialogue = [(exchange.user, exchange.assistant) for exchange in SCRIPT]
    return hashlib.sha256(json.dumps([BREAKS, dialogue]).encode()).hexdigest()[:12]


def fate(rule: Rule, request: str) -> Fate:
    """A reversal must come after the rule that it reverses. Any mention of the key word may be a paraphrase."""
    if rule.reversal and request.rfind(rule.says) > request.rfind(rule.reversal):
        return Fate.OUTDATED
    if rule.last_word in request:
        return Fate.VERBATIM
    return Fate.KEY_WORD if rule.key.casefold() in request.casefold() else Fate.GONE


def kept(request: str) -> list[Rule]:
    return [rule for rule in RULES if fate(rule, request) == Fate.VERBATIM]


def tally(request: str) -> str:
    fates = [fate(rule, request) for rule in RULES]
    others = "".join(f" (and {fates.count(each)}: {each})" for each in (Fate.KEY_WORD, Fate.OUTDATED) if each in fates)
    return f"{fates.count(Fate.VERBATIM)} of {len(RULES)}{others}"
