"""A question about a file as a whole, which no few passages answer."""

from collections.abc import Sequence

from proctor.retrieval.intents import Intent
from proctor.retrieval.matching import Query
from proctor.retrieval.mentions import Mentions
from proctor.retrieval.ranking import Ranked
from proctor.retrieval.search import Source
from proctor.storage.records import Passage
from proctor.storage.store import Store
from proctor.text.terms import term_id, words

_MATCHING, _LATEST = 3, 200
_SHORTEST_PASSAGE = 12  # tokens, with its share of a heading


def whole_file(
    query: Query, intent: Intent, mentions: Mentions, ranked: Sequence[Ranked], own: Source, store: Store, budget: int
) -> list[Passage]:
    """The passages of the document to be summed up or read, if there is one: all, or more than `budget` holds."""
    is_wanted = intent.whole_file > 0.5 or (mentions.suffixes and not _matching(query, ranked) and intent.visual < 0.5)
    if not is_wanted or mentions.pages or not (meant := _meant(query, mentions, ranked, own, store)):
        return []
    keys = store.passages.across_file(meant.file or 0, budget // _SHORTEST_PASSAGE + 1)
    passages = {passage.key: passage for passage in store.passages.by_key(meant.owner, keys)}
    # "Summarise the part on refunds" may want a page far in.
    wanted = [passage for passage in _matching(query, ranked) if passage.file == meant.file]
    return list({one.key: one for one in (*wanted, *(passages[key] for key in keys if key in passages))}.values())


def _meant(query: Query, mentions: Mentions, ranked: Sequence[Ranked], own: Source, store: Store) -> Passage | None:
    """A passage of the document that is named, or has the question's words in its name or text, or else came last."""
    if named := {file.key for file in mentions.files}:
        return next((one.passage for one in ranked if one.passage.file in named and one.passage.kind == "page"), None)
    keys = store.passages.latest_openings(own.owner.key, _LATEST)
    latest = sorted(filter(own.scope.admits, store.passages.by_key(own.owner.key, keys)), key=lambda one: -one.key)
    called = [one for one in latest if any(term_id(word) in query.terms for word in words(_stem(one.name or "")))]
    candidates = (one for one in (*called, *_matching(query, ranked), *latest) if one.kind == "page")
    return next((one for one in candidates if (one.name or "").casefold().endswith(mentions.suffixes or "")), None)


def _matching(query: Query, ranked: Sequence[Ranked]) -> list[Passage]:
    """Those of the best passages that have half of the question's words."""
    best = (item.passage for item in ranked[:_MATCHING])
    return [one for one in best if 2 * len(query.terms.keys() & one.terms[:, 0].tolist()) >= max(len(query.terms), 1)]


def _stem(name: str) -> str:
    return name.rpartition(".")[0] or name
