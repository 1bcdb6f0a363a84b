"""The manager's entries are found like any passage, but one that is out of date never comes alone."""

from collections.abc import Sequence

from proctor.storage.records import ENTRY, Passage
from proctor.storage.scope import Scope
from proctor.storage.store import Store


def successors(found: Sequence[Passage], scope: Scope, store: Store) -> dict[int, list[Passage]]:
    """By the key of each entry among `found`, the later entries of its lineage that the scope admits, oldest first."""
    keys = {passage.key for passage in found if ENTRY in passage.tags and passage.owner == scope.owner}
    if not keys:
        return {}
    entries = store.entries.with_lineages(scope.owner, keys)
    passages = store.passages.by_key(scope.owner, [entry.key for entry in entries])
    admitted = {passage.key: passage for passage in passages if scope.admits(passage)}
    entries = [entry for entry in entries if entry.key in admitted]
    return {
        entry.key: [admitted[later.key] for later in entries[place + 1 :] if later.lineage == entry.lineage]
        for place, entry in enumerate(entries)
        if entry.key in keys
    }
