"""Feeding the streams to a system."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence

from proctor.models.chat import ChatClient
from proctor_benchmarks.cases import Query, Turn
from proctor_benchmarks.metrics.grades import read
from proctor_benchmarks.probes.scoring import Outcome, judge
from proctor_benchmarks.probes.streams import Event, Probe
from proctor_benchmarks.systems.protocol import Answering, System


def run_streams(
    system: System,
    streams: Mapping[str, Sequence[Event]],
    budget: int,
    reader: ChatClient | None = None,
    report: Callable[[int], None] = lambda left: None,
) -> list[Outcome]:
    """`system` must start empty: it is given each turn only when the probes before that turn are done."""
    total = sum(isinstance(event, Probe) for stream in streams.values() for event in stream)
    outcomes: list[Outcome] = []
    report(total)
    for user, stream in streams.items():
        for turns, probes in _rounds(stream):
            system.remember(user, turns)
            for probe in probes:
                outcomes.append(_put(system, user, probe, Query(probe.question, at=turns[-1].at), budget, reader))
                report(total - len(outcomes))
    return outcomes


def _rounds(stream: Sequence[Event]) -> Iterator[tuple[list[Turn], list[Probe]]]:
    """Each run of turns, with the probes that follow it."""
    turns: list[Turn] = []
    for is_turn, events in itertools.groupby(stream, lambda event: isinstance(event, Turn)):
        if is_turn:
            turns = [event for event in events if isinstance(event, Turn)]
        else:
            yield turns, [event for event in events if isinstance(event, Probe)]


def _put(system: System, user: str, probe: Probe, query: Query, budget: int, reader: ChatClient | None) -> Outcome:
    if reader is None:
        return judge(probe, system.recall(user, query, budget))
    if isinstance(system, Answering):
        answered = system.ask(user, query, budget)
        return judge(probe, answered.context, answered.text)
    context = system.recall(user, query, budget)
    return judge(probe, context, read(reader, query, context).text)
