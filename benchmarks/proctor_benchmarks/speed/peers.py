"""Proctor and its peers, as a newcomer runs them: store a few turns in an empty memory, and ask one question.

`python -m proctor_benchmarks.speed.peers SYSTEM FOLDER MODEL` is timed from outside, so each system imports only what
it needs. All use the same embedding model: the peers through sentence-transformers, as their own guides do.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

USER, QUESTION, ANSWER = "ana", "What is my dog called?", "Pickle"
TURNS = (
    "The night train to Lisbon leaves at nine on Friday.",
    f"We adopted a beagle last week and named her {ANSWER}.",
    "Our rent goes up to 1,250 a month from March.",
    "I am allergic to penicillin.",
    "The leek soup needs an hour, with thyme.",
)


@contextmanager
def open_mem0(home: Path, embeddings: Any, dimensions: int) -> Iterator[Any]:
    """On its local Qdrant, in memory, with its LLM extraction and its telemetry off."""
    from langchain_core.language_models import GenericFakeChatModel

    from proctor.errors import InputError

    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(home))  # both are read once, at import
    try:
        mem0 = import_module("mem0")
    except ImportError as error:
        raise InputError(f"The mem0 peer needs the package mem0ai, version 2 ({error}).") from error
    if import_module("mem0.memory.telemetry").MEM0_TELEMETRY:
        raise InputError("mem0 was already imported with its telemetry on. Set MEM0_TELEMETRY=False before that.")
    settings = {
        "vector_store": {"provider": "qdrant", "config": {"path": ":memory:", "embedding_model_dims": dimensions}},
        "embedder": {"provider": "langchain", "config": {"model": embeddings}},
        # It insists on a model. This one has no replies, so any call to it fails.
        "llm": {"provider": "langchain", "config": {"model": GenericFakeChatModel(messages=iter(()))}},
        "history_db_path": ":memory:",
    }
    with closing(mem0.Memory.from_config(settings)) as memory, closing(memory.vector_store.client):
        yield memory


def first_answer(system: str, folder: str, model: str) -> object:
    if system == "Proctor":
        from proctor import Memory

        with Memory(folder) as memory:
            for turn in TURNS:
                memory.add(turn, user=USER)
            return memory.recall(QUESTION, user=USER).text

    from langgraph.store.base import ensure_embeddings
    from langgraph.store.memory import InMemoryStore
    from sentence_transformers import SentenceTransformer

    encoder = SentenceTransformer(model)
    embeddings = ensure_embeddings(lambda texts: encoder.encode(list(texts)).tolist())
    dimensions = len(embeddings.embed_query(QUESTION))
    if system == "mem0":
        with open_mem0(Path(folder), embeddings, dimensions) as mem0:
            for turn in TURNS:
                mem0.add(turn, user_id=USER, infer=False)
            return mem0.search(QUESTION, filters={"user_id": USER})
    store = InMemoryStore(index={"dims": dimensions, "embed": embeddings, "fields": ["text"]})
    for number, turn in enumerate(TURNS):
        store.put((USER,), str(number), {"text": turn})
    return store.search((USER,), query=QUESTION)


if __name__ == "__main__":
    sys.stdout.write(str(first_answer(*sys.argv[1:])))
