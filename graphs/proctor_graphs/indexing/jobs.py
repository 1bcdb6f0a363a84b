"""The slow half of indexing, run from the queue: one handler for each kind of job."""

import logging
import time
from collections.abc import Callable, Iterator

from proctor.costs.usage import Call
from proctor.enrich.summaries import SAMPLED_TURNS, ask_for_summary, parse_summary
from proctor.ingest.surrogate import Surrogate
from proctor.ledger.entries import LedgerEntry
from proctor.storage.pictures import vectors_for_picture
from proctor.storage.queue import Job
from proctor.storage.records import NewPassage, SpokenTurn, StoredPicture, pack_matrix, unpack_matrix
from proctor.visual.notes import Note, can_be_drawn, encode_note, pack_pages
from proctor.visual.typesetter import PageStyle
from proctor_graphs.manager import ManagerJob
from proctor_graphs.parts import Parts

logger = logging.getLogger(__name__)


Handler = Callable[[list[Job], list[Call]], None]
"""Takes jobs of one kind and one user, and adds the calls that it pays for to the list."""
_TOKENS_BEFORE_TRYING = 1_400  # fewer cannot fill a page
_TURNS_AT_ONCE = 2_000  # more than a page holds of even the shortest


class Enrichment:
    """Runs a batch of jobs, and enters what they paid for in the ledger even if they fail."""

    def __init__(self, parts: Parts) -> None:
        self._parts, self._store, self._unannounced_vision = parts, parts.store, parts.default_vision
        self._unannounced_summarizer = True
        self._handlers: dict[str, Handler] = {
            "read": self._read,
            "caption": self._caption,
            "encode": self._encode,
            "summarise": self._summarise,
            "organise": ManagerJob(parts).organise,
            "pack_notes": self._pack_notes,
            "encode_note": self._encode_note,
        }

    def __call__(self, jobs: list[Job]) -> None:
        if jobs[0].kind in ("read", "caption"):
            self._warn_of_weaker_vision()
        started, calls = time.perf_counter(), list[Call]()
        try:
            self._handlers[jobs[0].kind](jobs, calls)
        finally:
            if calls:
                owner = self._store.passages.owner_by_key(jobs[0].owner)
                user, seconds = owner.name if owner else None, time.perf_counter() - started
                entry = LedgerEntry("index", user, calls[0].model, calls, seconds, owner=jobs[0].owner)
                self._parts.ledger.record(entry)

    def _summarise(self, jobs: list[Job], calls: list[Call]) -> None:
        model, sessions = self._parts.summarizer, self._store.sessions
        if model is None and self._unannounced_summarizer and (chosen := self._store.setting("summarizer")):
            self._unannounced_summarizer = False
            logger.warning(
                "This memory was last given the summarizer %s, but none was named this time, so no summary is "
                "written. Name it with summarizer= or --summarizer.",
                chosen,
            )
        for job in jobs:
            if model is None or not (turns := sessions.sample(job.session, SAMPLED_TURNS)):
                continue
            reply, call = ask_for_summary(turns, model)
            calls.append(call)
            text = parse_summary(reply, turns)
            days = [turn.at.toordinal() for turn in turns]
            summary = NewPassage("summary", text, ("summary",), days=(min(days), max(days)))
            calls += self._parts.embedder.fill([summary])
            sessions.set_summary(job.owner, job.session, summary, turns)

    def _read(self, jobs: list[Job], calls: list[Call]) -> None:
        describer = self._parts.describer
        for job, picture in self._pictures(jobs):
            surrogate = describer.read(picture)
            self._describe(calls, job, picture, surrogate, ["caption"] if describer.wants_caption(surrogate) else [])

    def _caption(self, jobs: list[Job], calls: list[Call]) -> None:
        for job, picture in self._pictures(jobs):
            self._describe(calls, job, picture, self._parts.describer.caption(picture, calls.append), [])

    def _encode(self, jobs: list[Job], calls: list[Call]) -> None:
        for _, picture in self._pictures(jobs):
            encoder, outputs = self._parts.encoders.of(picture.kind), self._store.outputs
            task = f"{encoder.name} page {picture.page}"
            if (packed := outputs.get(picture.digest, task)) is None:
                [vectors] = encoder.encode_images([self._parts.pixels.load(picture, encoder.side)])
                outputs.put(picture.digest, task, packed := pack_matrix(vectors))
            self._store.pictures.set_vectors(picture, encoder.name, unpack_matrix(packed))

    def _pictures(self, jobs: list[Job]) -> Iterator[tuple[Job, StoredPicture]]:
        """The jobs' pictures, less any that were forgotten since."""
        by_picture = {job.picture: job for job in jobs if job.picture}
        for key, picture in self._store.pictures.get(jobs[0].owner, list(by_picture)).items():
            yield by_picture[key], picture

    def _describe(self, calls: list[Call], job: Job, picture: StoredPicture, new: Surrogate, then: list[str]) -> None:
        passages = new.passages(picture.name, picture.caption, picture.page)
        calls += self._parts.embedder.fill(passages, vectors_for_picture(self._store.database, picture))
        self._store.pictures.describe(job, new.kind, new.fidelity, new.to_json(), passages, then)

    def _pack_notes(self, jobs: list[Job], calls: list[Call]) -> None:
        [job], notes = jobs, self._store.notes
        while self._parts.settings.colglyph and notes.waiting_tokens(job.owner) >= _TOKENS_BEFORE_TRYING:
            typesetter = self._parts.pixels.typesetter(PageStyle())
            drawable = {turn: can_be_drawn(turn, typesetter) for turn in notes.waiting_turns(job.owner, _TURNS_AT_ONCE)}
            notes.keep_as_text([turn for turn, can in drawable.items() if not can])
            pages = list(pack_pages(filter(drawable.get, drawable), typesetter))[:-1]  # the last waits to be filled
            for note, turns in pages:
                self._add_note(calls, job, note, typesetter.size_of(note.lines), turns)
            if len(drawable) < _TURNS_AT_ONCE or (not pages and all(drawable.values())):
                return

    def _encode_note(self, jobs: list[Job], calls: list[Call]) -> None:
        [job], encoder = jobs, self._parts.encoders.note
        keys = [job.picture] if job.picture and self._parts.settings.colglyph else []
        for picture in self._store.pictures.get(job.owner, keys).values():
            image = self._parts.pixels.load(picture, max(picture.size))
            vectors, align = encode_note(Note(**picture.surrogate), image, encoder)
            self._store.pictures.set_vectors(picture, encoder.name, vectors, align)

    def _add_note(
        self, calls: list[Call], job: Job, note: Note, size: tuple[int, int], turns: list[SpokenTurn]
    ) -> None:
        first, last = (pick(turn.at.date() for turn in turns) for pick in (min, max))
        period = f"on {first}" if first == last else f"from {first} to {last}"
        lead = NewPassage("note", f"The image shows what was said {period}.", ("note",))
        calls += self._parts.embedder.fill([lead])
        self._store.notes.add(job, note.to_json(), size, lead, turns)

    def _warn_of_weaker_vision(self) -> None:
        default = self._unannounced_vision
        if default and (chosen := self._parts.store.setting("vision")) not in (None, default):
            self._unannounced_vision = None
            logger.warning(
                "This memory was last given the vision model %s, but none was named this time, so pictures are being "
                "described by the weaker %s. Name the one you want with vision= or --vision.",
                chosen,
                default,
            )
