"""Threads that a provider refuses unless they are shaped for it, each with the refusal that it would earn."""

import base64
import random

import pymupdf
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver

from proctor import File, MemoryMiddleware, store_uploads
from tests.providers.clients import CLIENTS
from tests.samples import image_block, pdf, photo

CONFIG = {"configurable": {"user_id": "ana", "thread_id": "t1"}}


def pdf_block(data, name="q3.pdf"):
    encoded = base64.b64encode(data).decode()
    return {"type": "file", "base64": encoded, "mime_type": "application/pdf", "extras": {"filename": name}}


def asking(text, *blocks):
    return HumanMessage([{"type": "text", "text": text}, *blocks])


def heavy_pdf(text, size):
    with pymupdf.open(stream=pdf(text)) as document:
        document.xref_set_key(document.pdf_catalog(), "Padding", f"{(padding := document.get_new_xref())} 0 R")
        document.update_object(padding, "<<>>")
        document.update_stream(padding, random.Random(0).randbytes(size), compress=False)
        return document.tobytes()


def a_recall_then_another_turn(memory, mock):
    memory.add("My dog is called Biscuit.", user="ana")
    return ["What is my dog called?", "Thanks."]


def a_look(memory, mock):
    memory.add(files=[File(photo("blue"), name="blue.png")], user="ana")
    mock.script = [[("look", {"what": "blue.png"})]]
    return ["Hello."]


def a_stored_upload(memory, mock):
    return [store_uploads(memory, ("user", ["Here is Q3.", image_block(photo())]), user="ana", thread="t1")]


def a_named_pdf(memory, mock):
    return [asking("What was the revenue?", pdf_block(pdf("The revenue was 4.2 million.")))]


def a_long_pdf(memory, mock):
    pages = ["The revenue was 4.2 million." if number == 110 else f"Filler {number}." for number in range(1, 121)]
    return [asking("What was the revenue?", pdf_block(pdf(*pages), "report"))]


def a_heavy_pdf(memory, mock):
    return [asking("What was the revenue?", pdf_block(heavy_pdf("The revenue was 4.2 million.", 25_000_000), "report"))]


def many_images(memory, mock):
    return [asking("Which is best?", *(image_block(photo(size=(40 + number, 40))) for number in range(37)))]


# Each client, thread, and the words of the refusal.
CASES = [
    ("anthropic", a_recall_then_another_turn, "bound to a different conversation"),
    ("bedrock", a_recall_then_another_turn, "bound to a different conversation"),
    ("openai", a_stored_upload, "expected an object"),
    ("responses", a_stored_upload, "string indices"),  # the client itself fails
    ("bedrock", a_named_pdf, "file name can only contain"),
    ("bedrock", a_long_pdf, "100 PDF pages"),
    ("bedrock", many_images, "37 > 20"),
    ("anthropic", a_heavy_pdf, "maximum size"),
    ("gemini", a_heavy_pdf, "exceeds the limit"),
    ("vllm", a_recall_then_another_turn, "roles must alternate"),
    ("ollama", a_recall_then_another_turn, "roles must alternate"),
    ("vllm", a_look, "after role 'tool'|roles must alternate"),
    ("vllm", a_named_pdf, "Unknown part type"),
    ("ollama", a_named_pdf, "not supported"),
]


def play(client, thread, memory, mock):
    model = CLIENTS[client](mock.url)
    agent = create_agent(model, middleware=[MemoryMiddleware(memory)], checkpointer=InMemorySaver())
    for message in thread(memory, mock):
        agent.invoke({"messages": [message]}, CONFIG)
