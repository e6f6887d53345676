"""IPython's syntax as plain Python, with every line left where it was."""

import re

# Magics whose argument or body is Python.
_PYTHON_LINE = r"%(?:time|timeit|prun|debug)\b(?:\s+-[nrpslT]\s*\S+|\s+-\w+)*\s*"
_PYTHON_CELLS = ("time", "timeit", "prun", "debug", "capture", "python", "python3")
_ESCAPED = re.compile(rf"(\s*)([\w.,\s()\[\]]+?=\s*)?(?:{_PYTHON_LINE}(.*)|(?:!(?!=)|%[A-Za-z]).*)")
_HELP = re.compile(r"(\s*)(?:\?\??[\w.*%]+|[\w.*%]+\?\??)\s*")
_RUN = re.compile(r"""^%run(?: +-\w+)* +(["']?)([^\n]+?\.(?:py|ipynb))\1(?: |$)""", re.MULTILINE)
_TOKENS = re.compile(r"""\\.|\"\"\"|'''|["'#()\[\]{}]""")


def cell_as_python(text: str) -> str:
    lines = text.split("\n")
    first = next((i for i, line in enumerate(lines) if line.strip()), 0)
    if magic := re.match(r"\s*%%(\w+)", lines[first]):
        if magic[1] not in _PYTHON_CELLS:
            return ""
        lines[first] = ""
    depth = 0
    quote = ""
    continued = False
    in_command = False
    for number, line in enumerate(lines):
        starts_statement = not (depth or quote or continued)
        continued = line.endswith("\\")
        if in_command:
            lines[number] = ""
        elif starts_statement and ("%" in line or "!" in line) and (escaped := _ESCAPED.fullmatch(line)):
            indent, target, python = escaped.groups()
            lines[number] = indent + (target or "") + (python or "...")
            in_command = not python
        elif starts_statement and (asked := _HELP.fullmatch(line)):
            lines[number] = asked[1] + "..."
        in_command = in_command and continued
        depth, quote = _scan(lines[number], depth, quote)
    return "\n".join(lines)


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


def scripts_run_by(text: str) -> list[str]:
    """The files whose names `%run` brings into the notebook."""
    return [match[2] for match in _RUN.finditer(text)]
