"""The policy's budgets, checked before any pixels are sent."""

import logging
from decimal import Decimal

from proctor.costs.usage import Usage
from proctor.errors import StoreError
from proctor.ledger.budgets import BudgetAlert, Spending
from proctor.routing.policy import Policy
from proctor_graphs.parts import Parts
from proctor_graphs.query.state import QueryRequest, RunLog

logger = logging.getLogger(__name__)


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
