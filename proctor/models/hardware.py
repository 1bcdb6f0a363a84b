"""What the local models run on: how many threads, and whether a GPU."""

import os
import platform
import shutil
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from proctor.errors import InputError

THREADS_VARIABLE = "PROCTOR_THREADS"

_MOST_BY_DEFAULT = 8  # these models are too small to gain from more
_chosen: int | None = None


def use_threads(count: int | None) -> None:
    """Give each local model this many threads. A process shares its models, and so this number."""
    global _chosen
    if count is not None:
        if isinstance(count, bool) or not isinstance(count, int) or count < 1:
            raise InputError(f"threads must be a whole number, at least 1; got {count!r}.")
        _chosen = count
    stated_threads()  # a bad variable is reported now, and not by a background job


def stated_threads() -> int | None:
    if _chosen or not (value := os.environ.get(THREADS_VARIABLE, "").strip()):
        return _chosen
    if not value.isdecimal() or int(value) < 1:
        raise InputError(f"{THREADS_VARIABLE} must be a whole number, at least 1; got {value!r}.")
    return int(value)


def threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return stated_threads() or min(cores, _MOST_BY_DEFAULT)


def has_cuda() -> bool:
    """Whether a GPU's driver is installed, and a build of torch that can use it."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not is_hidden and any(map(shutil.which, ("nvidia-smi", "rocm-smi"))) and _torch_has("*c10_[ch][ui]*")


@cache
def has_gpu() -> bool:
    """Answers at once: it does not import torch, which takes seconds."""
    return _torch_has("*") if (sys.platform, platform.machine()) == ("darwin", "arm64") else has_cuda()


def _torch_has(library: str) -> bool:
    torch = find_spec("torch")
    return bool(torch and torch.origin and any(Path(torch.origin).with_name("lib").glob(library)))
