"""Lesson 6 on folders as students have them, its arithmetic, and its checks."""

import random
import subprocess

import pytest

from jupyter_wes import Usage, WesError
from jupyter_wes.lessons import budgeting as lesson
from jupyter_wes.lessons.budgeting import curves
from jupyter_wes.lessons.budgeting.costs import Cache, Sizes, conversation, month
from jupyter_wes.lessons.budgeting.curves import Question, about_commits
from jupyter_wes.lessons.kit.counting import Tariff
from jupyter_wes.lessons.kit.exercises import RIGHT, WRONG
from jupyter_wes.lessons.kit.project import Span
from jupyter_wes.workspace.root import wes_home
from jupyter_wes.workspace.settings import load_settings
from tests.support.projects import write_files, write_notebook

SIZES = Sizes(1000, {500: 500, 2000: 2000, 4000: 4000, 8000: 8000})
PROJECTS = {
    "R": "# --- R/area.R\narea <- function(r) pi * r^2\n# --- R/disc.R\ndisc <- function(r) {\n  area(r)\n}\n",
    "TypeScript": (
        "# --- src/area.ts\nexport function area(r: number) { return r * r; }\n"
        "# --- src/disc.ts\nimport { area } from './area';\nexport function disc() { return area(2); }\n"
    ),
    "odd names": "# --- my code/面积.py\ndef area(r):\n    return r\n\n\ndef disc():\n    return area(2)\n",
}


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def measured(folder):
    return lesson.recall_curve(lesson.open_project(folder))


@pytest.mark.parametrize("files", PROJECTS.values(), ids=PROJECTS)
def test_other_projects_are_measured(root, files):
    write_files(root, files)
    curve = measured(root)
    assert [question.about.name for question in curve.sample] == ["area"]
    assert curve.recall[4000] == 1 and 0 < curve.tokens[4000] < 500


def test_notebooks_without_functions_are_asked_about_their_variables(root):
    write_notebook(root / "week 1.ipynb", "prices = [1, 2]", "print(sum(prices))")
    curve = measured(root)
    assert "only notebooks" in repr(curve.project)
    assert curve.sample[0].needs == (Span("week 1.ipynb", 2, 1, 1),) and curve.recall[4000] == 1


def test_nothing_is_written_or_sent_and_rules_count(shop, model):
    plain = lesson.request_sizes(measured(shop))
    (shop / "AGENTS.md").write_text("Prices are whole cents. " * 50)
    before = snapshot(shop)
    assert lesson.request_sizes(measured(shop)).fixed > plain.fixed + 200
    assert snapshot(shop) == before and not wes_home().exists() and not model.usages


@pytest.mark.parametrize(
    ("files", "given", "message"),
    [
        ("", "missing", "There is no folder"),
        ("", "C:\temp", "with an r before it"),
        ("", ".", "is empty"),
        ("# --- a.py\n", "a.py", "is a file"),
        ("# --- notes.md\n# --- package.json\n{}", ".", "has no Python"),
        ("# --- .gitignore\n*.py\n# --- a.py\n", ".", "outside what is ignored"),
        ("# --- a.ipynb\n{", ".", "a.ipynb: not valid notebook JSON"),
        ("# --- a.py\nprint(1)\n", ".", "nothing to ask about"),
        ("# --- a.py\n# --- b.py\n# --- c.py\n# --- d.py\n", ".", "too large"),
        ("# --- a.py\n" + "x = 1\n" * 200, ".", "too large"),
    ],
)
def test_a_folder_that_cannot_be_measured_says_why(tmp_path, monkeypatch, files, given, message):
    monkeypatch.setattr(curves, "MAX_FILES", 3)
    monkeypatch.setattr(curves, "MAX_BYTES", 1000)
    (folder := tmp_path / "mine").mkdir()
    write_files(folder, files)
    with pytest.raises(curves.FolderError, match=message):
        measured(folder / given)


def test_a_need_is_held_from_half_of_its_lines():
    question = Question(None, (Span("a.py", None, 1, 4), Span("a.ipynb", 2, 1, 1)))
    assert question.recall([Span("a.py", None, 4, 9), Span("a.ipynb", 3, 1, 1)]) == 0
    assert question.recall([Span("a.py", None, 3, 9)]) == 0.5


