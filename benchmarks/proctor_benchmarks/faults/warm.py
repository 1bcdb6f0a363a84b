"""Imported by the process that the others are forked from, so that each starts with its loading done."""

import gc

from PIL import Image

from proctor.costs.prices import PriceList
from proctor.costs.tokens import count_tokens
from proctor_benchmarks.faults import kills, load, stand_ins

__all__ = ["kills", "load"]

Image.init()
stand_ins.embeddings()
PriceList(None).estimate("gpt-4.1", text_tokens=count_tokens("Warm."))
gc.freeze()
