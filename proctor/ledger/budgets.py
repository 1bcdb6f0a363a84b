"""Checking a user's spending against their budgets, and setting money aside."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection, select

from proctor.costs.usage import dollars, picos
from proctor.ledger import posting
from proctor.ledger.records import known_picos
from proctor.ledger.rollups import add_spending, spender_of, utc_date
from proctor.storage.database import Database, snapshot
from proctor.storage.ledger_schema import spending


@dataclass(frozen=True)
class BudgetAlert:
    """What `Policy.on_budget` is called with.

    Attributes:
        reason: "cost_cap", "daily_budget" or "monthly_budget".
        spent: In that question, day or month, before what was refused.
    """

    user: str
    reason: str
    limit: Decimal
    spent: Decimal


@dataclass(frozen=True)
class Reservation:
    user: str
    usd: Decimal
    time: float


class Spending:
    def __init__(self, database: Database) -> None:
        self._database = database

    def exhausted(self, user: str, daily: Decimal | None, monthly: Decimal | None) -> BudgetAlert | None:
        """It counts the questions in the inbox too, and so waits for no writer."""
        if daily is None and monthly is None:
            return None
        theirs = [entry for entry in posting.waiting(self._database) if entry.user == user]
        with snapshot(self._database) as connection:
            unposted = [(entry.time, known_picos(entry.calls)) for entry in posting.unposted(connection, theirs)]
            return _breach(connection, Reservation(user, dollars(1), time.time()), daily, monthly, unposted)

    def reserve(
        self, user: str, usd: Decimal, daily: Decimal | None, monthly: Decimal | None
    ) -> Reservation | BudgetAlert:
        """Set money aside in one step with the check, so that two processes cannot both spend the last of it."""
        wanted = Reservation(user, usd, time.time())
        posting.post(self._database)
        with self._database.write() as connection:
            add_spending(connection, user, wanted.time, 0)  # locks the user's row
            if alert := _breach(connection, wanted, daily, monthly):
                return alert
            add_spending(connection, user, wanted.time, picos(usd))
        return wanted

    def release(self, reservation: Reservation) -> None:
        """Once the ledger has what was really spent."""
        posting.post(self._database)
        with self._database.write() as connection:
            add_spending(connection, reservation.user, reservation.time, -picos(reservation.usd))


def _breach(
    connection: Connection,
    wanted: Reservation,
    daily: Decimal | None,
    monthly: Decimal | None,
    unposted: Iterable[tuple[float, int]] = (),
) -> BudgetAlert | None:
    """`unposted` is the time and the picodollars of each entry that the table has yet to count."""
    today = utc_date(wanted.time)
    theirs = select(spending.c.day, spending.c.picos).where(spending.c.spender == spender_of(connection, wanted.user))
    month = today.replace(day=1).toordinal()
    days: list[Any] = [*connection.execute(theirs.where(spending.c.day >= month))]
    days += [(utc_date(when).toordinal(), amount) for when, amount in unposted]
    for reason, limit, first in (("monthly_budget", monthly, month), ("daily_budget", daily, today.toordinal())):
        spent = dollars(sum(amount for day, amount in days if day >= first))
        if limit is not None and spent + wanted.usd > limit:
            return BudgetAlert(wanted.user, reason, limit, spent)
    return None
