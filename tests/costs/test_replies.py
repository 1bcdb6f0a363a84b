from decimal import Decimal

import httpx
import pytest
from langchain_core.messages import AIMessage
from langchain_openai import AzureOpenAIEmbeddings, ChatOpenAI, OpenAIEmbeddings

from proctor.costs.names import served_at
from proctor.costs.prices import Price, PriceList, callers_call, replying_model, usage_report
from proctor.models.chat import ChatClient
from proctor.models.embedders import billed_name
from tests.fakes import WordEmbeddings

PRICES = PriceList({"ours": Price(1), "house": Price(1, 10, cached=0), "gpt-4o": Price(1)})
HAIKU_ON_BEDROCK = "us.anthropic.claude-haiku-4-5-20251001-v1:0"


@pytest.mark.parametrize(
    ("asked", "provider", "named", "billed"),
    [
        ("openai:gpt-5.4", None, None, "openai:gpt-5.4"),
        ("openai:gpt-5.4", "openai", "gpt-5.4-2026-03-05", "openai:gpt-5.4"),
        ("openai:gpt-5.4", "openai", "gpt-5.4-mini-2026-03-17", "openai:gpt-5.4-mini-2026-03-17"),
        ("openai:gpt-5.4", "openai", "unheard-of", "openai:unheard-of"),
        ("openai:gpt-4o", "openai", "gpt-5.4", "openai:gpt-5.4"),
        ("openai:gpt-5.4", "anthropic", "claude-haiku-4-5", "anthropic:claude-haiku-4-5"),
        ("openai:gpt-5.4", "ollama", "gemma3:4b", "ollama:gemma3:4b"),
        ("gpt-5.4", "ollama", "gpt-5.4", "ollama:gpt-5.4"),
        ("gpt-5.4", "bedrock_converse", HAIKU_ON_BEDROCK, f"bedrock_converse:{HAIKU_ON_BEDROCK}"),
        ("gpt-5.4", None, "gpt-5.4-mini", "gpt-5.4-mini"),
        ("openai:gpt-5.4", None, "claude-haiku-4-5", "claude-haiku-4-5"),
        ("azure:prod", "openai", "gpt-5.4-2026-03-05", "azure:gpt-5.4-2026-03-05"),
        ("azure:ours", "openai", "gpt-5.4-2026-03-05", "azure:ours"),
        ("openai:house", "openai", "/models/house.gguf", "openai:house"),
        ("localhost:qwen", "openai", "qwen.gguf", "localhost:qwen.gguf"),
        ("localhost:smart", "openai", "gpt-5.4", "openai:gpt-5.4"),
        ("local:org/model+split", None, "org/model", "local:org/model+split"),
        ("local:org/model", None, "local:org/model", "local:org/model"),
        ("google_genai:gemini-2.5-pro", "google_genai", "gemini-3.8-flash", "google_genai:gemini-3.8-flash"),
    ],
)
def test_the_model_that_replied_is_the_one_billed(asked, provider, named, billed):
    assert replying_model(PRICES, asked, {"model_provider": provider, "model_name": named}) == billed


@pytest.mark.parametrize(
    ("name", "url", "billed"),
    [
        ("openai:Qwen/Qwen3-8B", "http://localhost:8000/v1", "localhost:Qwen/Qwen3-8B"),
        ("openai:gpt-oss-20b", "http://[::1]:1234/v1", "localhost:gpt-oss-20b"),
        ("openai:gpt-5.4", "http://127.0.0.1:4000", "openai:gpt-5.4"),
        ("openai:Qwen/Qwen3-8B", "https://models.example/v1", "openai:Qwen/Qwen3-8B"),
        ("openai:house", None, "openai:house"),
    ],
)
def test_an_open_model_on_this_machine_is_told_from_a_proxy(name, url, billed):
    assert served_at(name, url) == billed


def test_embeddings_are_named_for_what_they_run():
    azure = {"azure_endpoint": "http://127.0.0.1:9", "api_key": "none", "api_version": "1"}
    assert billed_name(AzureOpenAIEmbeddings(azure_deployment="search", **azure)) == "azure:search"
    named = AzureOpenAIEmbeddings(azure_deployment="search", model="text-embedding-3-large", **azure)
    assert billed_name(named) == "azure:text-embedding-3-large"
    assert billed_name(OpenAIEmbeddings(model="bge", base_url="http://127.0.0.1:9", api_key="none")) == "localhost:bge"
    assert billed_name(WordEmbeddings()) is None


def test_memory_bears_its_share_of_the_input_and_none_of_the_reply():
    report = {"input_tokens": 1000, "output_tokens": 50, "input_token_details": {"cache_read": 500}}
    call = callers_call(PRICES, "house", report, memory_text_tokens=150, memory_image_tokens=50)
    assert (call.usage.tokens, call.usage.usd) == (1050, Decimal("1000e-6"))
    assert (call.rest_tokens, call.rest_usd) == (850, Decimal("900e-6"))
    assert callers_call(PRICES, "other", report, memory_text_tokens=9999, memory_image_tokens=0).rest_tokens == 50


@pytest.mark.parametrize(
    ("tier", "usd"),
    [(None, "0.032"), ("default", "0.032"), ("priority", "0.064"), ("fast", "0.064"), ("flex", "0.016")],
)
def test_a_call_is_priced_at_the_tier_that_served_it(memory, tier, usd):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Yes."}}
    usage = {"prompt_tokens": 10_000, "completion_tokens": 1_000, "total_tokens": 11_000}
    body = {"model": "gpt-5.6-terra", "choices": [choice], "usage": usage, "service_tier": tier}
    client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, json=body)))
    model = ChatOpenAI(model="gpt-5.6-terra", api_key="none", http_client=client)
    assert ChatClient(model, PRICES).complete("answer", ["Hello?"]).call.usage.usd == Decimal(usd)
    memory.report_usage(memory.recall("Hello?", user="ana"), model.invoke("Hello?"))
    assert memory.costs().usd == Decimal(usd)


@pytest.mark.parametrize(
    ("details", "metadata", "tier"),
    [({"flex": 9}, {}, {"service_tier": "flex"}), ({}, {"usage": {"speed": "fast"}}, {"speed": "fast"})],
)
def test_the_tier_is_found_in_a_streams_usage_and_in_anthropics(details, metadata, tier):
    usage = {"input_tokens": 9, "output_tokens": 1, "total_tokens": 10, "input_token_details": details}
    assert usage_report(AIMessage("", usage_metadata=usage, response_metadata=metadata))["tier"] == tier
