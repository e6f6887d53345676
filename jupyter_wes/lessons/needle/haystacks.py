"""Seeded diaries with facts hidden in them. The filler has no digit or name, so only needles hold answers."""

import random
from dataclasses import dataclass

from jupyter_wes.llm.tokens import estimate_tokens

SHORTEST = 300  # Tokens. Any less would be mostly needles.
POSITIONS = (0, 25, 50, 75, 100)  # Per cent of the way through.
NAMES = ("Anna", "Boris", "Clara", "David", "Elena", "Felix", "Grace", "Hugo", "Irene", "Jonas", "Karim", "Laura")
_TOPICS = ("locker code", "ticket number", "bicycle number", "phone extension", "library card number", "postal code")
_ROLES = ("captain", "mayor", "doctor", "judge", "dentist")

_WHEN = ("At dawn", "After lunch", "Before the rain", "Late in the day", "That evening", "Around noon", "Once again")
_WHO = ("a neighbour", "the baker", "an old sailor", "the gardener", "a visitor", "the carpenter", "a tired farmer")
_DID = ("painted", "carried", "mended", "looked for", "washed", "borrowed", "sold", "talked about", "put away")
_WHAT = ("a wooden chair", "the fishing nets", "a heavy basket", "some blue cups", "the long ladder", "a wool coat")
_WHERE = ("by the harbour", "behind the mill", "near the bridge", "in the square", "under the trees", "on the hill")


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
    names, numbers = chance.sample(NAMES, 10), chance.sample(range(1000, 10_000), 10)
    # Topics take turns at the positions, so that an easy topic cannot pass for an easy position.
    shared, *others = (_TOPICS[(seed + n) % len(_TOPICS)] for n in range(len(_TOPICS)))
    needles = [
        Needle(position, f"{name}'s {topic} is {number}.", f"What is {name}'s {topic}?", str(number))
        for position, name, topic, number in zip(POSITIONS * 2, names, [shared] * 5 + others, numbers, strict=True)
    ]
    owner, role = chance.randrange(5), chance.choice(_ROLES)
    apart = chance.choice([position for position in POSITIONS if abs(position - POSITIONS[owner]) >= 50])
    link = Needle(apart, f"The {role} is {names[owner]}.", f"Who is the {role}?", names[owner])
    hidden = chance.sample([*needles, link], len(needles) + 1)

    hay, room = [], length - estimate_tokens(" ".join(needle.sentence for needle in hidden))
    while room > 0:
        hay.append(" ".join(map(chance.choice, (_WHEN, _WHO, _DID, _WHAT, _WHERE))) + ".")
        room -= estimate_tokens(f" {hay[-1]}")
    size = len(hay)
    for needle in sorted(hidden, key=lambda needle: -needle.position):
        hay.insert(size * needle.position // 100, needle.sentence)
    combined = f"What is the {role}'s {shared}?"
    return Haystack(" ".join(hay), tuple(needles[5:]), tuple(needles[:5]), link, needles[owner], combined)
