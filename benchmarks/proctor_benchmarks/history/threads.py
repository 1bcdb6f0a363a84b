"""Seeded threads of an agent at work, with facts and charts planted in them."""

import random
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from PIL import Image, ImageDraw, ImageFont

from proctor.ingest.images import encode_image
from proctor.models.chat import EncodedImage

_TURNS_PER_CHART, _TURNS_PER_SEARCH, _TURNS_PER_IDENTIFIER = 15, 3, 8
_WHO = ("The night crew", "Our supplier", "The harbour office", "A driver", "The planning team", "The inspector")
_DID = ("asked about", "has not confirmed", "wants to discuss", "was pleased with", "will look into", "sent notes on")
_WHAT = ("the winter timetable", "the new loading ramp", "last month's delays", "the cold store", "the fuel budget")
_WHEN = ("before the weekend", "after the storm", "earlier this morning", "at the last meeting", "for the second time")
_GOODS = ("crates", "barrels", "pallets", "sacks")


@dataclass(frozen=True)
class Fact:
    depot: str
    count: int


@dataclass
class PlantedThread:
    messages: list[BaseMessage] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    charts: dict[str, bytes] = field(default_factory=dict)  # by the name in their title


def planted_thread(seed: int, turns: int) -> PlantedThread:
    """Each user message and tool result holds one fact, somewhere among sentences that hold none."""
    rng, thread = random.Random(seed), PlantedThread()
    names = iter(_names(rng, 3 * turns))

    def chatter(sentences: int) -> list[str]:
        return [" ".join(map(rng.choice, (_WHO, _DID, _WHAT, _WHEN))) + "." for _ in range(sentences)]

    def with_fact(sentences: int) -> str:
        thread.facts.append(fact := Fact(next(names), rng.randint(100, 999)))
        said = chatter(sentences)
        said.insert(rng.randint(0, sentences), f"{fact.depot} holds {fact.count} {rng.choice(_GOODS)}.")
        return " ".join(said)

    for turn in range(turns):
        content: list[Any] = [{"type": "text", "text": with_fact(rng.randint(1, 4))}]
        if rng.randrange(_TURNS_PER_CHART) == 0:
            chart = draw_chart(name := next(names), rng)
            thread.charts[name] = chart.data
            content.append(chart.block())
        thread.messages.append(HumanMessage(content))
        if rng.randrange(_TURNS_PER_SEARCH) == 0:
            call = {"name": "search", "args": {"query": rng.choice(_WHAT)}, "id": f"call-{turn}"}
            result = ToolMessage(with_fact(rng.randint(8, 20)), name="search", tool_call_id=call["id"])
            thread.messages += [AIMessage("", tool_calls=[call]), result]
        reply = chatter(rng.randint(3, 8))
        if rng.randrange(_TURNS_PER_IDENTIFIER) == 0:
            reply.append(f"The ticket is OPS-{rng.randint(1000, 9999)}.")
        thread.messages.append(AIMessage(" ".join(reply)))
    thread.messages.append(HumanMessage("How much does each depot hold?"))
    return thread


def _names(rng: random.Random, count: int) -> list[str]:
    """Made up, so that a reader cannot repair a misread letter from knowing the word."""
    names: dict[str, None] = {}
    while len(names) < count:
        names["".join(rng.choice("bdfgklmnprstv") + rng.choice("aeiou") for _ in range(4)).title()] = None
    return list(names)


def draw_chart(name: str, rng: random.Random) -> EncodedImage:
    image = Image.new("RGB", (800, 500), "white")
    pen = ImageDraw.Draw(image)
    pen.text((400, 40), f"{name} shipments", fill="black", font=ImageFont.load_default(30), anchor="mm")
    pen.line((50, 440, 750, 440), fill="black", width=2)
    for place, season in enumerate(("Spring", "Summer", "Autumn", "Winter")):
        x, value, font = 145 + 170 * place, rng.randint(20, 95), ImageFont.load_default(24)
        pen.rectangle((x - 50, 440 - 3.4 * value, x + 50, 439), fill="steelblue")
        pen.text((x, 422 - 3.4 * value), str(value), fill="black", font=font, anchor="mm")
        pen.text((x, 465), season, fill="black", font=font, anchor="mm")
    return EncodedImage(*encode_image(image), image.size)
