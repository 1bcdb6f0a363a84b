"""A threshold from a deployment's own questions. A fixed one does not carry between data sets; a target rate does."""

from sqlalchemy import case, select

from proctor.routing.policy import Policy
from proctor.storage.database import Database
from proctor.storage.ledger_schema import entries

WARM_UP = 20
_WINDOW = 500


def threshold_for(policy: Policy, database: Database) -> float:
    """The threshold at which the target share of recent questions would have escalated."""
    rate = policy.target_escalation_rate
    if rate is None:
        return policy.threshold
    # A question with nothing to attach counts as served: no threshold makes it escalate.
    confidence = case((entries.c.image_tokens_if_escalated > 0, entries.c.confidence), else_=1.0)
    latest = select(confidence).where(entries.c.is_query).order_by(entries.c.time.desc()).limit(_WINDOW)
    with database.read() as connection:
        recent: list[float] = sorted(connection.scalars(latest))
    if rate in (0, 1):
        return float(rate)
    return recent[int(rate * len(recent))] if len(recent) >= WARM_UP else policy.threshold
