"""Decodes any supported image to upright RGB, and encodes images for models."""

import io
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageStat, TiffImagePlugin

from proctor import forks
from proctor.errors import InputError
from proctor.ingest.files import image_mime
from proctor.ingest.limits import Limits, check_pages

# Decoders are called directly: Image.open would apply the host's pixel limit and need HEIC registered globally.
_DECODERS = {
    "image/jpeg": ("PIL.JpegImagePlugin", "JpegImageFile"),
    "image/png": ("PIL.PngImagePlugin", "PngImageFile"),
    "image/webp": ("PIL.WebPImagePlugin", "WebPImageFile"),
    "image/gif": ("PIL.GifImagePlugin", "GifImageFile"),
    "image/tiff": ("PIL.TiffImagePlugin", "TiffImageFile"),
    "image/bmp": ("PIL.BmpImagePlugin", "BmpImageFile"),
    "image/heic": ("pillow_heif", "HeifImageFile"),
}
_DECODE_ERRORS = (OSError, SyntaxError, ValueError, EOFError, LookupError, TypeError, RuntimeError, struct.error)
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)
_THUMBNAIL_OR_MASK = 0b101
_SAMPLE_SIDE = 256
_pillow_limit_lock = forks.Lock()


def inspect_image(data: bytes, name: str, max_pixels: int) -> tuple[tuple[int, int], bool]:
    """Prove that an image decodes. Returns its upright size and whether it is an animation."""
    with _decoding(name, max_pixels):
        image = _read_header(data, max_pixels)
        size = _proven_size(image, max_pixels)
        with _pillow_limit(max_pixels):
            return size, image.format != "TIFF" and bool(getattr(image, "is_animated", False))


def tiff_pages(data: bytes, name: str, limits: Limits) -> dict[int, tuple[int, int]]:
    """Prove that each page decodes. Returns their upright sizes by frame; a thumbnail of another frame is no page."""
    with _decoding(name, limits.max_pixels):
        image = _read_header(data, limits.max_pixels)
        assert isinstance(image, TiffImagePlugin.TiffImageFile)
        check_pages(image.n_frames, name, limits)
        sizes = {}
        for frame in range(image.n_frames):
            image.seek(frame)
            if not (frame and image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & _THUMBNAIL_OR_MASK):
                sizes[frame] = _proven_size(image, limits.max_pixels)
        return sizes


def open_image(data: bytes, max_side: int | None = None, frame: int = 0) -> Image.Image:
    """A frame as upright RGB, scaled down to `max_side`. The pixel limit is `load_file`'s to enforce."""
    with _decoding("The image"):
        source = _read_header(data, None)
        if frame:
            source.seek(frame)
        if max_side and max(source.size) > max_side:
            source.draft(None, _fitted(source.size, max_side))
        _load(source)
        image, size = _to_eight_bits(source), _with_square_pixels(source)
        size = _fitted(size, max_side) if max_side and max(size) > max_side else size
        if size != image.size:
            image = image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2.0)
        if (turn := _UPRIGHT.get(_orientation(source))) is not None:
            image = image.transpose(turn)
        image = _flatten(image) if image.mode == "RGBA" else image.convert("RGB")
    image.info = {}
    return image


def set_upright(image: Image.Image, angle: float) -> Image.Image:
    """Undo a clockwise turn of `angle` degrees."""
    return image.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="white") if angle else image


def encode_image(image: Image.Image) -> tuple[bytes, str]:
    """Bytes and MIME type, without metadata: PNG where JPEG would blur text and lines, JPEG for photos."""
    pixels = _flatten(image.convert("RGBA")) if image.has_transparency_data else image.convert("RGB")
    pixels.info = {}
    buffer = io.BytesIO()
    if _is_flat(pixels):
        pixels.save(buffer, "PNG")
        return buffer.getvalue(), "image/png"
    pixels.save(buffer, "JPEG", quality=88)
    return buffer.getvalue(), "image/jpeg"


