"""Child processes that start in milliseconds."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.context import ForkServerContext

from proctor.errors import ProctorError


def warm_context() -> ForkServerContext:
    """Its children are forked from a server that has Proctor loaded, and neither torch nor any thread."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        raise ProctorError("This benchmark forks processes, which this system cannot. Run it on Linux or macOS.")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["proctor_benchmarks.faults.warm"])
    return context


def warm_pool(processes: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(processes, warm_context())
