"""Python's own strings, lists and dicts, as far as names are built with them."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice, product
from typing import Any

from jupyter_wes.graph.data.values import (
    HOLE,
    MOST_ITEMS,
    NONE,
    OTHER,
    RECORDS,
    SOME_TEXT,
    Call,
    Constant,
    Items,
    Pairs,
    Text,
    Unknown,
    Value,
    concatenated,
    either,
    elements,
    is_listed,
    options,
    texts,
)

_FEW_PIECES = 4
_LONGEST_RANGE = 32
_LARGEST_NUMBER = 10**9
_REWORDING = {"lower", "upper", "title", "capitalize", "casefold", "replace", "zfill"}
_TRIMMING = {"strip", "lstrip", "rstrip", "removeprefix", "removesuffix"}
_TESTS = {"startswith", "endswith", "isdigit", "isupper", "islower"}
_BRACES = re.compile(r"\{\{|\}\}|\{(\w*)([^{}]*)\}")
_PERCENT = re.compile(r"%%|%(?:\((\w+)\))?([-+ #\d.]*)[a-z]")
_ARITHMETIC: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
}


def truth(value: Value | None) -> bool | None:
    if isinstance(value, Constant) or (isinstance(value, Text) and value.is_known):
        return bool(value.value)
    if isinstance(value, Items | Pairs) and value.is_exact:
        return bool(elements(value).values)
    return None


def as_text(value: Value) -> Value:
    def one(option: Value) -> Text:
        if isinstance(option, Constant):
            return Text(str(option.value))
        return option if isinstance(option, Text) else SOME_TEXT

    return either(map(one, options(value)))


def joined(parts: list[Value]) -> Value:
    """Every string that these can give, one after another."""
    choices = [texts(as_text(part)) for part in parts]
    # A text that grows in many branches has ever more ways, each of ever more pieces.
    pieces = sum(max((len(text.pieces) for text in choice), default=0) for choice in choices)
    most = MOST_ITEMS if pieces <= _FEW_PIECES else max(MOST_ITEMS // pieces**2, 4)
    return either(map(concatenated, islice(product(*choices), most)))


def combined(op: ast.operator, left: Value, right: Value) -> Value | None:
    if isinstance(op, ast.Mod) and isinstance(left, Text):
        values = right.values if isinstance(right, Items) else [right]
        entries = right.entries if isinstance(right, Pairs) else {}
        return _filled(left, _PERCENT, values, {key: value for key, (_, value) in entries.items()})
    if isinstance(left, Constant) and isinstance(right, Constant):
        if type(op) in _ARITHMETIC and isinstance(left.value, int) and isinstance(right.value, int):
            number = _ARITHMETIC[type(op)](left.value, right.value)
            return Constant(number) if abs(number) < _LARGEST_NUMBER else OTHER
        return OTHER
    if isinstance(op, ast.BitOr) and isinstance(left, Pairs) and isinstance(right, Pairs):
        return Pairs(left.entries | right.entries, left.is_exact and right.is_exact)
    if any(isinstance(option, Items) for option in (*options(left), *options(right))):
        if isinstance(op, ast.Sub):
            return without(elements(left), right)
        if isinstance(op, ast.Add | ast.BitOr):
            first, second = elements(left), elements(right)
            values = first.values + second.values
            return Items(values[:MOST_ITEMS], first.is_exact and second.is_exact and len(values) <= MOST_ITEMS)
        return Items(list(elements(left).values), False)
    if isinstance(op, ast.Add) and (texts(left) or texts(right)):
        return joined([left, right])
    return None


def compared(op: ast.cmpop, left: Value, right: Value) -> Value:
    answer = None
    if isinstance(op, ast.In | ast.NotIn) and isinstance(left, Text) and left.is_known:
        if isinstance(right, Text) and right.is_known:
            answer = left.value in right.value
        elif is_listed(right):
            answer = any(isinstance(one, Text) and one.value == left.value for one in elements(right).values)
    elif isinstance(op, ast.Eq | ast.NotEq | ast.Is | ast.IsNot):
        if (plain := _literals([left, right])) is not None:
            answer = plain[0] == plain[1]
        elif right == NONE and isinstance(left, Text | Items | Pairs):
            answer = False
    return OTHER if answer is None else Constant(answer != isinstance(op, ast.NotIn | ast.NotEq | ast.IsNot))


def without(items: Items, names: Value | None) -> Items:
    gone = {text.value for one in (texts(names) or elements(names).values) for text in texts(one)}
    kept = [one for one in items.values if not (isinstance(one, Text) and one.is_known and one.value in gone)]
    return Items(kept, items.is_exact and is_listed(names), items.owner)


def item(holder: Value, key: Value) -> Value:
    if isinstance(holder, Pairs):
        if (plain := _literals(list(options(key)))) is None:
            return either(value for _, value in holder.entries.values())
        if holder.is_filled_on_use and isinstance(key, Text) and key.value not in holder.entries:
            holder.put(key, Unknown())
        found = [holder.entries[one][1] for one in plain if one in holder.entries]
        return either(found or (value for one, value in holder.entries.values() if _literals([one]) is None))
    if isinstance(holder, Items):
        if isinstance(key, Constant) and isinstance(key.value, int) and holder.is_exact:
            return holder.values[key.value] if -len(holder.values) <= key.value < len(holder.values) else OTHER
        return either(holder.values)
    return SOME_TEXT if isinstance(holder, Text) else RECORDS if holder is RECORDS else OTHER


def sliced(holder: Value, bounds: list[Value]) -> Value:
    plain = _literals(bounds)
    is_known = plain is not None and all(one is None or isinstance(one, int) for one in plain) and plain[2] != 0
    if isinstance(holder, Items):
        if plain and is_known and holder.is_exact:
            return Items(holder.values[slice(*plain)], True, holder.owner)
        return Items(list(holder.values), False, holder.owner)
    if isinstance(holder, Text) and holder.is_known and plain and is_known:
        return Text(holder.value[slice(*plain)])
    return SOME_TEXT if isinstance(holder, Text) else OTHER


def text_method(text: Text, call: Call) -> Value:
    name = call.name
    values = [argument.value for argument in call.positional]
    if name == "format":
        return _filled(text, _BRACES, values, {key: argument.value for key, argument in call.keywords.items()})
    if name == "join" and values:
        items = elements(values[0])
        listed = items.values if items.is_exact else [*items.values, SOME_TEXT]
        return joined([part for one in listed for part in (text, one)][1:])
    plain = _literals(values)
    if name not in _REWORDING | _TRIMMING | _TESTS | {"split"}:
        return OTHER
    if plain is None or (name in _TESTS and not text.is_known) or (name == "zfill" and not text.is_known):
        return OTHER if name in _TESTS or name == "split" else SOME_TEXT
    try:
        result = getattr(text.value, name)(*plain) if name != "zfill" else text.value.zfill(min(plain[0], 99))
    except (TypeError, ValueError, IndexError):
        return OTHER
    if isinstance(result, bool):
        return Constant(result)
    if name in _REWORDING:
        is_same = result == text.value and text.is_known
        return text if is_same else Text(result) if len(result) < MOST_ITEMS else SOME_TEXT
    parts: list[Value] = []
    end = 0
    for part in result if name == "split" else [result]:
        start = text.value.find(part, end)
        end = start + len(part)
        parts.append(text if part == text.value and text.is_known else text.cut(start, end))
    return Items(parts[:MOST_ITEMS], text.is_known) if name == "split" else parts[0]


def list_method(items: Items, call: Call, is_sure: bool) -> Value | None:
    """`is_sure` is false in a branch that may not run."""
    given = call.positional[-1].value if call.positional else None
    match call.name:
        case "append" | "add" | "insert" | "extend" | "update" if given:
            added = elements(given) if call.name in ("extend", "update") else Items([given])
            items.is_exact &= is_sure and added.is_exact and len(items.values) + len(added.values) <= MOST_ITEMS
            position = call.positional[0].value if call.name == "insert" else None
            at = position.value if isinstance(position, Constant) and isinstance(position.value, int) else MOST_ITEMS
            items.values = [*items.values[:at], *added.values, *items.values[at:]][:MOST_ITEMS]
        case "remove" | "discard":
            left = without(items, given)
            items.values = left.values if is_sure else items.values
            items.is_exact = left.is_exact and is_sure
        case "pop" | "clear" | "sort" | "reverse":
            items.is_exact = False
            return either(items.values)
        case "copy":
            return replace(items, values=list(items.values))
        case _:
            return None
    return NONE


def dict_method(pairs: Pairs, call: Call) -> Value:
    values = [argument.value for argument in call.positional]
    match call.name:
        case "keys":
            return elements(pairs)
        case "values":
            return Items([value for _, value in pairs.entries.values()], pairs.is_exact)
        case "items":
            return Items([Items(list(pair)) for pair in pairs.entries.values()], pairs.is_exact)
        case "get" | "pop" | "setdefault" if values:
            found = item(pairs, values[0])
            pairs.is_exact &= call.name == "get"
            return either([found, *values[1:]]) if isinstance(found, Unknown) else found
        case "copy":
            return Pairs(dict(pairs.entries), pairs.is_exact)
        case "update":
            added = _dict(call)
            pairs.entries |= added.entries
            pairs.is_exact &= added.is_exact
    return OTHER


def builtin(call: Call) -> Value | None:
    values = [argument.value for argument in call.positional]
    lists = [elements(value) for value in values]
    is_exact = all(items.is_exact for items in lists)
    match call.name:
        case "list" | "tuple" | "set" | "frozenset" | "iter":
            return replace(lists[0], values=list(lists[0].values)) if lists else Items([])
        case "sorted" | "reversed" if lists:
            ordered = lists[0].values[::-1]
            if call.name == "sorted":
                is_exact &= is_listed(lists[0]) and not call.keywords
                ordered.sort(key=lambda one: one.value if isinstance(one, Text) else "")
            return Items(ordered, is_exact, lists[0].owner)
        case "next" if lists:
            return either(lists[0].values)
        case "dict" | "collections.OrderedDict":
            return _dict(call)
        case "collections.defaultdict":
            return Pairs({}, False, is_filled_on_use=True)
        case "dict.fromkeys" if lists:
            pairs = Pairs({}, lists[0].is_exact)
            for key in lists[0].values:
                pairs.put(key, values[-1] if len(values) > 1 else NONE)
            return pairs
        case "types.SimpleNamespace" | "argparse.Namespace":
            return Unknown(attributes={name: argument.value for name, argument in call.keywords.items()})
        case "itertools.chain":
            return Items([one for items in lists for one in items.values][:MOST_ITEMS], False)
        case "itertools.product" | "itertools.combinations" | "itertools.permutations" if lists:
            if call.name != "itertools.product":
                lists = lists[:1] * 2  # However many they are, each is any of the items.
            return Items([Items([either(items.values) for items in lists])], False)
        case "str" if values:
            return as_text(values[0])
        case "enumerate" if lists:
            is_counted = lists[0].is_exact and len(call.arguments) == 1
            numbered = enumerate(lists[0].values)
            return Items([Items([Constant(n) if is_counted else OTHER, one]) for n, one in numbered], lists[0].is_exact)
        case "zip" if lists:
            exact = [len(items.values) for items in lists if items.is_exact]
            length = min(exact) if exact else 1
            columns = [items.values if items.is_exact else [either(items.values)] * length for items in lists]
            return Items([Items(list(row)) for row in zip(*columns, strict=False)], is_exact)
        case "range":
            plain = _literals(values)
            if plain and len(plain) <= 3 and all(isinstance(one, int) for one in plain) and plain[2:] != [0]:
                numbers = range(*plain)[: _LONGEST_RANGE + 1]
                if len(numbers) <= _LONGEST_RANGE:
                    return Items([Constant(number) for number in numbers])
            return OTHER
        case "len" | "int" | "float" | "bool" | "print" | "isinstance" | "round" | "open" | "repr" | "type":
            return OTHER
    return None


def _dict(call: Call) -> Pairs:
    source = call.given("0")
    pairs = Pairs(dict(source.entries), source.is_exact) if isinstance(source, Pairs) else Pairs({})
    if source is not None and not isinstance(source, Pairs):
        pairs.is_exact = elements(source).is_exact
        for pair in elements(source).values:
            if isinstance(pair, Items) and len(pair.values) == 2:
                pairs.put(*pair.values)
    for argument in call.keywords.values():
        pairs.put(argument.key or SOME_TEXT, argument.value)
    pairs.is_exact &= call.is_exact
    return pairs


def _filled(template: Text, fields: re.Pattern[str], values: list[Value], named: dict[Any, Value]) -> Value:
    parts: list[Value] = []
    waiting = iter(values)
    end = 0
    for field in fields.finditer(template.value):
        parts.append(template.cut(end, field.start()))
        end = field.end()
        key, form = field.groups()
        if form is None:
            parts.append(Text(field[0][0]))
            continue
        value = (named | {str(n): one for n, one in enumerate(values)}).get(key) if key else next(waiting, None)
        parts.append(value if value and not form else Text(HOLE))
    return joined([*parts, template.cut(end, len(template.value))])


def _literals(values: list[Value]) -> list[Any] | None:
    """As Python's own values, if all are known."""
    found = [one.value for one in values if isinstance(one, Constant) or (isinstance(one, Text) and one.is_known)]
    return found if len(found) == len(values) else None
