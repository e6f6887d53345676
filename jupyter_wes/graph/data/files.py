"""The data files that a run reads and writes, and the frames that pass through them or through `%store`."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from jupyter_wes.graph.data import plain
from jupyter_wes.graph.data.embedded import in_sql_expression
from jupyter_wes.graph.data.model import FileUse, Site
from jupyter_wes.graph.data.path_values import PathValues, computed, strings
from jupyter_wes.graph.data.paths import ANYWHERE, UNKNOWN, Located, can_be_one, folders_after, joined, word_of
from jupyter_wes.graph.data.values import (
    HOLE,
    OTHER,
    Call,
    Constant,
    Frame,
    Items,
    Scope,
    Text,
    Unknown,
    Value,
    either,
    frame_of,
    is_listed,
    leaves,
    texts,
)
from jupyter_wes.graph.data.words import rows, trait

if TYPE_CHECKING:
    from jupyter_wes.graph.data.run import Run

_STORE = "%store"
_MAGIC = re.compile(r"(!|(?:%store|%cd|%%writefile|%%file)\b)(.*)")
_WORD = re.compile(r'"([^"]*)"|\'([^\']*)\'|(#.*)|(\S+)')
_VARIABLE = re.compile(r"\$?\{(\w+)\}|\$(\w+)")
_SQL_FILE = re.compile(r"(?i)\b(from|join|to|read_\w+\s*\(\s*\[?|\w+_scan\s*\()\s*['\"]([^'\"\n]+\.\w[\w.]*)['\"]")
_SQL_TABLE = re.compile(r"(?i)(?:^(?=\S+$)|\b(?:from|join)\s+)((?>[\w.\"`\[\]\0]+))")
_SQL_CHANGE = re.compile(r"(?im)(?:^|;)\s*(?:insert|update|delete|create|drop|alter|replace)\s")
_DATABASE_URL = re.compile(r"^(?:sqlite|duckdb)[+\w]*:///|^file:")


@dataclass(frozen=True)
class Opened(Value):
    """An open file, whose use is noted already; or a connection to a database, whose uses are still to come."""

    places: tuple[Located, ...]
    is_database: bool = False


class FileFlow:
    """Each hook returns None to leave the value to the rest of the run."""

    def __init__(self, run: Run, folders: tuple[str, ...]) -> None:
        self._run = run
        self._root = run.flow.graph.workspace.root
        self._paths = PathValues(self._root, folders)
        self.uses: dict[FileUse, None] = {}

    def call(self, call: Call) -> Value | None:
        if call.name == "os.chdir":
            self._change_folder(call.given("0 path"))
        if (path := self._paths.call(call)) is not None:
            return path
        name = _row_name(call)
        if name in trait("in_memory"):
            return Opened(())
        if name in trait("same_connection"):
            return next((one for one in (call.receiver, call.given("0")) if isinstance(one, Opened)), None)
        if row := rows("opens").get(name):
            return self._open(name, call, *row.split(","))
        if row := rows("connects").get(name):
            return self._connect(call.given(row))
        if row := rows("queries").get(name):
            self._query(call, *(_given(call, each) for each in row.split(",")))
        if row := rows("tables").get(name):
            self._write_table(call, *(_given(call, each) for each in row.split(",")))
        read = self._used(name, call, rows("reads").get(name), is_write=False)
        written = self._used(name, call, rows("writes").get(name), is_write=True)
        if written and name not in trait("figures"):
            self._leave(written, "", self._left(read, "") if read else _stored(call, name))
        if name in trait("holders") and (read or written):
            return Opened(read or written)
        return self._left(read, "") if name in trait("objects") else None

    def attribute(self, holder: Value, name: str) -> Value | None:
        return self._paths.attribute(holder, name)

    def operator(self, op: ast.operator, left: Value, right: Value) -> Value | None:
        is_joining = isinstance(op, ast.Div) and (texts(left) or texts(right))
        return computed(joined, [left, right]) if is_joining else None

    def magic(self, line: str, site: Site, scope: Scope) -> None:
        if (magic := _MAGIC.match(line)) is None:
            return
        words = ["".join(groups) for groups in _WORD.findall(magic[2]) if not groups[2]]
        names = [word for word in words if not word.startswith("-")]
        if magic[1] == _STORE:
            self._store(names, [word for word in words if word.startswith(("-", ">"))], scope)
            return
        if magic[1] == "!":
            for is_between, command in groupby(words, lambda word: word in ("&&", "||", "|", ";")):
                if not is_between:
                    self._shell([self._expanded(word, scope) for word in command], site, scope.symbol)
            return
        path = Text(self._expanded(" ".join(names), scope))
        if magic[1] == "%cd":
            self._change_folder(path)
        else:
            self._note(self._places(path), True, site, scope.symbol)

    def source(self, call: Call) -> tuple[str | None, str | None, Frame | None]:
        """The file or else the one table that a call loads, and the frame that the project has written there."""
        name = _row_name(call)
        if row := rows("queries").get(name):
            query, connection = (_given(call, each) for each in row.split(","))
            tables = sorted({table for sql in strings(query) for table in _tables(sql)})
            places = connection.places if isinstance(connection, Opened) else ()
            frames = [frame for table in tables if (frame := frame_of(self._left(places, table)))]
            names = [f"the table {table.lower()}{''.join(f' of {p.target}' for p in places)}" for table in tables]
            return None, names[0] if len(names) == 1 else None, frame_of(either(frames))
        places = self._places(_given(call, rows("reads").get(name, "0")))
        sure = [place for place in places if place.confidence != "guess"]
        return sure[0].target if len(sure) == 1 else None, None, frame_of(self._left(tuple(sure), ""))

    # Reading and writing

    def _used(self, name: str, call: Call, row: str | None, is_write: bool) -> tuple[Located, ...]:
        if not row:
            return ()
        path = _given(call, row)
        if isinstance(path, Opened):
            return path.places
        if name in trait("common") and not any(re.search(r"/|\.\w+$", text) for text in strings(path)):
            return ()
        if (ending := rows("endings").get(name)) and path and texts(path):
            path = computed(lambda text: text if text.endswith((ending, HOLE)) else text + ending, [path])
        places = self._places(path)
        self._note(places, is_write, call.site, call.at.symbol, name in trait("figures"))
        return places

    def _open(self, name: str, call: Call, file: str, mode: str) -> Value | None:
        path = _given(call, file)
        if name.startswith(".") and not texts(path):
            return None
        if isinstance(path, Opened):
            return path
        places = self._places(path)
        for letters in strings(call.given(mode)) or ["r"]:
            letters = letters.partition(":")[0]
            for is_write, signs in ((False, "r"), (True, "wax+")):
                if any(sign in letters for sign in signs):
                    self._note(places, is_write, call.site, call.at.symbol)
        return Opened(places)

    def _connect(self, address: Value | None) -> Opened:
        paths = [_DATABASE_URL.sub("", text).partition("?")[0] for text in strings(address)]
        files = [Text(path) for path in paths if "://" not in path and ":memory:" not in path]
        return Opened(tuple(place for file in files for place in self._places(file) if place != UNKNOWN), True)

    def _query(self, call: Call, query: Value | None, connection: Value | None) -> None:
        is_connected = isinstance(connection, Opened) and connection.is_database
        for sql in strings(query) or [""]:
            if isinstance(connection, Opened) and is_connected:
                self._note(connection.places, _SQL_CHANGE.search(sql) is not None, call.site, call.at.symbol)
                if call.receiver is connection:  # It gives no frame, but names the columns of those that were stored.
                    for stored in filter(None, (frame_of(self._left(connection.places, t)) for t in _tables(sql))):
                        names = [name for text in texts(query) for name in in_sql_expression(text).reads]
                        self._run.uses.read_known(stored, Items([*names]), call.at)
            for keyword, file in _SQL_FILE.findall(sql) if is_connected or call.receiver is None else ():
                self._note(self._places(Text(file)), keyword.lower() == "to", call.site, call.at.symbol)

    def _write_table(self, call: Call, table: Value | None, connection: Value | None) -> None:
        places = (connection if isinstance(connection, Opened) else self._connect(connection)).places
        self._note(places, True, call.site, call.at.symbol)
        for name in strings(table):
            self._leave(places, name, _stored(call, ""))

    def _places(self, path: Value | None) -> tuple[Located, ...]:
        found: list[Located] = []
        for one in leaves(path, 1):
            if isinstance(one, Opened):
                found += one.places
            elif isinstance(one, Text):
                found.append(self._run.flow.locate(one.value, self._paths.folders))
            elif not isinstance(one, Constant):
                found.append(UNKNOWN)
        return tuple(dict.fromkeys(found))

    def _note(
        self, places: tuple[Located, ...], is_write: bool, site: Site, symbol: str, is_figure: bool = False
    ) -> None:
        # A function that no code calls is entered from its own definition.
        stack = self._run.calls.stack if places else {}
        calls = tuple(at.site for at in stack.values() if not isinstance(at.node, ast.stmt | ast.Lambda))
        for target, confidence, others in places:
            self.uses[FileUse(target, is_write, site, symbol, confidence, others, calls, is_figure)] = None

    def _change_folder(self, path: Value | None) -> None:
        before = self._paths.folders
        after = [folder for text in strings(path) or [HOLE] for folder in folders_after(self._root, text, before)]
        self._paths.folders = tuple(dict.fromkeys([*after, *before] if self._run.doubts else after))

    def _expanded(self, text: str, scope: Scope) -> str:
        variable = self._run.evaluator.variable
        return _VARIABLE.sub(lambda name: next(iter(strings(variable(name[1] or name[2], scope))), HOLE), text)

    def _shell(self, words: list[str], site: Site, symbol: str) -> None:
        """What a program does with a data file that it is given is a guess, unless the command says so."""
        for number, (before, word) in enumerate(pairwise(words), 2):
            if word.rpartition(".")[2].lower() in trait("endings"):
                is_copy = words[0] in trait("shell_copies") and number == len(words)
                is_write = is_copy or before in trait("shell_outputs") or word.startswith(">")
                places = self._places(Text(re.sub(r"^(?:[<>]+|-[\w-]+=)", "", word)))
                if not is_write:
                    places = tuple(place._replace(confidence="guess") for place in places)
                self._note(places, is_write, site, symbol)

    # What passes from one run to another. A key is a table or variable, a colon, and the file or the store.

    def _leave(self, places: tuple[Located, ...], table: str, value: Value | None) -> None:
        for place in places if value else ():
            for target in (place.target, *place.others) if place.confidence != "guess" else ():
                self._run.leave(f"{table}:{target}", value or OTHER)

    def _left(self, places: tuple[Located, ...], table: str) -> Value | None:
        found = []
        for target in (each for place in places if place.target != ANYWHERE for each in (place.target, *place.others)):

            def fits(key: str, target: str = target) -> bool:
                return key.startswith(f"{table}:") and can_be_one(key.removeprefix(f"{table}:"), target)

            found += [value for _, value in self._run.left(fits, word_of(target)) if not isinstance(value, Unknown)]
        return either(found) if found else None

    def _store(self, names: list[str], flags: list[str], scope: Scope) -> None:
        if not flags:
            for name in names:
                value = self._run.evaluator.variable(name, scope)
                self._run.leave(f"{name}:{_STORE}", frame_of(value) or value)
        elif flags == ["-r"]:
            left = self._run.left(lambda key: key.endswith(_STORE), _STORE, everywhere=True)
            for name in names or dict.fromkeys(key.partition(":")[0] for key, _ in left):
                if values := [value for key, value in left if key == f"{name}:{_STORE}"]:
                    scope.bind(name, either(values))


def _row_name(call: Call) -> str:
    """As the table has it: a function's dotted name, `.method`, or `.accessor.method`."""
    if call.receiver is None and call.name:
        carried = ".".join(call.name.split(".")[-2:])  # As in `sklearn.externals.joblib.load`.
        return carried if carried in rows("reads") or carried in rows("writes") else call.name
    node: ast.AST = call.at.node
    names = []
    while isinstance(node, ast.Call | ast.Attribute):
        names += [node.attr] if isinstance(node, ast.Attribute) else []
        node = node.func if isinstance(node, ast.Call) else node.value
    method = call.name or next(iter(names), "")
    through = (f".{accessor}.{method}" for accessor in names[1:])
    return next((name for name in through if name in rows("reads") or name in rows("writes")), f".{method}")


