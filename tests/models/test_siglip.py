import numpy as np
import pytest
from PIL import Image, ImageDraw

from proctor.models.siglip import Siglip
from proctor.models.torch_backend import TorchSiglip, load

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


@pytest.mark.parametrize("name", ["google/siglip-base-patch16-224", "google/siglip2-base-patch16-224"])
def test_it_gives_the_vectors_that_it_gives_in_torch(name):
    ours, reference, picture = Siglip(name), load(name, TorchSiglip), [circle("red", "RGB")]
    assert ours.embed_images(picture)[0] @ reference.embed_images(picture)[0] > 0.98
    for text in ("What's on Ana's  plate?", "¿De qué color es el círculo?", "word " * 500):
        assert ours.embed_text(text) @ reference.embed_text(text)[0] > 0.98


def test_long_text_and_no_images() -> None:
    assert Siglip().embed_text("word " * 500).shape == (768,)
    assert Siglip().embed_images([]).shape == (0, 768)
