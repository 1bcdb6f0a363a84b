"""The note for one question: the best of the conversation that did not fit the budget, drawn on a single page."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from proctor.ingest.images import encode_image
from proctor.models.chat import EncodedImage
from proctor.retrieval.exchanges import Exchanges
from proctor.retrieval.quotes import order_said, speaker_label
from proctor.retrieval.ranking import Ranked
from proctor.storage.records import ENTRY, Passage, SpokenTurn
from proctor.visual.notes import Note, can_be_drawn, pack_pages
from proctor.visual.typesetter import Typesetter

_PAGE_CHARACTERS = 9_200
_LEAD_IN = 14  # characters, for a message's mark and date


@dataclass(frozen=True)
class Overflow:
    passages: list[Passage]  # best first
    note: Note

    def draw(self, typesetter: Typesetter) -> EncodedImage:
        page = typesetter.draw(self.note.lines)
        return EncodedImage(*encode_image(page), page.size)


def drawable(item: Ranked) -> bool:
    """What was said or filed."""
    return item.passage.kind == "dialogue" or ENTRY in item.passage.tags


def compose_note(
    ranked: Sequence[Ranked], secret: Collection[int], typesetter: Typesetter, share: float = 1.0
) -> Overflow | None:
    """As many of the best passages as this share of a page holds. `secret` has the keys of those not to be drawn."""
    exchanges, room = Exchanges(item.passage for item in ranked), share * _PAGE_CHARACTERS
    groups: list[list[Passage]] = []
    taken = set(secret)
    for item in ranked:
        group = exchanges.of(item.passage)
        if all(one.key not in taken and can_be_drawn(_spoken(one), typesetter) for one in group):
            if (room := room - sum(len(one.text) + _LEAD_IN for one in group)) < 0:
                break
            groups.append(group)
            taken.update(one.key for one in group)
    while groups:
        overflow, *rest = set_out([passage for group in groups for passage in group], typesetter)
        if not rest:
            return overflow
        del groups[-len(rest[0].note.turns) :]
    return None


def set_out(passages: list[Passage], typesetter: Typesetter) -> list[Overflow]:
    """The pages that these passages take, in the order in which they were said."""
    in_order = sorted(passages, key=order_said)
    pages = ((note, {turn.key for turn in turns}) for note, turns in pack_pages(map(_spoken, in_order), typesetter))
    return [Overflow([passage for passage in passages if passage.key in keys], note) for note, keys in pages]


def _spoken(passage: Passage) -> SpokenTurn:
    text = (speaker_label(passage) or "(entry) ") + passage.words
    return SpokenTurn(passage.key, passage.turn_id or "", passage.session, passage.position or 0, passage.at, text)
