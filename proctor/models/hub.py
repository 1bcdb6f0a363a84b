"""Published models: which revision, its files on disk, and loading each once."""

import json
import logging
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple, cast

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer

from proctor import forks
from proctor.costs.names import LOCAL_PREFIX
from proctor.errors import ModelError, ProctorError, missing_package
from proctor.models.hardware import device

T = TypeVar("T")
Options = TypeVarTuple("Options")

logger = logging.getLogger(__name__)

# A main branch can change, and stored vectors would then no longer match new ones.
REVISIONS = {
    "ibm-granite/granite-embedding-107m-multilingual": "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1": "1427fd652930e4ba29e8149678df786c240d8825",
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "HuggingFaceTB/SmolVLM-256M-Instruct": "d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
    "HuggingFaceTB/SmolVLM-500M-Instruct": "753c1752602b5e739af7a7fa6947a635051897a3",
}

_CONFIG, _TOKENIZER, _WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
_SETTINGS = (".json", ".jinja", ".model", ".txt")  # all that transformers would want too
_ROWS_AT_ONCE = 32_768

_models: dict[tuple[object, ...], object] = {}
_loading: dict[tuple[object, ...], forks.Lock] = {}


def local_name(spec: str) -> str | None:
    """The hub name or folder in "local:…", "org/name" or a path; None for a provider's model."""
    if spec.startswith(LOCAL_PREFIX):
        return spec.removeprefix(LOCAL_PREFIX)
    if ("/" in spec and ":" not in spec) or Path(spec).is_absolute():
        return spec
    return None


def once(name: str, build: Callable[[str, *Options], T], *options: *Options) -> T:
    """What `build` makes of a hub name or folder. It waits for no other model, and a failure is not remembered."""
    key = (build, name, device(), *options)
    if key not in _models:
        with _loading.setdefault(key, forks.Lock()), _explained(name):
            if key not in _models:
                _models[key] = build(str(Path(name).expanduser()) if name.startswith("~") else name, *options)
    return cast(T, _models[key])


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except ProctorError:
        raise
    except ImportError as error:
        raise ModelError(f"Could not load {name} on {device()}. {missing_package(error)}") from error
    except Exception as error:
        raise ModelError(
            f"Could not load {name}. Check the name and the connection to huggingface.co, "
            f"or download the model elsewhere and pass its folder. The cause: {error}"
        ) from error


@contextmanager
def as_model_error(what: str) -> Iterator[None]:
    """The errors of ONNX Runtime, tokenizers and torch share no base but `Exception`."""
    try:
        yield
    except ProctorError:
        raise
    except Exception as error:
        raise ModelError(f"{what} failed: {error}") from error


class Weights:
    def __init__(self, file: Path) -> None:
        self._file = file
        with safe_open(file, "numpy") as opened:
            self._names = set(opened.keys())

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        with self._opened() as opened:
            return np.asarray(opened.get_tensor(name), np.float32)

    def table(self, name: str) -> NDArray[np.float16]:
        """An embedding table, which is too large to pass through float32 whole."""
        with self._opened() as opened:
            table = np.empty(opened.get_slice(name).get_shape(), np.float16)
        for start in range(0, len(table), _ROWS_AT_ONCE):
            rows = slice(start, min(start + _ROWS_AT_ONCE, len(table)))
            with self._opened() as opened:
                table[rows] = opened.get_slice(name)[rows]
        return table

    def _opened(self) -> Any:
        """Anew for each read, so that what was read leaves memory."""
        import ml_dtypes  # noqa: F401 - teaches numpy bfloat16

        return safe_open(self._file, "numpy")


@dataclass(frozen=True)
class Checkpoint:
    """A model on disk, read without transformers."""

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

    def has(self, *files: str) -> bool:
        return all((self.folder / file).exists() for file in files)

    def has_weights(self) -> bool:
        return any(file.suffix in (".safetensors", ".bin") for file in self.folder.iterdir())

    def settings(self, file: str) -> Any:
        """What a JSON file holds; nothing if the model has no such file."""
        return json.loads((self.folder / file).read_bytes()) if self.has(file) else {}

    def weights(self) -> Weights:
        return Weights(self.folder / _WEIGHTS)

    def tokenizer(self, most_tokens: int | None = None) -> Tokenizer:
        tokenizer: Tokenizer = Tokenizer.from_file(str(self.folder / _TOKENIZER))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        if most_tokens:
            tokenizer.enable_truncation(most_tokens)
        return tokenizer


