"""What model calls consume, in a form that adds up."""

from dataclasses import dataclass
from decimal import Decimal

PICOS_PER_DOLLAR = 10**12


@dataclass(frozen=True)
class Usage:
    """Tokens and dollars. Add with `+`, or `sum(usages, Usage())`."""

    text_tokens: int = 0
    image_tokens: int = 0
    cached_tokens: int = 0  # the part of those two that a provider's cache served
    """The part of the input (text and images) that was read from the provider's cache."""
    output_tokens: int = 0
    usd: Decimal | None = Decimal(0)
    """None when a price is unknown. A total with an unknown part is unknown too."""
    estimated: bool = False  # whether Proctor counted any part itself
    """True when any part was counted by Proctor and not reported by the model."""

    @property
    def input_tokens(self) -> int:
        return self.text_tokens + self.image_tokens

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        if not isinstance(other, Usage):
            return NotImplemented
        return Usage(
            text_tokens=self.text_tokens + other.text_tokens,
            image_tokens=self.image_tokens + other.image_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            usd=None if self.usd is None or other.usd is None else self.usd + other.usd,
            estimated=self.estimated or other.estimated,
        )


@dataclass(frozen=True)
class Call:
    """One call to a model, and the step of the pipeline that made it."""

    step: str
    model: str
    usage: Usage
    seconds: float = 0.0
    rest_tokens: int = 0
    """Of a call that the caller made: the part that is not memory, such as their prompt, history and reply."""
    rest_usd: Decimal = Decimal(0)


def dollars(amount: int) -> Decimal:
    return Decimal(amount) / PICOS_PER_DOLLAR


def written(usd: Decimal | float | None, mark: str = "") -> str:
    """For people. Under a dollar it has three significant digits, so that a small cost does not read as none."""
    if usd is None:
        return "unknown"
    if not usd:
        return "$0"
    size = abs(Decimal(usd))
    return f"{mark}{'-' * (usd < 0)}${size:,.{2 if size >= 1 else 2 - size.adjusted()}f}"


def picos(usd: Decimal) -> int:
    return round(usd * PICOS_PER_DOLLAR)
