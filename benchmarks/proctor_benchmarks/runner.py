"""One run: each system recalls for each question, a reader answers from that, and a judge grades the answer."""

import inspect
import platform
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import TypeVar

from langchain_core.language_models import BaseChatModel
from pydantic import ConfigDict, TypeAdapter

from proctor.costs.prices import PriceList
from proctor.errors import InputError, ModelError
from proctor.models.chat import ChatClient
from proctor.models.embedders import resolve_embedder
from proctor_benchmarks.batch import Awaited, Batch, BatchChat
from proctor_benchmarks.cache import Cache, digest, digest_files
from proctor_benchmarks.cases import Case, Query, Question
from proctor_benchmarks.metrics.answers import READER_INSTRUCTION, Answer, as_submitted, read
from proctor_benchmarks.metrics.evidence import Figures, score_context
from proctor_benchmarks.results import Arm, ArmResult, Indexing, Outcome, Plan, Results, sum_up
from proctor_benchmarks.suites import SUITES, select
from proctor_benchmarks.systems import Context, Setup, System, find_system
from proctor_benchmarks.systems.proctor import Managed, store_identity
from proctor_benchmarks.systems.protocol import Answering
from proctor_integrations.cli.output import tracked
from proctor_integrations.evaluation.grading import JUDGE_INSTRUCTION

T = TypeVar("T")

_MEASURED_PACKAGES = ("proctor", "proctor_graphs", "proctor_benchmarks.systems", "proctor_benchmarks.metrics")
_BYTES_AS_TEXT = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


@dataclass(frozen=True)
class _Recalled:
    figures: Figures
    confidence: float | None
    seconds: float
    context: Context | None  # kept only for a reader that is still to answer
    answer: Answer | None  # by a system that drives the reader itself


_RECALLED = TypeAdapter(list[_Recalled], config=_BYTES_AS_TEXT)
_ANSWER, _FIGURES, _INDEXING = TypeAdapter(Answer), TypeAdapter(Figures), TypeAdapter(Indexing)


def run(
    plan: Plan, setup: Setup, judge: BaseChatModel | str | None = None, replies: Sequence[Path] = ()
) -> Results | dict[Path, int]:
    """The results, or else the files of requests that they wait for.

    Only what `setup.cache` lacks is measured.
    """
    if judge and not setup.reader:
        raise InputError("A judge grades a reader's answers. Give --reader too.")
    with closing(Cache(setup.cache / "runs.sqlite")) as cache:
        batch = Batch(cache)
        for file in replies:
            batch.read_replies(file)
        reader, manager = batch.model(setup.reader, "reader"), batch.model(setup.manager, "manager")
        setup = replace(setup, reader=reader, manager=manager, seed=plan.seed)
        results = _Run(plan, setup, _client(batch.model(judge, "judge")), cache, batch).results()
        requests = batch.write_requests(plan.folder)
    return results or requests


