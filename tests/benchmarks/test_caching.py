"""The simulated caches, on requests that the middleware really made."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from proctor.costs.prices import PriceList
from proctor_benchmarks.history.caching import compare, requests_of

GPT = "openai:gpt-5.6-terra"


def test_gpt_finds_no_unmarked_start_and_charges_for_writing_but_gemini_does_neither():
    start = [HumanMessage("Hello", id="1"), AIMessage("Hi", id="2")]
    requests = [[*start, HumanMessage(text, id=text)] for text in ("This", "That")]
    gpt, gemini = (compare(requests, model)[1] for model in (GPT, "google_genai:gemini-3.5-flash"))
    assert gpt.cached_tokens == 0
    assert gpt.usd == PriceList().usd(GPT, input_tokens=gpt.tokens) * 5 / 4
    assert gemini.cached_tokens > 1500 and gemini.usd < gemini.usd_uncached


@pytest.mark.slow
@pytest.mark.parametrize("model", [GPT, "anthropic:claude-sonnet-5-5"])
def test_the_middlewares_marks_keep_a_thread_cached(memory, model):
    requests = requests_of(memory, model, turns=4)
    _, marked, unmarked = compare(requests, model)
    assert sum(request[-1].type == "human" for request in requests) == 4
    assert marked.cached_tokens > unmarked.cached_tokens and marked.usd < unmarked.usd
