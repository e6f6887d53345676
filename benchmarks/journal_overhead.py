"""What the journal adds to a run in a real kernel: the processor time of its hooks, against the rest of the kernel's.

python -m benchmarks.journal_overhead frames
python -m benchmarks.journal_overhead development    (or held-out; needs staleness/requirements.txt)
"""

import argparse
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from jupyter_client.manager import start_new_kernel

from benchmarks.staleness.notebooks import load_notebooks

_HOOK_SECONDS = "__import__('jupyter_wes.kernel.journal.recorder', fromlist=['_']).current().seconds"
_ALL_SECONDS = "__import__('time').process_time()"
_OFFLINE = "__import__('socket').getaddrinfo = None"
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # Their idle threads spin, which would count.
_START = """
import numpy as np, pandas as pd, polars as pl
at = np.arange(10**7)
words = np.array([f"word {n}" for n in range(1000)], object)
"""
_FRAMES = {
    "pandas, 8 columns of numbers": "df = pd.DataFrame({name: at * 1.0 for name in 'abcdefgh'})",
    "pandas, 3 of Python strings": "df = pd.DataFrame({name: words[at % 1000] for name in 'abc'}, dtype=object)",
    "pandas, 3 of Arrow strings": "df = df.astype('string[pyarrow]')",
    "polars, 3 of strings": "df = pl.from_pandas(df)",
}
_CELLS = {
    "not using it": "k = 1",
    "reading it": "rows = len(df)",
    "binding it": "alias = df",
    "writing it": "df[5, 'a'] = df[6, 'a']",
}
_PANDAS_WRITE = "df.iloc[5, 0] = df.iloc[6, 0]"
_HEARD_MOST = "import copy; rows = [{'n': [n]} for n in range(20_000)]; copy.deepcopy(rows); del rows"
_REPEATS = 7


class Spent(NamedTuple):
    hooks: float
    rest: float
    failures: int


class Kernel:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._has_journal = False
        client.execute(_OFFLINE, silent=True, reply=True)

    def load_journal(self) -> float:
        """Returns the seconds that it took."""
        _, before = self._clocks()
        self._client.execute("%load_ext jupyter_wes", silent=True, reply=True)
        self._has_journal = True
        return self._clocks()[1] - before

    def run(self, cells: Mapping[str, str]) -> Spent:
        hooks, seconds = self._clocks()
        failures = 0
        for cell_id, code in cells.items():
            content = {"code": code, "silent": False, "stop_on_error": False}
            message = self._client.session.msg("execute_request", content, metadata={"cellId": cell_id})
            self._client.shell_channel.send(message)
            failures += self._client.get_shell_msg(timeout=600)["content"]["status"] != "ok"
        hooks_after, seconds_after = self._clocks()
        return Spent(hooks_after - hooks, seconds_after - seconds - (hooks_after - hooks), failures)

    def repeat(self, code: str) -> list[Spent]:
        runs = [self.run({code: code}) for _ in range(_REPEATS)]
        assert not any(run.failures for run in runs), code
        return runs

    def _clocks(self) -> list[float]:
        asked = {"hooks": _HOOK_SECONDS if self._has_journal else "0", "all": _ALL_SECONDS}
        answers = self._client.execute("", silent=True, user_expressions=asked, reply=True)["content"]
        return [float(answers["user_expressions"][name]["data"]["text/plain"]) for name in asked]


@contextmanager
def kernel_in(folder: Path) -> Iterator[Kernel]:
    manager, client = start_new_kernel(cwd=str(folder), env=os.environ | _ONE_THREAD)
    try:
        yield Kernel(client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def frames(folder: Path) -> None:
    with kernel_in(folder) as kernel:
        without = min(run.rest for run in kernel.repeat(_HEARD_MOST))
        kernel.load_journal()
        heard = min(run.rest for run in kernel.repeat(_HEARD_MOST))
        print(f"deepcopy, which calls the audit hook for each object: {heard / without:.2f} times as long\n")
        print("Milliseconds in the hooks: median (most), and the median against making the frame")
        print(f"{'10 million rows':30}" + "".join(f"{title:>22}" for title in _CELLS))
        kernel.run({"start": _START})
        for title, making in _FRAMES.items():
            made = kernel.run({title: making})
            assert not made.failures, making
            cells = _CELLS | ({"writing it": _PANDAS_WRITE} if title.startswith("pandas") else {})
            spent = [[run.hooks for run in kernel.repeat(code)] for code in cells.values()]
            shown = (f"{median(s) * 1000:.1f} ({max(s) * 1000:.1f}) {median(s) / made.rest:.2%}" for s in spent)
            print(f"{title:30}" + "".join(f"{each:>22}" for each in shown))


def notebooks(which: str, clones: Path, scratch: Path) -> None:
    print(f"{'':60}{'cells':>6}{'failed':>7}{'seconds':>9}{'ms a cell':>11}{'share':>8}")
    runs = []
    loading = 0.0
    for notebook in load_notebooks(which, clones, scratch):
        with kernel_in(notebook.folder) as kernel:
            loading += kernel.load_journal()
            runs.append(run := kernel.run(notebook.cells))
        count = len(notebook.cells)
        figures = f"{count:6}{run.failures:7}{run.rest:9.2f}{run.hooks / count * 1000:11.2f}{run.hooks / run.rest:8.1%}"
        print(f"{notebook.name[-58:]:60}{figures}", flush=True)
    shares = [run.hooks / run.rest for run in runs]
    whole = sum(run.hooks for run in runs) / sum(run.rest for run in runs)
    print(f"In all {whole:.1%}; median {median(shares):.1%}; under 2%: {sum(s < 0.02 for s in shares)} of {len(runs)}")
    print(f"With %load_ext: {whole + loading / sum(run.rest for run in runs):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure what the journal adds to a run.")
    parser.add_argument("set", choices=["frames", "development", "held-out"])
    parser.add_argument("--clones", type=Path, default=Path(tempfile.gettempdir(), "wes-clones"))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.set == "frames":
            frames(Path(scratch))
        else:
            notebooks(args.set, args.clones.resolve(), Path(scratch).resolve())


if __name__ == "__main__":
    main()
