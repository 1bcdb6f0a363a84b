"""One user's memory as a LangChain retriever."""

import asyncio
from dataclasses import replace
from functools import cached_property

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever

from proctor.errors import InputError
from proctor.routing.rerank import Ranked
from proctor_graphs.memory import Memory, parts_of
from proctor_graphs.query import Querying
from proctor_graphs.query_options import build_request


class MemoryRetriever(BaseRetriever):
    """The `k` best passages, or as many as the search found. Pictures and pages come as their text."""

    memory: Memory
    user: str
    k: int = 4

    @cached_property
    def _querying(self) -> Querying:
        return Querying(parts_of(self.memory))

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, k: int | None = None
    ) -> list[Document]:
        parts, wanted = parts_of(self.memory), self.k if k is None else k
        if not isinstance(wanted, int) or wanted < 1:
            raise InputError(f"k must be a positive whole number, such as 4; got {wanted!r}.")
        request = build_request(parts, query, self.user, {"policy": replace(parts.policy, mode="never")})
        return [_document(item) for item in self._querying(request).get("ranked", [])[:wanted]]

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, k: int | None = None
    ) -> list[Document]:
        return await asyncio.to_thread(self._get_relevant_documents, query, run_manager=run_manager.get_sync(), k=k)


def _document(item: Ranked) -> Document:
    passage = item.passage
    source = {"turn": passage.turn_id, "kind": passage.kind, "name": passage.name, "page": passage.page}
    metadata = source | {"at": passage.at.isoformat(), "score": round(item.score, 4)}
    return Document(passage.text, id=str(passage.key), metadata=metadata)
