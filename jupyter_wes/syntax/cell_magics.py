"""IPython's syntax as plain Python, with every line left where it was, and the commands that this leaves out."""

import ast
import re
import warnings
from functools import cache
from posixpath import splitext
from typing import Any, NamedTuple

from jupyter_wes.syntax.libraries import libraries

SHELL = "!"
_OPTIONS = r"(?:\s+-[nrpslTDvfmui](?:\s+|(?=\d))\S+|\s+--?[a-zA-Z][\w-]*)*\s*"
# Databricks gives a cell its language with a single %, and lets `%run` have its path on a later line.
_WHOLE_CELL = re.compile(r"\s*(?:%%\w|%(?:sql|scala|r|sh|fs)\s*$|%md(?:-sandbox)?(?:\s|$))")
_ESCAPED = re.compile(r"(\s*)((?:[\w.,\s()*]|\[[^]]*\])+?=\s*)?((?:!(?!=)|%[A-Za-z]).*)")
_COMMAND = re.compile(r"(?s)(?:!+|%+([\w.]+))\s*(.*)")
_HELP = re.compile(r"(\s*)(?:\?\??[\w.*%]+|[\w.*%]+\?\??)\s*")
# IPython takes a cell of one line for a magic even without its %.
_BARE = re.compile(
    r"\s*(?:pip|conda|mamba|uv|cd|ls|ll|pwd|cat|mkdir|run|store|env|time|timeit|load_ext|matplotlib)"
    r" +(?!(?:in|is|if|and|or|not) |[-+*/%<>!|&]+=? )[^=(\[#\s].*\s*"
)
_TOKENS = re.compile(r"""\\.|\"\"\"|'''|["'#()\[\]{}]""")
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\\ |\S)+""")
_RUN_VALUE = re.compile(r"-[NbslTD]")  # The options of `%run` that take the next word.
_INTERPRETER = re.compile(r"(?:.*/)?(?:i?python[\d.]*|py|\{[\w.]*executable\})(?:\.exe)?")
# IPython leaves a `$name` alone between single quotes.
_EXPANDED = re.compile(r"(?<![${])\{([^{}\n]+)\}|(?<!\$)\$([^\W\d]\w*(?:\.[^\W\d]\w*)*)(?=(?:[^']*'[^']*')*[^']*$)")
_OWN_MAGIC = "wes"  # Its line is a question, in which nothing is expanded.


class Command(NamedTuple):
    """A magic, or a shell line under the name `SHELL`. Only a cell magic has a `body`."""

    name: str
    arguments: str
    body: str = ""
    is_expanded: bool = True

    @property
    def words(self) -> list[str]:
        return _words(self.arguments)

    @property
    def expanded(self) -> dict[int, str]:
        """The expressions that IPython puts in for `{...}` and `$name`, by where they start in `arguments`."""
        found = _EXPANDED.finditer(self.arguments) if self.is_expanded and self.name != _OWN_MAGIC else ()
        return {match.start() + 1: match[1] or match[2] for match in found}

    @property
    def file_written(self) -> str:
        """The Python file that its body goes to, if any."""
        last = "".join(self.words[-1:])
        return last if self.name in ("writefile", "file") and last.endswith(".py") else ""

    @property
    def is_program(self) -> bool:
        """Whether its body is Python that runs in a process of its own."""
        return self.name in _table()["programs"]

    @property
    def python(self) -> str:
        """The code that it runs in the notebook's own namespace."""
        line = f"%{self.name} {self.arguments}"
        first = line[found.end() :] if (found := _python_line().match(line)) else ""
        return f"{first}\n{self.body}" if self.name in _table()["python_cells"] else first

    @property
    def modules_run(self) -> list[str]:
        """The specifiers of what it may run in the notebook, which gets the names. A path's starts with a slash."""
        return _modules(self.words) if self.name in ("run", "load", "loadpy") else []

    @property
    def scripts_started(self) -> list[str]:
        """The same for what it runs in a process of its own."""
        if self.name in (SHELL, "sx", "system"):
            lines = self.arguments
        elif self.name in ("bash", "sh", "script"):
            lines = self.body
        else:
            return []
        found = []
        for words in map(_words, re.split(r"[;&|\n]+", lines.replace("\\\n", " "))):
            start = next((n for n, word in enumerate(words) if _INTERPRETER.fullmatch(word)), None)
            if start is not None and "-c" not in words:
                found += _modules(words[start + 1 :])
            elif words and words[0].endswith(".py"):
                found += _modules(words)
        return found


def cell_as_python(text: str) -> str:
    """A command becomes `...`."""
    return translate(text)[0]


