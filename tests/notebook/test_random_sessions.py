"""Seeded sessions on generated notebooks. The truth is a fresh run from the top."""

import random
import re

from jupyter_wes.notebook.planning import Goal, plan
from tests.support.working import plain_shell, working_on

SESSIONS = 25
START = "import pandas as pd\nimport random\nimport worked\nfrom worked import f\nrandom.seed(0)"
MODULE = "def f(x):\n    return x + {}\ndef g(x):\n    return x * {}\n"
# x and y are numbers, a and b lists, d and e dicts, and t and u tables.
# Capitals are what a cell uses, and K is a constant.
CELLS = [
    *("x = K", "x = Y + K", "X = X * 2", "x = Y % 2", "x = sum(A)", "x = D['p']", "x = f(Y)", "x = worked.g(Y)"),
    *("a = [K]", "a = [X, Y]", "a = list(B)", "A.append(K)", "A[0] = X", "A = sorted(set(A))", "A += [X]"),
    *("d = {'p': K, 'q': X}", "D['p'] = D['q'] + K", "D['q'] = X", "D['r'] = K", "D['p'] += 1"),
    *("print(X)", "print(A)", "print(D)", "print(D['q'])", "print(X, len(A))", "del X", "a = B", "d = E"),
    *("random.seed(K)", "x = random.randrange(99)", "for i in range(K):\n    X += i", "if X > 2:\n    y = K"),
    *("if X % 2:\n    y = 1", "x = 1", "for i in A[1:]:\n    y = i", "if X % 2:\n    a = B"),
    *("def h():\n    return X + K", "x = H()", "x = int(open('in.txt').read())"),
    *("a = B", "A.append(K)", "d = {'p': K, 'q': X, 's': A}", "a = D['s']", "D['s'].append(K)", "A.sort()"),
    *("t = pd.DataFrame({'p': [K, 3], 'q': [X, 1]})", "T['p'] = T.q * K", "T['r'] = X", "T = T[T.p > 1].copy()"),
    *(
        "t = U",
        "t = U.copy()",
        "print(T)",
        "print(T.q.sum())",
        "x = int(T['p'].sum())",
        "T.loc[0, 'q'] = K",
    ),
    *("_ = open('n.out', 'w').write(str(X))", "x = int(open('n.out').read())"),
]
POOLS = {"x": ["n1", "n2", "n3"], "y": ["n1", "n2", "n3"], "a": ["l1", "l2"], "b": ["l1", "l2"]}
POOLS |= {"d": ["m1", "m2"], "e": ["m1", "m2"], "h": ["h1"], "t": ["t1", "t2"], "u": ["t1", "t2"]}


def filled(template, rng):
    names = {letter: rng.choice(pool) for letter, pool in POOLS.items()} | {"k": str(rng.randrange(1, 5))}
    return re.sub(r"\b[xyabdehktuXYABDEHKTU]\b", lambda letter: names[letter[0].lower()], template)


def add_cell(work, position, rng):
    """One with which the notebook still runs from the top."""
    while True:
        work.insert(position, filled(rng.choice(CELLS), rng))
        if work.fresh():
            return
        work.delete(position)


def change(work, rng):
    """The first cell stays as it is."""
    position, other = (rng.randrange(2, len(work.cells) + 1) for _ in range(2))
    match rng.choice(["edit", "edit", "replace", "insert", "delete", "move", "run", "run", "module", "file"]):
        case "edit":
            work.edit(position, re.sub(r"\b[1-4]\b", str(rng.randrange(1, 5)), work.cells[position - 1].code))
        case "replace":
            work.edit(position, filled(rng.choice(CELLS), rng))
        case "insert":
            work.insert(position, filled(rng.choice(CELLS), rng))
        case "delete":
            return work.delete(position)
        case "move":
            return work.move(position, other)
        case "run":
            return work.run(position)
        case "module":
            return work.write("worked.py", MODULE.format(rng.randrange(1, 3), rng.randrange(2, 4)))
        case "file":
            return work.write("in.txt", str(rng.randrange(3)))
    return rng.random() < 0.5 and work.run(position)


def check_session(shell, seed):
    """False if it ends in a notebook that no longer runs."""
    rng = random.Random(seed)
    with working_on(shell, [START], sends_ids=seed % 4 != 0) as work:
        work.write("worked.py", MODULE.format(1, 2))
        work.write("in.txt", "1")
        for position in range(2, 14):
            add_cell(work, position, rng)
        work.insert(14, "print('end')")
        for position in range(1, 15):
            assert work.run(position)
            assert work.marks() == []
        assert plan(work.assess(), Goal()) == []
        for _ in range(rng.randint(1, 4)):
            change(work, rng)
        if (fresh := work.fresh()) is None or not work.assess().states[len(work.cells)].run:
            assert len(work.refresh()) <= 2 * len(work.cells)
            return False
        names, printed = fresh
        staleness = work.assess()
        for position, cell in enumerate(work.cells, 1):
            assert cell.printed == printed[position - 1] or staleness.states[position].causes, f"cell {position}"
        planned = plan(staleness, Goal())
        ran = work.refresh()
        assert work.unlike(names) == []
        assert [cell.printed for cell in work.cells] == printed
        assert work.marks() == []
        return len(ran), len(planned), len(work.cells)


def test_a_refresh_leaves_what_a_fresh_run_does_and_runs_little(root, monkeypatch):
    with plain_shell(root, monkeypatch) as shell:
        counts = [found for seed in range(SESSIONS) if (found := check_session(shell, seed))]
    ran, planned, cells = map(sum, zip(*counts, strict=True))
    assert len(counts) > SESSIONS / 2
    assert 0 < ran <= planned < cells / 2
