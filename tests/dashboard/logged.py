"""Questions entered straight into the ledger, for decisions that are hard to provoke."""

from decimal import Decimal

from proctor.costs.usage import Call, Usage
from proctor.ledger.entries import Decision, LedgerEntry


def log_question(memory, text, *, user="ana", usd=1, escalated=False, trace=None, **decided):
    """One that `escalated` was sent the user's first picture. Returns its id."""
    store, owner = memory.engine.store, memory.engine.store.passages.owner(user)
    shown = store.passages.by_key(owner.key, range(200)) if escalated else []
    fields = {
        "tier": "visual" if escalated else "text",
        "reason": "visual_detail" if escalated else "text_sufficient",
        "rung": "picture" if escalated else "text",
        "modality": "none",
        "confidence": 0.1 if escalated else 0.9,
        "threshold": 0.5,
        "picture": next((passage.picture for passage in shown if passage.picture), None),
        **dict.fromkeys(("image_tokens_if_escalated", "image_tokens_if_all_attached", "history_tokens"), 0),
    }
    calls, decision = [Call("read", "m", Usage(10, usd=Decimal(usd)))], Decision(**fields | decided)
    return memory.engine.ledger.record(LedgerEntry("recall", user, "m", calls, 0.1, {}, decision, text, trace or {}))