def on_disk(name: str) -> Checkpoint | None:
    """A folder, or whatever has been downloaded of a hub model. It makes no request."""
    from huggingface_hub.constants import HF_HUB_CACHE

    if Path(name).is_dir():
        return Checkpoint(name, Path(name))
    # The cache's layout is documented, and the library's own look-up is slow to import.
    repository = Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    main = repository / "refs" / "main"
    revision = REVISIONS.get(name) or (main.read_text().strip() if main.is_file() else None)
    checkpoint = Checkpoint(name, repository / "snapshots" / revision) if revision else None
    return checkpoint if checkpoint and checkpoint.has(_CONFIG) else None


def find_checkpoint(name: str, *model_types: str, needs: Sequence[str] = ()) -> Checkpoint | None:
    """A folder or hub model, downloaded if need be. None if it is of another type, or is kept in other files.

    `needs` names files that the model may have, and that another library's download would have left out.
    """
    checkpoint = on_disk(name)
    if not Path(name).is_dir():
        if "/" not in name:  # each library has its own idea of who published such a model
            return None
        if not (checkpoint and checkpoint.has_weights() and checkpoint.has("tokenizer_config.json", *needs)):
            checkpoint = _download(name, checkpoint.folder.name if checkpoint else REVISIONS.get(name), model_types)
    if checkpoint is None or not checkpoint.has(_CONFIG, _TOKENIZER, _WEIGHTS):
        return None
    return checkpoint if not model_types or checkpoint.config.get("model_type") in model_types else None


def _download(name: str, revision: str | None, model_types: Sequence[str]) -> Checkpoint:
    """Its settings, and last its weights, unless it is of another type."""
    from huggingface_hub import get_cached_repo_tree, hf_hub_download, snapshot_download

    folder = Path(snapshot_download(name, revision=revision, allow_patterns=_CONFIG, tqdm_class=_meter(lambda _: None)))
    checkpoint = Checkpoint(name, folder)
    sizes = {file.path: file.size for file in get_cached_repo_tree(name, revision=folder.name)}
    wanted = [file for file in sizes if file.endswith(_SETTINGS)]
    if _WEIGHTS in sizes and (not model_types or checkpoint.config.get("model_type") in model_types):
        wanted.append(_WEIGHTS)
    if missing := {file: sizes[file] for file in wanted if not checkpoint.has(file)}:
        with _progress_bar(name, missing) as advance:
            for file in missing:
                hf_hub_download(name, file, revision=folder.name, tqdm_class=_meter(advance))
    return checkpoint


@contextmanager
def _progress_bar(name: str, sizes: Mapping[str, int]) -> Iterator[Callable[[float], None]]:
    from huggingface_hub.utils.tqdm import are_progress_bars_disabled
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    total = sum(sizes.values())
    notice = f"Downloading {name} ({total / 1e6:,.0f} MB) from Hugging Face. This happens once."
    # While another of rich's bars is up, stderr leads to its console, and two consoles would fight over the line.
    console = getattr(sys.stderr, "_FileProxy__console", None) or Console(stderr=True)
    if is_quiet := are_progress_bars_disabled():
        logger.info(notice)
    else:
        console.out(notice, style="dim", highlight=False)
    columns = "Downloading", BarColumn(), DownloadColumn(), TimeRemainingColumn()
    is_hidden = is_quiet or not (console.is_interactive or console.is_jupyter)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=is_hidden) as bar:
        task = bar.add_task(name, total=total)
        yield lambda count: bar.advance(task, count)


def _meter(advance: Callable[[float], None]) -> Any:
    """A tqdm class that draws nothing, and passes on the bytes written."""
    from tqdm import tqdm

    class Meter(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            advance(n or 0)

        def update_transfer(self, n: float | None = 1) -> None:
            """Without this method, the hub would make a second meter for the bytes received."""

    return Meter
