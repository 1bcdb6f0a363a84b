"""Counts text tokens with one small open tokenizer, as a stand-in for the providers' own."""

import logging
import re
from functools import cache
from math import ceil

from tokenizers import Tokenizer

from proctor import forks

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
_REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"  # once cached, a commit is read with no request

logger = logging.getLogger(__name__)
_loading = forks.Lock()


def count_tokens(text: str) -> int:
    """About how many tokens a model will be billed for reading `text`."""
    if not text:
        return 0
    with _loading:
        tokenizer = _load_tokenizer()
    encoded = text.encode(errors="replace")  # the tokenizer refuses lone surrogates
    if tokenizer is None:
        return _estimate(encoded)
    return len(tokenizer.encode_batch_fast([encoded.decode()], add_special_tokens=False)[0])


def _estimate(utf8: bytes) -> int:
    """Errs high, so that budgets hold: prose runs to four bytes a token; figures and other scripts, to one."""
    prose = sum(len(word) for word in re.findall(rb" ?[A-Za-z]+", utf8))
    return ceil(prose / 3) + len(utf8) - prose


@cache
def _load_tokenizer() -> Tokenizer | None:
    from huggingface_hub import hf_hub_download

    try:
        tokenizer = Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json", revision=_REVISION))
    except Exception as error:  # noqa: BLE001 - tokenizers raises plain Exception
        logger.warning(
            "Could not load the tokenizer of %s (%s). Token counts will be high estimates from characters.",
            TOKENIZER,
            error,
        )
        return None
    tokenizer.encode_special_tokens = True  # "<|im_end|>" in a user's text is only text
    return tokenizer
