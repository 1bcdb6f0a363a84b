"""How the pages write figures and reasons. An estimate gets ≈, since a small tilde reads as a minus."""

from decimal import Decimal

from proctor.costs.usage import written

UNJUDGED = ("failed", "nothing_remembered", "nothing_relevant")  # the reasons in which the threshold has no part
REASONS = {
    "text_sufficient": "Confidence in the text met the threshold.",
    "nothing_remembered": "The user had no memory to search.",
    "nothing_relevant": "Nothing remembered bears on this message, so only the profile was sent, if there is one.",
    "nothing_to_attach": "The text may fall short, but no picture would help.",
    "escalation_target": "Text fell short, but the target share of questions had already escalated.",
    "already_in_view": "The reader already had the picture.",
    "policy_never": "Text fell short, but the policy rules out pictures.",
    "policy_always": "The policy attaches pictures to every question.",
    "cost_cap": "A picture would have passed the limit for one question.",
    "daily_budget": "The user's budget for the day was spent.",
    "monthly_budget": "The user's budget for the month was spent.",
    "reader_has_no_vision": "Text fell short, but the reader takes no pictures.",
    "visual_detail": "The question is about a detail that a picture's description leaves out.",
    "chart_values": "The chart's values were not read well enough as text.",
    "page_figure": "The page has a figure or table that its text does not capture.",
    "unclear_picture": "The question asks which picture, and text does not settle it.",
    "weak_evidence": "Little of the question was found in the text.",
    "long_history": "The question needs more dialogue than the budget holds.",
    "question_image": "The question itself carries an image.",
    "evasive_answer": "The answer from text alone was evasive.",
    "ungrounded_answer": "The answer from text alone was not backed by the evidence.",
    "model_request": "The agent's model asked to see a picture.",
    "failed": "A model call failed.",
}


def dollars(usd: Decimal | float | None, estimated: bool = False) -> str:
    return written(usd, "≈" * estimated)


def number(count: float, estimated: bool = False) -> str:
    return f"{'≈' * estimated}{count:,.0f}"


def compact(count: float, estimated: bool = False) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M")):
        if abs(count) >= size:
            return f"{'≈' * estimated}{count / size:,.1f}{suffix}"
    return number(count, estimated)


def duration(milliseconds: float) -> str:
    return f"{milliseconds / 1000:,.1f} s" if milliseconds >= 1000 else f"{milliseconds:.0f} ms"


def shortened(name: str, most: int = 28) -> str:
    """Cut in the middle, because names often differ only at the end."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def told_apart(confidence: float, threshold: float) -> tuple[str, str]:
    """With as many digits as it takes for two that differ to look different."""
    pairs = [(f"{confidence:.{places}f}", f"{threshold:.{places}f}") for places in range(2, 18)]
    return next((pair for pair in pairs if pair[0] != pair[1]), pairs[0])


def weighed(value: object) -> str:
    """One of the judge's reasons, which is a figure, a fact or a word."""
    return (
        ("no", "yes")[value] if isinstance(value, bool) else f"{value:.2f}" if isinstance(value, float) else str(value)
    )


def percent(share: float) -> str:
    return f"{share:.1%}"
