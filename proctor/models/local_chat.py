"""A LangChain chat model that runs on this machine and needs no key."""

import base64
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Self

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, ModelProfile
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from PIL import Image, ImageOps
from pydantic import Field

from proctor.costs.names import LOCAL_PREFIX
from proctor.errors import InputError, ModelError
from proctor.models.hardware import has_gpu
from proctor.models.hub import on_disk, once
from proctor.models.onnx.smolvlm import SmolVlm, chat_template, find_smolvlm
from proctor.models.torch_backend import TorchGenerator, load

_UNFINISHED_CHARACTER = "\ufffd"
_ROLES = {"system": "system", "ai": "assistant", "AIMessageChunk": "assistant"}  # all others speak as the user
_ZERO_WIDTH_SPACE = "\u200b"


class LocalChatModel(BaseChatModel):
    """SmolVLM, or a text-only model such as SmolLM2, decoded greedily. It is loaded on the first call.

    It accepts `bind_tools` so that it can run inside `create_agent`, but it never calls a tool.
    """

    model: str = "HuggingFaceTB/SmolVLM-500M-Instruct"
    """A hub name or a folder."""
    max_new_tokens: int = Field(default=96, gt=0)
    """The longest reply. A call's `max_tokens` takes its place."""
    split_images: bool = False
    """Show each image as up to 16 tiles as well as whole: finer detail, for up to 17 times the tokens and time."""

    @property
    def _llm_type(self) -> str:
        return "proctor-local"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"model": self.model, "max_new_tokens": self.max_new_tokens, "split_images": self.split_images}

    def _resolve_model_profile(self) -> ModelProfile:
        return {"image_inputs": _has_vision(self.model), "image_url_inputs": False, "tool_calling": False}

    def bind_tools(self, tools: Sequence[Any], *, tool_choice: str | None = None, **kwargs: Any) -> Self:
        """Accept tools and ignore them. A demand that one be called cannot be met, and is refused."""
        if tool_choice not in (None, "auto", "none"):
            raise InputError(f"{self.model} never calls tools, so it cannot honour tool_choice={tool_choice!r}.")
        return self

    def generator(self) -> SmolVlm | TorchGenerator:
        """The loaded model, which all instances share."""
        return load(self.model, TorchGenerator) if self.split_images else once(self.model, _load)

    def prepare(self, messages: Sequence[BaseMessage]) -> Mapping[str, Any]:
        """The model's inputs, with each message in the form that its chat template takes."""
        generator, conversation, images = self.generator(), [], []
        for message in messages:
            parts: list[dict[str, str]] = []
            for block in message.content_blocks:
                if block["type"] == "image" and generator.sees:
                    images.append(_open_image(block))
                    parts.append({"type": "image"})
                elif block["type"] == "text" or block["type"] == "text-plain":
                    text = _escaped(block.get("text", ""), generator.added_tokens)
                    if parts and parts[-1]["type"] == "text":
                        text = f"{parts.pop()['text']}\n{text}"
                    parts.append({"type": "text", "text": text})
                elif block["type"] in {"image", "file", "audio", "video", "non_standard"}:
                    raise InputError(f"{self.model} cannot read {block['type']} content. Use a model that can.")
            parts = parts or [{"type": "text", "text": ""}]
            role = _ROLES.get(message.type, "user")
            conversation.append({"role": role, "content": parts if generator.sees else parts[0]["text"]})
        return generator.prepare(conversation, images, split_images=self.split_images)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return generate_from_stream(self._stream(messages, stop, **kwargs))

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        limit = self.max_new_tokens if kwargs.get("max_tokens") is None else kwargs["max_tokens"]
        if limit < 1:
            raise InputError(f"max_tokens must be at least 1; got {limit}.")
        generator = self.generator()
        inputs = self.prepare(messages)
        if (read := inputs["input_ids"].shape[1]) + limit > generator.context:
            raise ModelError(
                f"The prompt is too long for {self.model}: {read:,} tokens and {limit:,} for the reply, "
                f"where it holds {generator.context:,}. Send less text or fewer images, or use a larger model."
            )
        stops = [phrase for phrase in stop or () if phrase]
        held_back = max(map(len, stops), default=1) - 1  # the end of the text may be the start of a stop phrase

        tokens: list[int] = []
        text, sent, finish_reason = "", 0, "length"
        for token in islice(generator.continuation(inputs), limit):
            tokens.append(token)
            text = generator.decode(tokens).lstrip()
            cuts = [text.index(phrase) for phrase in stops if phrase in text]
            if cuts or token in generator.end_tokens:
                text, finish_reason = text[: min(cuts, default=len(text))], "stop"
                break
            if (settled := len(text.rstrip(_UNFINISHED_CHARACTER)) - held_back) > sent:
                yield ChatGenerationChunk(message=AIMessageChunk(content=text[sent:settled]))
                sent = settled

        written = len(tokens)
        yield ChatGenerationChunk(
            message=AIMessageChunk(
                content=text[sent:],
                usage_metadata={"input_tokens": read, "output_tokens": written, "total_tokens": read + written},
                response_metadata={"model_name": LOCAL_PREFIX + self.model, "finish_reason": finish_reason},
                chunk_position="last",
            )
        )


def _load(name: str) -> SmolVlm | TorchGenerator:
    checkpoint = None if has_gpu() else find_smolvlm(name)
    return SmolVlm(checkpoint) if checkpoint and chat_template(checkpoint) else load(name, TorchGenerator)


def _has_vision(model: str) -> bool:
    """By the model's configuration if it is on disk, else by its name: making a model must not start a download."""
    with suppress(OSError, ValueError):  # a bad name or folder is reported, with its cure, when the model is loaded
        checkpoint = on_disk(str(Path(model).expanduser()) if model.startswith("~") else model)
        if checkpoint and checkpoint.config:
            return "vision_config" in checkpoint.config
    return re.search(r"vl|vision|idefics|llava", model, re.IGNORECASE) is not None


def _escaped(text: str, added_tokens: Sequence[str]) -> str:
    """Break up "<image>" and its kind, which would otherwise be read as the model's own markers."""
    markers = "|".join(re.escape(token) for token in added_tokens if token.startswith(("<", "[")))
    return re.sub(f"(?={markers}).", lambda start: start[0] + _ZERO_WIDTH_SPACE, text) if markers else text


def _open_image(block: Mapping[str, Any]) -> Image.Image:
    url = block.get("url", "")
    encoded = url.partition(",")[2] if url.startswith("data:") else block.get("base64")
    if not encoded:
        raise InputError("A local model fetches no URLs or file ids. Send the image itself, as base64.")
    try:
        return ImageOps.exif_transpose(Image.open(io.BytesIO(base64.b64decode(encoded))))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"An image in the prompt cannot be read: {error}") from error
