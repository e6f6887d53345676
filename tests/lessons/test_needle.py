"""Lesson 4: its haystacks, its scoring, the live run against the stand-in, and its checks."""

import _thread
import io
import re
import sys
import threading
from collections import Counter
from dataclasses import replace
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from jupyter_wes import Assistant
from jupyter_wes.base.errors import WesError
from jupyter_wes.lessons import needle as lesson
from jupyter_wes.lessons.kit.exercises import RIGHT, WRONG
from jupyter_wes.lessons.needle.__main__ import main
from jupyter_wes.lessons.needle.haystacks import POSITIONS, haystack, round_of
from jupyter_wes.lessons.needle.live import plan
from jupyter_wes.lessons.needle.results import Contest, Share, wilson
from jupyter_wes.llm.estimate import estimate_tokens
from tests.standin import Fail, Reply
from tests.support.asking import billed

READINGS = (
    lesson.position_effect,
    lesson.distractor_effect,
    lesson.order_effect,
    lesson.combining_effect,
    lesson.failures,
    lesson.against_large_models,
)
CHARTS = (lesson.by_position, lesson.with_distractors, lesson.first_or_last, lesson.two_needles)


@pytest.fixture
def types(monkeypatch):
    return lambda text: monkeypatch.setattr(sys, "stdin", io.StringIO(text))


def scored(rule):
    """The recorded trials, right wherever `rule` holds."""
    results = lesson.recorded()
    return replace(results, trials=[replace(t, verdict="right" if rule(t) else "no answer") for t in results.trials])


@pytest.mark.parametrize("seed", range(6))
def test_each_needle_is_where_it_says_and_only_needles_hold_numbers(seed):
    stack = haystack(3000, seed)
    assert stack == haystack(3000, seed) != haystack(3000, seed + 1)
    assert estimate_tokens(stack.text) == pytest.approx(3000, rel=0.03)
    assert sorted(re.findall(r"\d+", stack.text)) == sorted({n.answer for n in stack.lone + stack.alike})
    for needle in (*stack.lone, *stack.alike, stack.link):
        assert stack.text.index(needle.sentence) / len(stack.text) * 100 == pytest.approx(needle.position, abs=3)
    assert abs(stack.link.position - stack.linked.position) >= 50
    assert stack.link.answer in stack.linked.sentence and stack.link.answer not in stack.combined


def test_an_answer_is_right_with_the_expected_value_and_no_other():
    questions = round_of([300], 0)
    lone, alike, link = (next(q for q in questions if q.task == task) for task in ("lone", "alike", "link"))
    number = alike.expected
    cases = {
        f"It is **{number}**.": "right",
        f"{int(number):,}, yes, {number}": "right",
        f"{number}0": "not in the text",
        number[:3]: "not in the text",
        alike.distractors[0]: "a distractor",
        lone.expected: "another needle",
        f"{number} or {alike.distractors[0]}": "several answers",
        "": "no answer",
    }
    assert {answer: alike.verdict(answer) for answer in cases} == cases
    assert [link.verdict(f"It is {name}.") for name in (link.expected.upper(), "nobody")] == ["right", "no answer"]


def test_the_recording_is_whole_rounds_of_todays_experiment_scored_by_todays_rule():
    results = lesson.recorded()
    questions = [question for seed in range(results.rounds) for question in round_of(results.lengths, seed)]
    for q, t in zip(questions, results.trials, strict=True):
        assert (t.task, t.position, t.question, t.expected) == (q.task, q.position, q.text, q.expected)
        assert t.verdict == q.verdict(t.answer)
    assert f"--rounds {results.rounds} " in results.label


def test_intervals_and_the_sign_test_match_the_tables_and_count_haystacks():
    assert wilson(0.5, 10) == pytest.approx((0.2366, 0.7634), abs=1e-4)
    assert wilson(1, 10) == pytest.approx((0.7225, 1), abs=1e-4)
    assert Contest(9, 1).by_chance == pytest.approx(22 / 1024) and Contest(0, 0).by_chance == 1
    assert [Contest(*split).is_won for split in ((6, 0), (5, 0), (0, 6))] == [True, False, False]
    one_haystack = scored(lambda trial: True).where(round=0, length=300)
    assert Share.of(one_haystack).low == wilson(1, 1)[0]


