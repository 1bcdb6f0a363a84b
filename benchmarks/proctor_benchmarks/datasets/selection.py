"""Which questions a run asks, and in what order."""

import random
import zlib
from collections.abc import Sequence
from typing import Literal

from proctor_benchmarks.cases import Case, Question

Split = Literal["tune", "check", "all"]
Asked = tuple[Case, Question]


def select(cases: Sequence[Case], *, split: Split, limit: int | None, seed: int, unlabelled: bool) -> list[Asked]:
    """Questions in a seeded order. `limit` keeps each type in proportion, and at least one of each if it can.

    Questions with no labelled evidence say nothing of retrieval, and are kept only if `unlabelled`.
    """
    asked = [
        (case, question)
        for case in cases
        for question in case.questions
        if (unlabelled or question.has_evidence) and split in ("all", split_of(question))
    ]
    # Files list questions by type, which would mislead a system that calibrates on recent ones.
    random.Random(seed).shuffle(asked)
    if limit is None:
        return asked
    by_type: dict[str, list[int]] = {}
    for place, (_, question) in enumerate(asked):
        by_type.setdefault(question.type, []).append(place)
    depth = {place: rank / len(places) for places in by_type.values() for rank, place in enumerate(places)}
    return [asked[place] for place in sorted(sorted(depth, key=depth.__getitem__)[:limit])]


def split_of(question: Question) -> Split:
    return "check" if zlib.crc32(question.query.text.encode(errors="replace")) % 2 else "tune"
