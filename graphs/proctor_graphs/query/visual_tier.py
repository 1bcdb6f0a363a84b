"""The query graph's escalation: find the right pictures or compose a note, and attach what the policy affords."""

from collections.abc import Iterator
from dataclasses import replace

from proctor.errors import ModelError, ProctorError
from proctor.results import AttachedImage
from proctor.retrieval.bias import words_for_pictures
from proctor.retrieval.recipes import Enclosures, Remark
from proctor.retrieval.rerank import Ranked
from proctor.routing.reasons import LONG_HISTORY, NOTHING_TO_ATTACH
from proctor.storage.records import StoredPicture
from proctor.text.terms import term_id, words
from proctor.visual.bands import band_standings
from proctor.visual.notes import pays
from proctor.visual.overflow import compose_note, left_out
from proctor.visual.search import Sighting, VisualSearch
from proctor.visual.typesetter import PageStyle
from proctor.visual.zoom import region_to_send
from proctor_graphs.budgets import Budgets
from proctor_graphs.parts import Parts
from proctor_graphs.query.parcels import Parcel, reading_cost
from proctor_graphs.query.state import QueryState

_RUNNERS_UP = 3  # described beside the picture, when the question is which one it was
_HALF_THE_AREA, _SAME_PRICE, _LEAST_SIDE = 0.7, 1.15, 420
_MOST_WORDS, _SOME_WORDS = 0.5, 0.15  # shares of a question's
_SPARES = 2  # tried in turn when a picture cannot be loaded


