"""Models in transformers and torch: for a GPU, and for architectures that have no ONNX form here."""

import inspect
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from PIL.Image import Image

from proctor import forks
from proctor.errors import ModelError
from proctor.models import hardware
from proctor.models.hub import REVISIONS, find_checkpoint, once
from proctor.models.vectors import Vectors, normalised

T = TypeVar("T")

logger = logging.getLogger(__name__)

# One lock for all: transformers changes process-wide state while it imports and while it builds a model, and two
# threads that use Apple's GPU at once kill the process.
_exclusive = forks.Lock()


@dataclass(frozen=True)
class Source:
    """Where to read a model from, and where to put it."""

    name: str
    cached_only: bool
    device: str
    dtype: Any
    _lock: forks.Lock = field(default_factory=forks.Lock)

    def read(self, kind: str, **options: Any) -> Any:
        """Read a configuration, tokenizer or processor with the class of transformers that has this name."""
        import transformers

        return getattr(transformers, kind).from_pretrained(self.name, local_files_only=self.cached_only, **options)

    def read_network(self, kind: str, untrained: str = "Name a trained checkpoint.", dtype: Any = None) -> Any:
        """Read the weights, ready for inference. transformers would fill any that are missing with random numbers."""
        network, loading = self.read(kind, dtype=dtype or self.dtype, output_loading_info=True)
        if missing := sorted(loading["missing_keys"]):
            raise ModelError(f"{self.name} has no trained weights for {missing[0]}. {untrained}")
        return network.to(self.device).eval()

    @contextmanager
    def inference(self) -> Iterator[None]:
        """Surrounds each use of the model. One thread at a time, since a call changes its tokenizer's settings."""
        import torch

        with _exclusive if self.device == "mps" else self._lock, torch.inference_mode():
            yield

    def placed(self, inputs: Any) -> Any:
        return inputs.to(device=self.device, dtype=self.dtype)


def load(name: str, build: Callable[[Source], T]) -> T:
    """What `build` makes of a hub model or folder, once for each process, and from the cache if it is there."""
    return once(name, _load, build)


def _load(name: str, build: Callable[[Source], T]) -> T:
    with _exclusive:
        device, dtype = _placement()
        if name in REVISIONS and (pinned := find_checkpoint(name)):
            name = str(pinned.folder)
        try:
            with _quietly():
                return build(Source(name, True, device, dtype))
        except (OSError, ValueError, TypeError):  # how transformers reports a missing file depends on the file
            if Path(name).is_dir():
                raise
        logger.info("Downloading %s from Hugging Face. This happens once.", name)
        return build(Source(name, False, device, dtype))


def _placement() -> tuple[str, Any]:
    import torch

    if count := hardware.stated_threads():  # torch has one setting for the process, which is otherwise the host's
        torch.set_num_threads(count)
    device = torch.device(hardware.device())
    if device.type != "cpu" and (device.index or 0) >= getattr(torch, device.type).device_count():
        problem = f'torch finds no device "{device}". Check the driver and the build of torch, or pass device="cpu".'
        if hardware.stated_device():
            raise ModelError(problem)
        logger.warning("%s For now, the model runs in torch on the CPU.", problem)
        device = torch.device("cpu")
    # Most CPUs emulate half precision, many times slower.
    is_halved = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return str(device), torch.bfloat16 if is_halved else torch.float32


@contextmanager
def _quietly() -> Iterator[None]:
    """Keep transformers' bars and advice out of the host's terminal, and leave its settings as they were."""
    from transformers.utils import logging as transformers_logging

    verbosity = transformers_logging.get_verbosity()
    hook = transformers_logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True}))
    transformers_logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        transformers_logging.set_tqdm_hook(hook)


class TorchEmbedder:
    def __init__(self, source: Source) -> None:
        from sentence_transformers import SentenceTransformer

        self._source = source
        self._model: Any = SentenceTransformer(source.name, device=source.device, local_files_only=source.cached_only)
        self._model.float()
        self.prompts: Mapping[str, str | None] = self._model.prompts
        self.dimensions: int = self._model.get_embedding_dimension() or self.encode([""], "", is_query=False).shape[1]

    def encode(self, texts: Sequence[str], prefix: str, *, is_query: bool) -> Vectors:
        encode = self._model.encode_query if is_query else self._model.encode_document  # a router tells them apart
        with self._source.inference():
            return normalised(encode(list(texts), prompt=prefix or None, show_progress_bar=False))


