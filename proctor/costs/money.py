"""The ledger keeps money in whole picodollars, so that sums in SQL are exact."""

from decimal import Decimal

PICOS_PER_DOLLAR = 10**12


def dollars(amount: int) -> Decimal:
    return Decimal(amount) / PICOS_PER_DOLLAR


def picos(usd: Decimal) -> int:
    return round(usd * PICOS_PER_DOLLAR)