class VisualTier:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._budgets, self._weights = parts, Budgets(parts), parts.settings.weights
        self._search = VisualSearch(parts.store, parts.encoders, self._weights)

    def look(self, state: QueryState) -> QueryState:
        if refusal := self._budgets.exhausted(state["request"], state["log"]):
            return {"reason": refusal}
        return self._attach_note(state) if state["reason"] == LONG_HISTORY else self._attach_pictures(state)

    def _attach_pictures(self, state: QueryState) -> QueryState:
        sighting = self._sight(state)
        state["log"].warnings.extend(sighting.warnings)
        chosen: list[tuple[Ranked, AttachedImage]] = []
        reason, (wanted, side) = NOTHING_TO_ATTACH, self._allowance(state, sighting)
        parcel = self._repack(state, sighting, [], side) if sighting.remarks else state["parcel"]
        for item, image in self._loaded(state, sighting, wanted + _SPARES, side):
            if image is None:
                reason, wanted = "already_in_view", wanted - 1
            else:
                fuller = self._repack(state, sighting, [*chosen, (item, image)], side)
                if refusal := self._refusal(state, fuller, [*(sent for _, sent in chosen), image]):
                    reason = refusal
                    break
                chosen, parcel = [*chosen, (item, image)], fuller
            if len(chosen) == wanted:
                break
        found: QueryState = {"images": [image for _, image in chosen], "parcel": parcel, "sighting": sighting}
        return found | {"reason": state["reason"] if chosen else reason}

    def _attach_note(self, state: QueryState) -> QueryState:
        request, store, owner = state["request"], self._parts.store, state.get("owner")
        packer, enclosures = state["packer"], Enclosures([Remark("note")])
        own = {item.passage.key for item in packer.ranked if owner and item.passage.owner == owner.key}
        quoted = packer(enclosures=enclosures).packed.items  # the remark takes room, and may push a passage out
        unsent = left_out([item for item in state["ranked"] if item.passage.key in own], quoted)
        typesetter = self._parts.pixels.typesetter(PageStyle())
        secret = store.entries.hidden_passages(owner.key) if owner else frozenset()
        overflow = compose_note(self._by_bands(state, unsent), secret, typesetter)
        rule = self._parts.prices.page_rule(request.reader)
        if overflow is None or not pays(rule, typesetter.size_of(overflow.note.lines), overflow.note.tokens):
            return {"reason": NOTHING_TO_ATTACH}
        page, turns = overflow.draw(typesetter), tuple(dict.fromkeys(filter(None, overflow.note.turns)))
        image = AttachedImage(None, "note", "note", None, page.data, page.mime, page.size, None, turns, request.user)
        parcel = packer(enclosures=replace(enclosures, note=overflow.passages))
        if refusal := self._refusal(state, parcel, [image]):
            return {"reason": refusal}
        return {"images": [image], "parcel": parcel}

    def _allowance(self, state: QueryState, sighting: Sighting) -> tuple[int, int]:
        """How many pictures, and their longest side. If two photos fit alike, both go for the price of one."""
        request, wanted, best = state["request"], _wanted(state, sighting), sighting.pictures[:2]
        side, sizes = request.policy.max_image_side, [item.passage.size for item in best if item.passage.size]
        is_close = len(sizes) == 2 and best[0].score - best[1].score < self._weights.close_call and not best[0].named
        if (
            wanted == 1 < request.policy.max_images
            and is_close
            and not request.question.images
            and all(map(_is_photo, best))
        ):
            rule = self._parts.prices.image_rule(request.reader)
            smaller = round(min(side, max(map(max, sizes))) * _HALF_THE_AREA)
            one, both = (
                max(rule.tokens(*rule.fit(*size, side)) for size in sizes),
                sum(rule.tokens(*rule.fit(*size, smaller)) for size in sizes),
            )
            if both <= _SAME_PRICE * one and smaller >= _LEAST_SIDE:
                return 2, smaller
        return wanted, side

    def _by_bands(self, state: QueryState, unsent: list[Ranked]) -> list[Ranked]:
        passages, encoder = [item.passage for item in unsent], self._parts.encoders.note
        try:
            bands = band_standings(self._parts.store, encoder, state["question"].with_thread, passages)
        except ModelError as error:
            state["log"].warnings.append(f"The note's turns were ranked by their text alone. {error}")
            return unsent
        return sorted(unsent, key=lambda item: -item.score - self._weights.bands * bands.get(item.passage.key, 0.0))

    def _sight(self, state: QueryState) -> Sighting:
        question, sources = state["question"], state["sources"]
        if question.images:
            return self._search.by_images(question.images, sources)
        sighting = state.get("sighting") or self._search.by_words(question, state["pictures"], sources)
        unsaid = set(map(term_id, words(words_for_pictures(question.search_text))))
        terms = {term: weight for term, weight in state["query"].terms.items() if term not in unsaid}
        subject = replace(state["query"], terms=terms)
        if state["request"].only_pictures:  # whoever asks for a picture by what it shows wants that one or none
            return sighting.matching(subject, state["ranked"], _MOST_WORDS)
        best = sighting.pictures[0] if sighting.pictures and state["reason"] == "visual_detail" else None
        if best and _is_photo(best) and best.passage.picture in sighting.cosines:
            # A thread has many words that no caption does.
            return sighting.matching(subject, state["ranked"], _SOME_WORDS / (1 + question.leaning))
        return sighting

    def _loaded(
        self, state: QueryState, sighting: Sighting, most: int, side: int
    ) -> Iterator[tuple[Ranked, AttachedImage | None]]:
        """Each distinct picture that can be loaded; None in place of one that the reader already sees."""
        in_view, seen = state["request"].in_view, set()
        for item in sighting.pictures[:most]:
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
        request, policy, clip = state["request"], state["request"].policy, None
        if policy.zoom and not request.question.images:
            clip = region_to_send(self._parts.pixels, picture, state["query"], state["bias"], side)
        sent = self._parts.pixels.attachment(picture, request.reader, side, clip)
        [user] = (source.owner.name for source in state["sources"] if source.owner.key == picture.owner)
        source = picture.turn_id, picture.kind, picture.name, picture.page
        return AttachedImage(*source, sent.data, sent.mime, sent.size, clip, user=user)

    def _repack(
        self, state: QueryState, sighting: Sighting, chosen: list[tuple[Ranked, AttachedImage]], side: int
    ) -> Parcel:
        """A picture's words stay beside it, ahead of everything else."""
        shown, packer = [item for item, _ in chosen], state["packer"]
        is_page = {item.passage.kind == "page" for item in shown if state["bias"].locating}
        runners_up = [item for item in sighting.pictures if (item.passage.kind == "page") in is_page][:_RUNNERS_UP]
        leading = [replace(item, score=state["verdict"].relevant) for item in shown + runners_up]
        pictures = [(item.passage.picture or 0, image.clip) for item, image in chosen]
        if shown and not state["request"].policy.fill_budget:  # the surer that it holds the answer, the less text goes
            packer = replace(packer, share=packer.share * self._share_beside(shown[0], state["verdict"].picture))
        return packer(leading, Enclosures(sighting.remarks, pictures, side))

    def _share_beside(self, shown: Ranked, sure: float) -> float:
        if shown.passage.kind == "page":
            return 1 - self._weights.beside_page * sure
        return min(1.0, self._weights.beside_picture * (1 - sure) ** 2)

    def _refusal(self, state: QueryState, parcel: Parcel, images: list[AttachedImage]) -> str | None:
        request = state["request"]
        cost = reading_cost(self._parts.prices, request.reader, parcel.packed.tokens, images)
        return self._budgets.refusal(request, state["log"], cost)


def _is_photo(item: Ranked) -> bool:
    """Print needs all its pixels."""
    return item.passage.kind == "image" and item.passage.fidelity < 0.5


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
