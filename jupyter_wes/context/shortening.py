"""Text cut to a number of tokens."""

from bisect import bisect_right

from jupyter_wes.context.packing import Count

_MOST_CHARACTERS_PER_TOKEN = 12


def first_lines(lines: list[str], room: int, count: Count) -> list[str]:
    kept = []
    for line in lines:
        room -= count(line[: max(room, 1) * _MOST_CHARACTERS_PER_TOKEN * 8] + "\n")
        if room < 0:
            break
        kept.append(line)
    return kept


def shortened(text: str, room: int, count: Count) -> str:
    """`text`, or its start with a mark."""
    longest = max(room, 0) * _MOST_CHARACTERS_PER_TOKEN
    if len(text) <= longest and count(text) <= room:
        return text
    length = bisect_right(range(1, min(len(text), longest)), room, key=lambda n: count(f"{text[:n]}…"))
    return f"{text[:length].rstrip()}…"
