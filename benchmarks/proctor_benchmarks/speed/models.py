"""What the real models cost: starting, importing a chat, and indexing each kind of file."""

import os
import random
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from proctor.errors import ProctorError
from proctor.ingest.files import File
from proctor.models.colglyph.encoder import ColGlyphEncoder
from proctor.models.embedders import DEFAULT_EMBEDDER
from proctor.models.hardware import threads
from proctor.models.hub import find_checkpoint
from proctor.models.siglip import SIGLIP
from proctor.visual.notes import Note, encode_note
from proctor.visual.typesetter import Typesetter
from proctor_benchmarks.datasets.everyday import diaries
from proctor_benchmarks.history.threads import draw_chart
from proctor_benchmarks.speed import peers
from proctor_benchmarks.speed.rig import USER, Figure, draw_photo, interleaved, own_process, peak_memory, text_pdf
from proctor_benchmarks.speed.scale import flush
from proctor_graphs.memory import Memory

_PHOTO_SIZES = {"1,024 pixels": (1_024, 768), "12 megapixels": (4_032, 3_024)}  # from a chat app, and from a phone
_RUNS = 1 + 4  # of which the first is not timed
_EXCHANGES, _MESSAGES_IN_A_REPLY = 40, 12


def start(folder: Path) -> Iterator[Figure]:
    """A recall in a new process, against importing what any LangGraph agent imports."""
    peers.first_answer("Proctor", str(folder), DEFAULT_EMBEDDER)
    recall = ("-m", "proctor_integrations.cli", "recall", peers.QUESTION, "--user", peers.USER, "--path", str(folder))
    commands: dict[str, Callable[[int], None]] = {
        "a cold `proctor recall`": lambda _: _python(*recall, expected=peers.ANSWER),
        "importing LangGraph and LangChain": lambda _: _python("-c", "import langgraph.graph, langchain.agents"),
    }
    yield Figure.beside(*interleaved(commands, range(_RUNS)))


def first_answer(folder: Path) -> Iterator[Figure]:
    model = _model_folder(DEFAULT_EMBEDDER)

    def answer(system: str, run: int) -> None:
        _python("-m", peers.__name__, system, str(folder / f"{system}-{run}"), model, expected=peers.ANSWER)

    systems = ["Proctor", "InMemoryStore", *(["mem0"] if find_spec("mem0") else [])]
    yield from interleaved({f"a first answer, {it}": partial(answer, it) for it in systems}, range(_RUNS))


def importing(folder: Path) -> Iterator[Figure]:
    """Chats whose replies are as long as an assistant's often are, until they are wholly indexed."""
    rng, said = random.Random(0), [turn.messages[0].text for turn in diaries(folder)[0].turns]

    def exchange() -> list[tuple[str, str]]:
        return [("user", rng.choice(said)), ("assistant", " ".join(rng.sample(said, _MESSAGES_IN_A_REPLY)))]

    def import_whole(run: int) -> None:
        chat = [message for _ in range(_EXCHANGES) for message in exchange()]
        memory.add_history(chat, user=f"imported-{run}", session="chat")
        flush(memory)

    def add_each(run: int) -> None:
        for _ in range(_EXCHANGES):
            memory.add(exchange(), user=f"added-{run}", session="chat")
        flush(memory)

    actions = {f"add_history, {_EXCHANGES} long exchanges": import_whole, "add for each": add_each}
    with Memory(folder, background=False) as memory:
        yield Figure.beside(*interleaved(actions, range(_RUNS)))


def photo(folder: Path, seed: int) -> Iterator[Figure]:
    """Its vector, OCR and caption. The reference has its own process, so that torch's memory is not counted."""
    rng = random.Random(seed)
    with Memory(folder, background=False) as memory, own_process() as reference:
        for name, size in _PHOTO_SIZES.items():
            actions: dict[str, Callable[[File], None]] = {
                f"indexing a photo of {name}": partial(index, memory),
                "a pass of SigLIP in torch": lambda _: reference.submit(_siglip_pass).result(),
            }
            drawn = [File(draw_photo(rng, size), name="photo.jpg") for _ in range(_RUNS)]
            yield Figure.beside(*interleaved(actions, drawn))
        captions = memory.costs().by_step.get("caption")  # so that speed is not bought by leaving captions out
        captioned = captions.count / len(memory.turns(user=USER)) if captions else 0
        yield Figure("photos with a caption", 100 * captioned, "%")
        if not memory.recall("What colour is the top left corner of photo.jpg?", user=USER).images:
            raise ProctorError("The question brought no picture, so the peak would leave out what that needs.")
        yield peak_memory("indexing photos and sending one")


def files(folder: Path, seed: int) -> Iterator[Figure]:
    rng = random.Random(seed)
    charts = [File(draw_chart(f"Depot {run}", rng).data, name="chart.png") for run in range(_RUNS)]
    pages = [File(text_pdf(1, seed=seed + run), name="page.pdf") for run in range(_RUNS)]
    with Memory(folder, background=False) as memory:
        for kind, made in (("a chart", charts), ("a page", pages)):
            yield from interleaved({f"indexing {kind}": partial(index, memory)}, made)


def note(folder: Path) -> Iterator[Figure]:
    with own_process() as reference:
        actions: dict[str, Callable[[int], None]] = {
            "encoding a note": partial(_encode_note, False),
            "ColGlyph in torch": lambda lines: reference.submit(_encode_note, True, lines).result(),
        }
        yield Figure.beside(*interleaved(actions, [1, Typesetter().style.lines]))
    yield peak_memory("encoding a note")


def index(memory: Memory, file: File) -> None:
    memory.add(files=[file], user=USER)
    flush(memory)


def _python(*arguments: str, expected: str = "") -> None:
    # An installed package has its bytecode, so a checkout must be allowed to keep its own.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=environment, check=False)
    if done.returncode or expected not in done.stdout:
        raise ProctorError(f"`python {' '.join(arguments)}` gave no answer to time. {done.stderr[-500:]}")


def _model_folder(name: str) -> str:
    checkpoint = find_checkpoint(name)
    return str(checkpoint.folder) if checkpoint else name


def _encode_note(in_torch: bool, lines: int) -> None:
    typesetter = Typesetter()
    drawn = Note({}, typesetter.wrap(" | ".join(peers.TURNS * lines))[:lines])
    encode_note(drawn, typesetter.draw(drawn.lines), ColGlyphEncoder(in_torch=in_torch))


def _siglip_pass() -> None:
    """The network alone, in 32-bit floats: decoding and scaling the photo are not counted on this side."""
    import torch

    with torch.inference_mode():
        _siglip()(torch.zeros(1, 3, 224, 224))


@cache
def _siglip() -> Any:
    import torch
    from transformers import SiglipVisionModel
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    torch.set_num_threads(threads())
    return SiglipVisionModel.from_pretrained(_model_folder(SIGLIP), dtype=torch.float32).eval()
