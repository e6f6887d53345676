"""How long a server asks us to wait, and how such a time is told."""

import math
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))
_YEAR = 365 * 86_400


def retry_after(header: str) -> float | None:
    """Seconds from now. The header holds seconds or a date."""
    try:
        seconds = float(header)
    except ValueError:
        try:
            date = parsedate_to_datetime(header)
        except (ValueError, OverflowError):
            return None
        seconds = math.ceil((date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
    return None if math.isnan(seconds) else max(0.0, seconds)


def duration(seconds: float) -> str:
    if seconds > _YEAR:
        return "over a year"
    name, size = next((unit for unit in _UNITS if seconds >= 2 * unit[1]), ("second", 1))
    return f"{math.ceil(seconds / size)} {name}s"
