"""What the journal adds to a run: the time in its hooks, against the time of the cells, in a real kernel.

python -m benchmarks.journal_overhead frames
python -m benchmarks.journal_overhead development    (or held-out; needs staleness/requirements.txt)
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from jupyter_client.manager import start_new_kernel

from benchmarks.staleness.notebooks import load_notebooks

_HOOK_SECONDS = "__import__('jupyter_wes.kernel.journal.recorder', fromlist=['_']).current().seconds"
_START = "import numpy as np, pandas as pd, polars as pl; n = 10**7; at = np.arange(n); words = np.array(list(map(str, range(1000))), object)"  # noqa: E501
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


class Kernel:
    def __init__(self, client: Any) -> None:
        self._client = client

    def run(self, code: str, cell_id: str = "") -> tuple[float, bool]:
        """The seconds until it is idle again, and whether it ran well."""
        content = {"code": code, "silent": False, "store_history": True, "allow_stdin": False, "stop_on_error": False}
        message = self._client.session.msg("execute_request", content, metadata={"cellId": cell_id})
        start = time.perf_counter()
        self._client.shell_channel.send(message)
        reply = self._client.get_shell_msg(timeout=600)
        while True:
            heard = self._client.get_iopub_msg(timeout=600)
            is_ours = heard["parent_header"].get("msg_id") == message["header"]["msg_id"]
            if is_ours and heard["content"].get("execution_state") == "idle":
                return time.perf_counter() - start, reply["content"]["status"] == "ok"

    def hook_seconds(self) -> float:
        reply = self._client.execute("", silent=True, user_expressions={"it": _HOOK_SECONDS}, reply=True)
        return float(reply["content"]["user_expressions"]["it"]["data"]["text/plain"])

    def load_journal(self) -> None:
        self._client.execute("%load_ext jupyter_wes", silent=True, reply=True)


@contextmanager
def kernel_in(folder: Path) -> Iterator[Kernel]:
    manager, client = start_new_kernel(cwd=str(folder))
    try:
        yield Kernel(client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def frames(folder: Path) -> None:
    with kernel_in(folder) as kernel:
        without = min(kernel.run(_HEARD_MOST)[0] for _ in range(_REPEATS))
        kernel.load_journal()
        heard = min(kernel.run(_HEARD_MOST)[0] for _ in range(_REPEATS))
        print(f"deepcopy, which calls the audit hook for each object: {heard / without:.2f} times as long\n")
        print("Milliseconds in the hooks: median (most), and the median against making the frame")
        print(f"{'10 million rows':30}" + "".join(f"{title:>24}" for title in _CELLS))
        kernel.run(_START)
        for title, making in _FRAMES.items():
            made, is_made = kernel.run(making)
            assert is_made, making
            cells = _CELLS | ({"writing it": _PANDAS_WRITE} if title.startswith("pandas") else {})
            spent = [[_in_hooks(kernel, code) for _ in range(_REPEATS)] for code in cells.values()]
            shown = (f"{median(each) * 1000:.1f} ({max(each) * 1000:.1f}) {median(each) / made:.4f}" for each in spent)
            print(f"{title:30}" + "".join(f"{each:>24}" for each in shown))


def _in_hooks(kernel: Kernel, code: str) -> float:
    before = kernel.hook_seconds()
    assert kernel.run(code, code)[1], code
    return kernel.hook_seconds() - before


def notebooks(which: str, clones: Path, scratch: Path) -> None:
    print(f"{'':60}{'cells':>6}{'failed':>7}{'seconds':>9}{'ms a cell':>11}{'share':>8}")
    shares = []
    all_hooks = all_seconds = 0.0
    for notebook in load_notebooks(which, clones, scratch):
        with kernel_in(notebook.folder) as kernel:
            kernel.load_journal()
            before = kernel.hook_seconds()
            runs = [kernel.run(code, cell_id) for cell_id, code in notebook.cells.items()]
            hooks = kernel.hook_seconds() - before
        seconds = sum(took for took, _ in runs) - hooks
        failed = sum(not is_ok for _, is_ok in runs)
        shares.append(hooks / seconds)
        all_hooks += hooks
        all_seconds += seconds
        figures = f"{len(runs):6}{failed:7}{seconds:9.2f}{hooks / len(runs) * 1000:11.2f}{shares[-1]:8.1%}"
        print(f"{notebook.name[-58:]:60}{figures}", flush=True)
    under = sum(share < 0.02 for share in shares)
    print(f"In all {all_hooks / all_seconds:.1%}; median {median(shares):.1%}; under 2%: {under} of {len(shares)}")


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
