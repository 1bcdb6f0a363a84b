"""Two ways to gather things in order, for the code that finds lines, columns and labels on a page."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def runs(items: Iterable[T], continues: Callable[[list[T], T], object]) -> list[list[T]]:
    """Each item joins the latest run if it continues that, and else starts a new one."""
    found: list[list[T]] = []
    for item in items:
        if not (found and continues(found[-1], item)):
            found.append([])
        found[-1].append(item)
    return found


def groups(items: Iterable[T], fits: Callable[[list[T], T], object]) -> list[list[T]]:
    """Each item joins the first group that it fits, and else starts a new one."""
    found: list[list[T]] = []
    for item in items:
        group = next((group for group in found if fits(group, item)), [])
        if not group:
            found.append(group)
        group.append(item)
    return found
