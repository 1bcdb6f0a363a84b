"""Each note through the frozen vision tower, once. The results are kept on disk, so a stopped run loses little."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch.utils.data import DataLoader, Dataset

from proctor.models.colglyph.encoder import fold_into_tiles
from proctor.models.colglyph.network import Network, Pixels, Preparer
from proctor.visual.typesetter import Typesetter

_SHARD = 32  # about a minute of a small CPU's work
_CPU_TILES = 4
_GPU_TILES = 32
_MOST_WORKERS = 15  # each holds about 100 MB of shared memory


def note_features(
    network: Network, passages: Sequence[str], folder: Path, progress: Callable[[int, int], None]
) -> list[torch.Tensor]:
    """For each passage, (tiles, tokens, hidden)."""
    folder.mkdir(exist_ok=True)
    files = {start: folder / f"{start}.safetensors" for start in range(0, len(passages), _SHARD)}
    missing = [start for start, file in files.items() if not file.exists()]
    on_gpu = network.device.type == "cuda"
    texts = [passages[start : start + _SHARD] for start in missing]
    shards = _Shards(texts, network.prepare, _GPU_TILES if on_gpu else _CPU_TILES)
    # A GPU sees notes much faster than one core can draw and prepare them.
    workers = min(len(missing) // 8, (os.cpu_count() or 1) - 1, _MOST_WORKERS) if on_gpu else 0
    loader = DataLoader(shards, batch_size=None, num_workers=workers, collate_fn=tuple)
    for done, (tiles_per_note, batches) in enumerate(loader, 1):
        seen = torch.cat([network.encode_pixels(pixels) for pixels in batches])
        file = files[missing[done - 1]]
        shard = {"features": seen.to("cpu", torch.bfloat16), "tiles": torch.tensor(tiles_per_note)}
        save_file(shard, file.with_suffix(".part"))
        file.with_suffix(".part").replace(file)
        progress(len(files) - len(missing) + done, len(files))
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
