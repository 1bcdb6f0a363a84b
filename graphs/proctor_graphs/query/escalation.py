"""The query graph's dearest rungs: small pictures, a readable one, or a note, as far as the policy affords."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from proctor.costs.images import ImageRule
from proctor.costs.prices import PriceList
from proctor.costs.usage import Usage
from proctor.errors import ModelError, ProctorError
from proctor.results import AttachedImage
from proctor.retrieval.packing import Packed
from proctor.retrieval.pictures import is_photo, talk_around
from proctor.retrieval.ranking import Ranked
from proctor.retrieval.recipes import Enclosures, Remark
from proctor.storage.records import StoredPicture
from proctor.visual.bands import band_standings
from proctor.visual.notes import pays
from proctor.visual.overflow import compose_note, drawable
from proctor.visual.pixels import is_tall
from proctor.visual.search import Sighting, VisualSearch
from proctor.visual.typesetter import PageStyle
from proctor.visual.zoom import region_to_send
from proctor_graphs.billing import Budgets
from proctor_graphs.parts import Parts
from proctor_graphs.query.gate import LONG_HISTORY, NOTHING_TO_ATTACH
from proctor_graphs.query.state import QueryState

_THUMBNAIL = 384  # pixels
_PHOTO = 0.75  # of the longest side allowed; only print needs it all
_CLEAR = 0.9  # a chance, that pixels are needed or that this is the picture
_ENOUGH, _WORTH_SENDING = 0.97, 0.02  # the chances of the pictures that are sent, in all and for each
_NOTE = 0.5  # a note may cost this share of the budget
_BANDS = 0.3  # how far ColGlyph may move the log-odds of a passage that is a candidate for the note
_RUNNERS_UP = 3  # described beside the picture, when the question is which one it was
_SPARES = 2  # tried in turn when a picture cannot be loaded


class Escalation:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._budgets = parts, Budgets(parts)
        self._search = VisualSearch(parts.store, parts.encoders, parts.settings.weights["pictures"])

    def look(self, state: QueryState) -> QueryState:
        if refusal := self._budgets.exhausted(state["request"], state["log"]):
            return {"reason": refusal}
        return self._attach_note(state) if state["reason"] == LONG_HISTORY else self._attach_pictures(state)

    def _attach_pictures(self, state: QueryState) -> QueryState:
        sighting, rule = self._sight(state), self._parts.prices.image_rule(state["request"].reader)
        state["log"].warnings.extend(sighting.warnings)
        chosen: list[tuple[Ranked, AttachedImage]] = []
        reason, (wanted, side, rung) = NOTHING_TO_ATTACH, _allowance(state, sighting.pictures, rule)
        legible = [item for item in sighting.pictures if rung != "thumbnail" or is_photo(item.passage)]
        packed = self._repack(state, sighting, [], side) if sighting.remarks else state["packed"]
        for item, image in self._loaded(state, legible[: wanted + _SPARES], side):
            if image is None:
                reason, wanted = "already_in_view", wanted - 1
            else:
                fuller = self._repack(state, sighting, [*chosen, (item, image)], side)
                if refusal := self._refusal(state, fuller, [*(sent for _, sent in chosen), image]):
                    reason = refusal
                    break
                chosen, packed = [*chosen, (item, image)], fuller
            if len(chosen) == wanted:
                break
        found: QueryState = {"images": [image for _, image in chosen], "packed": packed, "sighting": sighting}
        return found | ({"rung": rung} if chosen else {"reason": reason})

    def _attach_note(self, state: QueryState) -> QueryState:
        request, owner, enclosures = state["request"], state.get("owner"), Enclosures([Remark("note")])
        left_out = state["packer"].pack(enclosures=enclosures).left_out  # the remark may push a passage out
        unsent = [item for item in left_out if drawable(item) and owner and item.passage.owner == owner.key]
        typesetter, rule = self._parts.pixels.typesetter(PageStyle()), self._parts.prices.page_rule(request.reader)
        secret = self._parts.store.entries.hidden_passages(owner.key) if owner else frozenset()
        share = _page_share(rule, request.budget) if rule else 0.0
        overflow = compose_note(self._by_bands(state, unsent), secret, typesetter, share)
        if overflow is None or not pays(rule, typesetter.size_of(overflow.note.lines), overflow.note.tokens):
            return {"reason": NOTHING_TO_ATTACH}
        page, turns = overflow.draw(typesetter), tuple(dict.fromkeys(filter(None, overflow.note.turns)))
        image = AttachedImage(None, "note", "note", None, page.data, page.mime, page.size, None, turns, request.user)
        packed = state["packer"].pack(enclosures=replace(enclosures, note=overflow.passages))
        if refusal := self._refusal(state, packed, [image]):
            return {"reason": refusal}
        return {"images": [image], "packed": packed, "rung": "note"}

    def _by_bands(self, state: QueryState, unsent: list[Ranked]) -> list[Ranked]:
        if not self._parts.settings.colglyph:
            return unsent
        passages, encoder = [item.passage for item in unsent], self._parts.encoders.note
        try:
            bands = band_standings(self._parts.store, encoder, state["question"].with_thread, passages)
        except ModelError as error:
            state["log"].warnings.append(f"The note's turns were ranked by their text alone. {error}")
            return unsent
        return sorted(unsent, key=lambda item: -item.score * math.exp(_BANDS * bands.get(item.passage.key, 0.0)))

    def _sight(self, state: QueryState) -> Sighting:
        question, sources, sighting = state["question"], state["sources"], state["sighting"]
        if question.images:
            return self._search.by_images(question.images, sources)
        if not sighting.has_looked:
            sighting = self._search.by_words(question, state["ranked"], sources)
        # Whoever asks for a picture by what it shows wants that one or none.
        return sighting.matching(state["query"], state["ranked"]) if state["request"].only_pictures else sighting

    def _loaded(
        self, state: QueryState, pictures: Sequence[Ranked], side: int
    ) -> Iterator[tuple[Ranked, AttachedImage | None]]:
        """Each distinct picture that can be loaded; None in place of one that the reader already sees."""
        in_view, seen = state["request"].in_view, set()
        for item in pictures:
            key = item.passage.picture or 0
            picture = self._parts.store.pictures.get(item.passage.owner, [key]).get(key)
            if picture is None or (picture.digest, picture.page) in seen:
                continue
            seen.add((picture.digest, picture.page))
            if in_view and picture.digest in in_view.digests:
                yield item, None
                continue
            try:
                yield item, self._attachment(state, picture, side)
            except ProctorError as error:
                state["log"].warnings.append(f"{picture.name} could not be attached. {error}")

    def _attachment(self, state: QueryState, picture: StoredPicture, side: int) -> AttachedImage:
        request, clip = state["request"], None
        is_wanted_whole = request.only_pictures and not is_tall(picture)  # a model asked to look at it
        if request.policy.zoom and not (request.question.images or is_wanted_whole):
            clip = region_to_send(self._parts.pixels, picture, state["query"], state["intent"].visual > 0.5, side)
        sent = self._parts.pixels.attachment(picture, request.reader, side, clip)
        [user] = (source.owner.name for source in state["sources"] if source.owner.key == picture.owner)
        source = picture.turn_id, picture.kind, picture.name, picture.page
        return AttachedImage(*source, sent.data, sent.mime, sent.size, clip, user=user)

    def _repack(
        self, state: QueryState, sighting: Sighting, chosen: list[tuple[Ranked, AttachedImage]], side: int
    ) -> Packed:
        """A picture's text, and the words that it was sent with, go ahead of everything else."""
        shown, packer = [item for item, _ in chosen], state["packer"]
        described = shown + (sighting.pictures[:_RUNNERS_UP] if state["intent"].which_picture > 0.5 else [])
        leading = [replace(item, score=state["ranked"][0].score) for item in described]
        leading += [said for item in shown for said in talk_around(item.passage, packer.ranked, 0)[:1]]
        is_unsure = len(shown) > 1 and not (state["question"].images or shown[0].named)
        remarks = [*sighting.remarks, Remark("unsure")] if is_unsure else sighting.remarks
        pictures = [(item.passage.picture or 0, image.clip) for item, image in chosen]
        return packer.pack(leading, Enclosures(remarks, pictures, side))

    def _refusal(self, state: QueryState, packed: Packed, images: list[AttachedImage]) -> str | None:
        request = state["request"]
        cost = reading_cost(self._parts.prices, request.reader, packed.tokens, images)
        return self._budgets.refusal(request, state["log"], cost)


