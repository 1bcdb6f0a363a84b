import pytest
from langchain_core.messages import AIMessage
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from proctor import instrument


@pytest.fixture
def provider(memory):
    made = TracerProvider()
    instrument(memory, made)
    return made


def test_spans_add_up_to_the_costs_and_hold_no_text(memory, provider):
    provider.add_span_processor(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
    memory.add("My dog is called Biscuit.", user="ana-1")
    memory.ask("What is my dog called?", user="ana-1")
    reply = AIMessage("Biscuit", usage_metadata={"input_tokens": 70, "output_tokens": 2, "total_tokens": 72})
    memory.report_usage(memory.recall("What is my dog called?", user="ana-1"), reply)
    spans, costs = exporter.get_finished_spans(), memory.costs()
    assert sum(span.attributes.get("proctor.tokens", 0) for span in spans) == costs.tokens
    assert sum(span.attributes.get("proctor.known_usd", 0) for span in spans) == pytest.approx(float(costs.known_usd))
    [chat] = [span for span in spans if span.name == "chat gpt-4.1"]
    assert chat.attributes["gen_ai.usage.input_tokens"] == 100
    assert [span.name for span in spans if span.context.span_id == chat.parent.span_id] == ["search_memory"]
    assert not [word for word in ("dog", "Biscuit", "ana-1") for span in spans if word in str(dict(span.attributes))]


def test_broken_telemetry_is_logged_and_costs_no_answer(memory, provider, caplog):
    class Broken(SimpleSpanProcessor):
        def on_end(self, span):
            raise OSError("The collector is down.")

    provider.add_span_processor(Broken(InMemorySpanExporter()))
    memory.add("My dog is called Biscuit.", user="ana")
    assert "Biscuit" in memory.recall("What is my dog called?", user="ana").text
    assert "The collector is down." in caplog.text