def translate(text: str) -> tuple[str, dict[int, Command]]:
    """The Python, and the commands by their rows."""
    lines = text.split("\n")
    commands: dict[int, Command] = {}
    is_bare = _BARE.fullmatch(text) is not None
    is_first = True
    depth = 0
    quote = ""
    continued = False
    command_row = None
    for row, line in enumerate(lines):
        starts_statement = not (depth or quote or continued)
        continued = line.endswith("\\")
        if is_bare and line.strip():
            line = "%" + line.lstrip()
        if command_row is not None:
            name, arguments, *_ = commands[command_row]
            commands[command_row] = Command(name, f"{arguments[:-1]} {line}")
            lines[row] = ""
        elif is_first and line.strip() == "%run":
            commands[row] = Command("run", " ".join(lines[row + 1 :]))
            return "\n".join([*lines[:row], "..."]), commands
        elif is_first and _WHOLE_CELL.match(line):
            command = _command(line.strip())
            if command.name not in _table()["python_cells"] or re.match(r".*-c (?:sql|scala)\b", command.arguments):
                commands[row] = command._replace(body="\n".join(lines[row + 1 :]))
                return "\n".join([*lines[:row], "..."]), commands
            if not (setup := command.python.strip()):
                commands[row] = command
            lines[row] = setup or "..."
            continue
        elif starts_statement and ("%" in line or "!" in line) and (escaped := _ESCAPED.fullmatch(line)):
            indent, target, rest = escaped.groups()
            while timed := _python_line().match(rest):
                rest = rest[timed.end() :]
            if _COMMAND.match(rest):
                commands[row] = _command(rest)
                command_row = row
                rest = ""
            lines[row] = indent + (target or "") + (rest or "...")
        elif starts_statement and (asked := _HELP.fullmatch(line)):
            lines[row] = asked[1] + "..."
        is_first = is_first and not line.strip()
        command_row = command_row if continued else None
        depth, quote = _scan(lines[row], depth, quote)
    return "\n".join(lines), commands


def may_be_command(function: str) -> bool:
    return function.startswith("get_ipython()") or function == "exec" or _shell_line(function) is not None


def command_called(call: str) -> Command | None:
    """The command that a call spells out, as `get_ipython().run_line_magic("run", "u")` and `os.system("ls")` do."""
    try:
        with warnings.catch_warnings(action="ignore"):
            node = ast.parse(call.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        return None
    match node:
        case ast.Call(ast.Name("exec"), [ast.Call(ast.Attribute(ast.Call(_, [ast.Constant(str(path)), *_]), how))]):
            return Command("run", f'"{path}"') if how in ("read", "read_text") else None
        case ast.Call(function, [first, *_]) if template := _shell_line(ast.unparse(function)):
            return Command(SHELL, template.format(_spelled(first)), is_expanded=False)
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
        return None
    given = [*node.args, *(keyword.value for keyword in node.keywords)]
    match node.func.attr, [one.value if isinstance(one, ast.Constant) else None for one in given]:
        case "run_line_magic", [str(name), str(arguments)]:
            return Command(name, arguments)
        case "run_cell_magic", [str(name), str(arguments), str(body)]:
            return Command(name, arguments, body)
        case "magic", [str(line)] if line[:1].isalpha() or line[1:2].isalpha():
            return _command(f"%{line}") if _COMMAND.match(f"%{line}") else None
        case "system" | "getoutput", [str(line)]:
            return Command(SHELL, line)
    return None


def modules_run_by(text: str) -> list[str]:
    """The specifiers of the modules whose names `%run` may bring into the notebook."""
    if "run" not in text and "load" not in text and "exec(" not in text:
        return []
    called = map(command_called, re.findall(r"(?:get_ipython\(\)|\bexec\().*", text))
    return [one for command in (*translate(text)[1].values(), *called) if command for one in command.modules_run]


@cache
def _table() -> dict[str, Any]:
    return dict(libraries()["commands"])


@cache
def _python_line() -> re.Pattern[str]:
    return re.compile(rf"%(?:{'|'.join(_table()['python_lines'])})\b{_OPTIONS}")


def _shell_line(function: str) -> str | None:
    calls: dict[str, str] = _table()["calls"]
    return calls.get(function) or calls.get(function.rpartition(".")[2])


def _spelled(node: ast.expr) -> str:
    """A string or a list of words, with what is not literal in braces."""
    match node:
        case ast.Constant(text):
            return str(text)
        case ast.List(items) | ast.Tuple(items):
            return " ".join(map(_spelled, items))
        case ast.JoinedStr(pieces):
            return "".join(map(_spelled, pieces))
        case ast.FormattedValue(inner):
            return _spelled(inner)
    return f"{{{ast.unparse(node)}}}"


def _command(line: str) -> Command:
    found = _COMMAND.match(line)
    assert found
    return Command(found[1] or SHELL, found[2])


def _words(line: str) -> list[str]:
    """Not shlex: a path of Windows keeps its backslashes, and a stray quote is no error."""
    return [re.sub(r"""["']|\\(?= )""", "", word) for word in _WORD.findall(re.sub(r"(?:^|\s)#.*", "", line))]


def _modules(words: list[str]) -> list[str]:
    """What the arguments of `%run` or of an interpreter name."""
    for before, word in zip(["", *words], words, strict=False):
        if before == "-m":
            return [word, f"{word}.__main__"] if re.fullmatch(r"\w+(?:\.\w+)*", word) else []
        if not word.startswith("-") and not _RUN_VALUE.fullmatch(before):
            path = "/" + word.replace("\\", "/")
            return [path] if splitext(path)[1] in (".py", ".ipynb") else [f"{path}.py", f"{path}.ipynb"]
    return []


def _scan(line: str, depth: int, quote: str) -> tuple[int, str]:
    """Follow brackets and strings, inside which `%` and `!` are ordinary Python."""
    for token in _TOKENS.findall(line):
        if quote:
            quote = "" if token.startswith(quote) else quote
        elif token == "#":
            break
        elif token[0] in "\"'":
            quote = token
        elif token in "([{":
            depth += 1
        elif token in ")]}":
            depth = max(depth - 1, 0)
    return depth, quote if len(quote) == 3 else ""
