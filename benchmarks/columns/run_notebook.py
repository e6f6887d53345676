"""Run one notebook under the tracer, offline, and write what it did with columns as JSON."""

import argparse
import ast
import builtins
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any
from unittest.mock import Mock, patch

from IPython.core.inputtransformer2 import TransformerManager

from .instrument import HOOK, Instrumenter
from .tracer import Tracer

_TIMER = re.compile(r"^([ \t]*)%%?time\b[ \t]*", re.MULTILINE)


def trace(root: Path, notebook: str) -> dict[str, Any]:
    """Cells count from 1, Markdown included. A cell that fails is noted, and the next one runs."""

    def is_own(function: Any) -> bool:
        module = getattr(function, "__module__", None)
        file = getattr(sys.modules.get(module), "__file__", None) if isinstance(module, str) else None
        return module == "__main__" or str(file).startswith(f"{root}{os.sep}")

    tracer = Tracer(is_own)
    # Magics and shell commands do nothing.
    variables = {"__name__": "__main__", "get_ipython": Mock(), "display": Mock()}
    failures = {}
    cells = json.loads((root / notebook).read_text(encoding="utf-8"))["cells"]
    with _tracing(tracer, root), chdir((root / notebook).parent), patch("sys.path", [str(Path.cwd()), *sys.path]):
        for number, cell in enumerate(cells, 1):
            if cell["cell_type"] == "code":
                try:
                    _run_cell(tracer, Instrumenter(notebook, number, tracer.steps), "".join(cell["source"]), variables)
                except Exception as error:
                    failures[number] = f"{type(error).__name__}: {error}"[:200]
    return _findings(tracer) | {"failures": failures}


def _run_cell(tracer: Tracer, instrumenter: Instrumenter, source: str, variables: dict[str, Any]) -> None:
    tracer.start_cell()
    for statement in _parse(source).body:
        first = len(tracer.steps)
        tree = instrumenter.visit(ast.Module([statement], []))
        try:
            exec(_compile(tree, "<cell>"), variables)
        except Exception:
            tracer.finished.difference_update(range(first, len(tracer.steps)))  # A loop that broke off saw too little.
            raise


def _parse(source: str) -> ast.Module:
    source = _TIMER.sub(r"\1", source)
    tree = ast.parse(TransformerManager().transform_cell(source))  # type: ignore[no-untyped-call]
    blank_lines = source[: len(source) - len(source.lstrip())].count("\n")  # IPython drops them.
    return ast.increment_lineno(tree, blank_lines)


def _compile(tree: Any, path: str) -> Any:
    return compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)


@contextmanager
def _tracing(tracer: Tracer, root: Path) -> Iterator[None]:
    get_code = SourceFileLoader.get_code

    def instrumented(loader: SourceFileLoader, name: str) -> Any:
        file = Path(loader.path).resolve()
        if not file.is_relative_to(root):
            return get_code(loader, name)
        instrumenter = Instrumenter(file.relative_to(root).as_posix(), None, tracer.steps)
        return _compile(instrumenter.visit(ast.parse(file.read_bytes())), str(file))

    offline = OSError("The notebook runs offline.")
    with (
        patch.object(builtins, HOOK, tracer, create=True),
        patch.object(SourceFileLoader, "get_code", instrumented),
        patch("socket.getaddrinfo", side_effect=offline),
        patch("socket.socket.connect", side_effect=offline),
        tracer.watching_libraries(),
    ):
        yield


def _findings(tracer: Tracer) -> dict[str, Any]:
    """Only of statements whose every step has run to its end."""
    ran = [each for each in dict.fromkeys(tracer.steps) if tracer.finished.issuperset(each.steps)]
    places = {each: [each.path, each.cell, each.first] for each in ran}
    names = {name for name, _ in tracer.uses}
    return {
        "ran": [[*places[each], each.last] for each in ran],
        "uses": [[name, *places[at], sorted(actions)] for (name, at), actions in tracer.uses.items() if at in places],
        "undecided": [[name, *places[at], why] for (name, at), why in tracer.undecided.items() if at in places],
        "spelled": [name for name in names if any(each.spells(name) for each in ran)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("notebook", help="relative to the root")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    started = time.monotonic()
    findings = trace(args.root.resolve(), args.notebook)
    args.out.write_text(json.dumps(findings | {"seconds": round(time.monotonic() - started)}))


if __name__ == "__main__":
    main()