@pytest.mark.parametrize(
    ("good", "said"),
    [((0, 100), "this is the U"), ((0,), "Only the start"), ((100,), "Only the end"), (POSITIONS, "do not show a U")],
)
def test_the_words_follow_the_results(good, said):
    assert said in lesson.position_effect(scored(lambda trial: trial.position in good)).text


def test_failing_to_find_is_not_counted_as_failing_to_combine():
    cannot_find = scored(lambda trial: trial.task == "link")
    cannot_combine = scored(lambda trial: trial.task in ("link", "alike"))
    stacks = len(cannot_find.where(task="combined"))
    assert f"found in 0 of {stacks}" in lesson.combining_effect(cannot_find).text
    assert f"got 0% (0 of {stacks})" in lesson.combining_effect(cannot_combine).text


# OpenAI's SDK runs `uname` for a header.
@pytest.mark.parametrize(
    "name", ["anthropic:claude-sonnet-5-6", pytest.param("openai:gpt-5.4", marks=pytest.mark.spawns)]
)
def test_a_live_run_shows_the_cost_then_scores_and_reports_the_servers_cache(
    name, model, use_model, types, capsys, tmp_path
):
    use_model(name)
    types("y\n")
    questions = round_of([1500], 0)
    model.script("<b>No idea</b>", *(f"It is {question.expected}." for question in questions[1:]))
    results = lesson.run(1, [1500], save_as=tmp_path / "run.json")
    printed = capsys.readouterr().out
    assert printed.index(f"Requests: {len(model.requests)}, with") < printed.index("[y/N]")
    assert [trial.right for trial in results.trials] == [False] + [True] * (len(questions) - 1)
    assert [trial.cached for trial in results.trials] == [usage["cache_read_input_tokens"] for usage in model.usages]
    assert all(t.cached > 0.8 * t.sent for t in results.where(task="alike"))
    assert not any(trial.cached for trial in results.where(task="first"))
    low, high, spent = map(float, re.findall(r"\$([\d.]*\d)", printed))
    assert low / 2 < spent < high
    assert "&lt;b&gt;No idea" in lesson.failures(results, "lone")._repr_html_()
    assert lesson.recorded(tmp_path / "run.json").trials == results.trials
    assert Assistant(tmp_path).cost().usage == billed(model)


@pytest.mark.parametrize("typed", ["", "\n", "no\n"])
def test_without_a_yes_nothing_is_sent(typed, model, use_model, types, capsys):
    use_model("openai:my-own-model")
    types(typed)
    assert lesson.run() is None and model.requests == []
    assert "Estimated cost: unknown" in capsys.readouterr().out


@pytest.mark.spawns
def test_a_kernel_that_takes_no_input_says_no_and_one_that_agrees_can_run(model, tmp_path):
    model.whenever("uestion", "1234")
    run = "print(lesson.run(1, [300]))"
    cells = [
        f"from jupyter_wes.lessons import needle as lesson\n{run}",
        f"import builtins\nbuiltins.input = lambda _: 'y'\n{run}",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook).execute(cwd=str(tmp_path))
    refused, agreed = ("".join(output.text for output in cell.outputs) for cell in notebook.cells)
    assert "Nothing was sent." in refused and "Measured on" in agreed
    assert len(model.requests) == len(round_of([300], 0))


