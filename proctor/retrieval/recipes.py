"""What was sent, as keys. A checkpoint or trace that holds a recipe holds nothing that `forget` should remove."""

from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Literal, TypedDict

from proctor.ingest.limits import Limits
from proctor.ingest.pdf import PdfReader
from proctor.ingest.readers.registry import FileReaders
from proctor.models.geometry import Box
from proctor.retrieval.quotes import Quoter, slots_in, with_slots
from proctor.storage.provenance import owners_of, read_provenance
from proctor.storage.records import Passage
from proctor.storage.store import Store
from proctor.tables import StoredTables

RemarkKind = Literal["same", "similar", "unmatched", "note", "unsure"]
_REMARKS: dict[RemarkKind, str] = {
    "same": "{image} is the same as {name}, shared on {day}.",
    "similar": "{image} is not the same as, but resembles, {name}, shared on {day}.",
    "unmatched": "{image} matches no remembered picture.",
    "note": "The attached image holds more quotes. In it, § begins a day and ¶ a message.",
    "unsure": "The attached images are the ones likeliest to be meant.",
}


class Recipe(TypedDict):
    layout: str  # the text, with slots in place of what was stored
    passages: list[tuple[int, int | None]]  # each one's key, and its picture's
    pictures: list[tuple[int, Box | None]]  # each one's key, and the part that was sent
    side: int  # the longest that they were allowed
    note: list[int]  # the passages that were drawn


@dataclass(frozen=True)
class Remark:
    """A sentence of Proctor's own, ahead of the quotes."""

    kind: RemarkKind
    about: Passage | None = None
    image: int = 0  # which of the question's images, if it has several

    @property
    def layout(self) -> str:
        name, day = (f"{{name:{self.about.key}}}", self.about.at.date()) if self.about else ("", None)
        image = f"The question's image {self.image or ''}".strip()
        return _REMARKS[self.kind].format(image=image, name=name, day=day)


@dataclass(frozen=True)
class Enclosures:
    """What goes with the quotes."""

    remarks: Sequence[Remark] = ()
    pictures: Sequence[tuple[int, Box | None]] = ()
    side: int = 0
    note: Sequence[Passage] = ()


@dataclass(frozen=True)
class Replay:
    text: str
    passages: list[Passage]  # those that are still there, best first
    missing: int  # how many were forgotten or replaced


def replay(store: Store, recipe: Recipe, owners: Collection[int] | None = None, hidden: Collection[int] = ()) -> Replay:
    """The text as it was sent, with a mark in place of what is gone, `hidden` or, if `owners` are given, not theirs."""
    quoted = [key for key, _ in recipe["passages"]]
    keys = [key for key in {*quoted, *slots_in(recipe["layout"])} if key not in hidden]
    owners = owners_of(store.database, keys) if owners is None else owners
    found = {passage.key: passage for owner in owners for passage in store.passages.as_they_were(owner, keys)}
    provenance = read_provenance(store.database, list(found.values()), ())
    if "{table:" in recipe["layout"]:
        with closing(PdfReader()) as pdfs:
            tables = StoredTables(store, FileReaders(pdfs, ()), Limits()).describe(found.values())
        provenance = replace(provenance, tables=tables)
    text = Quoter(provenance).fill(recipe["layout"], found)
    return Replay(text, [found[key] for key in quoted if key in found], len(set(quoted) - found.keys()))


def with_keys(recipe: Recipe, passage: Callable[[int], int], picture: Callable[[int], int]) -> Recipe:
    """The same recipe for a store in which passages and pictures have other keys."""
    return Recipe(
        layout=with_slots(recipe["layout"], {key: passage(key) for key in slots_in(recipe["layout"])}),
        passages=[(passage(key), shown and picture(shown)) for key, shown in recipe["passages"]],
        pictures=[(picture(key), clip) for key, clip in recipe["pictures"]],
        side=recipe["side"],
        note=list(map(passage, recipe["note"])),
    )
