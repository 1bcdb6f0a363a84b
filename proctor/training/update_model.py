"""Trains the update model: `python -m proctor.training.update_model DATA`. Train the statement classifier first."""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import typer
from sklearn.neural_network import MLPClassifier

from proctor.models.embedders import resolve_embedder
from proctor.storage.embedder import identity_of
from proctor.text.statements.clauses import content_words, read_clauses
from proctor.text.statements.signs import signs_of
from proctor.text.statements.updates import WEIGHTS, likeness

_WRITTEN = Path(__file__).with_name("update_examples.txt")
_SHUFFLED, _CHATS, _PAIRS_A_CHAT = 2_500, 250, 8
_NETWORKS, _HIDDEN, _STIFFNESS = 3, 24, 2.5
_BY_WORDS_ALONE = 0.3  # the weight of each pair's copy for an embedder that only matches words


@dataclass(frozen=True)
class Pair:
    old: str
    new: str
    is_update: bool
    follows: bool = False
    weight: float = 1.0


def train(data: Path, out: Path = WEIGHTS) -> None:
    """DATA is a folder with persona_chats.jsonl."""
    rng, written = random.Random(0), list(_written())
    pairs = [*written, *_shuffled(written, rng), *_from_chats(data, rng)]
    embedder, texts = resolve_embedder(None), sorted({text for pair in pairs for text in (pair.old, pair.new)})
    vectors = dict(zip(texts, embedder.embed_passages([f"User: {text}" for text in texts]), strict=True))
    unrelated = np.array(identity_of(embedder)["probe"], dtype=np.float32)
    rows = [
        (list(signs.values()), pair.is_update, pair.weight * weight)
        for pair in pairs
        for alike, weight in [
            (likeness(vectors[pair.old], vectors[pair.new], unrelated), 1.0),
            (_word_cosine(pair), _BY_WORDS_ALONE),
        ]
        if (signs := _closest(pair, alike))
    ]
    signs_, truths, weights = map(np.array, zip(*rows, strict=True))
    networks = [
        MLPClassifier((_HIDDEN,), alpha=_STIFFNESS, solver="lbfgs", max_iter=3_000, tol=1e-3, random_state=seed).fit(
            signs_, truths, sample_weight=weights
        )
        for seed in range(_NETWORKS)
    ]
    np.savez_compressed(  # side by side they are one network, whose logit is the mean of theirs
        out,
        inner=np.hstack([network.coefs_[0] for network in networks]).astype(np.float32),
        inner_biases=np.hstack([network.intercepts_[0] for network in networks]).astype(np.float32),
        outer=np.hstack([network.coefs_[1][:, 0] / _NETWORKS for network in networks]).astype(np.float32),
        bias=np.mean([network.intercepts_[1] for network in networks], dtype=np.float32),
    )


def _closest(pair: Pair, alike: float) -> dict[str, float] | None:
    """The signs of the two clauses that the label is most likely to be about."""
    later = read_clauses(pair.new)
    nearby = max((clause.change for clause in later), default=0.0)
    stated = ((new, old) for new in later for old in read_clauses(pair.old) if not new.asks and not old.asks)
    signs = (signs_of(new, old, alike, follows=pair.follows, change_nearby=nearby) for new, old in stated)
    return max(signs, key=lambda of: of["change"] + of["share of old words"] + of["shared topic"], default=None)


def _word_cosine(pair: Pair) -> float:
    old, new = set(content_words(pair.old)), set(content_words(pair.new))
    return float(len(old & new) / max(len(old) * len(new), 1) ** 0.5)


def _written() -> Iterator[Pair]:
    is_update = False
    for line in _WRITTEN.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            is_update = line == "[updates]"
        elif line and not line.startswith("#"):
            old, new = line.split(" | ")
            yield Pair(old, new.removeprefix("+ "), is_update, follows=new.startswith("+ "))


def _shuffled(written: Sequence[Pair], rng: random.Random) -> Iterator[Pair]:
    """Halves of different pairs, but for those that may make an update by chance."""
    for _ in range(_SHUFFLED):
        one, other = rng.sample(written, 2)
        pair = Pair(one.old, other.new, is_update=False, follows=rng.random() < 0.1, weight=0.3)
        if (signs := _closest(pair, 0.0)) and not signs["shared single topic"] and not signs["shared words"]:
            yield pair


def _from_chats(data: Path, rng: random.Random) -> Iterator[Pair]:
    """A persona stays the same throughout its chat, however often it returns to a subject."""
    for line in (data / "persona_chats.jsonl").read_text(encoding="utf-8").splitlines()[:_CHATS]:
        turns = [turn.partition(": ")[2] for turn in json.loads(line)["turns"] if turn.startswith("User 1")]
        said = [clause.text.strip() for turn in turns for clause in read_clauses(turn) if not clause.asks]
        pairs = [Pair(old, new, False, weight=0.3) for place, new in enumerate(said) for old in said[:place]]
        related = [pair for pair in pairs if _word_cosine(pair) > 0]
        yield from rng.sample(related, min(_PAIRS_A_CHAT, len(related)))


if __name__ == "__main__":
    typer.run(train)
