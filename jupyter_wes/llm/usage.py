"""Token counts as a provider reports them."""

from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Usage:
    """`input` is the uncached part of the prompt. `cache_write_1h` is the part of `cache_write` kept an hour.

    `thinking` is the part of `output` spent on reasoning, where the provider says.
    """

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    cache_write_1h: int = 0
    thinking: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def prompt(self) -> int:
        """All input, cached or not."""
        return self.input + self.cache_read + self.cache_write

    @property
    def cache_hit_rate(self) -> float | None:
        return self.cache_read / self.prompt if self.prompt else None

    def to_json(self) -> dict[str, int]:
        return {key: getattr(self, key) for key in ("input", "cache_read", "cache_write", "output")}


@dataclass(frozen=True)
class Spending:
    """What some requests used. `priced` is US dollars for those whose price is known."""

    usage: Usage = Usage()
    priced: float = 0.0
    requests: int = 0
    unpriced: int = 0
    incomplete: int = 0

    @classmethod
    def of_request(cls, usage: Usage, cost: float | None, complete: bool) -> "Spending":
        return cls(usage, cost or 0.0, 1, unpriced=1 if cost is None else 0, incomplete=0 if complete else 1)

    def __add__(self, other: "Spending") -> "Spending":
        return Spending(
            self.usage + other.usage,
            self.priced + other.priced,
            self.requests + other.requests,
            self.unpriced + other.unpriced,
            self.incomplete + other.incomplete,
        )

    @property
    def cost(self) -> float | None:
        """US dollars, or None if any request has no known price."""
        return None if self.unpriced else round(self.priced, 10)


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    if 0 < cost < 0.00005:
        return "<$0.0001"
    return f"${cost:,.2f}" if cost >= 1 or cost == 0 else f"${cost:.4f}"
