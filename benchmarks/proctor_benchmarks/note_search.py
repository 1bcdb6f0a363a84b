"""How well an encoder finds the note that answers a question, beside searching the same notes' text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from proctor.errors import InputError
from proctor.models.colglyph.adapter import Shape
from proctor.models.colglyph.encoder import ColGlyphEncoder
from proctor.models.embedders import Embedder, resolve_embedder
from proctor.models.siglip import SiglipEncoder
from proctor.models.torch_backend import Source, load
from proctor.models.vectors import align, late_interaction, max_sim
from proctor.text.terms import words
from proctor.visual.typesetter import Typesetter
from proctor_benchmarks.cases import Case

NOTES = 60
_LONGEST_NOTE = 850  # whole turns up to this come to about 750 characters

Scores = NDArray[np.floating]
"""A row for each question, and a column for each note."""


@dataclass(frozen=True)
class Shelf:
    """The first notes of one history, and the questions whose evidence is all in them."""

    notes: list[str]
    questions: list[str]
    answers: list[set[int]]

    def images(self) -> list[Image.Image]:
        typesetter = Typesetter()
        return [typesetter.draw(typesetter.wrap(note)) for note in self.notes]


@dataclass(frozen=True)
class Found:
    method: str
    rank_1: float
    rank_5: float
    questions: int


def _shelf_of(case: Case) -> Shelf:
    notes, places = [""], {}
    for turn in case.turns:
        said = " ".join(f"{message.speaker or message.role.capitalize()}: {message.text}" for message in turn.messages)
        if notes[-1] and len(notes[-1]) + len(said) > _LONGEST_NOTE:
            if len(notes) == NOTES:
                break
            notes.append("")
        notes[-1] += f" | {said}" if notes[-1] else said
        places[turn.id] = len(notes) - 1
    asked = [question for question in case.questions if question.turns and places.keys() >= set(question.turns)]
    return Shelf(notes, [q.query.text for q in asked], [{places[turn] for turn in q.turns} for q in asked])


def compare(cases: Sequence[Case], adapter: Path, *, baselines: bool) -> Iterator[Found]:
    if not (shelves := [shelf for shelf in map(_shelf_of, cases) if shelf.questions]):
        raise InputError("No question has its evidence in a history's first notes. Use a suite with labelled turns.")
    yield from _found(shelves, partial(_by_colglyph, "ColGlyph", ColGlyphEncoder(adapter)))
    if baselines:
        with TemporaryDirectory() as folder:
            yield from _found(
                shelves, partial(_by_colglyph, "untrained", _untrained(Shape.read(adapter), Path(folder)))
            )
        yield from _found(shelves, partial(_by_pixels, SiglipEncoder()))
        yield from _found(shelves, partial(_by_text, resolve_embedder(None)))


def _found(shelves: Sequence[Shelf], method: Callable[[Shelf], dict[str, Scores]]) -> Iterator[Found]:
    ranks: dict[str, list[int]] = {}
    for shelf in shelves:
        for name, scores in method(shelf).items():
            ranks.setdefault(name, []).extend(map(_rank, scores, shelf.answers))
    for name, found in ranks.items():
        yield Found(name, fmean(rank == 1 for rank in found), fmean(rank <= 5 for rank in found), len(found))


def _by_colglyph(name: str, encoder: ColGlyphEncoder, shelf: Shelf) -> dict[str, Scores]:
    seen = encoder.encode_images(shelf.images())
    aligns = [align(encoder.encode_text(note), image) for note, image in zip(shelf.notes, seen, strict=True)]
    queries = [encoder.encode_query(question) for question in shelf.questions]
    return {
        name: np.array([late_interaction(query, seen, aligns) for query in queries]),
        f"{name}, no Align": np.array([max_sim(query, seen) for query in queries]),
    }


def _by_pixels(encoder: SiglipEncoder, shelf: Shelf) -> dict[str, Scores]:
    seen = encoder.encode_images(shelf.images())
    return {"SigLIP": np.array([max_sim(encoder.encode_query(question), seen) for question in shelf.questions])}


def _by_text(embedder: Embedder, shelf: Shelf) -> dict[str, Scores]:
    import bm25s

    index = bm25s.BM25()
    index.index([list(words(note)) for note in shelf.notes], show_progress=False)
    queries = np.array([embedder.embed_query(question) for question in shelf.questions])
    return {
        "BM25 on the text": np.array([index.get_scores([*words(question)] or [""]) for question in shelf.questions]),
        f"{embedder.name} on the text": queries @ embedder.embed_passages(shelf.notes).T,
    }


def _untrained(shape: Shape, folder: Path) -> ColGlyphEncoder:
    """The backbone as it is before training, with a seeded random projection."""
    import torch

    from proctor.models.colglyph.network import Network

    def write(source: Source) -> None:
        torch.manual_seed(0)
        Network(source, shape).save_adapter(folder)

    load(shape.backbone, write)
    return ColGlyphEncoder(folder)


def _rank(scores: Scores, answers: set[int]) -> int:
    """Of the best note that answers. A tie counts against it."""
    best = max(scores[note] for note in answers)
    return 1 + sum(score >= best for note, score in enumerate(scores) if note not in answers)
