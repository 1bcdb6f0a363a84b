"""Instant, deterministic stand-ins for models. Each records what it was given."""

import base64
import io
import json
import re
import zlib
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from PIL import Image, ImageColor
from pydantic import Field

from proctor import Verdict
from proctor.text.terms import words
from tests.samples import PRINTED, thumbnail

COLOURS = ("red", "green", "blue", "yellow", "purple", "orange", "cyan", "magenta")
LOCAL_CAPTIONER = "local:HuggingFaceTB/SmolVLM-500M-Instruct"


class WordEmbeddings(Embeddings):
    """A bag of hashed words. Another `seed` is another model of the same name and size."""

    def __init__(self, size=256, seed=0):
        self.size, self.seed, self.texts = size, seed, []

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        self.texts.append(text)
        vector = [0.01] + [0.0] * (self.size - 1)
        for word in words(text):
            vector[zlib.crc32(word.encode(), self.seed) % self.size] += 1
        return vector


class ScriptedChat(BaseChatModel):
    """Plays its replies in order, and repeats the last.

    A reply is a string, an AIMessage, an exception to raise, or a function from the messages to one of those.
    """

    replies: list[Any]
    model_name: str = "gpt-4.1"
    usage: dict[str, Any] | None = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}  # noqa: RUF012
    calls: list[list[Any]] = Field(default_factory=list)  # the messages of each call
    tools: list[dict[str, Any]] = Field(default_factory=list)  # as last bound

    def __init__(self, *replies, **fields):
        super().__init__(replies=list(replies) or ["OK."], **fields)

    @property
    def _llm_type(self):
        return "scripted"

    @property
    def prompts(self):
        """The text of each call."""
        return ["\n".join(message.text for message in messages) for messages in self.calls]

    @property
    def images(self):
        """The images of each call."""
        return [images_in(messages) for messages in self.calls]

    def bind_tools(self, tools, **options):
        self.tools = [convert_to_openai_tool(tool) for tool in tools]
        return self.bind(tools=self.tools, **options)

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=self._play(messages))])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        reply = self._play(messages)
        for piece in re.findall(r"\S+|\s+", reply.text):
            yield ChatGenerationChunk(message=AIMessageChunk(piece))
        tool_calls = [
            {"name": call["name"], "args": json.dumps(call["args"]), "id": call["id"], "index": index}
            for index, call in enumerate(reply.tool_calls)
        ]
        reported = {"usage_metadata": reply.usage_metadata, "response_metadata": reply.response_metadata}
        yield ChatGenerationChunk(
            message=AIMessageChunk("", tool_call_chunks=tool_calls, chunk_position="last", **reported)
        )

    def _play(self, messages):
        reply = self.replies[min(len(self.calls), len(self.replies) - 1)]
        self.calls.append(list(messages))
        reply = reply(messages) if callable(reply) else reply
        if isinstance(reply, BaseException):
            raise reply
        reply = AIMessage(reply) if isinstance(reply, str) else reply.model_copy(deep=True)
        reply.usage_metadata = reply.usage_metadata or (self.usage and dict(self.usage))
        reply.response_metadata.setdefault("model_name", self.model_name)
        return reply


class WordReranker:
    """Scores by the share of the question's words that a passage has."""

    def __init__(self):
        self.passages = []

    def scores(self, question, passages):
        self.passages += passages
        asked = set(words(question))
        return [18 * len(asked & set(words(text))) / max(len(asked), 1) - 11 for text in passages]


class FixedJudge:
    """For tests of what follows from a verdict, whatever the fitted judge would say."""

    def __init__(self, relevant=1.0, **chances):
        self.relevant, self.chances = relevant, chances

    def assess(self, signals):
        return Verdict(self.relevant, **self.chances)


class RateLimitError(Exception):
    status_code = 429


class ColourEncoder:
    """A visual encoder that knows only colours, and their names."""

    name, side = "colours", 64

    def __init__(self):
        self.images, self.queries = [], []

    def encode_images(self, images):
        self.images += images
        return [_unit(_colour_shares(image)) for image in images]

    def encode_query(self, text):
        self.queries.append(text)
        return _unit([colour in text.lower() for colour in COLOURS])


class SampleOcr:
    """Reads the words that `tests.samples` printed, and finds none in any other picture."""

    name = "samples"

    def __init__(self):
        self.images = []

    def read(self, image):
        self.images.append(image)
        seen = thumbnail(image).ravel().astype(int)
        distances = {drawn: np.abs(np.frombuffer(drawn, np.uint8) - seen).mean() for drawn in list(PRINTED)}
        nearest = min(distances, key=distances.get, default=None)
        return PRINTED[nearest] if nearest and distances[nearest] < 3 else []


def picture_models(encoder=None, ocr=None):
    """`Memory`'s arguments for reading and finding pictures with no real model."""
    return {"encoders": dict.fromkeys(("photo", "page", "note"), encoder or ColourEncoder()), "ocr": ocr or SampleOcr()}


def images_in(messages):
    blocks = [block for message in messages for block in message.content_blocks if block["type"] == "image"]
    return [Image.open(io.BytesIO(base64.b64decode(block["base64"]))) for block in blocks]


def colour_of(image):
    """The name of the main colour of an image, or of its bytes."""
    image = Image.open(io.BytesIO(image)) if isinstance(image, bytes) else image
    return COLOURS[int(np.argmax(_colour_shares(image)))]


def caption_by_colour(messages):
    return f"A {colour_of(images_in(messages)[0])} ball on gravel."


def _colour_shares(image):
    pixels = np.asarray(image.convert("RGB").resize((32, 32)), dtype=int)
    return [(np.abs(pixels - ImageColor.getrgb(colour)).sum(axis=2) < 60).mean() for colour in COLOURS]


def _unit(shares):
    vector = np.array([[*shares, 0.01]], dtype=np.float32)
    return vector / np.linalg.norm(vector)
