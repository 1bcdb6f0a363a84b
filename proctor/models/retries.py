"""Tries a provider's call again when the failure is one that passes."""

import logging
import random
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from time import sleep
from typing import TypeVar

from proctor.errors import ModelError

T = TypeVar("T")

ATTEMPTS = 4
FIRST_WAIT = 0.5
LONGEST_WAIT = 60.0

logger = logging.getLogger(__name__)


def with_retries(call: Callable[[], T], what: str) -> T:
    """Run `call`, waiting out rate limits, server errors and timeouts. Any failure ends as a ModelError."""
    attempt = 1
    while True:
        try:
            return call()
        except ModelError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            if not _is_transient(error):
                raise ModelError(f"{what} failed. {cause}") from error
            if attempt == ATTEMPTS:
                raise ModelError(f"{what} failed {ATTEMPTS} times; try again later. {cause}") from error
            wait = max(_retry_after(error), FIRST_WAIT * 2 ** (attempt - 1) * random.uniform(1, 1.5))
            if wait > LONGEST_WAIT:
                raise ModelError(f"{what} failed; the provider asks for a wait of {wait:.0f} s. {cause}") from error
            # A provider's message can echo the prompt, so logs get only the kind of error.
            logger.warning("%s failed (%s). Trying again in %.1f s.", what, type(error).__name__, wait)
            sleep(wait)
            attempt += 1


def _is_transient(error: BaseException) -> bool:
    """Each provider's SDK has its own exceptions, so they are told by what they have in common."""
    if getattr(error, "is_retryable", False):
        return True
    response = getattr(error, "response", None)
    for owner, attribute in ((error, "status_code"), (response, "status_code"), (error, "code")):
        if isinstance(status := getattr(owner, attribute, None), int):
            return status in (408, 429) or 500 <= status < 600
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    if any(word in names for word in ("Timeout", "Connect", "RateLimit", "Throttling")):
        return True
    return error.__cause__ is not None and _is_transient(error.__cause__)


def _retry_after(error: BaseException) -> float:
    """The seconds that the provider asks for; zero if it names none that can be read."""
    headers = getattr(getattr(error, "response", None), "headers", None) or {}
    value = next((str(value) for name, value in headers.items() if name.lower() == "retry-after"), None)
    if value is None:
        return _retry_after(error.__cause__) if error.__cause__ else 0.0
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    try:
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return 0.0
