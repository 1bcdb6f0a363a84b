"""Converted models, kept beside Hugging Face's downloads, where any number of processes may share them."""

import atexit
import hashlib
import logging
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.models.onnx.checkpoint import Checkpoint

if TYPE_CHECKING:
    from proctor.models.onnx.graph import Bits, Graph

logger = logging.getLogger(__name__)

Writer = Callable[["Graph"], None]

_FORMAT = 2  # raise it with any change to what is written
_GRAPH, _DATA = "model.onnx", "model.data"


def converted(checkpoint: Checkpoint, part: str, write: Writer, *, bits: "Bits", cache: Path | None = None) -> Path:
    """The ONNX file of one part of a model. The first to ask for it writes it, and the others wait."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    digest = hashlib.sha256(f"{_FORMAT} {bits} {checkpoint.version}".encode()).hexdigest()[:12]
    folder = (cache or Path(HF_ASSETS_CACHE, "proctor")) / f"{Path(checkpoint.name).name}-{part}-{digest}"
    if not _is_whole(folder):
        try:
            _convert(checkpoint, write, folder, bits)
        except OSError as error:
            logger.warning(
                "%s could not be kept in %s (%s), so each process converts it again. "
                "Set HF_ASSETS_CACHE to a folder that can be written.",
                *(checkpoint.name, folder.parent, error),
            )
            folder = _scratch_folder() / folder.name
            _convert(checkpoint, write, folder, bits)
    return folder / _GRAPH


def _is_whole(folder: Path) -> bool:
    return all(os.access(folder / file, os.R_OK) for file in (_GRAPH, _DATA))


def _convert(checkpoint: Checkpoint, write: Writer, folder: Path, bits: "Bits") -> None:
    """The graph's file appears last, and whole, so a conversion that was killed is simply done again."""
    from filelock import FileLock

    from proctor.models.onnx.graph import Graph

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if _is_whole(folder):
            return
        logger.info("Converting %s for ONNX Runtime. This happens once.", checkpoint.name)
        (folder / _GRAPH).unlink(missing_ok=True)
        (folder / _DATA).unlink(missing_ok=True)  # and not truncated: another process may have it mapped
        with (folder / _DATA).open("wb") as data, (folder / "unfinished").open("wb") as unfinished:
            write(graph := Graph(checkpoint.weights(), data, bits=bits))
            graph.save(unfinished)
            for file in (data, unfinished):
                file.flush()
                os.fsync(file.fileno())
        (folder / "unfinished").replace(folder / _GRAPH)


def _scratch_folder() -> Path:
    folder, maker = tempfile.mkdtemp(prefix="proctor-onnx-"), os.getpid()
    atexit.register(lambda: shutil.rmtree(folder, ignore_errors=True) if os.getpid() == maker else None)
    return Path(folder)
