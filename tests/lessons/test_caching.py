from dataclasses import replace
from functools import cache

import pytest

from jupyter_wes.base.errors import WesError
from jupyter_wes.lessons import caching as lesson
from jupyter_wes.lessons.caching.billing import VENDORS, Block, Cache, Rules, Stores, bill, blocks_of
from jupyter_wes.lessons.kit.exercises import RIGHT, WRONG
from jupyter_wes.lessons.kit.requests import _keyless_provider
from jupyter_wes.llm.usage import Usage
from jupyter_wes.workspace.settings import Settings
from tests.standin import prompt as standin

CHANGES = {
    "none": lambda run: run,
    "timestamp": lesson.with_timestamp,
    "shuffled": lesson.with_shuffled_tools,
    **{f"edit {result}": lambda run, n=result: lesson.with_edit(run, n, 14) for result in (1, 3, 4, 5, 12)},
}


@cache
def agent():
    return lesson.reading_agent(15)


def usage_of(reported):
    return Usage(reported["input_tokens"], reported["cache_read_input_tokens"], reported["cache_creation_input_tokens"])


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_the_simulator_bills_as_the_stand_in_does(provider, change):
    """They share only the size of each block, and for an automatic cache its unit."""
    vendor = VENDORS[provider]
    theirs = set()
    sizes = []
    is_explicit = provider == "anthropic"
    rules = vendor.rules if is_explicit else replace(vendor.rules, minimum=0, unit=standin.CACHE_UNIT)
    ours = Cache(rules, lambda block: sizes.pop(0))
    for each in CHANGES[change](agent()).rounds:
        body = each.request.body(vendor.model)
        if is_explicit:
            sizes += [standin.tokens(part.block) for part in standin.flatten(body)]
            reported = standin.bill(body, theirs)
        else:
            sizes += [size for _, size in standin.chat_parts(body)]
            reported = standin.bill_chat(body, theirs)
        assert ours.send(blocks_of(body), each.at) == usage_of(reported) and not sizes


def sender(rules):
    """A letter is a block of 100 tokens, and a capital is marked."""
    simulated = Cache(rules, lambda block: 100)
    return lambda text, at=0: simulated.send([Block("user", {"text": c.lower()}, c.isupper()) for c in text], at)


def test_an_entry_lasts_from_its_last_use_and_a_short_prefix_is_not_stored():
    send = sender(Rules(Stores.AT_MARKERS, 200, 1, 300))
    assert send("Ab") == send("Ab") == Usage(input=200)
    assert send("aBc") == Usage(input=100, cache_write=200)
    assert send("abC", at=300) == Usage(cache_read=200, cache_write=100)
    assert send("abD", at=600).cache_read == 200
    assert send("abD", at=901) == Usage(cache_write=300)


def test_automatic_caches_match_any_prefix_in_units_or_only_whole_requests():
    openai, deepseek = sender(VENDORS["openai"].rules), sender(VENDORS["deepseek"].rules)
    assert openai("a" * 12) == deepseek("a" * 12) == Usage(input=1200)
    assert [openai("a" * shared + "b").cache_read for shared in (10, 11, 12)] == [0, 1024, 1152]
    assert [deepseek("a" * shared + "b", at=9999).cache_read for shared in (11, 12)] == [0, 1200]


@pytest.mark.parametrize("vendor", VENDORS.values(), ids=VENDORS)
def test_the_lifetimes_are_those_that_wes_assumes(vendor):
    assert vendor.rules.seconds == _keyless_provider(Settings(vendor.model)).cache_seconds


def test_each_round_adds_about_2000_tokens_and_is_priced_by_kind():
    billed = bill(agent(), "anthropic")
    first, *later = billed.usages
    assert first.cache_write == first.prompt
    assert [usage.cache_write for usage in later] == pytest.approx([2000] * 14, rel=0.1)
    usage, rate = billed.usage, billed.vendor.rate
    by_kind = usage.cache_read * rate("cache_read") + usage.cache_write * rate("cache_write")
    assert sum(billed.costs) == pytest.approx(by_kind / 1e6)


