"""Tries a provider's call again when the failure is one that passes."""

import logging
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from time import sleep
from typing import Any, TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential, wait_random

from proctor.errors import ModelError

T = TypeVar("T")

ATTEMPTS = 4
FIRST_WAIT = 0.5
LONGEST_WAIT = 60.0

logger = logging.getLogger(__name__)

_backoff = wait_exponential(multiplier=FIRST_WAIT) + wait_random(0, FIRST_WAIT / 2)


def with_retries(call: Callable[[], T], what: str, pause: Callable[[float], None] | None = None) -> T:
    """Run `call`, waiting out rate limits, server errors and timeouts. Any failure ends as a ModelError."""

    def announce(state: RetryCallState) -> None:
        # A provider's message can echo the prompt, so logs get only the kind of error.
        kind = type(_failure(state)).__name__
        logger.warning("%s failed (%s). Trying again in %.1f s.", what, kind, state.upcoming_sleep)

    retrying = Retrying(
        retry=retry_if_exception(_is_transient),
        wait=lambda state: max(_retry_after(_failure(state)), _backoff(state)),
        stop=lambda state: state.attempt_number == ATTEMPTS or state.upcoming_sleep > LONGEST_WAIT,
        before_sleep=announce,
        sleep=pause or sleep,
        reraise=True,
    )
    try:
        return retrying(call)
    except ModelError:
        raise
    except Exception as error:
        why = ""
        if _is_transient(error):
            is_spent = retrying.statistics["attempt_number"] == ATTEMPTS
            asked = f"; the provider asks for a wait of {_retry_after(error):.0f} s"
            why = f" {ATTEMPTS} times; try again later" if is_spent else asked
        raise ModelError(f"{what} failed{why}. {type(error).__name__}: {error}") from error


def _failure(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _status_and_headers(error: BaseException) -> tuple[int | None, Mapping[str, Any]]:
    response = getattr(error, "response", None)
    if isinstance(response, Mapping):  # botocore
        metadata = response.get("ResponseMetadata", {})
        return metadata.get("HTTPStatusCode"), metadata.get("HTTPHeaders", {})
    places = ((error, "status_code"), (response, "status_code"), (error, "code"))
    statuses = (getattr(owner, attribute, None) for owner, attribute in places)
    status = next((status for status in statuses if isinstance(status, int)), None)
    return status, getattr(response, "headers", None) or {}


def _is_transient(failure: BaseException) -> bool:
    """Each provider's SDK has its own exceptions, so they are told by what they have in common."""
    if isinstance(failure, ModelError) or not isinstance(failure, Exception):
        return False
    for error in _with_causes(failure):
        if getattr(error, "is_retryable", False):
            return True
        if (status := _status_and_headers(error)[0]) is not None:
            return status in (408, 429) or 500 <= status < 600
        names = " ".join(kind.__name__ for kind in type(error).__mro__)
        if any(word in names for word in ("Timeout", "Connect", "RateLimit", "Throttling")):
            return True
    return False


def _retry_after(failure: BaseException | None) -> float:
    """The seconds that the provider asks for; zero if it names none that can be read."""
    headers = (header for error in _with_causes(failure) for header in _status_and_headers(error)[1].items())
    value = next((str(value) for name, value in headers if name.lower() == "retry-after"), "0")
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    try:
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return 0.0
