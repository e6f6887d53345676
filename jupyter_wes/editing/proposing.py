"""Turns a model's request into changes, or into an error that tells it how to mend the request.

The model sees a text with its secrets masked, so its edit is matched against that view.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from jupyter_wes.base.errors import WesError
from jupyter_wes.base.text import clean_text
from jupyter_wes.editing.applying import applied, cell_deletion, file_deletion, placed, replacement
from jupyter_wes.editing.changes import MAX_TEXT_CHARACTERS, Change, ChangeAction, within_limits
from jupyter_wes.editing.hunks import Text
from jupyter_wes.editing.lines import split_lines
from jupyter_wes.editing.matching import (
    MATCHERS,
    Match,
    Matcher,
    apart,
    despite_indentation,
    nearest,
    shifted,
    substituted,
    without_gutters,
)
from jupyter_wes.editing.new_notebooks import KINDS, fresh_id, notebook_text, valid_notebook_text
from jupyter_wes.editing.unmasking import outside_masks, require_no_mask, require_no_new_mask, unmasked
from jupyter_wes.privacy.masks import MASK
from jupyter_wes.syntax.document import Document, Part, is_notebook

_MAX_INSERTED_CELLS = 100
_LISTED_PLACES = 8
_NEAREST_LINES = 12
_LINES_AROUND = 3
_NEAREST_CHARACTERS = 300


class MismatchError(WesError):
    """The edit does not fit the text, which the message may quote."""


class NoMatchError(MismatchError):
    """`old` is nowhere in the text."""


def propose_edit(path: str, document: Document | None, old: str, new: str, cell: int | None = None) -> Change:
    """Without `old`, `new` is the whole file or cell."""
    old, new = _cleaned(path, old, new)
    if document is None:
        if old or cell is not None:
            raise WesError(f"{path} does not exist. To create it, leave `old` empty and name no cell.")
        new = new.removeprefix("\ufeff")
        require_no_mask(path, new)
        return Change(path, ChangeAction.CREATE, new=valid_notebook_text(path, new) if is_notebook(path) else new)
    if old == new:
        raise WesError("`old` and `new` are the same, so nothing would change.")
    parts = document.parts if cell is None else (_cell(path, document, cell),)
    if old:
        return _replacement(path, document, *_edited(path, parts, old, new))
    if is_notebook(path) and cell is None:
        raise WesError(f"{path} exists, and its JSON is never overwritten. Edit a cell's text, or insert cells.")
    text = unmasked(path, Text(path, parts[0].text, parts[0].kind), new.split("\n"), 0, 0)
    return _replacement(path, document, parts[0], text, new)


def propose_everywhere(
    path: str, document: Document | None, old: str, new: str, cell: int | None = None
) -> tuple[list[Change], int]:
    """A change for the file, or for each cell that holds `old`; and how often that occurs."""
    old, new = _cleaned(path, old, new)
    if document is None or not old or old == new:
        return [propose_edit(path, document, old, new, cell)], 1
    parts = document.parts if cell is None else (_cell(path, document, cell),)
    texts = {part: Text(path, part.text, part.kind) for part in parts}
    views = {part: "\n".join(text.shown) for part, text in texts.items()}
    for matcher in MATCHERS:
        found = {
            part: matches for part, view in views.items() if (matches := apart(outside_masks(view, matcher(view, old))))
        }
        if found:
            changes = [
                _replacement(path, document, part, *_substituted(path, texts[part], matches, old, new))
                for part, matches in found.items()
            ]
            return changes, sum(map(len, found.values()))
    raise NoMatchError(f"`old` is not in {_scope(path, parts)}. {_advice(path, texts, old)}")


def propose_addition(path: str, document: Document | None, old: str, new: str, cell: int | None = None) -> Change:
    """`new` goes below the last line of `old`, or without that at the end of the file or cell."""
    old, new = _cleaned(path, old, new)
    if document is None:
        raise WesError(f"{path} does not exist. To create it, leave out `old` and `add`.")
    if is_notebook(path) and cell is None and not old:
        return propose_edit(path, document, old, new, cell)
    parts = document.parts if cell is None else (_cell(path, document, cell),)
    part = parts[0]
    kept = len(split_lines(part.text))
    if old:
        part, kept, match = _last_line_of(path, parts, old)
        new = "\n".join(shifted(line, match) for line in new.split("\n"))
    before = Text(path, part.text, part.kind)
    text = _with_lines_below(part.text, kept, new)
    require_no_new_mask(path, before, text)
    return _replacement(path, document, part, text, _with_lines_below("\n".join(before.shown), kept, new))


def _with_lines_below(text: str, kept: int, new: str) -> str:
    lines = split_lines(text)
    above, below = "".join(lines[:kept]), "".join(lines[kept:])
    has_open_end = not above.endswith("\n") and bool(above)  # As a cell has, and it stays so.
    added = new.removesuffix("\n")
    return f"{above}\n{added}" if has_open_end else f"{above}{added}\n{below}"


def _last_line_of(path: str, parts: Sequence[Part], old: str) -> tuple[Part, int, Match]:
    texts = {part: Text(path, part.text, part.kind) for part in parts}
    views = {part: "\n".join(text.shown) for part, text in texts.items()}
    for matcher in MATCHERS:
        if found := _only_match(path, texts, views, old, matcher):
            part, match = found
            return part, views[part].count("\n", 0, match.end - 1) + 1, match
    raise NoMatchError(f"`old` is not in {_scope(path, parts)}. {_advice(path, texts, old)}")


def _cleaned(path: str, old: str, new: str) -> tuple[str, str]:
    within_limits(Change(path, ChangeAction.REPLACE, old, new))
    if "\0" in new:
        raise WesError("`new` holds a NUL character, which would make the file binary. Write it as an escape.")
    return clean_text(old), clean_text(new)


def _replacement(path: str, document: Document, part: Part, text: str, written: str) -> Change:
    """`written` is `text` with the masks that the model left in it."""
    if text == part.text:
        raise WesError(f"{path} already reads as `new`, so nothing would change.")
    change = replacement(path, document, part, text)
    if not change.masked:
        return change
    # A mask must not hide what the model wrote, such as `TOKEN=$(command)`, from the user who approves it.
    shown = split_lines(written)[change.line - 1 :][: len(split_lines(change.new))]
    return replace(change, masked=(change.masked[0], "".join(shown)))


def propose_insert(
    path: str,
    document: Document | None,
    after: int,
    sources: Sequence[str],
    kind: str | Sequence[str] = "code",
    kernel: dict[str, str] | None = None,
) -> list[Change]:
    """The changes are to be made in order. `kind` is that of all cells, or of each. `kernel` is for a new notebook."""
    if not is_notebook(path):
        raise WesError(f"{path} is not a notebook, so it has no cells. Edit its text.")
    kinds = [kind] * len(sources) if isinstance(kind, str) else kind
    if unknown := set(kinds) - set(KINDS):
        raise WesError(f"A cell's kind is one of {', '.join(KINDS)}, not {min(unknown)!r}.")
    if isinstance(sources, str) or not sources or not all(isinstance(source, str) for source in sources):
        raise WesError("Give a list with the text of each new cell.")
    if len(sources) > _MAX_INSERTED_CELLS or sum(map(len, sources)) > MAX_TEXT_CHARACTERS:
        raise WesError(f"Insert at most {_MAX_INSERTED_CELLS} cells and {MAX_TEXT_CHARACTERS:,} characters at once.")
    require_no_mask(path, "\n".join(sources))
    changes = [] if document else [Change(path, ChangeAction.CREATE, new=notebook_text(kernel=kernel))]
    document = document or Document(())
    if not 0 <= after <= len(document.parts):
        count = len(document.parts)
        raise WesError(f"{path} has {count} cells, so `after` is from 0 (the top) to {count}, not {after}.")
    for position, (source, its_kind) in enumerate(zip(sources, kinds, strict=True), after + 1):
        change = Change(path, ChangeAction.CREATE, new=clean_text(source), cell_id=fresh_id(), kind=its_kind)
        changes.append(placed(change, document, position))
        document = applied(document, changes[-1]) or document
    return changes


def propose_delete(path: str, document: Document | None, cell: int | None = None) -> Change:
    if document is None:
        raise WesError(f"{path} does not exist.")
    if cell is None:
        return file_deletion(path, document)
    return cell_deletion(path, document, _cell(path, document, cell))


def _cell(path: str, document: Document, cell: int) -> Part:
    if not is_notebook(path):
        raise WesError(f"{path} is not a notebook, so it has no cells. Leave `cell` out.")
    if part := document.part(cell):
        return part
    raise WesError(f"{path} has {len(document.parts)} cells, counted from 1, so there is no cell {cell}.")


def _edited(path: str, parts: Sequence[Part], old: str, new: str) -> tuple[Part, str, str]:
    """The part, its new text, and that text with the masks that the model left in it."""
    texts = {part: Text(path, part.text, part.kind) for part in parts}
    views = {part: "\n".join(text.shown) for part, text in texts.items()}
    for matcher in MATCHERS:
        if found := _only_match(path, texts, views, old, matcher):
            part, match = found
            return part, *_substituted(path, texts[part], [match], old, new)
    # A real secret is matched in whole lines only, so that it cannot be guessed piece by piece.
    hidden = {part: part.text for part in parts if views[part] != part.text}
    if found := _only_match(path, texts, hidden, old, despite_indentation):
        part, match = found
        edited = substituted(part.text, match, old, new)
        require_no_new_mask(path, texts[part], edited)
        return part, edited, edited
    if bare := without_gutters(old, new):
        return _edited(path, parts, *bare)
    raise NoMatchError(f"`old` is not in {_scope(path, parts)}. {_advice(path, texts, old)}")


def _substituted(path: str, before: Text, matches: list[Match], old: str, new: str) -> tuple[str, str]:
    """The new text, and that text with its masks. `matches` are in the masked view, in order."""
    view = edited = "\n".join(before.shown)
    for match in reversed(matches):
        edited = substituted(edited, match, old, new)
    start = view.count("\n", 0, matches[0].start)
    tail = view.count("\n", matches[-1].end)
    lines = edited.split("\n")
    return unmasked(path, before, lines, min(start, len(lines) - tail), tail, MASK not in old + new), edited


def _only_match(
    path: str, texts: dict[Part, Text], views: dict[Part, str], old: str, matcher: Matcher
) -> tuple[Part, Match] | None:
    matches = ((part, match) for part, view in views.items() for match in outside_masks(view, matcher(view, old)))
    found = list(islice(matches, _LISTED_PLACES + 1))
    if len(found) <= 1:
        return found[0] if found else None
    count = f"more than {_LISTED_PLACES}" if len(found) > _LISTED_PLACES else len(found)
    remedy = "give `all`" if found[0][0] == found[-1][0] else "give `cell` or `all`"
    starts = [(part, views[part].count("\n", 0, match.start)) for part, match in found[:_LISTED_PLACES]]
    places = _told_apart(texts, list(dict.fromkeys(starts)), old.rstrip("\n").count("\n"))
    raise MismatchError(f"`old` is in {count} places of {path}. Quote more around it, or {remedy}.\n{places}")


def _told_apart(texts: dict[Part, Text], starts: list[tuple[Part, int]], length: int) -> str:
    """The first line of each place, with as few lines above, or else below, as make them differ."""

    def lines(part: Part, start: int, end: int) -> str:
        return _quoted(texts[part].shown[max(start, 0) : end + 1])

    spans = [(0, 0)]
    for reach in range(1, _LINES_AROUND + 1):
        spans += [(-reach, 0), (length, length + reach)]
    for first, last in spans:
        quotes = [lines(part, start + first, start + last) for part, start in starts]
        if len(set(quotes)) == len(quotes):
            break
    return "\n".join(
        f"At {_place(part, start + 1)}:\n{quote}" for (part, start), quote in zip(starts, quotes, strict=True)
    )


def _advice(path: str, texts: dict[Part, Text], old: str) -> str:
    if len(texts) == 1 and not any(part.text.strip() for part in texts):
        return "The text is empty; leave `old` empty to fill it."
    rows = [(part, number) for part, text in texts.items() for number in range(len(text.shown))]
    lines = [texts[part].shown[number] for part, number in rows]
    index = nearest(lines, old)
    hint = "Quote text from within one cell, not the notebook's JSON. " if is_notebook(path) else ""
    if index is None:
        return f"{hint}Nothing is like it; read the text again."
    quoted = old.rstrip("\n").split("\n")
    if len(quoted) > _NEAREST_LINES:  # Its start may be right.
        pairs = enumerate(zip(quoted, lines[index:], strict=False))
        wrong = next((offset for offset, (one, other) in pairs if one.strip() != other.strip()), 0)
        index += min(max(wrong - _LINES_AROUND, 0), len(quoted) - _NEAREST_LINES)
    size = min(len(quoted), _NEAREST_LINES)
    part = rows[min(index + size // 2, len(rows) - 1)][0]
    numbers = [number for other, number in rows[index : index + size] if other is part]
    start = max(numbers[0] - 1, 0)
    there = _quoted(texts[part].shown[start : numbers[-1] + 2])
    return f"{hint}The nearest text, from {_place(part, start + 1)}:\n{there}"


def _quoted(lines: list[str]) -> str:
    return "\n".join(line[:_NEAREST_CHARACTERS] for line in lines).rstrip("\n")


def _scope(path: str, parts: Sequence[Part]) -> str:
    return f"that cell of {path}" if len(parts) == 1 and parts[0].cell else path


def _place(part: Part, line: int) -> str:
    return f"line {line}" if part.cell is None else f"cell {part.cell}, line {line}"
