"""Training the classifier of messages, on model-written ones and a sample of public ones."""

import json
import random
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from proctor.errors import InputError
from proctor.models.embedders import LocalEmbedder
from proctor.retrieval.intents import BUCKETS, ENCODER, PURPOSES, TRAITS, Classifier, grams_of
from proctor.storage.records import Vector
from proctor.text.stop_words import word_set

WRITTEN = Path(__file__).with_name("messages")

_FILES: dict[str, dict[str, float]] = {  # the labels of the files that are not named after a purpose
    "follow_up": {"recall": 0.6, "general": 0.15, "request": 0.1, "visual": 0.15, "follow_up": 1},
    "lasting": {"statement": 0.6, "request": 0.4, "lasting": 1},
    "wish": {"statement": 1, "wish": 1},
    "marks": {"visual": 0.6, "reading": 0.4},  # a chart's colours and places
    "passing": {"statement": 1},
}
_CLINC = {
    "small_talk": word_set("goodbye greeting maybe no thank_you yes"),
    "general": word_set(
        """are_you_a_bot calculator cancel change_volume date definition do_you_have_pets exchange_rate flip_coin
        fun_fact how_old_are_you meaning_of_life measurement_conversion next_song repeat roll_dice spelling tell_joke
        time timer timezone translate what_are_your_hobbies what_can_i_ask_you what_is_your_name where_are_you_from
        who_do_you_work_for who_made_you"""
    ),
    "request": word_set(
        """book_flight book_hotel car_rental cook_time directions food_last improve_credit_score
        ingredient_substitution international_visa meal_suggestion play_music recipe restaurant_reservation
        restaurant_suggestion travel_suggestion vaccines"""
    ),
}
# A persona's "where do you work?" becomes "where do I work?" and "where does Sam work?". "_" stands for a name.
_FIRST_PERSON = {"are you": "am I", "were you": "was I", "your": "my", "you": "I"}
_THIRD_PERSON = {
    "do you": "does _",
    "are you": "is _",
    "were you": "was _",
    "have you": "has _",
    "your": "_'s",
    "you": "_",
}
_PAST = {"is": "was", "are": "were", "does": "did", "do": "did", "the man": "_", "the woman": "_", "this": "that"}
_PRONOUN = re.compile(r"\b(?:he|she|they|his|her|their|them|it)\b", re.IGNORECASE)
_NAMES = ("Sam", "Priya", "Tom", "Mei", "Carlos", "Hannah", "Omar", "Julia", "Ben", "Aiko", "Marta", "Dev", "Ruth")
_GRAM_RATE, _GRAM_PRIOR = 1.0, 0.1
_WITHOUT_WORDS = 0.25  # the share of examples that teach the network to manage on vectors alone
_SHORT = 50  # characters
_SAMPLE = 600  # of each public source
_PUBLIC_WEIGHT = 0.5
_HIDDEN, _EPOCHS, _BATCH, _RATE, _DECAY, _DROPOUT = 128, 25, 64, 2e-3, 0.15, 0.35


@dataclass(frozen=True)
class Example:
    text: str
    labels: dict[str, float]
    source: str

    @property
    def words(self) -> str:
        return self.text.removeprefix("User: ")

    @property
    def known(self) -> list[bool]:
        """Which outputs it teaches. One with no labels only shows what a wish is not."""
        unknown = set() if self.labels else {*PURPOSES, "follow_up", "lasting"}
        if "follow_up" not in self.labels and _PRONOUN.search(self.text) and len(self.words) < _SHORT:
            unknown.add("follow_up")  # it may well be one, though it was not written as one
        return [name not in unknown for name in (*PURPOSES, *TRAITS)]


def fit_intents(public: Path | None, out: Path, written: Path = WRITTEN) -> dict[str, float]:
    """Write the weights. Returns accuracies on a tenth of the messages, which a first fit leaves out."""
    examples = [*_written(written), *_joined(written), *(_public(public) if public else ())]
    examples.sort(key=lambda one: zlib.crc32(one.words.encode()))  # both forms stay together
    vectors, split = LocalEmbedder(ENCODER).embed_passages([one.text for one in examples]), len(examples) // 10
    held_out = out.with_suffix(".held-out.npz")
    _save(held_out, _train(vectors[split:], examples[split:]))
    classifier, right = Classifier(LocalEmbedder(ENCODER), held_out), defaultdict[str, list[bool]](list)
    for example, vector in zip(examples[:split], vectors, strict=False):
        if example.source in ("joined", "other"):
            continue
        chances = vars(classifier.intent(vector, example.words))
        right[example.source].append(max(chances, key=chances.__getitem__) in example.labels)
        for trait in TRAITS:
            right[f"{trait}: {'found' if trait in example.labels else 'rightly not found'}"].append(
                (classifier.chance(trait, vector[np.newaxis], [example.words])[0] > 0.5) == (trait in example.labels)
            )
    held_out.unlink()
    _save(out, _train(vectors, examples))
    return {name: float(np.mean(outcomes)) for name, outcomes in sorted(right.items())}


