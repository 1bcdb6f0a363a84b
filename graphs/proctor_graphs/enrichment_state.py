"""What a batch of jobs carries through the enrichment graph."""

from typing import TypedDict

from proctor.costs.usage import Call
from proctor.storage.queue import Job


class EnrichState(TypedDict):
    jobs: list[Job]  # all of one kind and one user
    calls: list[Call]  # filled in place, so that what a failed job paid for is still known
