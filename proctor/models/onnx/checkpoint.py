"""A published model on disk: its settings, its tokenizer and its weights, read without transformers."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer

logger = logging.getLogger(__name__)

_CONFIG, _TOKENIZER, _WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
_SMALL_FILES = ["*.json", "*.jinja", "*.model", "*.txt"]  # all that transformers would want too


class Weights:
    def __init__(self, file: Path) -> None:
        self._file = file
        with safe_open(file, "numpy") as opened:
            self._names = set(opened.keys())

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        import ml_dtypes  # noqa: F401 - teaches numpy bfloat16

        with safe_open(self._file, "numpy") as opened:  # each time, so that what was read leaves memory
            return np.asarray(opened.get_tensor(name), dtype=np.float32)


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path

    @property
    def config(self) -> Any:
        return self.settings(_CONFIG)

    @property
    def version(self) -> str:
        """Changes when the weights or their shape do."""
        weights = (self.folder / _WEIGHTS).resolve()
        return f"{weights} {weights.stat().st_size} {int(weights.stat().st_mtime)} {self.config}"

    def settings(self, file: str) -> Any:
        """What a JSON file holds; nothing if the model has no such file."""
        path = self.folder / file
        return json.loads(path.read_bytes()) if path.exists() else {}

    def weights(self) -> Weights:
        return Weights(self.folder / _WEIGHTS)

    def tokenizer(self, most_tokens: int | None = None) -> Tokenizer:
        tokenizer: Tokenizer = Tokenizer.from_file(str(self.folder / _TOKENIZER))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        if most_tokens:
            tokenizer.enable_truncation(most_tokens)
        return tokenizer


def find_checkpoint(name: str, *model_types: str) -> Checkpoint | None:
    """A folder or hub model, downloaded if need be. None if it is of another type, or is kept in other files."""
    folder = Path(name) if Path(name).is_dir() else _from_hub(name, model_types)
    if folder is None or not all((folder / file).exists() for file in (_CONFIG, _TOKENIZER, _WEIGHTS)):
        return None
    checkpoint = Checkpoint(name, folder)
    return checkpoint if checkpoint.config.get("model_type") in model_types else None


def _from_hub(name: str, model_types: tuple[str, ...]) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    if "/" not in name:  # each library has its own idea of who published such a model
        return None
    if isinstance(config := try_to_load_from_cache(name, _CONFIG), str):
        folder = Path(config).parent
        if any(file.suffix in (".safetensors", ".bin") for file in folder.iterdir()):
            return folder

    from huggingface_hub import snapshot_download

    folder = Path(snapshot_download(name, allow_patterns=_SMALL_FILES))
    if Checkpoint(name, folder).config.get("model_type") not in model_types:
        return None
    logger.info("Downloading %s from Hugging Face. This happens once.", name)
    return Path(snapshot_download(name, revision=folder.name, allow_patterns=[_WEIGHTS]))
