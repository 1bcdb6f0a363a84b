"""How a run says what it is doing."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

Report = Callable[[int], None]
"""Called with how much work is left."""
Progress = Callable[[str], AbstractContextManager[Report]]
"""Called with the name of an activity."""


def silent(activity: str) -> AbstractContextManager[Report]:
    return nullcontext(lambda left: None)
