import pytest
from langchain_openai import ChatOpenAI

from proctor import File, Memory, Price
from tests.samples import bar_chart, photo, scanned_pdf
from tests.servers import MODEL

pytestmark = pytest.mark.models


def test_the_local_models_do_the_main_job(folder):
    with Memory(folder, reader=f"local:{MODEL}", vision=f"local:{MODEL}") as memory:
        memory.add("My sister Marta lives in Lisbon.", user="ana", id="sister", at="2024-01-01")
        scan = scanned_pdf("The boiler was serviced by Halden Heating.\nIt needs a new valve before the winter.")
        files = {"red.png": photo("red"), "blue.png": photo("blue"), "revenue.png": bar_chart(), "scan.pdf": scan}
        memory.add(files=[File(data, name=name) for name, data in files.items()], user="ana")
        assert memory.flush() == []

        assert "East: 65" in memory.recall("What was revenue in the East?", user="ana").evidence[0].text
        assert "Halden Heating" in memory.recall("Who serviced the boiler?", user="ana").evidence[0].text
        visual = memory.recall("What is behind the blue circle in the photo?", user="ana")
        assert [image.name for image in visual.images] == ["blue.png"]
        answer = memory.ask("In which city does my sibling live?", user="ana", budget=60)
        assert "Lisbon" in answer.text
        assert (answer.citations[0].turn, answer.recall.escalated, answer.usage.usd) == ("sister", False, 0)


def test_ask_reads_through_a_real_provider(open_memory, openai_server):
    base_url, model = openai_server
    reader = ChatOpenAI(model=model, base_url=base_url, api_key="unused", temperature=0, max_tokens=16)
    memory = open_memory(reader=reader, prices={model: Price(1, 2)})
    memory.add("My sister Marta lives in Lisbon.", user="ana")
    answer = memory.ask("In which city does Marta live?", user="ana")
    assert "Lisbon" in answer.text
    assert not answer.usage.estimated
    assert memory.costs().usd * 10**6 == answer.usage.input_tokens + 2 * answer.usage.output_tokens
