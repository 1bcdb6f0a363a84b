"""Each note through the frozen vision tower, once. The results are kept on disk, so a stopped run loses little."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch.utils.data import DataLoader, Dataset

from proctor.visual.colglyph.network import Network
from proctor.visual.colglyph.tiles import fold_into_tiles
from proctor.visual.typesetting import Typesetter

_SHARD = 32  # about a minute of a small CPU's work
_CPU_TILES = 4


def note_features(
    network: Network, passages: Sequence[str], folder: Path, progress: Callable[[int, int], None]
) -> list[torch.Tensor]:
    """For each passage, (tiles, tokens, hidden)."""
    folder.mkdir(exist_ok=True)
    files = {start: folder / f"{start}.safetensors" for start in range(0, len(passages), _SHARD)}
    missing = [start for start, file in files.items() if not file.exists()]
    on_gpu = network.device.type == "cuda"
    shards = _Shards([passages[start : start + _SHARD] for start in missing], network.tile_side)
    # A GPU sees notes faster than one core can draw them.
    workers = min(len(missing) // 8, (os.cpu_count() or 1) - 1) if on_gpu else 0
    for done, notes in enumerate(DataLoader(shards, batch_size=None, num_workers=workers, collate_fn=list), 1):
        tiles = [tile for note in notes for tile in note]
        size = len(tiles) if on_gpu else _CPU_TILES
        seen = torch.cat([network.see(tiles[at : at + size]) for at in range(0, len(tiles), size)])
        file = files[missing[done - 1]]
        shard = {"features": seen.to("cpu", torch.bfloat16), "tiles": torch.tensor([len(note) for note in notes])}
        save_file(shard, file.with_suffix(".part"))
        file.with_suffix(".part").replace(file)
        progress(len(files) - len(missing) + done, len(files))
    stored = map(load_file, files.values())
    return [note for shard in stored for note in shard["features"].to(network.device).split(shard["tiles"].tolist())]


class _Shards(Dataset[list[list[Image.Image]]]):
    def __init__(self, shards: Sequence[Sequence[str]], side: int) -> None:
        self._shards, self._size = shards, (side, side)

    def __len__(self) -> int:
        return len(self._shards)

    def __getitem__(self, index: int) -> list[list[Image.Image]]:
        typesetter = Typesetter()
        notes = (typesetter.draw(typesetter.wrap(passage)) for passage in self._shards[index])
        return [[tile.resize(self._size, Image.Resampling.BICUBIC) for tile in fold_into_tiles(note)] for note in notes]