def _proven_size(image: ImageFile.ImageFile, max_pixels: int) -> tuple[int, int]:
    if math.prod(image.size) > max_pixels:
        raise Image.DecompressionBombError
    whole = image.size if image.format == "JPEG" else None
    if whole:
        image.draft("L", (1, 1))  # still reads every byte, at an eighth of the size
    _load(image)
    width, height = whole or _with_square_pixels(image)
    return (height, width) if _orientation(image) in _SIDEWAYS else (width, height)


def _with_square_pixels(image: Image.Image) -> tuple[int, int]:
    """A fax has half as many dots to the inch down as across."""
    across, down = image.info.get("dpi", (1, 1)) if image.format == "TIFF" else (1, 1)
    return (image.width, round(image.height * across / down)) if 1.5 * down < across < 2.5 * down else image.size


@contextmanager
def _decoding(name: str, max_pixels: int = 0) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{name} is over the limit of {max_pixels:,} pixels. Scale it down, or raise Limits.max_pixels."
        ) from error
    except _DECODE_ERRORS as error:
        cause = str(error).strip()
        raise InputError(f"{name} is truncated or damaged ({cause}). Download or export it again.") from error


@contextmanager
def _pillow_limit(max_pixels: int | None) -> Iterator[None]:
    """Pillow's limit is a global that belongs to the host, so it is only ever raised, and only for a moment."""
    with _pillow_limit_lock:
        original = Image.MAX_IMAGE_PIXELS
        Image.MAX_IMAGE_PIXELS = None if original is None or max_pixels is None else max(original, max_pixels)
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = original


def _read_header(data: bytes, max_pixels: int | None) -> ImageFile.ImageFile:
    mime = image_mime(data)
    if mime is None:
        raise InputError("The data is not a JPEG, PNG, WebP, GIF, TIFF, BMP or HEIC image. Convert it to one.")
    module, class_name = _DECODERS[mime]
    decoder: type[ImageFile.ImageFile] = getattr(import_module(module), class_name)
    if mime not in ("image/webp", "image/gif"):  # only these consult the limit as they open
        return decoder(io.BytesIO(data))
    with _pillow_limit(max_pixels):
        return decoder(io.BytesIO(data))


def _load(image: ImageFile.ImageFile) -> None:
    if image.format == "TIFF":  # consults the limit as it allocates
        with _pillow_limit(None):
            image.load_prepare()
    image.load()


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except _DECODE_ERRORS:
        return 1  # viewers, too, show a picture with broken EXIF as it is stored


def _fitted(size: tuple[int, int], max_side: int) -> tuple[int, int]:
    scale = max_side / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """L, RGB or RGBA: the modes that resample well."""
    if image.mode.startswith(("I", "F")):
        return _stretch(image)
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _stretch(image: Image.Image) -> Image.Image:
    """Spread deep grey over 0-255. Pillow would clip it to white, and sensors seldom fill their range."""
    values = np.array(image, dtype=np.float32)
    np.nan_to_num(values, copy=False, posinf=0, neginf=0)
    values -= min(float(values.min()), 0)
    values *= 255 / (float(values.max()) or 1)
    return Image.fromarray(values.round().astype(np.uint8))


def _flatten(image: Image.Image) -> Image.Image:
    """Lay a transparent image on white, or on a darker ground where white would hide what is drawn."""
    alpha = image.getchannel("A")
    shades = ImageStat.Stat(image.convert("L"), alpha).h
    light, dark = sum(shades[225:]), sum(shades[:80])
    if light <= 0.05 * sum(shades) or sum(shades) > 0.9 * image.width * image.height:
        ground = "white"
    else:
        ground = "grey" if dark > 0.05 * light else "black"
    flat = Image.new("RGB", image.size, ground)
    flat.paste(image, mask=alpha)
    return flat


def _is_flat(image: Image.Image) -> bool:
    """Whether a few exact colours cover most of the image, as in charts, screenshots and pages."""
    sample = image.resize((_SAMPLE_SIDE, _SAMPLE_SIDE), Image.Resampling.NEAREST)
    counts = sorted((count for count, _ in sample.getcolors(_SAMPLE_SIDE**2) or []), reverse=True)
    return sum(counts[:16]) > 0.6 * _SAMPLE_SIDE**2