class TorchCrossEncoder:
    def __init__(self, source: Source) -> None:
        cure = "It is not a cross-encoder that gives one score. Name one such as cross-encoder/ms-marco-MiniLM-L6-v2."
        self._source, self._tokenizer = source, source.read("AutoTokenizer", split_special_tokens=True)
        self._network = source.read_network("AutoModelForSequenceClassification", cure, "float32")
        if self._network.config.num_labels != 1:
            raise ModelError(f"{source.name} has {self._network.config.num_labels} outputs. {cure}")

    def scores(self, question: str, passages: Sequence[str]) -> list[float]:
        with self._source.inference():
            pairs = (self._tokenizer([question], [text], truncation=True, return_tensors="pt") for text in passages)
            return [self._network(**pair.to(self._source.device)).logits.item() for pair in pairs]


class TorchSiglip:
    def __init__(self, source: Source) -> None:
        self._source, self._processor = source, source.read("AutoProcessor")
        self._network = source.read_network("AutoModel")

    def embed_images(self, images: Sequence[Image]) -> Vectors:
        return self._encode(self._network.get_image_features, images=[image.convert("RGB") for image in images])

    def embed_text(self, text: str) -> Vectors:
        length = self._network.config.text_config.max_position_embeddings
        options = {"padding": "max_length", "truncation": True, "max_length": length}
        return self._encode(self._network.get_text_features, text=[text.lower()], **options)

    def _encode(self, tower: Any, **content: Any) -> Vectors:
        with self._source.inference():
            inputs = self._source.placed(self._processor(**content, return_tensors="pt"))
            return normalised(tower(**inputs).pooler_output.float().cpu().numpy())


class TorchRetriever:
    """One of transformers' `*ForRetrieval` classes."""

    def __init__(self, source: Source) -> None:
        cure = "Name a checkpoint such as vidore/colpali-v1.3-hf, or make an adapter for it with `proctor train`."
        architecture = next(iter(source.read("AutoConfig").architectures or ()), "")
        if not architecture.endswith("ForRetrieval"):
            raise ModelError(f"{source.name} has no trained projection, so its vectors would be noise. {cure}")
        self._source, self._network = source, source.read_network(architecture, cure)
        self._processor = source.read("AutoProcessor")

    def encode(self, content: str | Image) -> Vectors:
        process = self._processor.process_queries if isinstance(content, str) else self._processor.process_images
        with self._source.inference():
            inputs = process([content], return_tensors="pt")
            inputs.pop("labels", None)
            rows: Vectors = self._network(**self._source.placed(inputs)).embeddings[0].float().cpu().numpy()
        return rows[rows.any(axis=1)]


class TorchGenerator:
    """A vision-language or text-only model. It keeps no state between calls, so threads may share it."""

    def __init__(self, source: Source) -> None:
        config = source.read("AutoConfig")
        self._source, self.sees = source, hasattr(config, "vision_config")
        self._processor = source.read("AutoProcessor" if self.sees else "AutoTokenizer")
        self._tokenizer = self._processor.tokenizer if self.sees else self._processor
        self._network = source.read_network("AutoModelForImageTextToText" if self.sees else "AutoModelForCausalLM")
        # transformers renamed this argument in the course of version 5.
        takes_cache = "cache" in inspect.signature(self._network.forward).parameters
        self._cache_name = "cache" if takes_cache else "past_key_values"
        ends = self._network.generation_config.eos_token_id
        self.end_tokens = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self.context: int = config.get_text_config().max_position_embeddings
        self.added_tokens: list[str] = list(self._tokenizer.get_added_vocab())

    def prepare(self, conversation: list[Any], images: list[Image], *, split_images: bool) -> Mapping[str, Any]:
        pictures = {"images": [images], "do_image_splitting": split_images} if images else {}
        with self._source.inference():
            prompt = self._processor.apply_chat_template(conversation, add_generation_prompt=True, tokenize=False)
            inputs = self._processor(text=[prompt], add_special_tokens=False, return_tensors="pt", **pictures)
            return {
                name: tensor.to(self._source.device, self._source.dtype if tensor.is_floating_point() else None)
                for name, tensor in inputs.items()
                if name != "attention_mask"  # one sequence has no padding to mask
            }

    def continuation(self, inputs: Mapping[str, Any]) -> Iterator[int]:
        while True:
            with self._source.inference():
                output = self._network(**inputs, use_cache=True, logits_to_keep=1)
                token = output.logits[:, -1].argmax(dim=-1, keepdim=True)
                chosen = int(token)
            yield chosen
            inputs = {"input_ids": token, self._cache_name: getattr(output, self._cache_name)}

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False))
