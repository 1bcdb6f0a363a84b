"""A memory whose models take no time, and child processes that start in milliseconds."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing.context import ForkServerContext
from pathlib import Path

import numpy as np
from langchain_core.language_models import FakeListChatModel
from PIL import Image

from proctor.errors import ProctorError
from proctor.models.ocr import TextBox
from proctor.storage.records import Vector
from proctor_benchmarks.speed.rig import InstantEmbeddings, noise
from proctor_graphs.memory import Memory

CAPTION = "A patch of coloured noise."


class _MeanColour:
    name, side = "mean colour", 32

    def encode_images(self, images: Sequence[Image.Image]) -> list[Vector]:
        means = (np.asarray(image.convert("RGB"), dtype=np.float32).mean(axis=(0, 1)) + 1 for image in images)
        return [mean[np.newaxis] / np.linalg.norm(mean) for mean in means]

    def encode_query(self, text: str) -> Vector:
        return np.array([[1, 0, 0]], dtype=np.float32)


class _NoPrint:
    name = "no print"

    def read(self, image: Image.Image) -> list[TextBox]:
        return []


embeddings = cache(InstantEmbeddings)


def open_instant(folder: Path, *, background: bool = False) -> Memory:
    chat, encoders = FakeListChatModel(responses=[CAPTION]), dict.fromkeys(("photo", "page", "note"), _MeanColour())
    return Memory(
        folder,
        embedder=embeddings(),
        vision=chat,
        reader=chat,
        ocr=_NoPrint(),
        encoders=encoders,
        reranker=False,
        price_as="gpt-4.1",
        background=background,
    )


def small_image(seed: int) -> bytes:
    return noise(seed, (32, 32), "PNG")


def warm_context() -> ForkServerContext:
    """Its children are forked from a server that has Proctor loaded, and neither torch nor any thread."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        raise ProctorError("This benchmark forks processes, which this system cannot. Run it on Linux or macOS.")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["proctor_benchmarks.faults.warm"])
    return context


def warm_pool(processes: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(processes, warm_context())


def fail_on(faults: Sequence[str]) -> None:
    if faults:
        raise ProctorError(f"The store showed {len(faults):,} fault(s): {'; '.join(faults)}")
