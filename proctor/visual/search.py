"""Choosing the pictures and pages to attach, by their surrogates' rank and by how they look."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from proctor.errors import ModelError
from proctor.ingest.files import Attachment
from proctor.ingest.images import open_image
from proctor.models.encoders import Encoders, VisualEncoder
from proctor.models.siglip import SiglipEncoder
from proctor.models.vectors import late_interaction
from proctor.retrieval.matching import Query
from proctor.retrieval.pictures import picture_features, pictures_among, rank_pictures, talk_around
from proctor.retrieval.question import Question
from proctor.retrieval.ranking import Features, Ranked, Weights
from proctor.retrieval.recipes import Remark
from proctor.retrieval.search import Source
from proctor.retrieval.withholding import is_secret
from proctor.storage.records import Passage, Vector
from proctor.storage.store import Store
from proctor.text.stop_words import STOP_WORDS

_CANDIDATES = 20
_SAME_SCENE = 0.95  # cosine of two pictures' vectors
_SIMILAR_SCENE = 0.75
_SHOWS_IT = 0.08  # cosine of words and a picture; SigLIP gives unrelated ones less
_COSINE_SPREAD = 0.1  # about how far a picture that matches stands above the median, by SigLIP
_OTHER_ENCODER = 0.25  # the most that any other counts for, since its scale is unknown
_ENOUGH_WORDS = 0.4


@dataclass
class Sighting:
    """Pictures, best first, each as one of its passages."""

    pictures: list[Ranked] = field(default_factory=list)
    has_looked: bool = False  # or they are ranked by text alone
    likeness: dict[int, float] = field(default_factory=dict)  # each one's standing by its pixels, from about -1 to 1
    cosines: dict[int, float] = field(default_factory=dict)  # with the words; only SigLIP's, whose scale is known
    candidates: list[Ranked] = field(default_factory=list)  # the rows of `features`
    features: Features = field(default_factory=dict)
    remarks: list[Remark] = field(default_factory=list)  # for the reader: how the question's own images compare
    warnings: list[str] = field(default_factory=list)

    def matching(self, query: Query, ranked: Sequence[Ranked]) -> "Sighting":
        """Only the pictures that are named, look like the words, or have or were sent with enough of them."""

        def matches(item: Ranked) -> bool:
            shown = item.passage
            own = [one for one in ranked if one.passage.picture == shown.picture] + talk_around(shown, ranked, 0)
            is_alike = self.cosines.get(shown.picture or 0, 0.0) >= _SHOWS_IT
            return item.named or is_alike or query.coverage([one.passage for one in own]) >= _ENOUGH_WORDS

        return replace(self, pictures=list(filter(matches, self.pictures)))


class VisualSearch:
    def __init__(self, store: Store, encoders: Encoders, weights: Weights) -> None:
        self._store, self._encoders, self._weights = store, encoders, weights

    def by_text(self, ranked: Sequence[Ranked]) -> Sighting:
        """It runs no model."""
        return self._ranked(Sighting(candidates=pictures_among(ranked)), ranked)

    def by_words(self, question: Question, ranked: Sequence[Ranked], sources: Sequence[Source]) -> Sighting:
        """The message is compared with the pixels too, which may find a picture that its text did not."""
        candidates = {item.passage.picture or 0: item for item in pictures_among(ranked)}
        sighting, text = Sighting(has_looked=True), question.with_thread
        kinds = {kind for source in sources for kind in self._store.pictures.kinds(source.owner.key)}
        for encoder in {self._encoders.of(kind).name: self._encoders.of(kind) for kind in sorted(kinds)}.values():
            try:
                query = encoder.encode_query(_subject(text) if isinstance(encoder, SiglipEncoder) else text)
            except ModelError as error:
                sighting.warnings.append(f"Pictures were ranked by their text alone. {error}")
                continue
            nearest = self._nearest(encoder, query, sources)
            unseen = [key for key in nearest if key not in candidates]
            texts = (one for source in sources for one in self._store.passages.of_pictures(source.owner.key, unseen))
            secret = {passage.picture for passage in texts if is_secret(passage)}  # a likeness is no reason to send one
            candidates |= {key: Ranked(nearest[key], 0.0) for key in unseen if key not in secret}
            scores = self._scores(encoder, query, list(candidates))
            if isinstance(encoder, SiglipEncoder):
                sighting.cosines |= scores
                sighting.likeness |= about_the_median(scores, _COSINE_SPREAD)
            else:
                sighting.likeness |= {key: _OTHER_ENCODER * it for key, it in about_the_median(scores).items()}
        waiting = sum(key not in sighting.likeness and item.passage.fidelity < 1 for key, item in candidates.items())
        if waiting and not sighting.warnings:
            sighting.warnings.append(f"{waiting} picture(s) have no visual vectors yet and were ranked by their text.")
        return self._ranked(replace(sighting, candidates=list(candidates.values())), ranked)

    def by_images(self, images: Sequence[Attachment], sources: Sequence[Source]) -> Sighting:
        """For each of the question's own images, the stored picture that is most like it, if one is at all."""
        sighting = Sighting()
        for number, image in enumerate(images, len(images) > 1):
            try:
                match = self._same_file(image, sources) or self._look_alike(image, sources)
            except ModelError as error:
                sighting.warnings.append(f"The question's image was compared by its bytes alone. {error}")
                continue
            if match is None:
                sighting.remarks.append(Remark("unmatched", image=number))
            else:
                sighting.pictures.append(match)
                sighting.remarks.append(
                    Remark("same" if match.score >= _SAME_SCENE else "similar", match.passage, number)
                )
        return sighting

    def _same_file(self, image: Attachment, sources: Sequence[Source]) -> Ranked | None:
        for source in sources:
            copies = self._store.pictures.with_digest(source.owner.key, image.digest)
            for passage in filter(source.scope.admits, self._store.passages.of_pictures(source.owner.key, copies, 1)):
                return Ranked(passage, 1.0)
        return None

    def _look_alike(self, image: Attachment, sources: Sequence[Source]) -> Ranked | None:
        encoder = self._encoders.photo
        [query] = encoder.encode_images([open_image(image.data, encoder.side)])
        query = query[:1] if isinstance(encoder, SiglipEncoder) else query  # a small copy has no tiles to match
        nearest = self._nearest(encoder, query, sources)
        found = self._store.pictures.vectors(list(nearest), encoder.name)
        scores = late_interaction(query, [vectors for vectors, _ in found.values()], [1.0] * len(found)) / len(query)
        alike = [Ranked(nearest[key], score) for key, score in zip(found, scores.tolist(), strict=True)]
        return max((item for item in alike if item.score >= _SIMILAR_SCENE), key=lambda item: item.score, default=None)

    def _nearest(self, encoder: VisualEncoder, query: Vector, sources: Sequence[Source]) -> dict[int, Passage]:
        found: list[Passage] = []
        for owner, scope in ((source.owner, source.scope) for source in sources):
            among = replace(scope, tags=scope.tags or ("image", "chart", "document"), encoder=encoder.name)
            keys = self._store.index.search_visual(owner, query, among, _CANDIDATES)
            found += self._store.passages.by_key(owner.key, keys)
        return {passage.picture: passage for passage in found if passage.picture}

    def _scores(self, encoder: VisualEncoder, query: Vector, keys: list[int]) -> dict[int, float]:
        """A single vector meets the whole picture alone: the best of its tiles chooses worse."""
        found = self._store.pictures.vectors(keys, encoder.name)
        seen = [vectors[:1] if len(query) == 1 else vectors for vectors, _ in found.values()]
        return dict(zip(found, late_interaction(query, seen, [fit for _, fit in found.values()]).tolist(), strict=True))

    def _ranked(self, sighting: Sighting, ranked: Sequence[Ranked]) -> Sighting:
        if not sighting.candidates:
            return sighting
        features = picture_features(sighting.candidates, ranked, sighting.likeness)
        return replace(
            sighting, features=features, pictures=rank_pictures(sighting.candidates, features, self._weights)
        )


def _subject(question: str) -> str:
    """SigLIP learnt from captions, so the grammar of a question only misleads it."""
    kept = [word for word in re.findall(r"[\w']+", question.lower()) if word.partition("'")[0] not in STOP_WORDS]
    return " ".join(kept) or question


def about_the_median(scores: Mapping[int, float], spread: float | None = None) -> dict[int, float]:
    """So that what has no vectors neither gains nor loses. From -1 to 1, unless the `spread` is known."""
    if not scores:
        return {}
    middle = float(np.median(list(scores.values())))
    spread = spread or max(abs(score - middle) for score in scores.values()) or 1.0
    return {key: (score - middle) / spread for key, score in scores.items()}
