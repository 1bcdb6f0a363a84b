"""VizoMem's notes: old conversation drawn on full pages, which cost some readers half of what the text would."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from PIL import Image

from proctor.costs.images import ImageRule
from proctor.costs.tokens import count_tokens
from proctor.models.encoders import ReadsText, VisualEncoder
from proctor.models.vectors import align
from proctor.storage.records import SpokenTurn, Vector, timestamp
from proctor.text.verbatim import must_stay_text
from proctor.visual.typesetter import PageStyle, Typesetter

_FULL_PAGE_TOKENS = 2_000
_LEAST_SAVING = 1.3  # below this, the risk of a misread word is not worth it
_DAY, _MESSAGE = "§", "¶"  # a text that has either is not drawn, so none can pass for a date or for another speaker


@dataclass
class Note:
    """What is stored of a note. Its pixels are drawn again from this when they are needed."""

    style: dict[str, int]
    lines: list[str] = field(default_factory=lambda: [""])
    turns: list[str] = field(default_factory=list)  # their ids
    sessions: list[int] = field(default_factory=list)
    times: list[float] = field(default_factory=list)  # of each turn
    tokens: int = 0  # of the same turns as text

    @property
    def text(self) -> str:
        return " ".join(self.lines)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def pays(rule: ImageRule | None, size: tuple[int, int] | None = None, tokens: int = _FULL_PAGE_TOKENS) -> bool:
    """Whether a reader is charged clearly less for a note than for its text.

    Without a size, the question is of a typical full page.
    """
    if rule is None:
        return False
    as_pixels = rule.tokens(*(size or PageStyle().size))
    return rule.known and rule.reads_dense_text and tokens * rule.text_factor >= _LEAST_SAVING * as_pixels


def can_be_drawn(turn: SpokenTurn, typesetter: Typesetter) -> bool:
    text = turn.text
    is_short = len(text) < 20_000 and len(typesetter.wrap(text)) < typesetter.style.lines
    has_marks = _DAY in text or _MESSAGE in text
    return bool(text) and is_short and not (has_marks or must_stay_text(text)) and typesetter.can_draw(text)


def pack_pages(turns: Iterable[SpokenTurn], typesetter: Typesetter) -> Iterator[tuple[Note, list[SpokenTurn]]]:
    """Whole turns, packed in order across sessions. The last page may be far from full."""
    note, sources = Note(asdict(typesetter.style)), list[SpokenTurn]()
    for turn in turns:
        lines = typesetter.wrap(f"{_lead_in(sources, turn)} {turn.text}", after=note.lines[-1])
        if len(note.lines) - 1 + len(lines) > typesetter.style.lines:
            yield note, sources
            note, sources = Note(note.style), []
            lines = typesetter.wrap(f"{_lead_in(sources, turn)} {turn.text}")
        note.lines[-1:] = lines
        note.turns.append(turn.id)
        note.sessions += [turn.session] * (turn.session not in note.sessions)
        note.times.append(timestamp(turn.at))
        note.tokens += count_tokens(f"{turn.text}\n")
        sources.append(turn)
    if sources:
        yield note, sources


def encode_note(note: Note, image: Image.Image, encoder: VisualEncoder) -> tuple[Vector, float]:
    """Its vectors, and its Align score: 1 with an encoder that cannot give one."""
    [seen] = encoder.encode_images([image])
    return seen, align(encoder.encode_text(note.text), seen) if isinstance(encoder, ReadsText) else 1.0


def _lead_in(before: list[SpokenTurn], turn: SpokenTurn) -> str:
    if not before or (before[-1].session, before[-1].at.date()) != (turn.session, turn.at.date()):
        return f"{_DAY} {turn.at.date()} {_MESSAGE}"
    return _MESSAGE if turn.position - before[-1].position in (0, 1) else f"… {_MESSAGE}"