def _tables(sql: str) -> list[str]:
    """Those that a query selects from. A name alone is a table's."""
    return [re.sub(r'["`\[\]]', "", table) for table in _SQL_TABLE.findall(sql) if HOLE not in table]


def _given(call: Call, parameters: str) -> Value | None:
    return call.receiver if parameters.strip() == "self" else call.given(parameters)


def _stored(call: Call, name: str) -> Value | None:
    """The frame that a call writes, with the columns that reach the file. A pickle may also hold a list of names."""
    given = [call.receiver, *(argument.value for argument in call.positional)]
    frame = next(filter(None, map(frame_of, given)), None)
    if frame is None:
        return (
            next((one for one in given if isinstance(one, Unknown | Items)), None) if name in trait("objects") else None
        )
    frame = frame.copy("frame")
    header = call.given(rows("arguments")["header"])
    if isinstance(header, Items) or plain.truth(header) is False:
        return None
    if is_listed(kept := call.given(rows("arguments")["columns"])):
        names = [text.value for text in leaves(kept) if isinstance(text, Text)]
        frame = frame.only({each: frame.columns.get(each, frozenset().union(*frame.rest)) for each in names})
    if plain.truth(call.given(rows("arguments")["index"])) is False:
        frame = replace(frame, columns={each: frame.columns[each] for each in frame.labels}, index=())
    return frame
