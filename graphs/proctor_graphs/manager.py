"""The manager's job, run from the queue: one call for each batch of a user's turns."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from proctor.costs.usage import Call
from proctor.errors import InputError, ModelError
from proctor.hierarchy.batches import BATCH_TOKENS, waiting_batches
from proctor.hierarchy.prompts import Batch, Brief, instruction, prompt
from proctor.hierarchy.replies import read_reply
from proctor.models.chat import ChatClient
from proctor.models.local_chat import LocalChatModel
from proctor.storage import queue
from proctor.storage.store import Store
from proctor_graphs import arguments
from proctor_graphs.parts import Parts

_LOCAL_REPLY_TOKENS = 2_048
_BRIEF = "manager's brief"


class ManagerJob:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._store = parts, parts.store

    def organise(self, jobs: list[queue.Job], calls: list[Call]) -> None:
        """The last attempt goes past one batch that fails, so that it cannot keep all later ones waiting."""
        [job], failure = jobs, None
        for batch in waiting_batches(self._store, job.owner):
            try:
                self._file(job, batch, calls)
            except ModelError as error:
                if failure or job.attempts < queue.MOST_ATTEMPTS:
                    raise
                failure = error
        if failure:
            raise failure

    def _file(self, job: queue.Job, batch: Batch, calls: list[Call]) -> None:
        if (manager := self._parts.manager) is None:
            raise InputError("This job needs a manager. Name one with manager= or --manager.")
        brief = Brief(**self._store.setting(_BRIEF) or {})
        is_local = isinstance(manager.model, LocalChatModel)  # its errors are Proctor's own, and quote nothing
        with nullcontext() if is_local else _discreetly(f"The call to {manager.name}"):
            reply = manager.complete("organise", [prompt(batch, brief)], system=instruction(brief))
        calls.append(reply.call)
        edits = read_reply(reply.text, batch, brief.digest_tokens)
        if edits.written:
            with _discreetly("Embedding the entries"):
                calls += self._parts.embedder.fill([new.passage for new in edits.written])
        owner = self._store.passages.owner_by_key(job.owner)
        with self._store.database.write():
            has_secrets = self._store.filing.commit(job, batch.turns, batch.shown, edits)
            if has_secrets and owner:  # an agent's every message is also a question, and the ledger keeps those
                self._parts.ledger.forget(owner.name, identity=False)


def checked_brief(digest_tokens: int | None, worth_keeping: str | None) -> dict[str, object]:
    """The fields of a `Brief` that were given."""
    arguments.count.optional("digest_tokens", digest_tokens)
    if not isinstance(worth_keeping, str | None):
        raise InputError(f'worth_keeping must be text, such as "Keep their sizes and brands."; got {worth_keeping!r}.')
    given = {"digest_tokens": digest_tokens, "worth_keeping": worth_keeping}
    return {name: value for name, value in given.items() if value is not None}


def keep_brief(store: Store, given: dict[str, object]) -> None:
    """In the store, so that a worker in another process follows it too."""
    if given:
        store.change_setting(_BRIEF, (store.setting(_BRIEF) or {}) | given)


@contextmanager
def queueing_full_batches(parts: Parts, user: str) -> Iterator[None]:
    """Around an add: queues the manager each time that the user's history has grown by a batch."""
    before = parts.manager and parts.store.passages.owner(user)
    yield
    after = parts.manager and parts.store.passages.owner(user)
    if after and after.history_tokens // BATCH_TOKENS > (before.history_tokens if before else 0) // BATCH_TOKENS:
        parts.store.filing.queue_user(after.key)


def with_room_to_reply(manager: ChatClient) -> ChatClient:
    """A local model's default reply is long enough for an answer, but not for a batch's entries."""
    if isinstance(model := manager.model, LocalChatModel):
        manager.model = model.model_copy(update={"max_new_tokens": max(model.max_new_tokens, _LOCAL_REPLY_TOKENS)})
    return manager


@contextmanager
def _discreetly(what: str) -> Iterator[None]:
    """A provider's error may repeat the request, so only its type and status are passed on."""
    try:
        yield
    except ModelError as error:
        if (cause := error.__cause__) is None:
            raise
        status = f", status {code}" if isinstance(code := getattr(cause, "status_code", None), int) else ""
        raise ModelError(
            f"{what} failed ({type(cause).__name__}{status}). Its message is withheld, since it may quote a secret. "
            "Check the model's name, key and quota, then retry."
        ) from None
