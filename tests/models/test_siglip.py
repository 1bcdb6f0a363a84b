import numpy as np
import pytest
from PIL import Image, ImageDraw

from proctor.models.siglip import SiglipEncoder
from proctor.models.torch_backend import TorchSiglip, load

pytestmark = pytest.mark.models


def circle(colour: str, mode: str) -> Image.Image:
    image = Image.new("RGB", (200, 200), "white")
    ImageDraw.Draw(image).ellipse((30, 30, 170, 170), fill=colour)
    return image.convert(mode)


def test_text_finds_its_picture() -> None:
    siglip = SiglipEncoder()
    pictures = np.concatenate(siglip.encode_images([circle("red", "P"), circle("blue", "RGBA")]))
    assert (pictures.shape, pictures.dtype) == ((2, 768), np.float32)
    np.testing.assert_allclose(np.linalg.norm(pictures, axis=1), 1, atol=1e-5)
    assert [np.argmax(pictures @ siglip.encode_query(f"a {colour} circle").T) for colour in ("red", "blue")] == [0, 1]


@pytest.mark.parametrize("name", ["google/siglip-base-patch16-224", "google/siglip2-base-patch16-224"])
def test_it_gives_the_vectors_that_it_gives_in_torch(name):
    ours, reference, picture = SiglipEncoder(name), load(name, TorchSiglip), [circle("red", "RGB")]
    assert ours.encode_images(picture)[0][0] @ reference.embed_images(picture)[0] > 0.98
    for text in ("What's on Ana's  plate?", "¿De qué color es el círculo?", "word " * 500):
        assert ours.encode_query(text)[0] @ reference.embed_text(text)[0] > 0.98


def test_long_text_and_no_images() -> None:
    assert SiglipEncoder().encode_query("word " * 500).shape == (1, 768)
    assert SiglipEncoder().encode_images([]) == []
