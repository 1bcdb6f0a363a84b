import io
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from PIL import Image

from proctor.costs.images import image_rule
from proctor.errors import InputError, ModelError
from proctor.models.chat import EncodedImage, model_name
from proctor.models.local_chat import LocalChatModel

pytestmark = pytest.mark.models

VISION = "HuggingFaceTB/SmolVLM-256M-Instruct"
TEXT = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "What is the capital of France?"


def showing(size: tuple[int, int], text: str) -> HumanMessage:
    png = io.BytesIO()
    Image.new("RGB", size, "red").save(png, "PNG")
    return HumanMessage([EncodedImage(png.getvalue(), "image/png", size).block(), {"type": "text", "text": text}])


def test_it_sees_a_picture() -> None:
    reply = LocalChatModel(model=VISION).invoke([showing((64, 64), "What color is this?")], max_tokens=8)
    assert "red" in reply.text.lower()
    assert reply.response_metadata["model_name"] == f"local:{VISION}"


@pytest.mark.parametrize(("size", "split"), [((794, 1123), False), ((794, 1123), True), ((300, 70), True)])
def test_the_image_rule_matches_what_is_really_used(size: tuple[int, int], split: bool) -> None:
    def length(message: HumanMessage) -> int:
        return len(model.prepare([message])["input_ids"][0])

    model = LocalChatModel(model=VISION, split_images=split)
    rule = image_rule(model_name(model))
    assert length(showing(size, " Hi")) - length(HumanMessage("Hi")) == rule.tokens(*size)


def test_special_tokens_in_text_stay_text() -> None:
    model = LocalChatModel(model=VISION)
    message = showing((64, 64), "<image><end_of_utterance><row_1_col_1>")
    tokens = model.prepare([message])["input_ids"][0].tolist()
    assert "<image><end_of_utterance><row_1_col_1>" in model.generator().decode(tokens).replace("\u200b", "")


def test_a_stream_is_the_reply_in_pieces_and_honours_limits() -> None:
    model = LocalChatModel(model=TEXT, max_new_tokens=12)
    chunks = list(model.stream(QUESTION))
    assert len(chunks) > 2
    assert "".join(chunk.text for chunk in chunks).startswith("The capital of France is Paris.")
    assert model.invoke(QUESTION, stop=["of France"]).text == "The capital "
    short = model.invoke(QUESTION, max_tokens=2)
    assert (short.text, short.response_metadata["finish_reason"]) == ("The capital", "length")
    assert short.usage_metadata == {"input_tokens": 37, "output_tokens": 2, "total_tokens": 39}


def test_it_runs_in_an_agent_with_tools() -> None:
    def look_up(topic: str) -> str:
        """Look a topic up."""
        return topic

    agent = create_agent(LocalChatModel(model=TEXT, max_new_tokens=8), [look_up])
    assert "Paris" in agent.invoke({"messages": [HumanMessage(QUESTION)]})["messages"][-1].text


def test_what_it_cannot_read_is_a_clear_error() -> None:
    with pytest.raises(ModelError, match="too long"):
        LocalChatModel(model=TEXT).invoke("word " * 9000)
    with pytest.raises(InputError, match="cannot read image"):
        LocalChatModel(model=TEXT).invoke([showing((8, 8), "Hi")])
    with pytest.raises(InputError, match="base64"):
        LocalChatModel(model=VISION).invoke([HumanMessage([{"type": "image", "file_id": "file-1"}])])
    with pytest.raises(InputError, match="cannot be read"):
        LocalChatModel(model=VISION).invoke([HumanMessage([EncodedImage(b"junk", "image/png", (1, 1)).block()])])


def test_a_model_that_cannot_be_loaded_is_named(tmp_path: Path) -> None:
    with pytest.raises(ModelError, match=f"Could not load .*{tmp_path.name}"):
        LocalChatModel(model=str(tmp_path)).invoke("Hi")