class _Run:
    def __init__(self, plan: Plan, setup: Setup, judge: ChatClient | None, cache: Cache, batch: Batch) -> None:
        self._plan, self._setup, self._cache, self._batch = plan, setup, cache, batch
        self._suite, self._reader, self._judge = SUITES[plan.suite], _client(setup.reader), judge
        cases = self._suite.load(plan.data.resolve())
        self._asked = select(cases, split=plan.split, limit=plan.limit, seed=plan.seed, unlabelled=bool(setup.reader))
        if not self._asked:
            raise InputError(f"{plan.data} has no question with labelled evidence in the split {plan.split!r}.")
        self._cases = {case.user: case for case, _ in self._asked}
        clients = {"reader": self._reader, "vision": _client(setup.vision), "manager": _client(setup.manager)}
        self._conditions = {
            **{role: client and client.name for role, client in clients.items()},
            "embedder": resolve_embedder(setup.embedder).name,
            "data_digest": _digest_data(cases),
            "code_digest": _digest_code(),
            "store_id": store_identity(setup.store),
        }

    def results(self) -> Results | None:
        has_files = any(turn.files for case in self._cases.values() for turn in case.turns)
        arms = self._plan.arms(has_files=has_files, has_manager=bool(self._setup.manager))
        for arm in arms:
            find_system(arm.system)  # a mistyped name should not wait for the systems before it
        results: list[ArmResult] = []
        proctor_tokens = None
        for arm in arms:
            if self._plan.equal_tokens and proctor_tokens and arm.role == "system" and arm.is_baseline:
                arm = replace(arm, budget=proctor_tokens)
            if not (recalled := self._recall(arm)):
                continue
            if arm.label == "proctor":
                proctor_tokens = max(1, round(fmean(each[0].figures["tokens"] for each in recalled)))
            outcomes = list(self._outcomes(arm, recalled))
            if not self._batch.awaited:
                indexing = [self._load(self._index_key(arm, user), _INDEXING) for user in self._cases]
                proctor = next((result for result in results if result.arm.label == "proctor"), None)
                results.append(sum_up(arm, self._asked, outcomes, indexing, proctor, self._plan.seed))
        if self._batch.awaited:
            return None
        machine = {"proctor": version("proctor-memory"), "platform": platform.platform()}
        settings = asdict(self._plan) | self._conditions | {"judge": self._judge and self._judge.name} | machine
        return Results(self._suite.title, settings, len(self._asked), results)

    def _recall(self, arm: Arm) -> list[list[_Recalled]] | None:
        """For each question, and each rotation of it. None while a batch is awaited."""
        # A calibrating system learns from earlier questions, so it is asked all of them or none.
        order = [(case.user, question.id) for case, question in self._asked] if arm.role == "calibration" else None
        arm_key = digest(self._system_key(arm), arm.budget, arm.policy, order)
        keys = [digest(arm_key, case.user, question.id) for case, question in self._asked]
        found = {key: self._load(key, _RECALLED) for key in keys}
        due = [(key, *asked) for key, asked in zip(keys, self._asked, strict=True) if order or not found[key]]
        due.sort(key=lambda item: "" if order else item[1].user)
        if not all(found.values()):
            with closing(self._build(arm)) as system:
                if not self._index(arm, system, sorted({case.user for _, case, _ in due})):
                    return None
                for key, case, question in tracked(due, f"{arm.label}: recalling"):
                    found[key] = self._ask(system, case, question, arm.budget)
                    if recalled := found[key]:
                        self._cache.update({key: _RECALLED.dump_json(recalled)})
        return [each for each in found.values() if each] if all(found.values()) else None

    def _build(self, arm: Arm) -> System:
        system = find_system(arm.system)(replace(self._setup, policy=arm.policy))
        if not isinstance(system, System):
            kind = type(system).__name__
            raise InputError(f"{arm.system} gave a {kind}, which lacks one of remember, recall and close.")
        return system

    def _index(self, arm: Arm, system: System, users: Sequence[str]) -> bool:
        """Returns whether all is indexed, which it is not while a manager's replies are awaited."""
        indexed = 0
        for user in tracked(users, f"{arm.label}: indexing"):
            started, key = time.perf_counter(), self._index_key(arm, user)
            with self._batch.filing():
                system.remember(user, self._cases[user].turns)
                indexed += 1
                is_reused = getattr(system, "reused", False)
                if not (is_reused and self._cache.get(key)):
                    seconds = None if is_reused else time.perf_counter() - started
                    tokens = system.manager_tokens(user) if isinstance(system, Managed) else 0
                    self._cache.update({key: _INDEXING.dump_json(Indexing(seconds, tokens))})
        return indexed == len(users)

    def _ask(self, system: System, case: Case, question: Question, budget: int) -> list[_Recalled] | None:
        turns, recalled = {turn.id: turn for turn in case.turns}, []
        rotations = self._rotations(question)
        for rotation in rotations:
            query, started, answered = _dated(rotation.query, case), time.perf_counter(), None
            if self._reader and isinstance(system, Answering):
                try:
                    answered = system.ask(case.user, query, budget)
                except Awaited:
                    continue
            context = answered.context if answered else system.recall(case.user, query, budget)
            seconds, figures = time.perf_counter() - started, score_context(rotation, turns, context)
            unread = context if self._reader and not answered else None
            answer = Answer(answered.text, answered.usage) if answered else None
            recalled.append(_Recalled(figures, context.confidence, seconds, unread, answer))
        return recalled if len(recalled) == len(rotations) else None

    def _rotations(self, question: Question) -> Sequence[Question]:
        return question.rotations if self._reader and question.rotations else [question]

    def _outcomes(self, arm: Arm, recalled: Sequence[Sequence[_Recalled]]) -> Iterator[Outcome]:
        for (case, question), each in zip(tracked(self._asked, f"{arm.label}: scoring"), recalled, strict=True):
            scored = list(map(partial(self._score, case), self._rotations(question), each))
            figures = _mean([figures for figures, _ in scored])
            seconds = fmean(one.seconds for one in each)
            yield Outcome(case.user, question.id, figures, each[0].confidence, seconds, scored[0][1])

    def _score(self, case: Case, question: Question, recalled: _Recalled) -> tuple[Figures, str | None]:
        query, answered = _dated(question.query, case), recalled.answer
        if self._reader and recalled.context and question.answer:
            reading = partial(read, self._reader, query, recalled.context)
            sent = query, recalled.context.text, [digest(image.data) for image in recalled.context.images]
            answered = self._call(self._reader, (READER_INSTRUCTION, sent), reading, _ANSWER)
        if answered is None or not question.answer:
            return recalled.figures, None
        answer = as_submitted(answered.text, self._suite.refusal)
        figures = recalled.figures | self._suite.scorer(question, answer) | {"reader tokens": answered.usage.tokens}
        if answered.usage.usd is not None:
            figures["reader USD"] = float(answered.usage.usd)
        if self._judge:
            grading = partial(self._suite.grade, self._judge, question, query, answer, figures)
            figures |= self._call(self._judge, (JUDGE_INSTRUCTION, question, query, answer), grading, _FIGURES) or {}
        return figures, answered.text

    def _call(self, client: ChatClient, inputs: object, call: Callable[[], T], adapter: TypeAdapter[T]) -> T | None:
        """What a model makes of `inputs`, which is paid for once. None while its reply is awaited."""
        if isinstance(client.model, BatchChat):
            try:
                return call()
            except Awaited:
                return None
            except ModelError as error:
                self._batch.reject(self._batch.served[-1], str(error))
                return None
        key = digest(client.name, inputs, self._conditions["data_digest"])
        if (result := self._load(key, adapter)) is None:
            self._cache.update({key: adapter.dump_json(result := call())})
        return result

    def _load(self, key: str, adapter: TypeAdapter[T]) -> T | None:
        return None if (kept := self._cache.get(key)) is None else adapter.validate_json(kept)

    def _system_key(self, arm: Arm) -> str:
        source = getattr(inspect.getmodule(find_system(arm.system)), "__file__", None)
        own_code = digest_files([Path(source)] if source else [])
        conditions = self._conditions | ({} if arm.system == "proctor-manager" else {"manager": None})
        return digest(self._plan.suite, self._plan.seed, conditions, arm.system, own_code)

    def _index_key(self, arm: Arm, user: str) -> str:
        return digest(self._system_key(arm), user)


def _client(model: BaseChatModel | str | None) -> ChatClient | None:
    return None if model is None else ChatClient(model, PriceList())


def _dated(query: Query, case: Case) -> Query:
    """A question with no date is asked as its history ends, so that a run gives the same prompts on any day."""
    return replace(query, at=query.at or max((turn.at for turn in case.turns if turn.at), default=None))


def _mean(rows: Sequence[Mapping[str, float]]) -> Figures:
    return {name: fmean(row[name] for row in rows) for name in rows[0] if all(name in row for row in rows)}


def _digest_data(cases: Sequence[Case]) -> str:
    shared = [file.path for case in cases for turn in case.turns for file in turn.files]
    asked = [path for case in cases for question in case.questions for path in question.query.images]
    return digest([digest(case) for case in cases], digest_files(shared + asked))


def _digest_code() -> str:
    folders = [Path(inspect.getfile(import_module(name))).parent for name in _MEASURED_PACKAGES]
    files = (file for folder in folders for file in sorted(folder.rglob("*")))
    return digest_files(file for file in files if file.suffix in (".py", ".json", ".npz"))
