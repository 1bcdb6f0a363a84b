import numpy as np
import pytest
from PIL import Image, ImageDraw

from proctor.models.siglip import Siglip

pytestmark = pytest.mark.models


def circle(colour: str, mode: str) -> Image.Image:
    image = Image.new("RGB", (200, 200), "white")
    ImageDraw.Draw(image).ellipse((30, 30, 170, 170), fill=colour)
    return image.convert(mode)


def test_text_finds_its_picture() -> None:
    siglip = Siglip()
    pictures = siglip.embed_images([circle("red", "P"), circle("blue", "RGBA")])
    assert (pictures.shape, pictures.dtype) == ((2, 768), np.float32)
    np.testing.assert_allclose(np.linalg.norm(pictures, axis=1), 1, atol=1e-5)
    assert [np.argmax(pictures @ siglip.embed_text(f"a {colour} circle")) for colour in ("red", "blue")] == [0, 1]


def test_long_text_and_no_images() -> None:
    assert Siglip().embed_text("word " * 500).shape == (768,)
    assert Siglip().embed_images([]).shape == (0, 768)
