"""How long `%load_ext jupyter_wes` takes, beside IPython's own start and an import of the model's SDK."""

import statistics
import subprocess
import sys

RUNS = 7
_PROBE = """
import time
marks = [time.perf_counter()]
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
marks.append(time.perf_counter())
shell.run_line_magic("load_ext", "jupyter_wes")
marks.append(time.perf_counter())
import anthropic
marks.append(time.perf_counter())
print(*(b - a for a, b in zip(marks, marks[1:])))
"""


def main() -> None:
    runs = [subprocess.check_output([sys.executable, "-P", "-c", _PROBE]).split() for _ in range(RUNS)]
    start, magic, sdk = (statistics.median(map(float, column)) for column in zip(*runs, strict=True))
    for label, seconds in (("start IPython", start), ("%load_ext jupyter_wes", magic), ("import anthropic", sdk)):
        print(f"{label:<24}{seconds:7.3f} s{seconds / start:7.2f}x")


if __name__ == "__main__":
    main()
