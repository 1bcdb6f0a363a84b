"""Choosing the pictures and pages to attach, by their surrogates' rank and by how they look."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from proctor.errors import ModelError
from proctor.ingest.files import Attachment
from proctor.ingest.images import open_image
from proctor.routing.question import Question
from proctor.routing.rerank import Ranked
from proctor.routing.retrieval import admits
from proctor.storage.index.protocol import Scope
from proctor.storage.records import Owner, Passage, Vector
from proctor.storage.store import Store
from proctor.visual.encoders import VisualEncoder
from proctor.visual.maxsim import max_sim

_CANDIDATES = 20
V = dict(image=0.5, other=0.15)
_SAME_SCENE = 0.95  # cosine of two pictures' vectors
_SIMILAR_SCENE = 0.75


@dataclass
class Sighting:
    """Pictures, best first, each as its first passage."""

    pictures: list[Ranked] = field(default_factory=list)
    remark: str = ""  # for the reader: how the question's own image compares
    warnings: list[str] = field(default_factory=list)


class VisualSearch:
    def __init__(self, store: Store, encoder: VisualEncoder) -> None:
        self._store, self._encoder = store, encoder

    def by_words(self, question: Question, ranked: Sequence[Ranked], owner: Owner, scope: Scope) -> Sighting:
        best: dict[int, Ranked] = {}
        for item in ranked:
            if item.passage.picture is not None:
                best.setdefault(item.passage.picture, item)
        candidates = dict(list(best.items())[:_CANDIDATES])
        if len(candidates) == 1 and owner.passages <= len(ranked):  # the only picture there is
            return Sighting(list(candidates.values()))
        text = " ".join([*question.thread[-2:] * question.is_follow_up, question.search_text])
        try:
            query = self._encoder.encode_query(text)
        except ModelError as error:
            return Sighting(list(candidates.values()), warnings=[f"Pictures were ranked by their text alone. {error}"])
        for key, passage in self._nearest(query, owner, scope).items():
            candidates.setdefault(key, best.get(key, Ranked(passage, 0.0)))
        looks = self._scores(query, list(candidates))
        fused = [replace(item, score=item.score + _bonus(item, looks)) for item in candidates.values()]
        sighting = Sighting(sorted(fused, key=lambda item: (not item.named, -item.score)))
        if waiting := sum(key not in looks and item.passage.fidelity < 1 for key, item in candidates.items()):
            sighting.warnings.append(f"{waiting} picture(s) have no visual vectors yet and were ranked by their text.")
        return sighting

    def by_images(self, images: Sequence[Attachment], owner: Owner, scope: Scope) -> Sighting:
        """For each of the question's own images, the stored picture that is most like it, if one is at all."""
        sighting, remarks = Sighting(), []
        for number, image in enumerate(images, 1):
            try:
                match = self._same_file(image, owner, scope) or self._look_alike(image, owner, scope)
            except ModelError as error:
                sighting.warnings.append(f"The question's image was compared by its bytes alone. {error}")
                continue
            subject = "The question's image" if len(images) == 1 else f"The question's image {number}"
            if match is None:
                remarks.append(f"{subject} matches no remembered picture.")
                continue
            sighting.pictures.append(match)
            likeness = "is the same as" if match.score >= _SAME_SCENE else "is not the same as, but resembles,"
            name = " ".join((match.passage.name or "").split())
            remarks.append(f"{subject} {likeness} {name}, shared on {match.passage.at.date()}.")
        sighting.remark = " ".join(remarks)
        return sighting

    def _same_file(self, image: Attachment, owner: Owner, scope: Scope) -> Ranked | None:
        same = self._store.passages.of_pictures(owner.key, self._store.pictures.with_digest(owner.key, image.digest), 1)
        return next((Ranked(passage, 1.0) for passage in same if admits(scope, passage)), None)

    def _look_alike(self, image: Attachment, owner: Owner, scope: Scope) -> Ranked | None:
        query = self._encoder.encode_images([open_image(image.data, self._encoder.side)])[0][:1]
        nearest = self._nearest(query, owner, scope)
        alike = [Ranked(nearest[key], score) for key, score in self._scores(query, list(nearest)).items()]
        return max((item for item in alike if item.score >= _SIMILAR_SCENE), key=lambda item: item.score, default=None)

    def _nearest(self, query: Vector, owner: Owner, scope: Scope) -> dict[int, Passage]:
        keys = self._store.index.search_visual(owner, query, replace(scope, encoder=self._encoder.name), _CANDIDATES)
        return {passage.picture: passage for passage in self._store.passages.by_key(owner.key, keys) if passage.picture}

    def _scores(self, query: Vector, keys: list[int]) -> dict[int, float]:
        vectors = self._store.pictures.vectors(keys, self._encoder.name)
        return dict(zip(vectors, max_sim(query, list(vectors.values())).tolist(), strict=True))


def _bonus(item: Ranked, looks: dict[int, float]) -> float:
    """A picture with no vector gets the middle of the scale, so that it neither gains nor loses."""
    scores = np.array(list(looks.values()))
    if item.passage.picture not in looks or np.ptp(scores) == 0:
        return 0.0
    middle = np.median(scores)
    standing = (looks[item.passage.picture] - middle) / max(scores.max() - middle, middle - scores.min())
    return float(standing) * V["image" if item.passage.kind == "image" else "other"]
