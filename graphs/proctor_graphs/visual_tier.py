"""The query graph's escalation: find the pictures that matter, and attach what the policy can afford."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from proctor.costs.images import image_rule
from proctor.costs.tokens import count_tokens
from proctor.costs.usage import Usage
from proctor.errors import ProctorError
from proctor.results import AttachedImage
from proctor.routing.packing import pack
from proctor.routing.rerank import Ranked
from proctor.visual.pixels import sized_for
from proctor.visual.search import Sighting, VisualSearch
from proctor_graphs.parts import Parts
from proctor_graphs.query_state import QueryRequest, QueryState
from proctor_graphs.text_tier import not_in_view, text_budget

_SPARES = 2  # tried in turn when a picture cannot be loaded


class VisualTier:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._search = VisualSearch(parts.store, parts.encoder)

    def look(self, state: QueryState) -> QueryState:
        request = state["request"]
        sighting = self._sight(state)
        request.warnings.extend(sighting.warnings)
        chosen: list[Ranked] = []
        images: list[AttachedImage] = []
        reason, wanted = "nothing_to_attach", _wanted(state, sighting)
        for item, image in self._loaded(state, sighting.pictures[: wanted + _SPARES]):
            if image is None:
                reason, wanted = "already_in_view", wanted - 1
            elif self._affordable(request, state["packed"].tokens, [*images, image]):
                chosen.append(item)
                images.append(image)
            else:
                reason = "cost_cap"
                break
            if len(images) == wanted:
                break
        attached = [item.passage.picture for item in chosen if item.passage.picture]
        # A picture's words stay beside it, ahead of everything else.
        leading = [replace(item, score=max(item.score, state["ranked"][0].score)) for item in chosen]
        remark = sighting.remark if count_tokens(sighting.remark) < request.budget / 2 else ""
        packed = pack(leading + not_in_view(request, state["ranked"]), text_budget(request), attached, remark)
        reason = state["reason"] if images else reason
        return {"attached": attached, "images": images, "packed": packed, "reason": reason}

    def _sight(self, state: QueryState) -> Sighting:
        question, owner, scope = state["request"].question, state["owner"], state["scope"]
        if not self._parts.store.pictures.any_for(owner.key):
            return Sighting()
        if question.images:
            return self._search.by_images(question.images, owner, scope)
        return self._search.by_words(question, state["ranked"], owner, scope)

    def _loaded(self, state: QueryState, items: list[Ranked]) -> Iterator[tuple[Ranked, AttachedImage | None]]:
        """Each distinct picture that can be loaded; None in place of one that the reader already sees."""
        request, side = state["request"], state["request"].policy.max_image_side
        stored = self._parts.store.pictures.get(state["owner"].key, [item.passage.picture or 0 for item in items])
        seen = set()
        for item in items:
            picture = stored.get(item.passage.picture or 0)
            if picture is None or (picture.digest, picture.page) in seen:
                continue
            seen.add((picture.digest, picture.page))
            if request.in_view and picture.digest in request.in_view.digests:
                yield item, None
                continue
            try:
                sized = sized_for(request.reader, self._parts.pixels.load(picture, side), side)
            except ProctorError as error:
                request.warnings.append(f"{picture.name} could not be attached. {error}")
                continue
            source = picture.turn_id, picture.kind, picture.name, picture.page
            yield item, AttachedImage(*source, sized.data, sized.mime, sized.size)

    def _affordable(self, request: QueryRequest, text_tokens: int, images: list[AttachedImage]) -> bool:
        cap = request.policy.max_usd_per_question
        if cap is None:
            return True
        spent = sum((call.usage for call in request.calls), Usage())
        total = (spent + reading_cost(self._parts, request.reader, text_tokens, images)).usd
        if total is None:
            request.warnings.append("A price is unknown, so the cost cap rules out pictures. Give it in prices=.")
        return total is not None and total <= Decimal(cap)


def reading_cost(parts: Parts, reader: str, text_tokens: int, images: list[AttachedImage]) -> Usage:
    rule = image_rule(reader)
    image_tokens = sum(rule.tokens(*image.size) for image in images)
    return parts.prices.estimate(reader, text_tokens=round(text_tokens * rule.text_factor), image_tokens=image_tokens)


def _wanted(state: QueryState, sighting: Sighting) -> int:
    """One picture brings most of the gain of many. More go only to a question that names or compares several."""
    request, pictures = state["request"], sighting.pictures
    if request.question.images:
        wanted = len(request.question.images)
    elif named := sum(item.named for item in pictures):
        wanted = named
    elif state["bias"].several and pictures:
        wanted = max(2, sum(item.score >= 0.8 * pictures[0].score for item in pictures))
    else:
        wanted = 1
    return min(wanted, request.policy.max_images)
