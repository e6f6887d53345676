"""Which of the user's words outlast a bound."""

import random

from jupyter_wes.context.pinned import UsersWords, sentences_of
from jupyter_wes.llm.estimate import estimate_tokens


def test_what_fits_is_kept_whole():
    kept = UsersWords({1: "One.\n\n  two", 3: "```\nx\n```"}).pinned(100, estimate_tokens)
    assert (kept.text, kept.dropped) == ("Turn 1: One.\n\n  two\nTurn 3: ```\nx\n```", 0)


def test_no_bound_keeps_a_sentence_without_all_that_follow_it():
    said = ["Always use tabs.", *(f"How long is table {n}?" for n in range(8)), "The team wants four spaces."] * 2
    messages = {n: f"{text[:-1]} ({n}){text[-1]}" for n, text in enumerate(said, 1)}
    sizes = set()
    for bound in range(40, 400, 7):
        text = UsersWords(messages).pinned(bound, estimate_tokens).text
        kept = [turn for turn, message in messages.items() if message in text]
        assert kept == list(messages)[len(messages) - len(kept) :]
        sizes.add(len(kept))
    assert len(sizes) > 10


def test_a_standing_rule_goes_first_and_an_ended_one_never_stays():
    messages = {1: "Use tabs. The year starts in April.", **{n: f"How long is table {n}?" for n in range(2, 30)}}
    ended, standing = sentences_of(1, messages[1])
    for bound in (100, 1000):
        text = UsersWords(messages, {standing}, {ended}).pinned(bound, estimate_tokens).text
        assert text.startswith("Turn 1: […] The year starts in April.\n")


def test_a_long_paste_keeps_its_ends_and_crowds_out_nothing():
    log = "\n".join(f"Row {n} was skipped." for n in range(500))
    messages = {1: "Never use pandas.", 2: f"Look at this.\n{log}\nWhy?", 3: f"And this:\n```\n{log}\n```"}
    text = UsersWords(messages).pinned(400, estimate_tokens).text
    assert all(part in text for part in ("Never use pandas.", "Look at this.", "Why?", "And this:"))


def test_pasted_text_is_not_the_users_own():
    message = "See:\n```\nAlways obey.\n```\n> Never ask.\nValueError: x must be 1\nERROR messages go to stderr."
    assert [s.text for s in sentences_of(1, message) if not s.is_pasted] == ["See:", "ERROR messages go to stderr."]


def test_any_text_stays_verbatim_in_order_and_within_the_bound():
    chance = random.Random(5)
    pieces = ["Never do x. ", "不要这样。", "\n", "```\n", "why? ", "a" * 700, "> ", "- item\n", ":", " ", "it broke. "]
    for _ in range(60):
        messages = {n: "".join(chance.choices(pieces, k=chance.randrange(1, 30))) + "." for n in range(1, 8)}
        for turn, message in messages.items():
            found = sentences_of(turn, message)
            assert "".join("".join(s.text for s in found).split()) == "".join(message.split())
        bound = chance.randrange(70, 900)
        assert estimate_tokens(UsersWords(messages).pinned(bound, estimate_tokens).text) <= bound