@pytest.mark.spawns
def test_real_commits_are_the_truth(root):
    def commit(*changed):
        values.update(dict.fromkeys(changed, len(commits) + 1))
        commits.append(set(changed))
        (root / "steps.py").write_text(
            "".join(f"def {name}():\n    return {value}\n\n\n" for name, value in values.items()) + "ant()\n"
        )
        for arguments in (["add", "."], ["-c", "user.name=A", "-c", "user.email=a@example.org", "commit", "-m", "x"]):
            subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True)

    names, values, commits = ["ant", "bee", "cat", "dog", "eel", "fox"], {}, []
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    commit(*names)
    commit("ant")
    assert "Recorded on" in lesson.against_commits(measured(root)).description
    for name in names[1:]:
        commit("ant", name)
    before, curve = snapshot(root), measured(root)
    at = {each.line: each.name for each in curve.project.code.definitions() if each.is_function}
    groups = [{q.about.name, *(at[need.first] for need in q.needs)} for q in about_commits(curve.project.code, 30, 0)]
    assert sorted(map(sorted, groups)) == sorted(map(sorted, commits[2:]))
    assert lesson.against_commits(curve).description.startswith("Measured now")
    assert snapshot(root) == before


def test_a_pause_loses_the_cache_between_turns_only():
    habits = lesson.Habits(turns_a_conversation=2, requests_a_turn=2, result_tokens=30, reply_tokens=7)

    def split(cache):
        turns = conversation(SIZES, habits, 500, cache)
        return [(usage.input, usage.cache_read, usage.cache_write) for turn in turns for usage in turn]

    assert split(Cache.NONE) == [(1500, 0, 0), (1537, 0, 0), (2044, 0, 0), (2081, 0, 0)]
    assert split(Cache.WARM) == [(0, 0, 1500), (0, 1500, 37), (0, 1537, 507), (0, 2044, 37)]
    assert split(Cache.PAUSED) == [(0, 0, 1500), (0, 1500, 37), (0, 0, 2044), (0, 2044, 37)]


def test_a_month_is_priced_as_the_ledger_would_with_the_users_own_prices():
    wes_home().mkdir()
    (wes_home() / "settings.toml").write_text('[prices."mine"]\ninput = 1\noutput = 10\n')
    habits = lesson.Habits(10, 10, turns_a_conversation=1, requests_a_turn=1, reply_tokens=100)
    assert month(SIZES, habits, 4000, Cache.NONE, Tariff.of("mine")) == pytest.approx((0.6, 0.5))
    assert Tariff.of("gpt-5.4").cost([Usage(1000)]) > 0


def test_the_sliders_start_at_the_habits_and_warn_of_compaction():
    sliders = lesson.monthly_cost(SIZES, lesson.Habits(questions_a_day=7))
    assert sliders.controls["questions_a_day"].value == 7 and "compact" not in sliders.picture.description
    sliders.controls["turns_a_conversation"].value = 20
    assert "would compact" in sliders.picture.description


def test_wes_loads_the_limits_and_they_stay_within_the_money(tmp_path):
    chance, budgets = random.Random(0), set()
    for _ in range(30):
        students, weeks, dollars = chance.randint(1, 60), chance.randint(1, 15), chance.randint(7000, 900_000) / 100
        limits = lesson.class_limits(SIZES, lesson.Habits(), students=students, weeks=weeks, dollars=dollars)
        (tmp_path / "settings.toml").write_text(limits.toml)
        settings, days = load_settings(tmp_path), students * weeks * 7
        assert settings.day_limit * days <= dollars + 1e-6 < (settings.day_limit + 0.01) * days + 1e-6
        assert 0 < settings.turn_limit <= settings.day_limit
        assert "too dear" not in repr(limits) or settings.budget == 500
        budgets.add(settings.budget)
    assert budgets == {500, 2000, 4000}


@pytest.mark.parametrize(
    ("given", "message"),
    [({"students": 0}, "students must"), ({"dollars": "$5"}, "dollars must"), ({"dollars": 1}, "less than a cent")],
)
def test_an_impossible_class_is_refused(given, message):
    with pytest.raises(WesError, match=message):
        lesson.class_limits(SIZES, lesson.Habits(), **{"students": 30, "weeks": 12, "dollars": 900} | given)


@pytest.mark.parametrize(
    ("enough", "hint"),
    [
        (lambda recall, share: max(recall), "smallest budget"),
        (lambda recall, share: min(b for b in recall if recall[b] >= share), "best recall"),
        (lambda recall, share: min(b for b in recall if recall[b] > share * max(recall.values())), "just reaches"),
        (lambda recall, share: min(b for b in recall if recall[b] >= share * recall[max(recall)]), "the last"),
    ],
)
def test_a_wrong_bend_gets_its_hint(enough, hint):
    verdict = lesson.check_enough(enough, None).text
    assert verdict.startswith(WRONG) and hint in verdict


def test_wrong_limits_and_predictions_get_their_hints():
    assert "Round down" in lesson.check_day_limit(lambda d, s, w, days: round(d / s / w / days, 2)).text
    assert "all days" in lesson.check_day_limit(lambda d, s, w, days: d / s / w).text
    assert "Too high" in lesson.check_saving(50, SIZES).text
    assert "Too low" in lesson.check_saving(0, SIZES).text
    assert "percentage" in lesson.check_saving(0.2, SIZES).text
    assert lesson.check_saving(20, SIZES).text.startswith(RIGHT)
