"""Whose run this is, and what it may do. It comes from the developer and the run, never from what a model wrote."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any, Literal, TypedDict, get_args

from langchain_core.messages import BaseMessage
from langchain_core.runnables import ensure_config
from langgraph.runtime import get_runtime

from proctor.errors import InputError
from proctor.ingest.exchanges import short_hash
from proctor_graphs import arguments
from proctor_graphs.engine import Engine
from proctor_graphs.query.options import QueryOptions
from proctor_graphs.query.state import QueryRequest

Mode = Literal["read_write", "read_only", "off"]
BeforeStore = Callable[[list[BaseMessage]], Sequence[BaseMessage] | None]

_UUID = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_SIGNED_IN = "langgraph_auth_user_id"  # LangGraph Server sets it, and strips it from what a client sends


@dataclass(frozen=True)
class Run:
    """What an option that is a function is given. On a server, the client writes `context` and `config`."""

    user: str | None
    """Whose memory it is. A `user` function, which decides that, finds the signed-in user here, if there is one."""
    thread: str | None
    context: Any
    config: Mapping[str, Any]

    def get(self, name: str) -> Any:
        """A value from the context, or else from `config["configurable"]`. None if neither has it."""
        return next(iter(self.all(name)), None)

    def all(self, name: str) -> list[Any]:
        context = self.context
        given = context.get(name) if isinstance(context, Mapping) else getattr(context, name, None)
        return [value for value in (given, self.config.get("configurable", {}).get(name)) if value is not None]


_Users = Sequence[str] | None
_Fields = Mapping[str, Any] | None
_Zone = str | tzinfo | None


class SharedOptions(TypedDict, total=False):
    """The options that also apply where the user is named outright."""

    shared: _Users | Callable[[Run], _Users]  # other users whose memories are read too
    where: _Fields | Callable[[Run], _Fields]  # the metadata that a turn must have to be recalled
    metadata: _Fields | Callable[[Run], _Fields]  # stored with each turn
    timezone: _Zone | Callable[[Run], _Zone]  # by default the run's `timezone`
    mode: Mode | Callable[[Run], Mode]  # by default the run's `memory_mode`, or else "read_write"
    before_store: BeforeStore  # gets a turn's messages, and returns those to store, or None
    keep_tools: Collection[str] | bool  # the tools whose calls and results are stored with the turn; True for all


class RunOptions(SharedOptions, total=False):
    """The keyword arguments that the middleware, the nodes and the tools share. No model can set any of them."""

    user: Callable[[Run], str]  # by default the signed-in user, or else the run's `user_id`


_lent: ContextVar[RunOptions | None] = ContextVar("proctor_run_options", default=None)


@dataclass(frozen=True)
class Caller:
    user: str
    thread: str | None
    shared: tuple[str, ...] = ()
    where: Mapping[str, Any] | None = None
    metadata: Mapping[str, Any] | None = None
    timezone: Any = None
    writes: bool = True
    before_store: BeforeStore | None = None
    keep_tools: Collection[str] | bool = ()

    @property
    def users(self) -> tuple[str, ...]:
        return self.user, *self.shared

    def keeps(self, tool: str | None) -> bool:
        return self.keep_tools if isinstance(self.keep_tools, bool) else tool in self.keep_tools

    def turn_id(self, opening: BaseMessage) -> str | None:
        """The same for every retry and resumption of a turn, so that it is stored once. None if the message has no id.

        An id such as "1" is unique only within its thread. With no thread, the message's content has to agree too.
        """
        if not opening.id:
            return None
        is_unique = self.thread is not None or _UUID.search(opening.id)
        return short_hash(self.thread, opening.id if is_unique else [opening.id, opening.content])

    def request(self, engine: Engine, question: Any, options: QueryOptions) -> QueryRequest:
        granted = QueryOptions(shared=self.shared, where=self.where, timezone=self.timezone)
        request = engine.request(question, self.user, granted | options)
        return replace(request, logs_question=self.writes and self.before_store is None)


class Callers:
    """Applies a developer's options to each run."""

    def __init__(self, options: SharedOptions) -> None:
        if unknown := options.keys() - RunOptions.__optional_keys__:
            known = ", ".join(RunOptions.__annotations__)
            raise InputError(f"There is no option {min(unknown)!r}. Those of a run are {known}.")
        given: Any = {name: value for name, value in options.items() if value is not None}
        for name in ("user", "before_store"):
            if not callable(given.get(name, callable)):
                raise InputError(f"{name} must be a function; got {given[name]!r}. See the guide to agents.")
        kept = given.get("keep_tools", ())
        is_list = isinstance(kept, Collection) and not isinstance(kept, str)
        if not isinstance(kept, bool) and not (is_list and all(isinstance(one, str) for one in kept)):
            raise InputError(f'keep_tools must be True, or a list of names such as ["search"]; got {kept!r}.')
        self.options: RunOptions = given
        fixed: Any = {name: value for name, value in given.items() if not callable(value)}
        _caller(fixed, Run("anyone", None, None, {}))  # a bad value fails now, and not in the first run

    def current(self, *, borrows: bool = False) -> Caller | None:
        """None if the run is to go without memory. A tool `borrows` the options of the middleware around it."""
        options, run = ((_lent.get() if borrows else None) or RunOptions()) | self.options, _current_run()
        if (user := options["user"](run) if "user" in options else _named_user(run)) is None:
            if _mode(options, run) == "off":
                return None
            raise InputError(
                'Memory needs to know whose run this is. Pass context={"user_id": "ana"} or '
                'config={"configurable": {"user_id": "ana"}} on every call, also when resuming.'
            )
        return _caller(options, replace(run, user=arguments.name("user_id", user)))

    def named(self, user: object, thread: object) -> Caller | None:
        """For work outside a run."""
        return _caller(self.options, Run(arguments.name("user_id", user), _thread(thread), None, {}))

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Meanwhile, Proctor's tools take these options for any that they were not given."""
        token = _lent.set(self.options)
        try:
            yield
        finally:
            _lent.reset(token)


