"""The experiment: seeded diaries with facts hidden in them, the questions about each, and how an answer is scored.

The filler has no digit or name, so only needles hold answers.
"""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from html import escape
from itertools import pairwise
from os.path import commonprefix
from typing import Any

from jupyter_wes import WesError
from jupyter_wes.lessons.kit.counting import estimate
from jupyter_wes.lessons.kit.display import BLUE, GREEN, ORANGE, Remark
from jupyter_wes.lessons.kit.exercises import checked, expect, plain

SHORTEST = 300  # Tokens. Any less would be mostly needles.
POSITIONS = (0, 25, 50, 75, 100)  # Per cent of the way through.
_NAMES = ("Anna", "Boris", "Clara", "David", "Elena", "Felix", "Grace", "Hugo", "Irene", "Jonas", "Karim", "Laura")
_TOPICS = ("locker code", "ticket number", "bicycle number", "phone extension", "library card number", "postal code")
_ROLES = ("captain", "mayor", "doctor", "judge", "dentist")
_READABLE = 10_000  # Tokens.

_WHEN = ("At dawn", "After lunch", "Before the rain", "Late in the day", "That evening", "Around noon", "Once again")
_WHO = ("a neighbour", "the baker", "an old sailor", "the gardener", "a visitor", "the carpenter", "a tired farmer")
_DID = ("painted", "carried", "mended", "looked for", "washed", "borrowed", "sold", "talked about", "put away")
_WHAT = ("a wooden chair", "the fishing nets", "a heavy basket", "some blue cups", "the long ladder", "a wool coat")
_WHERE = ("by the harbour", "behind the mill", "near the bridge", "in the square", "under the trees", "on the hill")

_INSTRUCTION = "Answer the question from the diary, in one short sentence."
_NUMBER = re.compile(r"\d+(?:,\d{3}\b)*")
_NAME = re.compile(rf"\b(?:{'|'.join(_NAMES)})\b", re.IGNORECASE)


class Task(StrEnum):
    """What a question asks for. `Haystack` explains the needles."""

    LONE = "lone"
    ALIKE = "alike"
    LINK = "link"
    COMBINED = "combined"
    FIRST = "first"  # A lone needle, with the question ahead of the diary.
    NO_HAY = "no hay"  # The combined question, on the needles alone.


class Verdict(StrEnum):
    RIGHT = "right"
    DISTRACTOR = "a distractor"
    OTHER_NEEDLE = "another needle"
    INVENTED = "not in the text"
    SEVERAL = "several answers"
    NOTHING = "no answer"


@dataclass(frozen=True)
class Needle:
    """`question` is answered by `answer`, which `sentence` holds."""

    position: int
    sentence: str
    question: str
    answer: str


@dataclass(frozen=True)
class Haystack:
    """Each position has a `lone` needle, the only one on its topic, and one of five `alike`, which share a topic.

    `link` gives a role to the owner of `linked`, one of those five. `combined` asks for that number by the role.
    """

    text: str
    lone: tuple[Needle, ...]
    alike: tuple[Needle, ...]
    link: Needle
    linked: Needle
    combined: str

    @property
    def without_hay(self) -> str:
        return " ".join(needle.sentence for needle in (*self.alike, self.link))


