"""What the local models run on: which device, and how many threads. A process shares its models, and so these."""

import os
import platform
import re
import shutil
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from proctor.errors import EXTRAS, InputError

THREADS_VARIABLE, DEVICE_VARIABLE = "PROCTOR_THREADS", "PROCTOR_DEVICE"

_MOST_BY_DEFAULT = 8  # these models are too small to gain from more
_threads: int | None = None
_device: str | None = None


def use_hardware(*, threads: int | None = None, device: str | None = None) -> None:
    """None leaves a setting as it is. A bad variable is reported now, and not by a background job."""
    global _threads, _device
    if threads is not None and (type(threads) is not int or threads < 1):
        raise InputError(f"threads must be a whole number, at least 1; got {threads!r}.")
    _device = _device if device is None else _checked_device("device", device)
    _threads = threads or _threads
    stated_threads()
    stated_device()


def stated_threads() -> int | None:
    if _threads or not (value := os.environ.get(THREADS_VARIABLE, "").strip()):
        return _threads
    if not value.isdecimal() or int(value) < 1:
        raise InputError(f"{THREADS_VARIABLE} must be a whole number, at least 1; got {value!r}.")
    return int(value)


def threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return stated_threads() or min(cores, _MOST_BY_DEFAULT)


def stated_device() -> str | None:
    value = os.environ.get(DEVICE_VARIABLE, "").strip()
    return _device or (_checked_device(DEVICE_VARIABLE, value) if value else None)


def device() -> str:
    """The stated one, or else the best that is installed. It does not import torch, which takes seconds."""
    return stated_device() or _installed_device()


def has_gpu() -> bool:
    return device() != "cpu"


def embeds_text_on_gpu() -> bool:
    """Apple's GPU is used for the small text models only if it was asked for: they would gain too little."""
    return has_gpu() and (device() != "mps" or stated_device() is not None)


def _checked_device(setting: str, value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"cpu|mps|cuda(:\d+)?", value.lower()):
        raise InputError(f'{setting} must be "cpu", "cuda", "cuda:N" or "mps"; got {value!r}.')
    return value.lower()


@cache
def _installed_device() -> str:
    """A GPU counts if its driver is there, with the whole `torch` extra and a build of torch that can use it."""
    torch = find_spec("torch")
    if not (torch and torch.origin and all(map(find_spec, EXTRAS["torch"]))):
        return "cpu"
    if (sys.platform, platform.machine()) == ("darwin", "arm64"):
        return "mps"
    has_driver = any(map(shutil.which, ("nvidia-smi", "rocm-smi")))
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    libraries = Path(torch.origin).with_name("lib")
    is_gpu_build = any(libraries.glob("*c10_cuda*")) or any(libraries.glob("*c10_hip*"))
    return "cuda" if has_driver and is_gpu_build and not is_hidden else "cpu"
