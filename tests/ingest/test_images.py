import io
import random

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from proctor.errors import InputError
from proctor.ingest.files import load_file
from proctor.ingest.images import encode_image, open_image
from proctor.ingest.limits import Limits


def saved(image: Image.Image, format: str = "PNG", **options: object) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def red_corner() -> Image.Image:
    image = Image.new("RGB", (128, 64), "blue")
    image.paste("red", (0, 0, 32, 32))
    return image


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_exif_rotation_agrees_with_pillow(format: str, orientation: int) -> None:
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(red_corner(), format, exif=exif)
    expected, image = ImageOps.exif_transpose(Image.open(io.BytesIO(data))), open_image(data)
    assert (image.size, image.tobytes()) == (expected.size, expected.tobytes())
    assert not image.getexif()


def test_heic_is_rotated_once() -> None:
    exif, buffer = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    pillow_heif.from_pillow(red_corner()).save(buffer, exif=exif.tobytes())
    image = open_image(buffer.getvalue())
    assert image.size == load_file(buffer.getvalue(), Limits()).size == (64, 128)
    assert image.getpixel((56, 8)) == pytest.approx((255, 0, 0), abs=12)


def test_broken_exif_does_not_lose_the_picture() -> None:
    assert open_image(saved(red_corner(), "PNG", exif=b"Exif\0\0nonsense")).size == (128, 64)


@pytest.mark.parametrize("inks", [["black"], ["white"], ["black", "white"], ["navy", "white"]])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_ink_on_transparency_stays_visible(inks: list[str], mode: str) -> None:
    image = Image.new("RGBA", (60, 20))
    for index, ink in enumerate(inks):
        image.paste(ink, (20 * index, 0, 20 * index + 10, 10))
    grey = np.array(open_image(saved(image.convert(mode))).convert("L"), dtype=int)
    assert all(abs(grey[5, 20 * index + 5] - grey[15, 55]) > 100 for index in range(len(inks)))


@pytest.mark.parametrize(("mode", "format"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "GIF"), ("RGB", "BMP")])
def test_colours_survive(mode: str, format: str) -> None:
    image = open_image(saved(red_corner().convert(mode), format), max_side=64)
    assert (image.mode, image.size) == ("RGB", (64, 32))
    assert image.getpixel((4, 4)) == pytest.approx((255, 0, 0), abs=8)


@pytest.mark.parametrize(("dtype", "top", "format"), [("u2", 65535, "PNG"), ("u2", 4095, "TIFF"), ("f4", 1, "TIFF")])
def test_deep_grey_keeps_its_shades(dtype: str, top: int, format: str) -> None:
    data = saved(Image.fromarray(np.array([[0, top * 0.4, top]]).astype(dtype)), format)
    assert np.array(open_image(data))[0, :, 0].tolist() == [0, 102, 255]


def test_scaling_never_enlarges_or_vanishes() -> None:
    assert open_image(saved(red_corner()), max_side=1000).size == (128, 64)
    assert open_image(saved(Image.new("RGB", (4000, 1)), "JPEG"), max_side=100).size == (100, 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP"])
def test_pillows_own_limit_neither_applies_nor_changes(format: str, monkeypatch: pytest.MonkeyPatch) -> None:
    data = saved(red_corner(), format)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert load_file(data, Limits()).size == open_image(data).size == (128, 64)
    assert Image.MAX_IMAGE_PIXELS == 100


def test_other_data_is_an_input_error() -> None:
    with pytest.raises(InputError, match="not a JPEG"):
        open_image(b"hello")


def test_graphics_are_encoded_without_loss() -> None:
    data, mime = encode_image(red_corner())
    assert (mime, open_image(data).tobytes()) == ("image/png", red_corner().tobytes())


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_photos_are_jpeg_without_metadata(mode: str) -> None:
    photo = Image.frombytes("RGB", (64, 64), random.Random(0).randbytes(64 * 64 * 3)).convert(mode)
    plain = encode_image(photo)
    photo.info["comment"] = b"home address"
    assert encode_image(photo) == plain
    assert plain[1] == "image/jpeg"
    assert photo.info["comment"] == b"home address"
