"""Runs ONNX files. Converted models are kept beside Hugging Face's downloads, where processes share them."""

import atexit
import hashlib
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from proctor import forks
from proctor.models.hardware import threads
from proctor.models.hub import Checkpoint

if TYPE_CHECKING:
    from proctor.models.onnx.graph import Bits, Graph

logger = logging.getLogger(__name__)

_FORMAT = 3  # raise it with any change to what is written
_GRAPH, _DATA = "model.onnx", "model.data"


class Session:
    """It keeps the working memory of its largest run, to use again. Turn that off where inputs vary greatly in size."""

    def __init__(self, file: Path, *, keeps_memory: bool = True) -> None:
        self._file, self._keeps_memory, self._opening = file, keeps_memory, forks.Lock()
        self._native: Any = None
        self._threads = 0
        self._opened()
        forks.in_child(self, Session._abandon)

    def run(self, **inputs: NDArray[Any]) -> list[NDArray[Any]]:
        with forks.held_off():
            outputs: list[NDArray[Any]] = self._opened().run(None, inputs)
        return outputs

    def metadata(self) -> dict[str, str]:
        return dict(self._opened().get_modelmeta().custom_metadata_map)

    def _opened(self) -> Any:
        with self._opening:
            if self._native is None or self._threads != threads():
                self._native, self._threads = _open(self._file, threads(), self._keeps_memory), threads()
            return self._native

    def _abandon(self) -> None:
        """Its threads stayed in the parent. With only the caller's there are none, and the weights stay shared."""
        if self._threads > 1:
            forks.abandon(self._native)
            self._native = None


def _open(file: Path, thread_count: int, keeps_memory: bool) -> Any:
    # Its telemetry would report to Microsoft, from a thread that a forked process then waits for on exit, for ever.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    # An idle thread would spin, on a core that a recall or another worker needs.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_cpu_mem_arena = keeps_memory
    options.enable_mem_pattern = False  # it would plan, and keep, a buffer for each length of input
    options.log_severity_level = 4  # a failure is raised, and need not be printed too
    return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])


def converted(checkpoint: Checkpoint, part: str, write: Callable[["Graph"], None], *, bits: "Bits") -> Session:
    """One part of a model, which `write` turns into a graph the first time."""

    def convert(folder: Path) -> None:
        from proctor.models.onnx.graph import Graph

        with (folder / _DATA).open("wb") as data:
            write(graph := Graph(checkpoint.weights(), data, bits=bits))
        graph.save(folder / _GRAPH)

    return Session(derived(checkpoint, f"{part}-{bits}", (_GRAPH, _DATA), convert) / _GRAPH)


def derived(checkpoint: Checkpoint, part: str, files: Sequence[str], make: Callable[[Path], None]) -> Path:
    """The folder of the `files` that `make` derives from a model. The first to ask makes them, and the others wait."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    digest = hashlib.sha256(f"{_FORMAT} {checkpoint.version}".encode()).hexdigest()[:12]
    folder = Path(HF_ASSETS_CACHE, "proctor", f"{Path(checkpoint.name).name}-{part}-{digest}")
    try:
        _fill(folder, files, make)
    except OSError as error:
        logger.warning(
            "%s could not be kept in %s (%s), so each process converts it again. "
            "Set HF_ASSETS_CACHE to a folder that can be written.",
            *(checkpoint.name, folder.parent, error),
        )
        scratch, maker = tempfile.mkdtemp(prefix="proctor-onnx-"), os.getpid()
        atexit.register(lambda: shutil.rmtree(scratch, ignore_errors=True) if os.getpid() == maker else None)
        _fill(folder := Path(scratch, folder.name), files, make)
    return folder


def _fill(folder: Path, files: Sequence[str], make: Callable[[Path], None]) -> None:
    """The folder appears whole or not at all, so a conversion that was killed is simply done again."""
    from filelock import FileLock

    def is_whole() -> bool:
        return all(os.access(folder / file, os.R_OK) for file in files)

    if is_whole():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if is_whole():
            return
        unfinished = Path(f"{folder}.part")
        unfinished.mkdir(exist_ok=True)
        make(unfinished)
        for file in files:
            with (unfinished / file).open("r+b") as written:
                os.fsync(written.fileno())
        shutil.rmtree(folder, ignore_errors=True)
        unfinished.rename(folder)
