"""Students change the arguments, so a wrong one is explained."""

from jupyter_wes.base.errors import WesError


def within(value: int, least: int, most: int, name: str) -> int:
    if not hasattr(value, "__index__") or not least <= value <= most:  # NumPy's integers are welcome.
        raise WesError(f"{name} must be a whole number from {least:,} to {most:,}.")
    return int(value)
