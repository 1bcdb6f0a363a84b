"""The cascade's first gate: can the packed text serve this question without pixels?"""

from collections.abc import Sequence
from dataclasses import dataclass

from proctor.routing.bias import Bias
from proctor.routing.rerank import Ranked
from proctor.routing.scoring import Query

_CONSIDERED = 12


@dataclass(frozen=True)
class Verdict:
    confidence: float
    reason: str  # what is wrong with the text, should the confidence prove too low


def judge_evidence(packed: Sequence[Ranked], query: Query, bias: Bias) -> Verdict:
    """Doubt is greatest for a picture that leads the evidence, is asked about, and is poorly told by its surrogate."""
    if not packed:
        return Verdict(0.0, "weak_evidence")
    doubt, reason = 0.0, "weak_evidence"
    for item in packed[:_CONSIDERED]:
        if item.passage.picture is not None:
            own = [other.passage for other in packed if other.passage.picture == item.passage.picture]
            need, why = _need_for_pixels(item, query.coverage(own), bias)
            lead = max(0.0, item.score / max(packed[0].score, 1e-6))
            doubt, reason = max((doubt, reason), (need * lead**2, why))
    support = query.coverage([item.passage for item in packed[:_CONSIDERED]])
    return Verdict(round((1 - doubt) * (0.8 + 0.2 * support), 4), reason if doubt > 0.2 else "weak_evidence")


def _need_for_pixels(item: Ranked, coverage: float, bias: Bias) -> tuple[float, str]:
    passage = item.passage
    untold = 1 - passage.fidelity
    if bias.locating and not bias.appearance:
        return 0.6 * (1 - coverage), "unclear_picture"
    if bias.appearance and (untold > 0 or item.named):
        return 0.9, "visual_detail"
    if passage.kind == "image":
        asked = 1.0 if bias.image or item.named else 0.6 * (1 - coverage)
        return asked * untold, "visual_detail"
    if passage.kind == "chart":
        asked = 1.0 if bias.chart or bias.image or item.named else 0.8 if bias.quantity else 0.4
        return asked * untold, "chart_values"
    asked = 1.0 if bias.chart or bias.image or item.named else 0.9 if bias.quantity else 0.5
    return asked * untold * 1.3, "page_figure"