def _save(path: Path, layers: list[Vector]) -> None:
    np.savez_compressed(path, *(layer.astype(np.float16) for layer in layers))


def _train(vectors: Vector, examples: list[Example]) -> list[Vector]:
    """One hidden layer, by AdamW with dropout: cross-entropy on the purposes, and a logistic loss on each trait."""
    from scipy.sparse import csr_array

    chance, mean = np.random.default_rng(0), vectors.mean(axis=0)
    scale = float((vectors - mean).std())
    inputs = (vectors - mean) / scale
    targets = np.array([[one.labels.get(name, 0.0) for name in (*PURPOSES, *TRAITS)] for one in examples])
    weights = np.array([[1.0 if one.source in ("written", "joined") else _PUBLIC_WEIGHT] for one in examples])
    weights = weights * [one.known for one in examples]
    grams = [grams_of(one.words) for one in examples]
    sizes = np.array(list(map(len, grams)))
    bags = csr_array(
        (np.repeat(sizes**-0.5, sizes), np.concatenate(grams), np.cumsum([0, *sizes])), (len(grams), BUCKETS)
    )
    by_gram: Any = np.zeros((BUCKETS, targets.shape[1]))
    gram_squares = np.full((BUCKETS, 1), _GRAM_PRIOR)
    shapes = (inputs.shape[1], _HIDDEN), (_HIDDEN,), (_HIDDEN, targets.shape[1]), (targets.shape[1],)
    layers: list[Any] = [chance.normal(0, 0.03, shape) for shape in shapes]
    means, squares = [np.zeros(shape) for shape in shapes], [np.zeros(shape) for shape in shapes]
    batches = [rows for _ in range(_EPOCHS) for rows in _shuffled(len(inputs), chance)]
    for step, rows in enumerate(batches, 1):
        seen = inputs[rows] * (chance.random((len(rows), inputs.shape[1])) > _DROPOUT) / (1 - _DROPOUT)
        gate = (chance.random((len(rows), _HIDDEN)) > _DROPOUT) / (1 - _DROPOUT) * (seen @ layers[0] + layers[1] > 0)
        hidden = (seen @ layers[0] + layers[1]) * gate
        bag = bags[rows].multiply(chance.random((len(rows), 1)) > _WITHOUT_WORDS).tocsr()
        error = (_chances(hidden @ layers[2] + layers[3] + bag @ by_gram) - targets[rows]) * weights[rows]
        touched = np.unique(bag.indices)
        step_of_grams = bag[:, touched].T @ error
        gram_squares[touched] += (step_of_grams**2).sum(axis=1, keepdims=True)
        by_gram[touched] -= _GRAM_RATE * step_of_grams / np.sqrt(gram_squares[touched])  # AdaGrad
        error /= len(rows)
        back = error @ layers[2].T * gate
        gradients = seen.T @ back, back.sum(axis=0), hidden.T @ error, error.sum(axis=0)
        rate = _RATE * (1 - step / len(batches))
        for layer, first, second, gradient in zip(layers, means, squares, gradients, strict=True):
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 - second)
            layer -= rate * (first / (np.sqrt(second) + 1e-8) + _DECAY * layer)
    return [layers[0] / scale, layers[1] - mean @ layers[0] / scale, layers[2], layers[3], by_gram]


