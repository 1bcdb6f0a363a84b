import subprocess
import sys
from decimal import Decimal
from typing import Any

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import Field

from proctor.costs.prices import PriceList
from proctor.costs.usage import Usage
from proctor.errors import InputError, ModelError
from proctor.models.chat import ChatClient, EncodedImage
from proctor.models.local_chat import LocalChatModel

PICTURE = EncodedImage(b"pixels", "image/png", (1024, 1024))
COUNTED = AIMessage("Yes.", usage_metadata={"input_tokens": 800, "output_tokens": 10, "total_tokens": 810})


class Scripted(BaseChatModel):
    script: list[Any]
    model: str = "gpt-4o"
    prompts: list[list[BaseMessage]] = Field(default_factory=list)

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        self.prompts.append(messages)
        outcome = self.script.pop(0)
        if isinstance(outcome, Exception):
            raise outcome
        return ChatResult(generations=[ChatGeneration(message=outcome.model_copy())])


def client(*script: AIMessage | Exception, **fields: Any) -> ChatClient:
    return ChatClient(Scripted(script=list(script), **fields), PriceList())


def test_parts_are_sent_in_order_and_reported_usage_is_priced() -> None:
    model = Scripted(script=[COUNTED])
    reply = ChatClient(model, PriceList()).complete("answer", [PICTURE, "Is it red?"], system="Be brief.")
    assert [message.content for message in model.prompts[0]] == [
        "Be brief.",
        [{"type": "image", "base64": "cGl4ZWxz", "mime_type": "image/png"}, {"type": "text", "text": "Is it red?"}],
    ]
    assert (reply.text, reply.call.step, reply.call.model) == ("Yes.", "answer", "gpt-4o")
    assert reply.call.usage == Usage(35, 765, 0, 10, Decimal("0.0021"))


def test_without_a_report_usage_is_a_marked_estimate_and_an_empty_reply_is_no_error() -> None:
    reply = client(AIMessage("")).complete("caption", ["Hello world", PICTURE])
    assert reply.text == ""
    assert reply.call.usage == Usage(2, 765, usd=Decimal("0.0019175"), estimated=True)


def test_a_hit_in_the_local_cache_costs_nothing() -> None:
    cached = client(COUNTED, cache=InMemoryCache())
    assert cached.complete("answer", ["Hi"]).call.usage.usd
    assert cached.complete("answer", ["Hi"]).call.usage == Usage()


def test_a_failure_names_the_step_and_the_model() -> None:
    with pytest.raises(ModelError, match=r"caption call to gpt-4o.*KeyError"):
        client(KeyError("choices")).complete("caption", ["Hi"])


def test_a_host_graph_does_not_stream_the_call() -> None:
    def node(state: MessagesState) -> None:
        client(COUNTED).complete("draft", ["Hi"])
        Scripted(script=[AIMessage("From the host.")]).invoke("Hi")

    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile()
    streamed: list[Any] = list(graph.stream({"messages": []}, stream_mode="messages"))
    assert [message.text for message, _ in streamed] == ["From the host."]


def test_images_are_accepted_unless_the_profile_says_otherwise() -> None:
    assert client().accepts_images
    assert client(profile={"tool_calling": True}).accepts_images
    with pytest.raises(ModelError, match="does not accept images"):
        client(profile={"image_inputs": False}).complete("answer", [PICTURE])


@pytest.mark.parametrize(
    ("spec", "name", "sees"),
    [
        ("openai:gpt-4o", "openai:gpt-4o", True),
        ("acme/Tiny-VL", "local:acme/Tiny-VL", True),
        ("local:acme/tiny-text", "local:acme/tiny-text", False),
        (LocalChatModel(model="acme/SmolVLM", split_images=True), "local:acme/SmolVLM+split", True),
    ],
)
def test_specs(spec: BaseChatModel | str, name: str, sees: bool, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    made = ChatClient(spec, PriceList())
    assert (made.name, made.accepts_images) == (name, sees)


def test_bad_specs_name_the_cure(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "langchain_groq", None)
    with pytest.raises(ModelError, match="pip install langchain-groq"):
        ChatClient("groq:llama", PriceList())
    with pytest.raises(InputError, match="provider:model"):
        ChatClient("local:", PriceList())


@pytest.mark.slow
def test_making_the_models_loads_no_torch() -> None:
    program = """
import sys
from proctor.models import chat, embedders, siglip
chat.ChatClient("HuggingFaceTB/SmolVLM-256M-Instruct", chat.PriceList())
embedders.resolve_embedder(None), siglip.SiglipEncoder()
assert not {"torch", "transformers"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