def cache_owner() -> object:
    """What keeps one user's cached work from another's, in a run that needs no user."""
    run = _current_run()
    return run.user or run.get("user_id")


def _current_run() -> Run:
    try:
        context = getattr(get_runtime(), "context", None)
    except (RuntimeError, KeyError):  # a tool that was called outside a graph
        context = None
    config = ensure_config()
    configurable = config.get("configurable", {})
    return Run(configurable.get(_SIGNED_IN) or None, _thread(configurable.get("thread_id")), context, config)


def _thread(thread: object) -> str | None:
    return None if thread is None else arguments.name("thread_id", str(thread))


def _named_user(run: Run) -> object:
    if run.user is None:
        return run.get("user_id")
    if any(named not in (run.user, "") for named in run.all("user_id")):
        raise InputError(
            "The request's user_id is not the signed-in user. Leave it out. To let one user act for another, pass "
            "user=, a function of the run, wherever Proctor is set up."
        )
    return run.user


def _value(options: RunOptions, name: str, run: Run, default: Any = None) -> Any:
    value = options.get(name, default)
    return value(run) if callable(value) else value


def _mode(options: RunOptions, run: Run) -> Mode:
    """A run may ask for less than the developer allows, and never for more."""
    modes: tuple[Mode, ...] = get_args(Mode)
    asked: list[Mode] = [_value(options, "mode", run, modes[0]), *run.all("memory_mode")]
    if wrong := [mode for mode in asked if mode not in modes]:
        raise InputError(f'mode and memory_mode must be "read_write", "read_only" or "off"; got {wrong[0]!r}.')
    return max(asked, key=modes.index)


def _caller(options: RunOptions, run: Run) -> Caller | None:
    assert run.user is not None
    if (mode := _mode(options, run)) == "off":
        return None
    where, metadata = _value(options, "where", run), _value(options, "metadata", run)
    timezone = _value(options, "timezone", run, run.get("timezone"))
    arguments.where(where)
    arguments.metadata(metadata)
    return Caller(
        run.user,
        run.thread,
        shared=tuple(arguments.shared(_value(options, "shared", run), run.user)),
        where=where,
        metadata=metadata,
        timezone=arguments.zone(timezone),
        writes=mode == "read_write",
        before_store=options.get("before_store"),
        keep_tools=options.get("keep_tools", ()),
    )