def test_what_the_lesson_says_of_a_broken_cache_holds():
    stamped = lesson.with_timestamp(agent())
    good, broken, automatic = bill(agent(), "anthropic"), bill(stamped, "anthropic"), bill(stamped, "openai")
    assert sum(good.costs) < sum(broken.costs_without_cache) < sum(broken.costs)
    assert good.usage.input == broken.usage.input
    assert sum(automatic.costs) <= sum(automatic.costs_without_cache)
    short = bill(agent().first(8), "anthropic")
    assert short.usage.cache_hit_rate < good.usage.cache_hit_rate and sum(short.costs) < sum(good.costs)
    near, far = (bill(lesson.with_edit(agent(), result, 15), "anthropic").usages[-1] for result in (5, 4))
    assert near.cache_read > 9000 and far.cache_read < 2000


def test_wes_names_each_miss():
    def misses(run):
        return bill(run, "anthropic").misses()

    assert misses(agent()) == misses(lesson.with_pause(agent(), 4, 9)) == {}
    assert misses(lesson.with_edit(agent(), 2, 9)) == {9: "an edit replaced the history"}
    assert misses(lesson.with_pause(agent(), 6, 9)) == {9: "it expired: 6 minutes had passed, and it lasts about 5"}
    assert set(misses(lesson.with_timestamp(agent())).values()) == {"the system prompt changed (Clock)"}
    assert set(misses(lesson.with_shuffled_tools(agent())).values()) == {"the tool definitions changed"}


def test_the_sliders_redraw():
    rounds, words, edits = lesson.resending(), lesson.kv_cache(), lesson.edit_a_result(agent(), 14)
    assert "930,000 are sent" in rounds.picture.description
    words.controls["changed"].value = "You"
    assert "leaves 0 of" in words.picture.description
    edits.controls["result"].value = 12
    assert "result of round 12" in edits.picture.description


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: lesson.reading_agent(1000), "rounds must be a whole number from 3 to 40"),
        (lambda: lesson.by_round(agent(), "claude"), "one of anthropic, openai, deepseek"),
        (lambda: lesson.with_edit(agent(), 9, 10), "result must be a whole number from 1 to 8"),
        (lambda: lesson.with_pause(agent(), 10, 16), "before_round must be"),
        (lambda: lesson.markers(agent(), 0), "in_round must be"),
        (lesson.side_by_side, "from 1 to 4 runs"),
    ],
)
def test_a_wrong_argument_is_explained(attempt, message):
    with pytest.raises(WesError, match=message):
        attempt()


def check_slow_agent(answer):
    return lesson.check_slow_agent(answer, agent())


@pytest.mark.parametrize(
    ("check", "answer", "hint"),
    [
        (check_slow_agent, 0.13, "How long"),
        (check_slow_agent, 1, "See the prices"),
        (check_slow_agent, "more", "Give a number"),
        (lesson.check_input_cost, lambda t, p: sum(t[kind] * p[kind] for kind in t), "million"),
        (lesson.check_input_cost, lambda t, p: t["input"] * p["input"] / 1e6, "A cache read"),
        (
            lesson.check_input_cost,
            lambda t, p: sum(t[k] * p[k] for k in ("input", "cache_read")) / 1e6,
            "A cache write",
        ),
        (lesson.check_arrange, lambda t, i, m, now: [now, i, *sorted(t), *m], "always changes last"),
        (lesson.check_arrange, lambda t, i, m, now: [*sorted(t), i, now, *m], "always changes last"),
        (lesson.check_arrange, lambda t, i, m, now: [*m, *sorted(t), i, now], "ahead of anything that grows"),
        (lesson.check_arrange, lambda t, i, m, now: [*t, i, *m, now], "fixed order"),
        (lesson.check_arrange, lambda t, i, m, now: [*sorted(t), i, *m], "once each"),
        (lesson.check_arrange, lambda t, i, m, now: [*sorted(t), i, *sorted(m), now], "in their order"),
        (lesson.check_arrange, lambda t, i, m, now: [sorted(t), i, m, now], "flat list"),
    ],
)
def test_a_wrong_answer_gets_a_hint(check, answer, hint):
    assert (verdict := check(answer).text).startswith(WRONG) and hint in verdict


def test_another_stable_order_is_right_too():
    assert lesson.check_arrange(lambda t, i, m, now: [i, *sorted(t, reverse=True), *m, now]).text.startswith(RIGHT)
