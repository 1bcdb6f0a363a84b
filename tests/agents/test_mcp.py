import base64
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from proctor import File
from proctor_integrations.mcp_server import build_server
from tests.fakes import colour_of


async def test_a_client_searches_looks_and_forgets(memory, balls):
    async with Client(build_server(memory, "ana", allow_forget=True)) as client:
        assert "Biscuit" in (await client.call_tool("search_memory", {"query": "dog"})).content[0].text
        text, image = (await client.call_tool("look", {"what": "blue.png"})).content
        assert "blue.png" in text.text and (image.type, image.mime_type) == ("image", "image/jpeg")
        assert colour_of(base64.b64decode(image.data)) == "blue"
        assert not (await client.call_tool("forget", {"turn_id": "dog"})).is_error
        again = await client.call_tool("forget", {"turn_id": "dog"})
        assert again.is_error and "No remembered turn" in again.content[0].text
    assert memory.costs().by_reason["model_request"].count == 1


async def test_a_fact_said_again_later_is_a_turn_and_a_repeated_call_is_not(memory):
    async with Client(build_server(memory, "ana")) as client:
        for city in ("Oslo", "Bergen", "Oslo", "Oslo"):
            await client.call_tool("remember", {"text": f"Ana lives in {city}."})
    assert [turn.text.split()[-1] for turn in memory.turns(user="ana")] == ["Oslo.", "Bergen.", "Oslo."]


async def test_a_client_queries_a_table(memory):
    memory.add(files=[File(b"city,sales\nLeeds,4100\nLeeds,217\n", name="sales.csv")], user="ana")
    async with Client(build_server(memory, "ana")) as client:
        found = await client.call_tool("query_table", {"table": "sales.csv", "sql": "SELECT sum(sales) FROM t"})
        refused = await client.call_tool("query_table", {"table": "sales.csv", "sql": "DELETE FROM t"})
    assert "4317" in found.content[0].text and refused.is_error


@pytest.mark.models
async def test_the_command_serves_over_stdio(tmp_path):
    arguments = ["-m", "proctor_integrations.cli", "mcp", "--path", str(tmp_path / "memory"), "--user", "ana"]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == [
            "search_memory",
            "look",
            "remember",
            "read_attachment",
            "query_table",
        ]
        await client.call_tool("remember", {"text": "Ana's dog is called Biscuit."})
        assert "Biscuit" in (await client.call_tool("search_memory", {"query": "her pet"})).content[0].text
