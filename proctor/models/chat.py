"""Metered calls to any LangChain chat model."""

import base64
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableConfig

from proctor import forks
from proctor.costs.names import LOCAL_PREFIX, PROVIDERS, SPLIT_SUFFIX, served_at
from proctor.costs.prices import PriceList, replying_model, usage_report
from proctor.costs.tokens import count_tokens
from proctor.costs.usage import Call, Usage
from proctor.errors import InputError, ModelError
from proctor.models.hub import local_name
from proctor.models.local_chat import LocalChatModel
from proctor.models.retries import with_retries


@dataclass(frozen=True)
class EncodedImage:
    """An encoded image, ready to send."""

    data: bytes = field(repr=False)
    mime: str
    size: tuple[int, int]

    def block(self) -> dict[str, Any]:
        """The standard LangChain content block."""
        return {"type": "image", "base64": base64.b64encode(self.data).decode("ascii"), "mime_type": self.mime}


@dataclass(frozen=True)
class Reply:
    text: str
    call: Call


class ChatClient:
    """A chat model whose calls are retried and priced.

    `spec` is a LangChain chat model, "provider:model", or a local model: "local:<hub name or folder>" or "org/name".
    """

    def __init__(self, spec: BaseChatModel | str, prices: PriceList) -> None:
        self.model = _resolve(spec)
        self.name = model_name(self.model)
        self.accepts_images = accepts_images(self.model)
        self.image_rule, self._prices = prices.image_rule(self.name), prices
        forks.keep_connections_apart(self)

    def complete(self, step: str, parts: Sequence[str | EncodedImage], *, system: str | None = None) -> Reply:
        """Send one user message. `step` names the call in the ledger and in traces."""
        if not self.accepts_images and any(isinstance(part, EncodedImage) for part in parts):
            raise ModelError(f"{self.name} does not accept images. Use a vision model for the {step} step.")
        messages: list[BaseMessage] = [SystemMessage(system)] if system else []
        messages.append(_user_message(parts))
        # A LangGraph that calls Proctor from a node would otherwise stream drafts and captions to its own user.
        config: RunnableConfig = {"tags": ["nostream"], "run_name": f"proctor.{step}"}
        started = time.perf_counter()
        reply = with_retries(lambda: self.model.invoke(messages, config), f"The {step} call to {self.name}")
        seconds = time.perf_counter() - started
        name = replying_model(self._prices, self.name, reply.response_metadata)
        return Reply(reply.text.strip(), Call(step, name, self._usage(name, reply, [system or "", *parts]), seconds))

    def _usage(self, name: str, reply: AIMessage, sent: Sequence[str | EncodedImage]) -> Usage:
        rule = self.image_rule
        image_tokens = sum(rule.tokens(*part.size) for part in sent if isinstance(part, EncodedImage))
        if report := usage_report(reply):
            return self._prices.reported(name, report, image_tokens=image_tokens)
        text_tokens = sum(count_tokens(part) for part in sent if isinstance(part, str))
        return self._prices.estimate(
            name,
            text_tokens=round(text_tokens * rule.text_factor),
            image_tokens=image_tokens,
            output_tokens=round(count_tokens(reply.text) * rule.text_factor),
        )


def model_name(model: BaseChatModel) -> str:
    """The name to price a model by: "provider:model" where the provider is known, else the best name it has."""
    if isinstance(model, LocalChatModel):
        return LOCAL_PREFIX + model.model + (SPLIT_SUFFIX if model.split_images else "")
    client, name = client_and_model(model)
    provider = client.replace("-", "_")
    name = f"{provider}:{name}" if provider in PROVIDERS else name
    return served_at(name, getattr(model, "openai_api_base", None)) if provider == "openai" else name


def client_and_model(model: BaseChatModel) -> tuple[str, str]:
    """What the model's package calls its provider, and the model's own name."""
    if isinstance(model, LocalChatModel):
        return "local", model.model
    # What a model tells tracers is the one description that all integrations give alike.
    traced = model._get_ls_params() if isinstance(model, BaseChatModel) else {}
    # Bedrock's `base_model_id` says which model an inference profile stands for.
    others = (getattr(model, key, None) for key in ("model_name", "model", "model_id"))
    names = [getattr(model, "base_model_id", None), traced.get("ls_model_name"), *others]
    name = next((name for name in names if name and isinstance(name, str)), type(model).__name__)
    return traced.get("ls_provider") or "", name


def accepts_images(model: BaseChatModel) -> bool:
    """True unless the model's profile says otherwise."""
    return (getattr(model, "profile", None) or {}).get("image_inputs") is not False


def _resolve(spec: BaseChatModel | str) -> BaseChatModel:
    if isinstance(spec, BaseChatModel):
        return spec
    if not isinstance(spec, str) or not spec.removeprefix(LOCAL_PREFIX).strip():
        raise InputError(f'A chat model is a LangChain chat model, "provider:model" or "local:name"; got {spec!r}.')
    if name := local_name(spec):
        return LocalChatModel(model=name.removesuffix(SPLIT_SUFFIX), split_images=name.endswith(SPLIT_SUFFIX))
    try:
        from langchain.chat_models import init_chat_model

        return init_chat_model(spec)
    except Exception as error:  # LangChain's message names the package or key that is missing
        raise ModelError(f"Could not set up the chat model {spec}: {error}") from error


def _user_message(parts: Sequence[str | EncodedImage]) -> HumanMessage:
    texts = [part for part in parts if isinstance(part, str)]
    if len(texts) == len(parts):  # some text-only servers take no list of blocks
        return HumanMessage("\n".join(filter(None, texts)))
    return HumanMessage(
        [part.block() if isinstance(part, EncodedImage) else {"type": "text", "text": part} for part in parts if part]
    )
