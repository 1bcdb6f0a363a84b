"""How well the band of a stored note that shows a passage matches a question, by late interaction."""

from collections.abc import Sequence

from proctor.models.encoders import VisualEncoder
from proctor.models.vectors import late_interaction
from proctor.storage.records import Passage
from proctor.storage.store import Store
from proctor.visual.notes import Note
from proctor.visual.search import about_the_median

LEAST_ALIGN = 0.9  # clean pages score above 0.95 with the shipped adapter
_BAND = 850  # characters


def band_standings(
    store: Store, encoder: VisualEncoder, question: str, passages: Sequence[Passage]
) -> dict[int, float]:
    """From -1 to 1, by passage key, for one owner's passages. The encoder runs only if a note of theirs has vectors."""
    if not passages:
        return {}
    owner = passages[0].owner
    shown_on = store.notes.holding(owner, {passage.turn or 0 for passage in passages})
    encoded = store.pictures.vectors(set(shown_on.values()), encoder.name)
    encoded = {key: found for key, found in encoded.items() if found[1] >= LEAST_ALIGN}
    if not encoded:
        return {}
    texts = {key: Note(**note.surrogate).text for key, note in store.pictures.get(owner, encoded).items()}
    query, scores = encoder.encode_query(question), {}
    for passage in passages:
        note, words = shown_on.get(passage.turn or 0, 0), " ".join(passage.text.partition(": ")[2].split())
        if note in texts and (start := texts[note].find(words)) >= 0:
            vectors, align = encoded[note]  # in reading order, so a share of the text is the same share of them
            first = max(0, start + len(words) // 2 - _BAND // 2) * len(vectors) // len(texts[note])
            band = vectors[first : first + max(1, _BAND * len(vectors) // len(texts[note]))]
            scores[passage.key] = float(late_interaction(query, [band], [align])[0])
    return about_the_median(scores)
