"""The statements that call a symbol, whether they are all, and what a change reaches beyond them."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import first_few, plural
from jupyter_wes.context.retrieval.candidates import (
    ONE_OF_MANY,
    RELATED,
    Candidate,
    Form,
    Line,
    is_aside,
    note,
    pointers,
    span,
)
from jupyter_wes.context.retrieval.excerpts import statement_at
from jupyter_wes.context.retrieval.occurrences import excerpt, occurrences
from jupyter_wes.context.retrieval.wording import Intent
from jupyter_wes.graph.gaps import unread_around
from jupyter_wes.graph.model import Link, Role, Symbol, is_test_path, place
from jupyter_wes.graph.queries import Graph, best_of
from jupyter_wes.graph.sources import Sources
from jupyter_wes.syntax.extract import is_indexed

_CALLS_SHOWN = {Intent.EXPLAIN: 2, Intent.CHANGE: 6, Intent.ADD: 2}
_ALL_CALLS = 80
_SAMPLE = 15
_MOST_OTHER_PLACES = 12
_FEW_PLACES = 3
_MOST_FILES = 10
_MOST_NAMESAKES = 20
_MOST_IMPACT = 200
_MOST_INDIRECT = 20
_CONSTRUCTORS = ("__init__", "__new__", "constructor")
_IMPORT = re.compile(r"\s*(?:from \S+ )?import\b")


@dataclass(frozen=True)
class Calls:
    """`unsaved` are the paths of the open documents. Without `with_guesses`, only the graph's sure edges count."""

    graph: Graph
    sources: Sources
    unsaved: list[str]
    with_guesses: bool

    def of(self, family: list[Symbol], intent: Intent) -> list[Candidate]:
        """The statements that call the first symbol or its relatives, or pass them on, under a note of how many."""
        target = family[0]
        name = target.name.split(".")[-2] if _is_constructor(target) else target.short_name
        links = best_of(k for s in family for k in (*self.graph.callers(s), *self.graph.uses_as_value(s)))
        links.sort(key=lambda link: (link.confidence == "guess", is_aside(link.symbol)))
        listed = [link for link in links if self.with_guesses or link.confidence != "guess"]
        most = _CALLS_SHOWN.get(intent, _ALL_CALLS)
        if len(listed) <= most:
            listed = shown = [now for link in listed if (now := self._now(link, name))]
            rest = [link for link in links if link.confidence == "guess" and not self.with_guesses]
        else:
            # A list that cannot be whole is a sample, and the source's calls are the ones to see.
            most = sum(not is_aside(link.symbol) for link in listed[: min((most + 1) // 3, _SAMPLE)])
            shown = [now for link in listed[:most] if (now := self._now(link, name))]
            rest = links[most:]
        found = _statements(shown, marks_dispatch=intent == Intent.IMPACT)
        found += [replace(c, passed_over=ONE_OF_MANY if c.confirmed else "a guess") for c in _statements(rest)]
        are_calls = target.kind != "variable" and all(link.relation == Role.CALLER for link in listed)
        uses = plural(len(listed), "call" if are_calls else "use")
        partial = f"{target.name} has {uses} in the graph, not all shown"
        further = self._further(target, shown) if intent == Intent.IMPACT else []
        unread = "".join(f". {gap.removesuffix('.')}" for gap in unread_around(self.graph, family))
        partial += unread
        if len(shown) < len(listed):
            where = f". The rest: {_by_file([_line(link) for link in rest])}" if intent.is_about_uses else ""
            return [note(target, f"calls of {target.name}", partial + where, "from the graph"), *found, *further]
        if intent == Intent.EXPLAIN:
            return found
        others = None if unread else self._other_places(name, family, shown, intent.is_about_uses)
        if others is None:
            text = f"{target.name} has {uses} in the graph; there may be others{unread}"
        else:
            text = f"{target.name}: {'all ' if len(listed) > 1 else ''}{uses}{others}"
        heading = note(target, f"calls of {target.name}", text, "from the graph, and a search for the name")
        found.insert(0, replace(heading, needs=frozenset(map(_line, shown)), otherwise=partial))
        return found + further

    def _now(self, link: Link, name: str) -> Link | None:
        """With today's lines. A call that an edit has moved within its function is left to the search by name."""
        with suppress(WesError):
            symbol = self.sources.current(link.symbol)
            line = link.line + symbol.line - link.symbol.line
            if symbol is link.symbol or name in "".join(self.sources.lines(symbol.path, symbol.cell)[line - 1 : line]):
                return replace(link, symbol=symbol, line=line)
        return None

    def _other_places(self, name: str, family: list[Symbol], shown: list[Link], in_full: bool) -> str | None:
        """The end of a sentence that says where else the name is. None if that is unknown, or says nothing."""
        is_implicit = name.startswith("__") and name.endswith("__")
        places = None if is_implicit else occurrences(self.graph.workspace, self.sources, self.unsaved, name)
        if places is None:
            return None
        where = ""
        if family[0].kind == "variable" and family[0].cell:  # Another notebook's variable is another variable.
            reach = {family[0].path, *(link.symbol.path for link in shown)}
            where = " in its notebook" if any(path not in reach for path, _, _ in places) else ""
            places = [line for line in places if line[0] in reach]
        known = {line for link in shown for line in self._statement(link.symbol, link.line)}
        namesakes = [s for s in self.graph.matching(name) if s not in family and s.kind != "variable"]
        for symbol in (*family, *namesakes):
            with suppress(WesError):
                now = self.sources.current(symbol)
                known.update((now.path, now.cell, number) for number in range(now.start_line, now.line + 1))
        if _is_constructor(family[0]):
            namesakes = []
        theirs = (self._now(k, name) for s in namesakes[:_MOST_NAMESAKES] for k in self.graph.callers(s))
        known.update(_line(link) for link in theirs if link and link.confidence != "guess")
        places = [line for line in places if line not in known]
        imports = [line for line in places if self._is_plain_import(line, name)]
        places = sorted(set(places) - set(imports), key=_source_first)
        apart = ["imports"] if imports else []
        if namesakes:
            others = list(dict.fromkeys(symbol.full_name for symbol in namesakes))
            apart.append(f"its namesake {others[0]}" if len(others) == 1 else f"{len(others)} namesakes")
        but = f", apart from {' and '.join(apart)}" if apart else ""
        if not places:
            return f"; the name occurs nowhere else{where}{but}"
        # Of many, those that look like calls are worth their lines.
        call = re.compile(rf"{re.escape(name)}(?:\(|['\"]\)| as )")
        calls = [line for line in places if call.search(excerpt(self.sources, line, name))]
        most = _MOST_OTHER_PLACES if in_full else _FEW_PLACES
        if len(calls) > most and not in_full:
            return None
        listed = places if len(places) <= most else calls[:most]
        rows = [f"{place(*line)}: {excerpt(self.sources, line, name)}" for line in listed]
        if rest := [line for line in places if line not in listed]:
            rows.append(f"{'more in' if len(calls) > len(listed) else 'not called, in'} {_by_file(rest)}")
        return "\n".join([f" that the graph knows. The name's only other places{where}{but}:", *rows])

    def _statement(self, symbol: Symbol, line: int) -> list[Line]:
        piece = statement_at(self.sources.lines(symbol.path, symbol.cell), line, symbol.line)
        return [(symbol.path, symbol.cell, number) for number in range(piece.start, piece.end + 1)]

    def _is_plain_import(self, line: Line, name: str) -> bool:
        """Under another name, it could be called unseen."""
        path, cell, number = line
        lines = self.sources.lines(path, cell)
        start = number
        while start > 1 and re.fullmatch(r"\s+[\w ,]+", lines[start - 1]) and not _IMPORT.match(lines[start - 1]):
            start -= 1
        is_renamed = re.search(rf"{re.escape(name)} as (?!{re.escape(name)}\b)|;.", lines[number - 1]) is not None
        return is_indexed(path) and _IMPORT.match(lines[start - 1]) is not None and not is_renamed

    def _further(self, target: Symbol, direct: list[Link]) -> list[Candidate]:
        """The callers' callers, down to the cells that only use a result.

        A guess is not followed. Nor, further up, is a call of a base's method: it may well land on another override.
        """
        reached = {_line(link): link for link in direct}
        first = set(reached)
        pending = [link.symbol for link in direct if link.confidence != "guess"]
        for symbol in islice(pending, _MOST_IMPACT):
            for link in self.graph.callers(symbol):
                reached.setdefault(_line(link), link)
                if not _is_doubtful(link) and link.symbol not in pending:
                    pending.append(link.symbol)
        links = [link for link in reached.values() if _line(link) not in first]
        links += (link for symbol in pending[:_MOST_IMPACT] for link in self._constructions(symbol))
        guesses = [link for link in links if link.confidence == "guess"]
        sure = [link for link in links if link.confidence != "guess"]
        results = best_of(link for link in sure if link.reason.startswith("uses "))
        calls = [link for link in sure if not link.reason.startswith("uses ")]
        in_cells = [link for link in calls if link.symbol.cell]
        in_files = [link for link in calls if not link.symbol.cell and not is_aside(link.symbol)]
        nearest = best_of([*in_cells[:_ALL_CALLS], *in_files[:_MOST_INDIRECT]])
        shown = [now for link in nearest if (now := self._now(link, "("))]
        rest = [link for link in calls if link not in nearest]
        rows = [
            f"{title}: {_by_file([_line(link) for link in some])}"
            for title, some in (("Also reached, not shown", rest), ("Guessed by name only", guesses))
            if some
        ]
        if cells := dict.fromkeys(span(k.symbol.path, "<cell>", "cell", k.symbol.cell, 1, 1) for k in results):
            rows.append(f"Cells that use the results:\n{pointers(list(cells))}")
        if len(pending) > _MOST_IMPACT:
            rows.append(f"Not followed further: the callers of {first_few([s.name for s in pending[_MOST_IMPACT:]])}.")
        rows += (gap for gap in unread_around(self.graph, pending) if gap not in unread_around(self.graph, [target]))
        if shown:
            rows.append(f"Calls that reach {target.name} indirectly:")
        heading = note(target, f"impact of {target.name}", "\n".join(rows), "from the graph")
        return [heading, *_statements(shown, marks_dispatch=True)] if rows else []

    def _constructions(self, method: Symbol) -> list[Link]:
        """Where an override's class is made. That tells which of the calls through its base can reach it."""
        if _is_constructor(method) or not self.graph.overridden(method):
            return []
        classes = self.graph.matching(method.full_name.rpartition(".")[0])
        return [link for cls in classes for link in self.graph.callers(cls) if link.confidence != "guess"]


def _is_doubtful(link: Link) -> bool:
    return link.confidence == "guess" or " through " in link.reason


def _statements(links: list[Link], marks_dispatch: bool = False) -> list[Candidate]:
    """One candidate for each symbol, with all of its sites."""
    merged: dict[tuple[Symbol, bool], Candidate] = {}
    for link in links:
        is_guess = link.confidence == "guess"
        reason = f"{RELATED}possibly {link.reason} (matched by name only)" if is_guess else link.reason
        hint = "a guess by name" if is_guess else ""
        if marks_dispatch and _is_doubtful(link) and not is_guess:
            hint = "depends on the object's class"
        candidate = Candidate(link.symbol, reason, Form.STATEMENTS, hint=hint)
        merged.setdefault((link.symbol, is_guess), candidate).sites.append(link.line)
    return list(merged.values())


def _is_constructor(symbol: Symbol) -> bool:
    return symbol.short_name in _CONSTRUCTORS and "." in symbol.name


def _line(link: Link) -> Line:
    return link.symbol.path, link.symbol.cell, link.line


def _source_first(line: Line) -> tuple[bool, bool, str, int, int]:
    path, cell, number = line
    return not is_indexed(path), is_test_path(path), path, cell or 0, number


def _by_file(lines: list[Line]) -> str:
    """A few by their places, and more as a count for each file."""
    if len(lines) <= _FEW_PLACES:
        return ", ".join(place(*line) for line in lines)
    counts = sorted(Counter(path for path, _, _ in lines).items(), key=lambda one: (is_test_path(one[0]), -one[1]))
    more = f" and {plural(len(counts) - _MOST_FILES, 'more file')}" if len(counts) > _MOST_FILES else ""
    return ", ".join(f"{path} ({count})" for path, count in counts[:_MOST_FILES]) + more