def reading_cost(prices: PriceList, reader: str, text_tokens: int, images: Sequence[AttachedImage]) -> Usage:
    rule = prices.image_rule(reader)
    image_tokens = sum(rule.tokens(*image.size) for image in images)
    return prices.estimate(reader, text_tokens=round(text_tokens * rule.text_factor), image_tokens=image_tokens)


def image_tokens_if_escalated(state: QueryState, rule: ImageRule) -> int:
    """What a higher threshold would have attached."""
    if not state.get("doubt"):
        return 0
    if state["doubt"] == LONG_HISTORY:
        return round(_page_share(rule, state["request"].budget) * rule.tokens(*PageStyle().size))
    wanted, side, _ = _allowance(state, state["sighting"].pictures, rule)
    return sum(_tokens(item, side, rule) for item in state["sighting"].pictures[:wanted])


def _allowance(state: QueryState, pictures: Sequence[Ranked], rule: ImageRule) -> tuple[int, int, str]:
    """How many pictures, their longest side, and the rung."""
    request, most = state["request"], state["request"].policy.max_images
    full, named = request.policy.max_image_side, len(request.question.images) or sum(one.named for one in pictures)
    if named or request.only_pictures or not pictures or not is_photo(pictures[0].passage):
        return min(most, max(named, 1)), full, "picture"
    small = min(_THUMBNAIL, full)
    readable = max(round(_PHOTO * full), small)
    is_flat = 2 * rule.tokens(small, small) > rule.tokens(readable, readable)  # a small copy would save little
    if is_flat or min(state["verdict"].picture, pictures[0].score) >= _CLEAR:
        return 1, readable, "picture"
    pictures = [item for item in pictures if is_photo(item.passage)]
    wanted, chance = 1, pictures[0].score
    while wanted < min(most, len(pictures)) and chance < _ENOUGH and pictures[wanted].score >= _WORTH_SENDING:
        wanted, chance = wanted + 1, chance + pictures[wanted].score
    return wanted, small, "thumbnail"


def _tokens(picture: Ranked, side: int, rule: ImageRule) -> int:
    return rule.tokens(*rule.fit(*(picture.passage.size or (side, side)), side))


def _page_share(rule: ImageRule, budget: int) -> float:
    """How much of a page a note may fill. All of it, for a reader that charges as much for a part."""
    width, height = PageStyle().size
    whole = rule.tokens(width, height)
    return 1.0 if rule.tokens(width, height // 2) > 0.75 * whole else min(1.0, _NOTE * budget / whole)
