"""Small files, drawn on the spot. The same arguments give the same bytes."""

import base64
import io
from collections.abc import Mapping
from functools import cache

import numpy as np
import pymupdf
from PIL import Image, ImageDraw, ImageFont

from proctor.models.ocr import TextBox

REVENUE = {"North": 42, "South": 17, "East": 65, "West": 28}
PRINTED: dict[bytes, list[TextBox]] = {}
"""The words in each picture drawn so far, by its thumbnail, so that a fake OCR can read them."""


class Scan(str):
    """The text of a PDF page that has pixels only."""


def thumbnail(image):
    return np.asarray(image.convert("L").resize((96, 96), Image.Resampling.BOX))


@cache
def photo(colour="red", size=(480, 360), format="PNG"):
    """A ball of this colour, on grainy grey ground."""
    grain = np.random.default_rng(0).integers(105, 150, (size[1], size[0]), dtype=np.uint8)
    image = Image.fromarray(grain).convert("RGB")
    x, y, radius = size[0] / 2, size[1] / 2, min(size) / 3
    ImageDraw.Draw(image).ellipse((x - radius, y - radius, x + radius, y + radius), fill=colour)
    return _encoded(image, format)


def bar_chart(title="Revenue by region", values: Mapping[str, int] = REVENUE):
    """A PNG with each value above its bar and each label below."""
    sheet = _Sheet((160 * len(values) + 80, 480))
    sheet.write(title, sheet.image.width / 2, 35, 28)
    sheet.draw.line((40, 410, sheet.image.width - 40, 410), fill="black", width=2)
    for place, (label, value) in enumerate(values.items()):
        x, top = 120 + 160 * place, 410 - 290 * value / max(values.values())
        sheet.draw.rectangle((x - 45, top, x + 45, 409), fill="steelblue")
        sheet.write(str(value), x, top - 18, 22)
        sheet.write(label, x, 435, 22)
    return sheet.finish()


def pdf(*pages, password=None):
    """One page for each item: a string is text, a `Scan` is a picture of text, and (text, image bytes) has a figure."""
    with pymupdf.open() as document:
        for content in pages:
            page = document.new_page(width=600, height=800)
            if isinstance(content, Scan):
                page.insert_image(page.rect, stream=_scan(content))
                continue
            text, figure = (content, None) if isinstance(content, str) else content
            page.insert_textbox((60, 60, 540, 300 if figure else 740), text, fontsize=12)
            if figure:
                page.insert_image((60, 320, 540, 680), stream=figure)
        locking = {"encryption": pymupdf.PDF_ENCRYPT_AES_256, "user_pw": password} if password else {}
        return document.tobytes(deflate=True, no_new_id=True, **locking)


def scanned_pdf(*pages):
    return pdf(*map(Scan, pages))


def image_block(data, mime="image/png"):
    return {"type": "image", "base64": base64.b64encode(data).decode(), "mime_type": mime}


def _scan(text):
    sheet = _Sheet((900, 1200))
    for number, line in enumerate(text.splitlines()):
        sheet.write(line, 90, 120 + 44 * number, 28, anchor="lm")
    return sheet.finish()


def _encoded(image, format="PNG"):
    buffer = io.BytesIO()
    image.save(buffer, format, compress_level=1)
    return buffer.getvalue()


class _Sheet:
    def __init__(self, size):
        self.image, self.boxes = Image.new("RGB", size, "white"), []
        self.draw = ImageDraw.Draw(self.image)

    def write(self, text, x, y, size, anchor="mm"):
        style = {"font": ImageFont.load_default(size), "anchor": anchor}
        self.draw.text((x, y), text, fill="black", **style)
        left, _, right, _ = self.draw.textbbox((x, y), text, **style)
        box = np.divide((left, y - size / 2, right, y + size / 2), self.image.size * 2)
        self.boxes.append(TextBox(text, tuple(box.tolist()), 0.99))

    def finish(self):
        PRINTED[thumbnail(self.image).tobytes()] = sorted(self.boxes, key=lambda found: (found.box[1], found.box[0]))
        return _encoded(self.image)
