"""The entries on file that a new one might replace, extend or repeat."""

import numpy as np

from proctor.hierarchy.extraction import Candidate
from proctor.storage.entries import FiledEntry
from proctor.storage.records import STORES, VAULT, Owner
from proctor.storage.scope import Scope
from proctor.storage.store import Store
from proctor.text.bm25 import rarity
from proctor.text.terms import count_terms

_HITS = 12
_SHOWN = 3


def similar_entries(new: Candidate, owner: Owner, store: Store) -> list[FiledEntry]:
    """The nearest that share a word with it. Models route unevenly, so all stores but the vault count as one."""
    terms = count_terms(new.passage.text)[:, 0].tolist()
    frequencies = store.passages.frequencies(owner.key, terms)
    weights = {term: rarity(count, owner.passages) for term, count in frequencies.items()}
    scope = Scope(owner.key, tags=tuple(name for name in STORES if (name == VAULT) == (new.store == VAULT)))
    keys = store.index.search_text(owner, new.passage.vector, weights, scope, _HITS)
    hits = [hit for hit in store.passages.by_key(owner.key, keys) if np.isin(hit.terms[:, 0], terms).any()]
    if not hits:
        return []
    nearest = [hit.key for hit in sorted(hits, key=lambda hit: -float(hit.vector @ new.passage.vector))[:_SHOWN]]
    entries = {entry.key: entry for entry in store.entries.with_lineages(owner.key, nearest)}
    return [entries[key] for key in nearest if key in entries]


def is_on_file(new: Candidate, similar: list[FiledEntry]) -> bool:
    """A turn that goes back to the manager yields again those of its entries that were never removed."""
    return any(entry.text == new.passage.text and new.turns <= entry.turns for entry in similar)
