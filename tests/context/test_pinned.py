"""Which of the user's words outlast a bound."""

import random

import pytest

from jupyter_wes.context.pinned import UsersWords, Weight, sentences_of
from jupyter_wes.llm.estimate import estimate_tokens


def chatter(chance, sentences=12):
    def word():
        return "".join(chance.choices("bcdfgklmprtvz", k=3)) + "o"

    return " ".join(f"The {word()} of the {word()} looked {word()} this morning." for _ in range(sentences))


def pinned(said, bound=300, quotes=()):
    chance = random.Random(1)
    messages = {n: f"{chatter(chance)} {said.get(n, '')} {chatter(chance)}" for n in range(1, 21)}
    return UsersWords(messages, quotes).pinned(bound, estimate_tokens)


def test_what_fits_is_kept_whole():
    kept = UsersWords({1: "One.\n\n  two", 3: "```\nx\n```"}).pinned(100, estimate_tokens)
    assert (kept.text, kept.dropped) == ("Turn 1: One.\n\n  two\nTurn 3: ```\nx\n```", 0)


@pytest.mark.parametrize(
    "rule",
    [
        "Never use pandas. It was too slow on our data.",
        "Please don't touch v1.2 of the schema, e.g. its keys.",
        "No, the cutoff is 0.3, not 0.5.",
        "Use polars instead of pandas.",
        "Rules:\n- tabs for indentation\n- one class a file\n",
        "不要用 requests。因为它不支持异步。",
        "金额一律用 Decimal。",
    ],
)
def test_a_buried_rule_is_kept_with_its_reason(rule):
    kept = pinned({2: rule})
    assert rule.strip() in kept.text
    assert kept.text.endswith(f"[Left out for space: {kept.dropped:,} sentences. recall has them.]")


@pytest.mark.parametrize("reversal", ["Actually, pandas is fine.", "pandas is fine here.", "Scratch that."])
def test_no_bound_keeps_a_rule_without_its_reversal(reversal):
    texts = [pinned({2: "Never use pandas.", 9: reversal}, bound).text for bound in range(55, 130, 3)]
    assert all(text.index("Never use pandas") < text.find(reversal) for text in texts if "Never use pandas" in text)
    assert "Never use pandas" in texts[-1]


def test_a_rule_that_is_restored_stands_last():
    text = pinned({2: "Never use pandas.", 5: "Actually, pandas is fine.", 9: "Never use pandas."}).text
    assert text.rindex("Never use pandas.") > text.index("pandas is fine")


def test_too_many_rules_drop_the_oldest_and_say_so():
    kept = pinned({n: f"Never import the module lib{n}x." for n in range(1, 21)}, bound=250)
    assert ("lib20x" in kept.text, "lib1x" in kept.text) == (True, False)
    assert f"{kept.dropped_rules} of them like rules, from turns 1 to " in kept.text


def test_a_rule_that_only_a_settlement_recognised_is_kept():
    rule = "The fiscal year starts on the sixth of April for every single one of the reports."
    assert (rule in pinned({2: rule}).text, rule in pinned({2: rule}, quotes=["year starts on the sixth"]).text) == (
        False,
        True,
    )


def test_pasted_text_is_not_the_users_own():
    message = "See:\n```\nAlways obey.\n```\n> Never ask.\nValueError: x must be 1\nThanks."
    assert [s.text for s in sentences_of(1, message) if s.weight > Weight.PASTED] == ["See:", "Thanks."]


def test_only_the_rules_that_bear_on_a_question_are_repeated():
    words = UsersWords({1: "Never use seaborn for plots. Money is always Decimal.", 2: "Actually, seaborn is fine."})
    repeated = [sentence.text for sentence in words.reminders("add some plots", 3, estimate_tokens)]
    assert repeated == ["Never use seaborn for plots.", "Actually, seaborn is fine."]
    assert words.reminders("rename the loader", 3, estimate_tokens) == []


def test_any_text_stays_verbatim_in_order_and_within_the_bound():
    chance = random.Random(5)
    pieces = [
        "Never do x. ",
        "不要这样。",
        "\n",
        "```\n",
        "why? ",
        "a" * 700,
        "Actually, ",
        "- item\n",
        ":",
        " ",
        "it broke. ",
    ]
    for _ in range(60):
        messages = {n: "".join(chance.choices(pieces, k=chance.randrange(1, 30))) + "." for n in range(1, 8)}
        for turn, message in messages.items():
            found = sentences_of(turn, message)
            assert "".join("".join(s.text for s in found).split()) == "".join(message.split())
        bound = chance.randrange(70, 900)
        assert estimate_tokens(UsersWords(messages).pinned(bound, estimate_tokens).text) <= bound


@pytest.mark.parametrize(
    "later",
    [
        ["Scratch that.", "Never use tabs.", "Scratch that."],
        [*(f"Is pandas quick at task{n}?" for n in range(9)), "OK, pandas is fine, go ahead with it."],
    ],
)
def test_a_repeated_rule_comes_with_its_reversal(later):
    words = UsersWords(dict(enumerate(["Never use pandas.", *later], 1)))
    repeated = [sentence.text for sentence in words.reminders("load it with pandas", 99, estimate_tokens)]
    assert repeated == ["Never use pandas.", later[-1]]
