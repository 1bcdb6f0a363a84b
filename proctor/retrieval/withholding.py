"""The one thing that a guess may hold back: a stated credential goes only with a message that it matches well."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from proctor.retrieval.matching import Query, unit_of
from proctor.storage.records import VAULT, Passage
from proctor.text.credentials import credentials_in

_ENOUGH_WORDS, _ALIKE = 0.45, 0.78  # a share of the message's words, and a cosine of the classifier's encoder
_SHORTEST = 4  # characters of a value that is known again elsewhere

_credentials = lru_cache(maxsize=4_096)(credentials_in)


def stray_credentials(
    passages: Sequence[Passage], named: set[int], query: Query, similarities: Callable[[Sequence[Passage]], list[float]]
) -> set[int]:
    """The keys of the passages that give one away, or repeat its value, though it was not asked for."""
    secrets = [passage for passage in passages if passage.key not in named and is_secret(passage)]
    if not secrets:
        return set()

    def is_asked_for(secret: Passage, similarity: float) -> bool:
        unit = [passage for passage in passages if unit_of(passage) == unit_of(secret)]
        return similarity >= _ALIKE or query.coverage(unit) >= _ENOUGH_WORDS

    asked = {
        secret for secret, alike in zip(secrets, similarities(secrets), strict=True) if is_asked_for(secret, alike)
    }
    strays = [secret for secret in secrets if secret not in asked]
    wanted = {value for secret in asked for value in _credentials(secret.words)}
    spoken = (secret for secret in strays if secret.kind == "dialogue")
    values = {value for one in spoken for value in _credentials(one.words) if len(value) >= _SHORTEST} - wanted
    return {one.key for one in passages if one in strays or any(value in one.text for value in values)}


def is_secret(passage: Passage) -> bool:
    return VAULT in passage.tags or bool(_credentials(passage.words))