def haystack(length: int, seed: int) -> Haystack:
    """About `length` tokens, by the estimator, so that it is the same text on every machine."""
    chance = random.Random(f"{seed} {length}")
    names = chance.sample(_NAMES, 10)
    numbers = chance.sample(range(1000, 10_000), 10)
    # Topics take turns at the positions, so that an easy topic cannot pass for an easy position.
    shared, *others = (_TOPICS[(seed + n) % len(_TOPICS)] for n in range(len(_TOPICS)))
    needles = [
        Needle(position, f"{name}'s {topic} is {number}.", f"What is {name}'s {topic}?", str(number))
        for position, name, topic, number in zip(POSITIONS * 2, names, [shared] * 5 + others, numbers, strict=True)
    ]
    owner = chance.randrange(5)
    role = chance.choice(_ROLES)
    apart = chance.choice([position for position in POSITIONS if abs(position - POSITIONS[owner]) >= 50])
    link = Needle(apart, f"The {role} is {names[owner]}.", f"Who is the {role}?", names[owner])
    hidden = chance.sample([*needles, link], len(needles) + 1)

    hay = []
    room = length - estimate(" ".join(needle.sentence for needle in hidden))
    while room > 0:
        hay.append(" ".join(map(chance.choice, (_WHEN, _WHO, _DID, _WHAT, _WHERE))) + ".")
        room -= estimate(f" {hay[-1]}")
    size = len(hay)
    for needle in sorted(hidden, key=lambda needle: -needle.position):
        hay.insert(size * needle.position // 100, needle.sentence)
    combined = f"What is the {role}'s {shared}?"
    return Haystack(" ".join(hay), tuple(needles[5:]), tuple(needles[:5]), link, needles[owner], combined)


@dataclass(frozen=True)
class Question:
    """`seed` is its round. The diary is in the system prompt, where every provider's cache can hold it."""

    task: Task
    seed: int
    length: int
    position: int
    text: str
    expected: str
    diary: str
    distractors: tuple[str, ...] = ()

    @property
    def system(self) -> str:
        asked = f"Question: {self.text}\n\n" if self.task == Task.FIRST else ""
        return f"{_INSTRUCTION}\n\n{asked}Diary:\n{self.diary}"

    @property
    def user(self) -> str:
        return "Now answer the question." if self.task == Task.FIRST else f"Question: {self.text}"

    def verdict(self, answer: str) -> Verdict:
        """Right means the expected number (or name), and no other."""
        pattern = _NUMBER if self.expected.isdigit() else _NAME
        given = {found.replace(",", "").capitalize() for found in pattern.findall(answer)}
        if len(given) != 1:
            return Verdict.SEVERAL if given else Verdict.NOTHING
        (one,) = given
        if one == self.expected:
            return Verdict.RIGHT
        if one in self.distractors:
            return Verdict.DISTRACTOR
        return Verdict.OTHER_NEEDLE if one in pattern.findall(self.diary) else Verdict.INVENTED


def round_of(lengths: Sequence[int], seed: int) -> list[Question]:
    """A new haystack of each length. Those that share a beginning come together, so the cache can serve them."""
    return [question for length in lengths for question in _about(length, seed, question_first=length == lengths[0])]


def _about(length: int, seed: int, question_first: bool) -> list[Question]:
    stack = haystack(length, seed)
    alike = tuple(needle.answer for needle in stack.alike)

    def ask(task: Task, needle: Needle, text: str = "", diary: str = stack.text) -> Question:
        rivals = tuple(other for other in alike if other != needle.answer) if needle in stack.alike else ()
        return Question(task, seed, length, needle.position, text or needle.question, needle.answer, diary, rivals)

    questions = [
        *(ask(Task.LONE, needle) for needle in stack.lone),
        *(ask(Task.ALIKE, needle) for needle in stack.alike),
        ask(Task.LINK, stack.link),
        ask(Task.COMBINED, stack.linked, stack.combined),
        ask(Task.NO_HAY, stack.linked, stack.combined, stack.without_hay),
    ]
    if question_first:
        questions += [ask(Task.FIRST, needle) for needle in stack.lone]
    return questions


@dataclass(frozen=True)
class Sample:
    """A haystack to read, with its needles marked."""

    stack: Haystack

    def _repr_html_(self) -> str:
        stack = self.stack
        kinds = {"lone": (stack.lone, BLUE), "alike": (stack.alike, ORANGE), "link": ((stack.link,), GREEN)}
        colours = {needle.sentence: colour for needles, colour in kinds.values() for needle in needles}
        parts = re.split(f"({'|'.join(map(re.escape, colours))})", stack.text)
        text = "".join(_marked(part, colours[part]) if part in colours else escape(part) for part in parts)
        asked = "<br>".join(
            f"{_marked(kind, colour)} {escape(needles[0].question)}" for kind, (needles, colour) in kinds.items()
        )
        return f'<div style="max-width: 60em; line-height: 1.6"><p>{text}</p><p>{asked}</p></div>'

    def __repr__(self) -> str:
        return self.stack.text


def sample(length: int = SHORTEST, seed: int = 0) -> Sample:
    """`seed` is the round in which the experiment uses this haystack."""
    length, seed = plain(length), plain(seed)
    if type(length) is not int or not SHORTEST <= length <= _READABLE or type(seed) is not int:
        raise WesError(f"Give whole numbers, with a length from {SHORTEST} to {_READABLE:,}.")
    return Sample(haystack(length, seed))


def _marked(text: str, colour: str) -> str:
    return f'<b style="background: {colour}44; padding: 0 0.2em">{escape(text)}</b>'


def check_order(function: Any) -> Remark:
    def test(in_order: Callable[..., Any]) -> str:
        questions = [question for seed in range(2) for question in round_of((300, 1000), seed)]
        prompts = [f"{question.system}\n\n{question.user}" for question in questions]
        random.Random(0).shuffle(prompts)
        answer = list(in_order(list(prompts)))
        best = _reused(sorted(prompts))
        expect(sorted(answer) == sorted(prompts), "Return the same prompts, each once and unchanged.")
        reached = _reused(answer)
        expect(reached >= best - 0.01, f"Your order reuses {reached:.0%}. Bring together those that begin alike.")
        return f"Shuffled, {_reused(prompts):.0%} of the text is reused; in your order, {reached:.0%} (simulated)."

    return checked(function, test)


def _reused(prompts: list[str]) -> float:
    """The share of characters that a cache of just the last prompt would serve."""
    shared = sum(len(commonprefix(pair)) for pair in pairwise(prompts))  # noqa: RUF071 (these are not paths)
    return shared / sum(map(len, prompts))
