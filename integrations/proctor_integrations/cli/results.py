"""Evidence and answers, laid out for reading."""

from typing import TYPE_CHECKING

from proctor.costs.usage import Usage
from proctor_integrations.cli import output

if TYPE_CHECKING:
    from proctor.results import Answer, Evidence, Recall


def print_recall(found: "Recall") -> None:
    output.line(found.text or "Nothing relevant is remembered.")
    _print_route(found, found.usage)


def print_answer(answer: "Answer") -> None:
    output.line(answer.text, "bold")
    if answer.citations:
        output.line()
        for citation in dict.fromkeys(map(_citation, answer.citations)):
            output.line(citation)
    _print_route(answer.recall, answer.usage)


def tier(found: "Recall") -> str:
    return "visual" if found.escalated else "text"


def _citation(item: "Evidence") -> str:
    origin = output.place(item.name, item.page) if item.name else item.kind
    turn = f", turn {item.turn}" if item.turn else ""
    return f"[{item.source}] {origin} ({item.at:%Y-%m-%d}{turn})"


def _print_route(found: "Recall", usage: Usage) -> None:
    output.line()
    for image in found.images:
        part = "part of " if image.clip else ""
        output.line(f"Attached: {part}{output.place(image.name, image.page)} ({image.size[0]}×{image.size[1]})")
    facts = {
        "tier": tier(found),
        "reason": found.reason,
        "confidence": f"{found.confidence:.2f}",
        "tokens": output.tokens(usage.tokens, usage.estimated),
        "cost": output.dollars(usage.usd, usage.estimated),
    }
    output.line(" | ".join(f"{name}: {value}" for name, value in facts.items()), "dim")
