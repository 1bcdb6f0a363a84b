"""A passage borrows score from what surrounds it, since an answer seldom repeats the words of its subject."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from proctor.routing.bias import Bias
from proctor.routing.scoring import Scores
from proctor.storage.records import ENTRY, Passage

_FROM_SESSION = 0.35
_FROM_BEFORE = 0.42  # an answer follows the turn that names its subject
_FROM_AFTER = 0.25
_ONE_FURTHER = 0.7
_WHOLE_EXCHANGE = 0.3  # a turn with its own question and answer leans on its neighbours this much less
_WITHIN_TURN = 0.35  # between a picture or file and what was said with it
_ASKED_FOR = 0.5  # how far a photo that is asked for closes the gap to the words it came with
_ENTRY = 0.45  # it has no neighbours, so it gets what a turn that stands alone would
_OWN_WORDS = 0.1  # the user's own statements are what memory is mostly asked about


def with_surroundings(scores: Scores, passages: Sequence[Passage], bias: Bias) -> Scores:
    spoken: dict[tuple[int, int], float] = defaultdict(float)
    shown: dict[int | None, float] = defaultdict(float)
    sessions: dict[int, float] = defaultdict(float)
    speakers: dict[int | None, set[str | None]] = defaultdict(set)
    for passage, score in zip(passages, scores.tolist(), strict=True):
        if passage.kind == "dialogue":
            spot = passage.session, passage.position or 0
            spoken[spot], sessions[passage.session] = max(score, spoken[spot]), max(score, sessions[passage.session])
            speakers[passage.turn].add(passage.speaker)
        elif passage.kind in ("image", "chart"):
            shown[passage.turn] = max(score, shown[passage.turn])

    def borrowed(passage: Passage, own: float) -> float:
        if passage.position is None:
            return _ENTRY * own * (ENTRY in passage.tags)
        near = [spoken.get((passage.session, passage.position + step), 0.0) for step in (-2, -1, 0, 1, 2)]
        if passage.kind != "dialogue":  # it has no session's talk to borrow from, so it stands in for that itself
            untold = max(0.0, near[2] - own) * _ASKED_FOR * (passage.kind == "image" and bias.image)
            return untold + _FROM_SESSION * (own + untold) + _WITHIN_TURN * near[2]
        before, after = max(near[1], _ONE_FURTHER * near[0]), max(near[3], _ONE_FURTHER * near[4])
        lean = _WHOLE_EXCHANGE if len(speakers[passage.turn]) > 1 else 1.0
        beside = max(lean * (_FROM_BEFORE * before + _FROM_AFTER * after), _WITHIN_TURN * shown[passage.turn])
        return _FROM_SESSION * sessions[passage.session] + beside + _OWN_WORDS * own * ("user" in passage.tags)

    return scores + np.fromiter(map(borrowed, passages, scores.tolist()), dtype=np.float64)
