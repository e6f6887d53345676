"""A question that calls cannot answer: where is there code like this?"""

import ast
import re
from difflib import SequenceMatcher, get_close_matches

from jupyter_wes.base.errors import WesError
from jupyter_wes.context.items import Steering
from jupyter_wes.lessons.estimates import counting_note
from jupyter_wes.lessons.kit.tables import Table
from jupyter_wes.lessons.slicing.codebase import Codebase, Function, click_copy
from jupyter_wes.lessons.slicing.ways import Context, best_chunks, sliced

ALIKE = 0.75


def twins(code: Codebase, function: Function) -> dict[str, tuple[Function, float]]:
    """The other functions whose bodies have much the same words in the same order, and how much."""
    matcher, found = SequenceMatcher(None, (), _body_words(function), autojunk=False), {}
    for other in code.functions:
        matcher.set_seq1(_body_words(other))
        if other.name != function.name and matcher.quick_ratio() >= ALIKE and (ratio := matcher.ratio()) >= ALIKE:
            found[other.name] = other, ratio
    return found


def find_similar(name: str = "BashComplete.get_completion_args", k: int = 4, budget: int = 2000) -> Table:
    code = click_copy()
    functions = {function.name: function for function in code.functions}
    if name not in functions:
        close = get_close_matches(str(name), functions, 3, 0.5)
        raise WesError(f"{code.title} has no function {name}." + f" Did you mean {' or '.join(close)}?" * bool(close))
    function = functions[name]
    if not (wanted := twins(code, function)):
        raise WesError(f"No function of {code.title} is at least {ALIKE:.0%} like {name}. Try get_text_stdin.")
    question = f"Find code like `{function.range.path}::{name}`."
    contexts = {
        "The graph alone": sliced(code, question, budget, Steering("graph")),
        "Chunks, with the function's text as the query": best_chunks(code, code.text(function.range), k),
        "The graph and related code (Wes's default)": sliced(code, question, budget, Steering("related")),
    }

    def row(way: str, context: Context) -> list[object]:
        # The last line tells a body from a mere signature.
        found = [twin for twin, (f, _) in wanted.items() if context.shows(f.range.path, f.range.last)]
        return [way, context.tokens, f"{len(found)} of {len(wanted)}"]

    listed = ", ".join(f"{twin} ({ratio:.0%} alike)" for twin, (_, ratio) in wanted.items())
    rows = [row(way, context) for way, context in contexts.items()]
    return Table(["Way", "Tokens", "Near-copies found"], rows, f"Near-copies of {name}: {listed}. {counting_note()}")


def _body_words(function: Function) -> list[str]:
    body = function.node.body[1:] if ast.get_docstring(function.node) else function.node.body
    return re.findall(r"\w+", "\n".join(map(ast.unparse, body)))
