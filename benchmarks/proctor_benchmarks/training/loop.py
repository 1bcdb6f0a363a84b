"""Contrastive training over in-batch negatives. A run that is stopped goes on from its folder to the same result."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from random import Random

import torch
from safetensors.torch import load_file, save_file
from torch.utils.data import DataLoader, Dataset

from proctor.errors import InputError, ModelError
from proctor.models.colglyph.encoder import fold_into_tiles
from proctor.models.colglyph.network import Network, Pixels, Preparer
from proctor.models.torch_backend import Source, load
from proctor.visual.typesetter import Typesetter
from proctor_benchmarks.training import Recipe
from proctor_benchmarks.training.examples import Examples
from proctor_integrations.cli.output import tracked

_SCALE = 4.0  # from a MaxSim to a logit
_QUERY_TOKENS = 32
_WARM_UP = 0.05
_SAVE_SECONDS = 60.0
_SHARD = 32  # about a minute of a small CPU's work
_CPU_TILES = 4
_GPU_TILES = 32
_MOST_WORKERS = 15  # each holds about 100 MB of shared memory


def train(examples: Examples, recipe: Recipe, folder: Path, on_step: Callable[[int, float], None]) -> None:
    """Leave an adapter in `folder`. `on_step` is given each step's number and loss."""
    work = _work_folder(folder, examples, recipe)

    def untrained(source: Source) -> Network:
        torch.manual_seed(recipe.seed)
        return Network(source, recipe.shape)

    network = load(recipe.shape.backbone, untrained)
    notes = _note_features(network, examples.passages, work)
    trainer = _Trainer(network, recipe, work / "checkpoint.pt")
    saved_at = time.monotonic()
    for step in tracked(range(trainer.step, recipe.steps), "Training"):
        random = Random(f"{recipe.seed} {step}")
        batch = _batch(len(notes), recipe, step)
        queries = [examples.query(note, random) for note in batch for _ in range(recipe.queries)]
        loss = trainer.learn(queries, [notes[note] for note in batch])
        if time.monotonic() - saved_at >= _SAVE_SECONDS:
            trainer.save()
            saved_at = time.monotonic()
        on_step(trainer.step, loss)
    network.save_adapter(folder)
    shutil.rmtree(work)


def in_batch_loss(queries: torch.Tensor, tiles: torch.Tensor, tiles_per_note: Sequence[int]) -> torch.Tensor:
    """Cross-entropy of MaxSim scores. Each note in turn has an equal share of the queries."""
    count, device = len(tiles_per_note), tiles.device
    by_tile = torch.einsum("qid,tjd->qitj", queries, tiles).max(dim=-1).values
    note_of_tile = torch.repeat_interleave(torch.tensor(tiles_per_note, device=device)).expand_as(by_tile)
    by_note = by_tile.new_full((*by_tile.shape[:2], count), -2.0).scatter_reduce(2, note_of_tile, by_tile, "amax")
    answers = torch.arange(count, device=device).repeat_interleave(len(queries) // count)
    return torch.nn.functional.cross_entropy(by_note.sum(dim=1) * _SCALE, answers)


class _Trainer:
    def __init__(self, network: Network, recipe: Recipe, checkpoint: Path) -> None:
        self._network, self._recipe, self._checkpoint = network, recipe, checkpoint
        self._weights = network.trainable()
        self._optimiser = torch.optim.AdamW(self._weights.values())
        self.step = 0
        if checkpoint.exists():
            state = torch.load(checkpoint, map_location=network.device)
            network.set_weights(state["weights"])
            self._optimiser.load_state_dict(state["optimiser"])
            self.step = state["step"]

    def learn(self, queries: list[str], notes: list[torch.Tensor]) -> float:
        self.step += 1
        share = self.step / (self._recipe.steps + 1)
        rate = self._recipe.learning_rate * min(share / _WARM_UP, (1 - share) / (1 - _WARM_UP))
        self._optimiser.param_groups[0]["lr"] = rate
        asked = self._network.read_texts(queries, _QUERY_TOKENS)
        loss = in_batch_loss(asked, self._network.read_features(torch.cat(notes)), [len(note) for note in notes])
        if not loss.isfinite():
            raise ModelError(f"The loss ran away at step {self.step}. Train anew with a lower learning rate.")
        self._optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._weights.values(), 1.0)
        self._optimiser.step()
        return loss.item()

    def save(self) -> None:
        state = {"weights": self._weights, "optimiser": self._optimiser.state_dict(), "step": self.step}
        torch.save(state, self._checkpoint.with_suffix(".part"))
        self._checkpoint.with_suffix(".part").replace(self._checkpoint)