def test_without_a_model_it_says_how_to_connect_one(capsys):
    assert lesson.run() is None
    assert "No model is connected" in capsys.readouterr().out


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_fault_keeps_what_was_measured_and_everything_draws_it(model, types, tmp_path):
    types("y\n")
    model.script(Fail(529, retry_after=0), Reply("It is", stop_reason="max_tokens"), Fail(400, message="No credit."))
    results = lesson.run(2, [300, 600], save_as=tmp_path / "run.json")
    assert [(trial.answer, trial.cut_off) for trial in results.trials] == [("It is", True)]
    assert "No credit." in repr(results) and "No credit." in repr(lesson.recorded(tmp_path / "run.json"))
    for show in (*READINGS, *CHARTS):
        shown = show(results)
        assert "nan" not in repr(getattr(shown, "description", shown))
    sliders = lesson.by_position(results)
    sliders.controls["needles"].value = "alike"
    assert "start not measured" in sliders.picture.description


def test_an_interrupt_keeps_what_was_measured(model, types):
    class Interrupting(threading.Event):
        """The stand-in waits on this half-way through a reply."""

        def wait(self, timeout=None):
            if not interrupts:
                interrupts.append(_thread.interrupt_main())
            return super().wait(timeout)

    interrupts = []
    types("y\n")
    model.script("1", "2", Reply("Still thinking about it", hold=Interrupting()))
    results = lesson.run(1, [300])
    assert [trial.answer for trial in results.trials] == ["1", "2"] and "interrupted" in results.stopped


@pytest.mark.parametrize("window", [1000, 8192, 1_000_000])
def test_the_lengths_fit_the_window(window, model, monkeypatch):
    monkeypatch.setenv("WES_CONTEXT_WINDOW", str(window))
    assert min(window / 3, 20_000) < plan(1, None, 1000).lengths[-1] < min(window * 0.8, 30_000)
    with pytest.raises(WesError, match="window"):
        lesson.run(1, [window])


@pytest.mark.parametrize(
    "call",
    [
        lambda: lesson.run(0),
        lambda: lesson.run(1, 5000),
        lambda: lesson.run(1, []),
        lambda: lesson.run(max_output=0),
        lambda: lesson.run(save_as=__file__),
        lambda: lesson.run(save_as=Path(__file__, "run.json")),
        lambda: lesson.recorded(__file__),
        lambda: lesson.recorded("missing.json"),
        lambda: lesson.sample(10**9),
        lambda: lesson.failures(lesson.recorded(), "typo"),
    ],
)
def test_bad_input_is_refused_before_anything_is_sent(call, model):
    with pytest.raises(WesError):
        call()
    assert model.headers == []


def test_the_command_keeps_only_whole_rounds(model, tmp_path):
    size, file = len(round_of([300], 0)), tmp_path / "needle.json"
    model.script(*["1"] * (size + 2), Fail(400, message="No credit."))
    assert "No credit." in main([str(file), "--rounds", "2", "--lengths", "300", "--source", "a stand-in", "--yes"])
    results = lesson.recorded(file)
    assert len(results.trials) == size
    assert "from a stand-in, with: python -m jupyter_wes.lessons.needle needle.json --rounds 1 " in results.label


@pytest.mark.parametrize(
    ("check", "answer", "hint"),
    [
        (lesson.check_rounds, 20, "four times"),
        (lesson.check_rounds, 5000, "four times"),
        (lesson.check_rounds, "many", "a number"),
        (lesson.check_lures, lambda ts: Counter(t.position for t in ts if t.verdict == "a distractor"), "was given"),
        (lesson.check_lures, lambda ts: Counter(t.position for t in ts), "no other trial"),
        (lesson.check_lures, lambda ts: [0] * 5, "a dict"),
        (lesson.check_order, lambda prompts: prompts, "begin alike"),
        (lesson.check_order, lambda prompts: sorted(prompts, key=lambda p: p[::-1]), "begin alike"),
        (lesson.check_order, lambda prompts: prompts[:1] * len(prompts), "each once"),
    ],
)
def test_a_plausible_wrong_answer_gets_a_hint(check, answer, hint):
    assert (said := check(answer).text).startswith(WRONG) and hint in said


def test_another_good_order_passes():
    assert lesson.check_order(lambda prompts: sorted(prompts, reverse=True)).text.startswith(RIGHT)
