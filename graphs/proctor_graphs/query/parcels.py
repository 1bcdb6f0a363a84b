"""The text for one question, packed around whatever goes with it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from proctor.costs.images import ImageRule
from proctor.costs.prices import PriceList
from proctor.costs.tokens import count_tokens
from proctor.costs.usage import Usage
from proctor.results import AttachedImage
from proctor.retrieval.exchanges import Exchanges
from proctor.retrieval.packing import Packed, laid_out, pack
from proctor.retrieval.quotes import Quoter
from proctor.retrieval.recipes import Enclosures, Recipe, recipe_of
from proctor.retrieval.rerank import Ranked
from proctor.retrieval.weights import Weights
from proctor.storage.provenance import Provenance

_SLACK = 60  # tokens, for the question or answer that goes with the best passage
_USUAL_TURN = 180  # characters
_BETWEEN = 4  # tokens, for what parts the profile from the rest


@dataclass(frozen=True)
class Parcel:
    packed: Packed
    recipe: Recipe


@dataclass(frozen=True)
class Packer:
    ranked: Sequence[Ranked] = ()
    budget: int = 0
    provenance: Provenance = Provenance()  # noqa: RUF009 - it is frozen
    profile: Sequence[Ranked] = ()
    wishes: Collection[int] = ()  # the keys of those in the profile that the model is to follow
    floor: float = 0.0  # the least score that is worth quoting
    share: float = 1.0  # of the budget, for all but the best passage and what leads
    weights: Weights = Weights()  # noqa: RUF009

    def __call__(self, leading: Sequence[Ranked] = (), enclosures: Enclosures | None = None) -> Parcel:
        """`leading` goes ahead of the ranking, whatever it costs."""
        enclosures = enclosures or Enclosures()
        if count_tokens(enclosures.opening) >= self.budget / 2:
            enclosures = replace(enclosures, remarks=())
        quoter, led = Quoter(self.provenance, enclosures.attached), {item.passage.key for item in leading}
        leading = list({item.passage.key: item for item in leading}.values())
        ranked = [*leading, *(item for item in self.ranked if item.passage.key not in led)]
        wanted = [*leading, *(item for item in ranked[len(leading) :] if item.named or self._is_worth_it(item))]
        packed = laid_out(list(self.profile), quoter)
        room = self.budget - packed.tokens - _BETWEEN * bool(self.profile)
        ahead = (
            laid_out([item for item in wanted if item.named or item.passage.key in led] or wanted[:1], quoter)
            if self.share < 1
            else packed
        )
        room = min(room, max(round(self.share * self.budget), ahead.tokens + _SLACK))
        if wanted or enclosures.remarks:
            packed = pack(wanted, room, quoter, enclosures.opening, Exchanges(ranked))
            # A fact that is quoted with its date need not stand in the profile too. A wish must, to be followed.
            quoted = {one.key for item in packed.items if not item.span for one in (item.passage, *item.also)}
            profile = [
                item for item in self.profile if item.passage.key not in quoted or item.passage.key in self.wishes
            ]
            packed = laid_out([*packed.items, *profile], quoter, enclosures.opening) if profile else packed
        return Parcel(packed, recipe_of(packed, enclosures, quoter, self.budget))

    def _is_worth_it(self, item: Ranked) -> bool:
        """A long turn costs more, so it must be likelier to help."""
        length = len(item.passage.text) / _USUAL_TURN if item.passage.kind == "dialogue" else 1.0
        needed = self.floor * max(length, 1.0) ** self.weights.by_length
        return item.score >= max(self.floor, min(needed, self.ranked[0].score))


def text_budget(budget: int, rule: ImageRule) -> int:
    """The budget in the tokens that Proctor counts, for a reader whose own tokenizer makes more of the same text."""
    return int(budget / rule.text_factor)


def reading_cost(prices: PriceList, reader: str, text_tokens: int, images: Sequence[AttachedImage]) -> Usage:
    rule = prices.image_rule(reader)
    image_tokens = sum(rule.tokens(*image.size) for image in images)
    return prices.estimate(reader, text_tokens=round(text_tokens * rule.text_factor), image_tokens=image_tokens)
