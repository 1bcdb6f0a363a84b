"""What a question is charged in the ledger, and the policy's budgets, which are checked before any pixels are sent."""

import logging
import time
from decimal import Decimal
from typing import Any

from langchain_core.messages import AIMessage

from proctor.costs.prices import callers_call, replying_model, usage_report
from proctor.costs.usage import Call, Usage
from proctor.errors import InputError, StoreError
from proctor.ledger.budgets import BudgetAlert, Spending
from proctor.ledger.entries import MISSED, MISSED_WARNING, READ_STEP, Decision, LedgerEntry
from proctor.results import Recall
from proctor.routing.policy import Policy
from proctor.storage.records import Owner
from proctor_graphs.parts import Parts
from proctor_graphs.query.state import QueryRequest, RunLog

logger = logging.getLogger(__name__)

FAILED_STEP = "failed"


class Billing:
    def __init__(self, parts: Parts) -> None:
        self._ledger, self._prices, self._settings = parts.ledger, parts.prices, parts.settings

    def book(
        self,
        request: QueryRequest,
        log: RunLog,
        owner: Owner | None,
        decision: Decision,
        trace: dict[str, Any],
        estimate: Usage,
    ) -> tuple[int, Usage]:
        """Enter a question. `estimate` is of reading its result. Returns the entry's key, and its total."""
        if request.books_reading and not request.answering:
            log.calls.append(Call(READ_STEP, request.reader, estimate))
        entry = _entry(request, log, owner, decision, trace)
        if request.dry_run:
            return MISSED, entry.usage
        if (key := self._ledger.record(entry)) == MISSED:
            log.warnings.append(MISSED_WARNING)
        return key, entry.usage

    def book_failure(self, request: QueryRequest, log: RunLog, owner: Owner | None) -> None:
        if log.calls and not request.dry_run:
            decision = Decision("text", "failed", "dialogue", 0.0, request.policy.threshold, 0, 0, 0, None)
            self._ledger.record(_entry(request, log, owner, decision, {}))

    def settle_recall(self, found: Recall, reply: AIMessage) -> Usage:
        shares = found.usage.text_tokens, found.usage.image_tokens
        call = self.reported(reply, self._settings.price_as, *shares) if isinstance(reply, AIMessage) else None
        if call is None:
            raise InputError("The reply has no usage_metadata, so the estimate stands. Ask the model to report usage.")
        return self._ledger.settle(found.id, call)

    def reported(
        self, reply: AIMessage, asked: str, text_tokens: int, image_tokens: int, stands_for: str | None = None
    ) -> Call | None:
        """A call of the caller's own model, whose request held this much memory. None if it reported no usage.

        It is priced as the model that replied. Only one that is unknown is priced as what it `stands_for`.
        """
        if (report := usage_report(reply)) is None:
            return None
        model = replying_model(self._prices, asked, reply.response_metadata)
        stands_for = stands_for or (self._settings.price_as if self._settings.price_as_was_chosen else None)
        model = stands_for if stands_for and not self._is_known(model) else model
        return callers_call(
            self._prices, model, report, memory_text_tokens=text_tokens, memory_image_tokens=image_tokens
        )

    def settle(self, question: int | None, user: str, call: Call, operation: str = "agent") -> None:
        """Put a reported call in place of its question's estimate. With no question, it is an entry of its own."""
        if question is None:
            self._ledger.record(LedgerEntry(operation, user, call.model, [call], call.seconds))
        else:
            self._ledger.settle(question, call)

    def withdraw(self, question: int, model: str) -> None:
        """No model read what was recalled, so its estimate goes."""
        self._ledger.settle(question, Call(FAILED_STEP, model, Usage()))

    def join(self, query: int, question: int | None, rung: str = "look") -> None:
        """A "look", "search", "read" or "table" that a model asked for is part of the question it was answering."""
        self._ledger.join(query, question or query, rung)

    def sized_as(self, model: str) -> str:
        """The model that memory is sized and priced for when `model` will read it."""
        return model if self._is_known(model) and not self._settings.price_as_was_chosen else self._settings.price_as

    def _is_known(self, model: str) -> bool:
        return self._prices.image_rule(model).known or self._prices.usd(model, input_tokens=1) is not None


def _entry(
    request: QueryRequest, log: RunLog, owner: Owner | None, decision: Decision, trace: dict[str, Any]
) -> LedgerEntry:
    return LedgerEntry(
        operation="ask" if request.answering else "recall",
        user=request.user,
        model=request.reader,
        calls=log.calls,
        seconds=time.perf_counter() - request.started,
        tags=request.tags,
        decision=decision,
        question=request.question.text if request.logs_question else None,
        trace=trace,
        owner=owner.key if owner else None,
    )


class Budgets:
    def __init__(self, parts: Parts) -> None:
        self._spending = Spending(parts.store.database)

    def exhausted(self, request: QueryRequest, log: RunLog) -> str | None:
        """The reason, if the user's day or month is already spent."""
        if request.dry_run:
            return None
        alert = self._spending.exhausted(request.user, *_user_budgets(request.policy))
        return _refuse(request, log, alert) if alert else None

    def refusal(self, request: QueryRequest, log: RunLog, reading: Usage) -> str | None:
        """The reason not to have the reader take this in, if there is one. Otherwise its cost is set aside."""
        cap, (daily, monthly) = request.policy.max_usd_per_question, _user_budgets(request.policy)
        if request.dry_run or (cap is None and daily is None and monthly is None):
            return None
        spent = sum((call.usage for call in log.calls), Usage())
        if spent.usd is None or reading.usd is None:
            log.warnings.append("A price is unknown, so the budget rules out pictures. Give it in prices=.")
            return "cost_cap" if cap is not None else "daily_budget" if daily is not None else "monthly_budget"
        if cap is not None and spent.usd + reading.usd > Decimal(cap):
            return _refuse(request, log, BudgetAlert(request.user, "cost_cap", Decimal(cap), spent.usd))
        if daily is None and monthly is None:
            return None
        more = spent.usd + reading.usd - sum(reservation.usd for reservation in log.reservations)
        try:
            outcome = self._spending.reserve(request.user, more, daily, monthly)
        except StoreError as error:
            log.warnings.append(f"No money could be set aside, so the budget rules out pictures. {error}")
            return "daily_budget" if daily is not None else "monthly_budget"
        if isinstance(outcome, BudgetAlert):
            return _refuse(request, log, outcome)
        log.reservations.append(outcome)
        return None

    def release(self, log: RunLog) -> None:
        while log.reservations:
            try:
                self._spending.release(log.reservations.pop())
            except StoreError as error:
                log.warnings.append(f"The money set aside for this question still counts against the budget. {error}")


def _user_budgets(policy: Policy) -> tuple[Decimal | None, Decimal | None]:
    daily, monthly = policy.max_usd_per_user_day, policy.max_usd_per_user_month
    return None if daily is None else Decimal(daily), None if monthly is None else Decimal(monthly)


def _refuse(request: QueryRequest, log: RunLog, alert: BudgetAlert) -> str:
    hook = request.policy.on_budget
    if hook is not None and not log.alerts:
        try:
            hook(alert)
        except Exception as error:  # a broken pager must not cost the user their answer
            logger.exception("Policy.on_budget failed.")
            log.warnings.append(f"Policy.on_budget failed: {error!r}")
    log.alerts.append(alert)
    return alert.reason
