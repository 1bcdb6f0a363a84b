"""When Proctor may pay for pixels, and how much."""

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING, Literal, get_args

from proctor.errors import InputError

if TYPE_CHECKING:
    from proctor.ledger.budgets import BudgetAlert

Mode = Literal["cascade", "never", "always"]


@dataclass(frozen=True, kw_only=True)
class Policy:
    """
    Args:
        mode: "cascade" attaches pictures when text falls short; "never" and "always" skip that judgement.
        threshold: Escalate when confidence in the text is below this.
        target_escalation_rate: Move the threshold so that this share of recent questions escalates.
        fill_budget: Send the best text up to the budget for every message, even if little or none of it is relevant.
        max_images: The most pictures and pages attached to one question.
        max_image_side: The longest side, in pixels, of what is attached.
        zoom: Send only the part of a page or large picture that matters, where that is clear.
        max_usd_per_question: Attach nothing that would take a question's estimated cost past this.
        max_usd_per_user_day: Nor what would take all that a user has cost today past this. Days are in UTC.
        max_usd_per_user_month: The same, for the calendar month.
        on_budget: Called once for each question that meets one of these three limits.
    """

    mode: Mode = "cascade"
    threshold: float = 0.5
    target_escalation_rate: float | None = None
    fill_budget: bool = False
    max_images: int = 3
    max_image_side: int = 1024
    zoom: bool = True
    max_usd_per_question: Decimal | float | str | None = None
    max_usd_per_user_day: Decimal | float | str | None = None
    max_usd_per_user_month: Decimal | float | str | None = None
    on_budget: Callable[["BudgetAlert"], object] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        _require(self.mode in get_args(Mode), "mode", self.mode, '"cascade", "never" or "always"')
        _require(_within(self.threshold, 0, 1), "threshold", self.threshold, "a number from 0 to 1")
        rate = self.target_escalation_rate
        _require(rate is None or _within(rate, 0, 1), "target_escalation_rate", rate, "a share from 0 to 1")
        _require(_whole(self.max_images, 0, 20), "max_images", self.max_images, "a whole number from 0 to 20")
        _require(_whole(self.max_image_side, 64, 2000), "max_image_side", self.max_image_side, "from 64 to 2000")
        for name in ("fill_budget", "zoom"):
            _require(isinstance(getattr(self, name), bool), name, getattr(self, name), "True or False")
        _require(self.on_budget is None or callable(self.on_budget), "on_budget", self.on_budget, "a function")
        for name in ("max_usd_per_question", "max_usd_per_user_day", "max_usd_per_user_month"):
            object.__setattr__(self, name, _dollars(name, getattr(self, name)))


def _require(holds: bool, name: str, value: object, wanted: str) -> None:
    if not holds:
        raise InputError(f"Policy's {name} is {value!r}. It must be {wanted}.")


def _within(value: object, low: float, high: float) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and low <= value <= high


def _whole(value: object, low: int, high: int) -> bool:
    return isinstance(value, int) and _within(value, low, high)


def _dollars(name: str, value: object) -> Decimal | None:
    if value is None:
        return None
    try:
        amount = Decimal(str(value))
    except InvalidOperation:
        amount = Decimal("NaN")
    _require(amount.is_finite() and amount >= 0, name, value, "an amount of dollars, such as 0.01")
    return amount