def _batch(notes: int, recipe: Recipe, step: int) -> list[int]:
    """Each epoch takes the notes in a new order."""
    size = min(recipe.batch, notes)
    epoch, place = divmod(step, notes // size)
    order = torch.randperm(notes, generator=torch.Generator().manual_seed(recipe.seed * 1_000_003 + epoch))
    return order[place * size : (place + 1) * size].tolist()


def _work_folder(folder: Path, examples: Examples, recipe: Recipe) -> Path:
    work = folder / "unfinished"
    run = hashlib.sha256(json.dumps([examples.passages, examples.given, asdict(recipe)]).encode()).hexdigest()
    try:
        work.mkdir(parents=True, exist_ok=True)
        if any(work.glob("*.safetensors")) and (work / "run").read_text() != run:
            raise InputError(
                f"{folder} holds an unfinished run with other data or settings. Repeat that command to go on with it, "
                "or choose another folder."
            )
        (work / "run").write_text(run)
    except OSError as error:
        raise InputError(f"{folder} cannot hold the adapter: {error.strerror}. Choose a writable folder.") from error
    return work


def _note_features(network: Network, passages: Sequence[str], folder: Path) -> list[torch.Tensor]:
    """For each passage, the frozen vision tower's (tiles, tokens, hidden), kept on disk in case the run is stopped."""
    files = {start: folder / f"{start}.safetensors" for start in range(0, len(passages), _SHARD)}
    missing = [start for start, file in files.items() if not file.exists()]
    on_gpu = network.device.type == "cuda"
    texts = [passages[start : start + _SHARD] for start in missing]
    shards = _Shards(texts, network.prepare, _GPU_TILES if on_gpu else _CPU_TILES)
    # A GPU sees notes much faster than one core can draw and prepare them.
    workers = min(len(missing) // 8, (os.cpu_count() or 1) - 1, _MOST_WORKERS) if on_gpu else 0
    loader = DataLoader(shards, batch_size=None, num_workers=workers, collate_fn=tuple)
    for start, (tiles_per_note, batches) in zip(tracked(missing, "Reading notes"), loader, strict=True):
        seen = torch.cat([network.encode_pixels(pixels) for pixels in batches])
        shard = {"features": seen.to("cpu", torch.bfloat16), "tiles": torch.tensor(tiles_per_note)}
        save_file(shard, part := files[start].with_suffix(".part"))
        part.replace(files[start])
    stored = map(load_file, files.values())
    return [note for shard in stored for note in shard["features"].to(network.device).split(shard["tiles"].tolist())]


class _Shards(Dataset[tuple[list[int], list[Pixels]]]):
    """Each gives how many tiles its notes have, and the tiles in batches."""

    def __init__(self, shards: Sequence[Sequence[str]], prepare: Preparer, batch: int) -> None:
        self._shards, self._prepare, self._batch = shards, prepare, batch

    def __len__(self) -> int:
        return len(self._shards)

    def __getitem__(self, index: int) -> tuple[list[int], list[Pixels]]:
        typesetter = Typesetter()
        notes = [fold_into_tiles(typesetter.draw(typesetter.wrap(passage))) for passage in self._shards[index]]
        tiles = [tile for note in notes for tile in note]
        batches = [self._prepare(tiles[at : at + self._batch]) for at in range(0, len(tiles), self._batch)]
        return [len(note) for note in notes], batches
