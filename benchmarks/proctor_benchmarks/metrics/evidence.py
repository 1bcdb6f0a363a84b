"""Figures that need no reader: what a context holds, and what it costs."""

import io
import math
import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from pathlib import PurePath
from statistics import fmean

from PIL import Image

from proctor.costs.tokens import count_tokens
from proctor.results import AttachedImage
from proctor_benchmarks.cases import Question, Turn
from proctor_benchmarks.systems.protocol import Context, Quote

Figures = dict[str, float]

_STOP_WORDS = frozenset(
    re.findall(r"\w+", "a an the of to in on at for and or is are was were be with as by it its that this from than")
) | {"then", "but", "not", "no"}
_STEM_LENGTH = 6
_WORDS_THAT_QUOTE_A_TURN = 10
_FIRST_PAGES, _FIRST_PICTURES = 5, 3
_READABLE_SIDE = 300
_LONGEST_LINE = 300
_PATCH_SIDE, _MOST_PATCHES = 28, 1568

_text_tokens = lru_cache(maxsize=64)(count_tokens)  # a full history is the same for each question on it


def score_context(question: Question, turns: Mapping[str, Turn], context: Context) -> Figures:
    """Only the figures that apply to this question."""
    quotes = [quote for quote in context.quotes if _is_quoted(quote, context.text)]
    pictures = [quote for quote in quotes if quote.kind in ("image", "chart")]
    escalated = context.escalated or bool(context.images)
    cover = _cover(question, context.text)
    recall = _page_recall(question, quotes) if question.pages else _turn_recall(question, turns, quotes)
    figures: dict[str, float | None] = {
        "evidence recall": recall,
        "all evidence": None if recall is None else recall == 1,
        "answer cover": cover if question.quotable and question.has_evidence else None,
        "image found": _image_found(question, pictures) if question.pictures and not question.needs else None,
        "answer quoted": question.quote.lower() in context.text.lower() if question.quote else None,
        "escalation rate": escalated,
        "escalation on text questions": escalated if question.needs == "text" else None,
        "tokens": _text_tokens(context.text) + sum(map(_patches, context.images)),
    }
    if question.turns and not question.pages:
        drawn = {turn for image in context.images for turn in image.turns}
        figures["recall with notes"] = _turn_recall(question, turns, quotes, drawn)
    if question.needs == "picture" and question.pictures:
        own = "\n".join(quote.text for quote in quotes if quote.name in question.pictures)
        in_words = bool(question.points) and all(_holds(own, point) for point in question.points)
        shown = [image for image in context.images if max(_size(image)) >= _READABLE_SIDE]
        figures["visual served"] = in_words or any(image.name in question.pictures for image in shown)
        figures["escalation on text questions"] = escalated if in_words else None
    elif question.needs == "picture" and question.has_evidence:
        quoted = bool(recall) if question.pages else any(picture.turn in question.turns for picture in pictures)
        in_words = quoted and cover == 1 and question.form != "letter"
        figures["visual served"] = in_words or any(_shows_evidence(image, question) for image in context.images)
    return {name: float(value) for name, value in figures.items() if value is not None}


def _is_quoted(quote: Quote, text: str) -> bool:
    return quote.kind != "summary" and quote.text in text


def _holds(text: str, point: Sequence[str]) -> bool:
    """Whether one line has all of a data point's words and numbers. A line that lists a whole chart does not count."""
    wanted = {piece for part in point for piece in _pieces(part)}
    return any(len(line) <= _LONGEST_LINE and wanted <= _pieces(line) for line in text.splitlines())


def _pieces(line: str) -> set[str]:
    return set(re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+", re.sub(r"(?<=\d)[, ](?=\d{3}\b)", "", line.lower())))


def _stems(text: str) -> set[str]:
    return {word[:_STEM_LENGTH] for word in re.findall(r"[^\W\d_]+|\d+", text.lower()) if word not in _STOP_WORDS}


def _cover(question: Question, text: str) -> float | None:
    wanted = _stems(question.answer) - _stems(question.query.text)
    return len(wanted & _stems(text)) / len(wanted) if wanted else None


def _turn_recall(
    question: Question, turns: Mapping[str, Turn], quotes: Sequence[Quote], drawn: Collection[str] = ()
) -> float | None:
    def is_recalled(turn: str, source: str) -> bool:
        own, said = [quote for quote in quotes if quote.turn == turn], _stems(source)
        shown = said & _stems(" ".join(quote.text for quote in own))
        enough = len(shown) >= min(_WORDS_THAT_QUOTE_A_TURN, len(said) / 2)
        return turn in drawn or (bool(own) and (enough or any(quote.name for quote in own)))

    sources = question.sources or [turns[name].text for name in question.turns]
    return fmean(map(is_recalled, question.turns, sources)) if question.turns else None


def _page_recall(question: Question, quotes: Sequence[Quote]) -> float:
    first = list(dict.fromkeys(quote.page for quote in quotes if quote.page))[:_FIRST_PAGES]
    return fmean(page in first for page in question.pages)


def _image_found(question: Question, pictures: Sequence[Quote]) -> bool:
    first = list(dict.fromkeys(PurePath(picture.name or "").stem for picture in pictures))[:_FIRST_PICTURES]
    return any(PurePath(name).stem in first for name in question.pictures)


def _shows_evidence(image: AttachedImage, question: Question) -> bool:
    labelled = image.page in question.pages if question.pages else image.turn in question.turns
    return labelled and max(_size(image)) >= _READABLE_SIDE


def _patches(image: AttachedImage) -> int:
    return min(_MOST_PATCHES, math.prod(math.ceil(side / _PATCH_SIDE) for side in _size(image)))


def _size(image: AttachedImage) -> tuple[int, int]:
    """Of the bytes that would be sent, whatever the system says."""
    return Image.open(io.BytesIO(image.data)).size
