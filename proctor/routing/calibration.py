"""A threshold from a deployment's own questions. A fixed one does not carry between data sets; a target rate does."""

from proctor.ledger.questions import recent_decisions
from proctor.routing.policy import Policy
from proctor.storage.database import Database

WARM_UP = 20
_WINDOW = 500


def falls_short(confidence: float, policy: Policy, database: Database) -> tuple[bool, float]:
    """Whether a question with this confidence escalates, and the threshold that says so."""
    rate = policy.target_escalation_rate
    if rate in (0, 1):
        return bool(rate), float(rate or 0)
    recent = [] if rate is None else recent_decisions(database, _WINDOW)
    if rate is None or len(recent) < WARM_UP:
        return confidence < policy.threshold, policy.threshold
    # A question with nothing to attach counts as served: no threshold makes it escalate.
    confidences = sorted(one.confidence if one.image_tokens_if_escalated else 1.0 for one in recent)
    threshold = confidences[int(rate * len(recent))]
    if confidence != threshold:
        return confidence < threshold, threshold
    # Of those at the threshold, just enough escalate to meet the target.
    tied = [one.tier == "visual" for one in recent if one.confidence == one.threshold == threshold]
    share = (rate * len(recent) - confidences.index(threshold)) / confidences.count(threshold)
    return sum(tied) + 0.5 <= share * (len(tied) + 1), threshold