def _shuffled(count: int, chance: np.random.Generator) -> list[Any]:
    return np.array_split(chance.permutation(count), -(-count // _BATCH))


def _chances(logits: Any) -> Any:
    purposes, traits = np.split(logits, [len(PURPOSES)], axis=1)
    odds = np.exp(purposes - purposes.max(axis=1, keepdims=True))
    return np.hstack([odds / odds.sum(axis=1, keepdims=True), 1 / (1 + np.exp(-traits))])


def _written(folder: Path) -> Iterator[Example]:
    for path in sorted(folder.glob("*.txt")):
        labels = _FILES.get(path.stem, {path.stem: 1.0})
        for line in path.read_text(encoding="utf-8").splitlines():
            yield Example(line, labels, "written")
            if path.stem in ("lasting", "wish", "passing", "request", "general", "small_talk", "recall", "advice"):
                yield Example(f"User: {line}", labels, "written")  # as a stored passage has it


def _joined(folder: Path) -> Iterator[Example]:
    """People tell something in passing while they ask for something else. These are left out of the accuracies."""
    chance, lines = random.Random(0), {path.stem: path.read_text("utf-8").splitlines() for path in folder.glob("*.txt")}
    asked = [line for name in ("request", "general") for line in lines.get(name, ()) if len(line) < _SHORT]
    for name in ("lasting", "wish", "passing"):
        told = [line for line in lines.get(name, ()) if len(line) < 2 * _SHORT]
        labels = {trait: 1.0 for trait in TRAITS if trait == name} | {"statement": 0.5, "request": 0.5}
        for line in told if asked else ():
            joined = chance.choice([". ", " btw ", ", "]).join([line.rstrip("."), chance.choice(asked)])
            yield Example(f"User: {joined}", labels, "joined")


def _public(folder: Path) -> Iterator[Example]:
    chance = random.Random(0)

    def sample(texts: list[str], labels: dict[str, float], source: str) -> Iterator[Example]:
        distinct = sorted(set(texts))
        return (Example(text, labels, source) for text in chance.sample(distinct, min(len(distinct), _SAMPLE)))

    def swapped(text: str, swaps: dict[str, str]) -> str:
        text = re.sub(rf"(?i)\b(?:{'|'.join(swaps)})\b", lambda found: swaps[found[0].lower()], text)
        return text.replace("_", chance.choice(_NAMES))

    errands = _rows(folder, "assistant_messages")
    for purpose, intents in _CLINC.items():
        yield from sample([row["text"] for row in errands if row["intent"] in intents], {purpose: 1}, "CLINC150")
    on_photos = [swapped(row["question"], _PAST) for row in _rows(folder, "photo_questions")]
    yield from sample(on_photos, {"visual": 1}, "VQA v2")
    things = [row["answer"] for row in _rows(folder, "photo_questions") if len(row["answer"]) > 3]
    yield from sample(things, {"recall": 0.7, "general": 0.3}, "keywords")  # as typed into a search box
    on_tables = [asked["question"] for row in _rows(folder, "table_questions") for asked in row["questions"]]
    yield from sample(on_tables, {"reading": 1}, "TAT-QA")
    chats = _rows(folder, "persona_chats")
    facts = [f"User: {fact}" for row in chats for persona in row["personas"] for fact in persona]
    yield from sample(facts, {"statement": 1, "lasting": 1}, "Synthetic-Persona-Chat")
    others = [turn.partition(": ")[2] for row in chats for turn in row["turns"]]
    for texts in (others[::2], others[1::2], [row["text"] for row in errands], on_tables):
        yield from sample([f"User: {text}" for text in texts], {}, "other")
    said = (one for row in chats for turn in row["turns"] for one in re.split(r"(?<=[.!?]) ", turn.partition(": ")[2]))
    asked = [one for one in said if re.match(r"Wh.*\byour?\b.*\?$", one) and len(one.split()) > 4]
    pronouns = [
        {"do you": f"does {one}", "are you": f"is {one}", "your": own, "you": one}
        for one, own in (("he", "his"), ("she", "her"))
    ]
    leaning = [swapped(one, chance.choice([*pronouns, {"your": "their", "you": "they"}])) for one in asked[::8]]
    yield from sample(
        [one for one in leaning if len(one) < _SHORT], {"recall": 1, "follow_up": 1}, "Synthetic-Persona-Chat"
    )
    asked = [swapped(one, chance.choice([_FIRST_PERSON, _THIRD_PERSON])) for one in asked]
    yield from sample(asked, {"recall": 0.85, "gather": 0.15}, "Synthetic-Persona-Chat")


def _rows(folder: Path, name: str) -> list[dict[str, Any]]:
    path = folder / f"{name}.jsonl"
    if not path.is_file():
        raise InputError(f"{path} is missing. docs/benchmarking.md says how to lay out the training sets.")
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
