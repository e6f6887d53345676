"""Editing beside secrets. The model edits the masked view of a text, and the real values are put back afterwards."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from jupyter_wes.base.errors import WesError
from jupyter_wes.editing.hunks import Text
from jupyter_wes.editing.lines import differences
from jupyter_wes.editing.matching import Match
from jupyter_wes.privacy.masks import MASK, MASKS, count_masks, hidden_values

_Name = tuple[tuple[str, ...], str]  # The headings that a value stands under, and the words before it in its line.


def outside_masks(view: str, matches: Iterable[Match]) -> Iterator[Match]:
    """Without those that take a piece of a mask, as the word `mask` would."""
    masks = [mask.span() for mask in MASKS.finditer(view)] if MASK in view else []
    for match in matches:
        if not any(start < edge < end for start, end in masks for edge in (match.start, match.end)):
            yield match


def unmasked(path: str, before: Text, edited: list[str], start: int, tail: int, keeps_masks: bool = False) -> str:
    """`edited` is the masked view after the edit, which left its first `start` and last `tail` lines alone.

    `keeps_masks` says that the edit neither quoted nor wrote one, so that all are still in their order.
    """
    if before.shown == before.lines:
        if not count_masks("\n".join(before.lines)):  # Else it is a text about masks.
            require_no_mask(path, "\n".join(edited))
        return "\n".join(edited)
    old_end, new_end = len(before.lines) - tail, len(edited) - tail
    had = [
        pair
        for number in range(start, old_end)
        for pair in zip(
            _names(before.shown, number), hidden_values(before.shown[number], before.lines[number]), strict=True
        )
    ]
    wanted = [name for number in range(start, new_end) for name in _names(edited, number)]
    is_in_order = keeps_masks and len(had) == len(wanted)
    restored = iter([value for _, value in had] if is_in_order else _matched(path, had, wanted))
    middle = [MASKS.sub(lambda _: next(restored), line) for line in edited[start:new_end]]
    text = "\n".join([*before.lines[:start], *middle, *before.lines[old_end:]])
    after = Text(path, text, before.kind)
    for line, shown, real in zip(edited, after.shown, after.lines, strict=True):
        if real != line and not all(piece in line for piece in MASKS.split(shown)):
            raise _exposing(path)
    return text


def require_no_mask(path: str, text: str) -> None:
    if count_masks(text):
        raise WesError(
            f"{MASK} only stands for a secret, and is never written to {path}. "
            "Use the variable that holds it, or leave the value empty for the user to fill in."
        )


def require_no_new_mask(path: str, before: Text, text: str) -> None:
    """For an edit that is made to the real lines."""
    lines = text.split("\n")
    for run in differences(before.lines, lines):
        old, new = before.lines[run.old_start : run.old_end], lines[run.new_start : run.new_end]
        if count_masks("\n".join(new)) > count_masks("\n".join(old)):
            raise _unclear(path)


def require_still_masked(path: str, before: Text, after: Text) -> None:
    """For a rename, which leaves every line where it was, but may take away the name that gave a secret away."""
    if any(
        len(MASKS.findall(new)) < len(MASKS.findall(old)) for old, new in zip(before.shown, after.shown, strict=True)
    ):
        raise _exposing(path)


def _matched(path: str, had: list[tuple[_Name, str]], wanted: list[_Name]) -> Iterator[str]:
    """A value for each mask: by its full name, else by its key or its last word, else the only one left over."""
    known: defaultdict[_Name, list[str]] = defaultdict(list)
    for name, value in had:
        known[name].append(value)
    in_order = {name: iter(values) for name, values in known.items() if wanted.count(name) == len(values)}
    spare = [(name[1], value) for name, value in had if name not in in_order]
    others = [name[1] for name in wanted if name not in in_order]
    # Only what they stand under has changed, as when their function is renamed.
    as_they_were = iter([value for _, value in spare]) if [key for key, _ in spare] == others else None
    for name in wanted:
        if name in in_order:
            yield next(in_order[name])
        elif as_they_were:
            yield next(as_they_were)
        else:
            same_key = {value for key, value in spare or [(n[1], value) for n, value in had] if key == name[1]}
            same_key = same_key or {value for key, value in spare if key.split()[-1:] == name[1].split()[-1:]}
            choices = {value for _, value in spare} if not same_key and len(others) == 1 else same_key
            if len(choices) != 1:
                raise _unclear(path)
            yield choices.pop()


def _unclear(path: str) -> WesError:
    return WesError(
        f"{MASK} stands for a secret of {path}, and it is unclear which one `new` means. "
        "Edit the lines around it, or keep its line as it is in both `old` and `new`."
    )


def _exposing(path: str) -> WesError:
    return WesError(f"That would expose a secret of {path}. Leave a {MASK} value under a name that says what it is.")


def _names(lines: list[str], number: int) -> list[_Name]:
    keys = MASKS.split(lines[number])[:-1]
    headings = tuple(_headings(lines, number)) if keys else ()
    return [(headings, " ".join(re.findall(r"\w+", key))) for key in keys]


def _headings(lines: list[str], number: int) -> Iterator[str]:
    depth = _depth(lines[number])
    for above in reversed(range(number)):
        line = lines[above]
        if line.startswith("[") and not line.startswith(MASK):
            yield line
            return
        if line.strip() and _depth(line) < depth:
            depth = _depth(line)
            yield line.strip()


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
