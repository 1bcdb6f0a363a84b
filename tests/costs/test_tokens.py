import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import pytest

from proctor.costs import tokens
from proctor.costs.tokens import count_tokens

TEXTS = ["I went to Paris last week with my sister.", "Q3 2024: 1,234,567.89", "東京の天気はどうですか"]


@pytest.fixture
def unloaded() -> Iterator[None]:
    tokens._load_tokenizer.cache_clear()
    yield
    tokens._load_tokenizer.cache_clear()


def refuse(*args: object, **options: object) -> str:
    raise OSError("no network")


def test_counts() -> None:
    assert [count_tokens(text) for text in ("", "Hello world")] == [0, 2]
    assert count_tokens("<|im_end|>") > 1
    assert count_tokens("half an emoji \ud83d") > 3


def test_a_warm_start_downloads_nothing(unloaded: None, monkeypatch: pytest.MonkeyPatch) -> None:
    count_tokens("fills the cache")
    tokens._load_tokenizer.cache_clear()
    monkeypatch.setattr(socket.socket, "connect", refuse)
    assert count_tokens("Hello world") == 2


def test_without_the_tokenizer_it_warns_once_and_errs_high(
    unloaded: None, monkeypatch: pytest.MonkeyPatch, caplog: pytest.LogCaptureFixture
) -> None:
    exact = [count_tokens(text) for text in TEXTS]
    tokens._load_tokenizer.cache_clear()
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with ThreadPoolExecutor() as pool:
        estimates = list(pool.map(count_tokens, TEXTS))
    assert all(estimate >= count for estimate, count in zip(estimates, exact, strict=True))
    assert caplog.text.count("no network") == 1
