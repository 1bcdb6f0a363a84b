"""What a memory was told to do, and by what it judges."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from proctor.ingest.limits import Limits
from proctor.models.rerankers import CrossEncoder, Reranker
from proctor.retrieval.ranking import Weights, shipped_weights
from proctor.routing.judge import Judge, LinearJudge
from proctor.routing.policy import Policy


@dataclass(frozen=True, kw_only=True)
class Settings:
    policy: Policy
    price_as: str
    price_as_was_chosen: bool
    limits: Limits
    fetch: bool
    notes: bool
    colglyph: bool
    reranker: Reranker | None = field(default_factory=CrossEncoder)
    judge: Judge = field(default_factory=LinearJudge)
    weights: Mapping[str, Weights] = field(default_factory=shipped_weights)
