"""How fast the graph is built, refreshed and queried, beside the peer codegraph (npm: @colbymchenry/codegraph).

    cold    whole-process `wes index` and `codegraph init`: django, typescript and java, each also a name
    update  from one changed file to a fresh graph on Django, in process
    query   a callers query in process, and whole-process `wes callers`
    scale   ten copies of Django against one
    server  a Jupyter server's answers while it indexes the ten copies

Memory is the peak of the resident sizes summed over the process tree, so shared pages count more than once.
"""

import argparse
import json
import math
import os
import random
import secrets
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import index_corpora as corpora
import psutil

from jupyter_wes.assistant import Assistant
from jupyter_wes.graph.queries import open_graph
from jupyter_wes.workspace.root import Workspace

SEED = 1
QUERIES = 200
COMMAND_RUNS = 9
SAMPLE_SECONDS = 0.05
SERVER_SECONDS = 900
WES = Path(sysconfig.get_path("scripts"), "wes")
SUFFIXES = {"django": (".py",), "typescript": (".ts", ".tsx"), "java": (".java",)}
CODEGRAPH_ENV = {
    "DO_NOT_TRACK": "1",
    "CODEGRAPH_TELEMETRY": "0",
    "CODEGRAPH_NO_UPDATE_CHECK": "1",
    "CODEGRAPH_NO_DAEMON": "1",
    "CODEGRAPH_NO_INSTALL_REFRESH": "1",
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s{self.megabytes:7.0f} MB"


def measure(command: Sequence[str | Path], cwd: Path, **env: str) -> Cost:
    peak, ended = 0, threading.Event()

    def sample(root: psutil.Process) -> None:
        nonlocal peak
        while not ended.wait(SAMPLE_SECONDS):
            with suppress(psutil.Error):  # A process has just ended.
                peak = max(peak, sum(p.memory_info().rss for p in (root, *root.children(recursive=True))))

    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = psutil.Popen(command, cwd=cwd, env=os.environ | env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        threading.Thread(target=sample, args=[process], daemon=True).start()
        status = process.wait()
        seconds = time.perf_counter() - start
        ended.set()
        if status:
            log.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed: {log.read().decode(errors='replace')[-600:]}")
    return Cost(seconds, peak / 1e6)


def typical(costs: Sequence[Cost]) -> Cost:
    """The median time and the highest peak."""
    return Cost(median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


def ratios(cost: Cost, baseline: Cost) -> str:
    memory = cost.megabytes / baseline.megabytes if baseline.megabytes else math.nan
    return f"{cost.seconds / baseline.seconds:7.2f}x time{memory:7.2f}x memory"


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def spread(seconds: Sequence[float]) -> str:
    p95 = sorted(seconds)[math.ceil(0.95 * len(seconds)) - 1]
    return f"median {median(seconds) * 1e3:8.2f} ms   p95 {p95 * 1e3:8.2f} ms   slowest {max(seconds) * 1e3:8.2f} ms"


def row(label: str, text: object) -> None:
    print(f"  {label:<26}{text}", flush=True)


@contextmanager
def jupyter_server(root: Path, state: Path) -> Iterator[Callable[[str], Any]]:
    """Yields a function that gets a route's JSON."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = f"t{secrets.token_hex(16)}"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(route: str) -> Any:
        request = urllib.request.Request(f"http://127.0.0.1:{port}/{route}", None, {"Authorization": f"token {token}"})
        with opener.open(request, timeout=60) as response:
            return json.load(response)

    command = [sys.executable, "-P", "-m", "jupyter_server", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    folders = ("WES_HOME", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR")
    env = os.environ | {name: str(state / name.lower()) for name in folders} | {"JUPYTER_TOKEN": token}
    log = state / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen([*command, "--port-retries=0"], cwd=root, env=env, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 60
        while True:
            with suppress(OSError):
                get("api/status")
                break
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"The server did not start: {log.read_text()[-600:]}")
            time.sleep(0.1)
        yield get
    finally:
        server.terminate()
        try:
            server.wait(20)
        except subprocess.TimeoutExpired:
            server.kill()


class Benchmark:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self._options = options
        self._scratch = scratch

    def warm_up(self) -> None:
        """Write the bytecode, which an installed package has, and bring both programs into the file cache."""
        root = self._folder()
        (root / ".wes.toml").touch()
        (root / "a.py").write_text("def f():\n    f()\n")
        # Not by use alone: a project this small loads neither the workers nor the other languages.
        measure([sys.executable, "-m", "compileall", "-q", *import_module("jupyter_wes").__path__], root)
        measure([WES, "index"], root)
        measure([WES, "callers", "f"], root)
        if self._options.codegraph:
            self._codegraph(root)

    def cold(self, name: str) -> None:
        if not (source := self._source(name)):
            return print(f"Cold index of {name}: skipped, as no --{name} was given")
        print(f"Cold index of {name}, {corpora.count_lines(source, *SUFFIXES[name]):,} lines")
        ours, theirs = [], []
        for _ in range(self._options.runs):
            root = self._copy(source)
            ours.append(self._index(root))
            if self._options.codegraph:
                theirs.append(self._codegraph(root))
            shutil.rmtree(root)
        row("wes index", typical(ours))
        if not theirs:
            return row("codegraph", "skipped, as no --codegraph was given")
        row("codegraph", typical(theirs))
        return row("wes / codegraph", ratios(typical(ours), typical(theirs)))

    def update(self) -> None:
        print(f"From one changed file to a fresh graph on Django, {self._options.edits} edits")

        def as_the_watcher(root: Path) -> Callable[[str], object]:
            index = import_module("jupyter_wes.graph.indexer").Index(Workspace.find(root))
            index.update()  # The watcher keeps what its first build has read.
            return lambda path: index.update(changed=[path])

        def with_a_scan(root: Path) -> Callable[[str], object]:
            Assistant(root).index()
            return lambda path: Assistant(root).index()

        for label, prepare in (("Index.update", as_the_watcher), ("Assistant.index", with_a_scan)):
            root = self._copy(self._django)
            start = time.perf_counter()
            refresh = prepare(root)
            cold = time.perf_counter() - start
            edits = corpora.make_edits(root, self._options.edits, SEED)
            times = [(timed(partial(refresh, path)), interface) for path, interface in edits]
            seconds = [s for s, _ in times]
            row(label, spread(seconds))
            for part, wanted in (("  bodies", False), ("  interfaces", True)):
                if chosen := [s for s, interface in times if interface == wanted]:
                    row(part, spread(chosen))
            row("  cold, in process", f"{cold:.2f} s, {cold / median(seconds):.0f}x the median")
            self._check_against_fresh(root)

    def query(self) -> None:
        print(f"Callers on an unchanged Django, {QUERIES} functions and methods")
        root = self._copy(self._django)
        measure([WES, "index"], root)
        names = random.Random(SEED).sample(corpora.function_names(root), QUERIES)
        with open_graph(Workspace.find(root)) as graph:
            row("in process", spread([timed(partial(graph.related, "callers", name)) for name in names]))
        ours, bare = [], []
        for name in names[:COMMAND_RUNS]:
            ours.append(measure([WES, "callers", name], root).seconds)
            bare.append(measure([sys.executable, "-c", "pass"], root).seconds)
        row("wes callers", f"{median(ours):.3f} s, {median(ours) / median(bare):.1f}x python -c pass")
        row("python -c pass", f"{median(bare):.3f} s")

    def scale(self) -> None:
        print(f"Cold index of {self._options.copies} copies of Django against one")
        one = corpora.multiply_django(self._django, self._folder(), 1)
        runs = [(self._index(one), self._index(self._copies)) for _ in range(self._options.runs)]
        small, large = (typical(column) for column in zip(*runs, strict=True))
        row("one", small)
        row("all", large)
        row("all / one", ratios(large, small))

    def server(self) -> None:
        print(f"A Jupyter server's answers while it indexes {self._options.copies} copies of Django")
        with jupyter_server(self._copies, self._folder()) as get:
            idle = [timed(partial(get, "api/status")) for _ in range(20)]
            plain, ours = [], []
            start, status = time.monotonic(), {"state": "indexing"}
            while status["state"] == "indexing" and time.monotonic() - start < SERVER_SECONDS:
                asked = time.perf_counter()
                status = get("wes/api/status")  # The first of these starts the indexer.
                ours.append(time.perf_counter() - asked)
                plain.append(timed(partial(get, "api/status")))
                time.sleep(0.1)
            seconds = time.monotonic() - start
        row("api/status, idle", spread(idle))
        row("api/status", spread(plain))
        row("wes/api/status", spread(ours))
        if status["state"] != "ready":
            sys.exit(f"The index was not ready after {seconds:.0f} s: {status}")
        row("ready after", f"{seconds:.1f} s and {len(ours)} polls")

    @cached_property
    def _django(self) -> Path:
        return self._options.django or corpora.download_django(self._folder())

    @cached_property
    def _copies(self) -> Path:
        return corpora.multiply_django(self._django, self._folder(), self._options.copies)

    def _source(self, name: str) -> Path | None:
        if name == "typescript":
            return self._options.typescript or corpora.download_typescript(self._folder())
        return self._django if name == "django" else self._options.java

    def _folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def _copy(self, source: Path) -> Path:
        return corpora.copy_project(source, self._folder() / "project")

    def _index(self, root: Path) -> Cost:
        with tempfile.TemporaryDirectory(dir=self._scratch) as home:
            return measure([WES, "index"], root, WES_HOME=home)

    def _codegraph(self, root: Path) -> Cost:
        return measure([self._options.codegraph, "init", "-y", root], root, HOME=str(self._folder()), **CODEGRAPH_ENV)

    def _check_against_fresh(self, root: Path) -> None:
        fresh = Workspace(root, self._folder())
        measure([WES, "index"], root, WES_HOME=str(fresh.home))
        # Not Assistant.edges, whose own scan could repair what an update missed.
        with open_graph(Workspace.find(root)) as kept, open_graph(fresh) as built:
            ours, theirs = list(kept.edges()), list(built.edges())
        if ours != theirs:
            stale, missing = set(ours) - set(theirs), set(theirs) - set(ours)
            examples = "".join(f"\n  {edge}" for edge in [*stale][:3] + [*missing][:3])
            sys.exit(f"The graph differs from a fresh one: {len(stale)} stale edges, {len(missing)} missing.{examples}")
        row("  against a fresh index", f"the same {len(ours):,} edges")


def existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"there is no {text}")
    return Path(text).absolute()


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="what to measure (default: everything)")
    parser.add_argument("--codegraph", type=existing, help="the peer's executable")
    parser.add_argument("--django", type=existing, help="a folder that holds django/ (default: download it)")
    parser.add_argument("--typescript", type=existing, help="a folder of sources (default: download them)")
    parser.add_argument(
        "--java",
        type=existing,
        help="a folder of sources, such as com/sun/tools/javac/{code,comp,jvm,tree,util} from JDK 17's src.zip",
    )
    parser.add_argument("--runs", type=positive, default=3, help="of each cold index")
    parser.add_argument("--edits", type=positive, default=60)
    parser.add_argument("--copies", type=positive, default=10)
    options = parser.parse_args()
    measures = (*SUFFIXES, "update", "query", "scale", "server")
    if unknown := set(options.names) - {"cold", *measures}:
        parser.error(f"no measure is named {', '.join(sorted(unknown))}")
    chosen = {*(options.names or measures), *(SUFFIXES if "cold" in options.names else ())}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.update(WES_OFFLINE="1", WES_HOME=str(scratch / "home"))
        benchmark = Benchmark(options, scratch)
        benchmark.warm_up()
        for name in measures:
            if name in chosen and name in SUFFIXES:
                benchmark.cold(name)
            elif name in chosen:
                getattr(benchmark, name)()


if __name__ == "__main__":
    main()
