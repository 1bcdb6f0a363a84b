"""The only way from a stored picture, page or note to its pixels."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import ceil

from PIL import Image

from proctor.costs.images import ImageRule, image_rule
from proctor.ingest.images import encode_image, open_image, set_upright
from proctor.ingest.pdf import Column, PageTables, PdfReader, Stored
from proctor.models.chat import EncodedImage
from proctor.models.geometry import Box
from proctor.storage.blobs import Blobs
from proctor.storage.records import StoredPicture
from proctor.visual.notes import Note
from proctor.visual.typesetter import PageStyle, Typesetter

_SHARPER_PICTURE, _SHARPER_PAGE = 2.0, 1.15
_LEAST_CROP_SIDE, _LARGEST_PAGE = 384, 4_000
_TALL = 3  # times its width


class Pixels:
    """`rule_of` gives the image rule of a reader, by its name."""

    def __init__(self, blobs: Blobs, pdfs: PdfReader, rule_of: Callable[[str], ImageRule] = image_rule) -> None:
        self._blobs, self._pdfs, self._rule_of = blobs, pdfs, rule_of
        self._last_tiff: tuple[str, bytes] | None = None
        self.typesetter = lru_cache(maxsize=4)(self._typesetter)

    def attachment(self, picture: StoredPicture, reader: str, max_side: int, clip: Box | None = None) -> EncodedImage:
        """The picture, or the part of it in `clip`, as it is sent to this reader."""
        if picture.kind == "note":  # drawn as small as it can be read
            image = self.load(picture, max_side)
            return EncodedImage(*encode_image(image), image.size)
        rule = self._rule_of(reader)
        side = max_side if clip is None else _crop_side(picture, clip, rule, max_side)
        return sized_for(rule, self.load(picture, side, clip), side)

    def load(self, picture: StoredPicture, long_side: int, clip: Box | None = None) -> Image.Image:
        """The upright picture, or the part of it in `clip`, at most `long_side` pixels long. Only a PDF is enlarged."""
        if picture.kind == "note":
            note = Note(**picture.surrogate)
            page = self.typesetter(PageStyle(**note.style)).draw(note.lines)
            page.thumbnail((long_side, long_side), Image.Resampling.LANCZOS)
            return page
        angle = picture.surrogate.get("angle", 0)
        if _is_in_pdf(picture) and not angle:
            return self._render(picture, long_side, clip)
        left, top, right, bottom = clip or (0, 0, 1, 1)
        width, height = upright_size(picture)
        side = round(long_side * max(width, height) / max((right - left) * width, (bottom - top) * height))
        whole = self._render(picture, min(side, _LARGEST_PAGE)) if _is_in_pdf(picture) else self._open(picture, side)
        whole = set_upright(whole, angle)
        part = whole.crop((left * whole.width, top * whole.height, right * whole.width, bottom * whole.height))
        part.thumbnail((long_side, long_side), Image.Resampling.LANCZOS)
        return part

    def tables(self, picture: StoredPicture, page: int, carried: Sequence[Column]) -> PageTables:
        """The tables on any page of the PDF that this picture is a page of."""
        return self._pdfs.tables(self._stored(picture), page, name=picture.name, carried=carried)

    def lines(self, picture: StoredPicture) -> list[tuple[str, Box]]:
        """The lines of text in a picture or on a page, each with its place."""
        read = [(text, (box[0], box[1], box[2], box[3])) for text, box in picture.surrogate["words"]]
        if not _is_in_pdf(picture) or picture.surrogate["scanned"]:
            return read
        return read + self._pdfs.lines(self._stored(picture), picture.page or 1, name=picture.name)

    def _render(self, page: StoredPicture, long_side: int, clip: Box | None = None) -> Image.Image:
        return self._pdfs.render(self._stored(page), page.page or 1, name=page.name, long_side=long_side, clip=clip)

    def _stored(self, picture: StoredPicture) -> Stored:
        return Stored(picture.digest, lambda: self._blobs.get(picture.digest, picture.name))

    def _open(self, picture: StoredPicture, long_side: int) -> Image.Image:
        if picture.page is None:
            return open_image(self._stored(picture).load(), long_side)
        if (tiff := self._last_tiff) is None or tiff[0] != picture.digest:  # or each page would read the whole file
            tiff = self._last_tiff = picture.digest, self._stored(picture).load()
        return open_image(tiff[1], long_side, picture.surrogate["frame"])

    def _typesetter(self, style: PageStyle) -> Typesetter:
        return Typesetter(style, fallback=self._pdfs.cjk_font)


def upright_size(picture: StoredPicture) -> tuple[int, int]:
    width, height = picture.size
    return (height, width) if round(picture.surrogate.get("angle", 0) / 90) % 2 else (width, height)


def is_tall(picture: StoredPicture) -> bool:
    """Whether it is so long, as a scrolling screenshot is, that its print is lost when all of it is shown."""
    width, height = upright_size(picture)
    return height > _TALL * width


def _is_in_pdf(picture: StoredPicture) -> bool:
    return picture.page is not None and picture.surrogate.get("frame") is None


def _crop_side(picture: StoredPicture, clip: Box, rule: ImageRule, max_side: int) -> int:
    """A crop of a picture is sharper than the whole. One of a page is cheaper, or else sharper at no more cost."""
    if is_tall(picture):
        return max_side
    size = upright_size(picture)
    width, height = (clip[2] - clip[0]) * size[0], (clip[3] - clip[1]) * size[1]
    longest, whole = max(width, height), rule.fit(*size, max_side)

    def side(sharper: float) -> int:
        return min(max_side, max(round(sharper * max(whole) * longest / max(picture.size)), _LEAST_CROP_SIDE))

    def tokens(side: int) -> int:
        return rule.tokens(*rule.fit(ceil(width * side / longest), ceil(height * side / longest), side))

    if picture.page is None:
        return side(_SHARPER_PICTURE)
    costs_the_same = tokens(side(1.0)) == tokens(side(_SHARPER_PAGE)) == rule.tokens(*whole)
    return side(_SHARPER_PAGE if costs_the_same else 1.0)


def sized_for(rule: ImageRule, image: Image.Image, max_side: int) -> EncodedImage:
    """The image at the size that is worth sending to a reader with this rule, in a format that every provider takes."""
    size = rule.fit(image.width, image.height, max_side)
    data, mime = encode_image(image if size == image.size else image.resize(size, Image.Resampling.LANCZOS))
    return EncodedImage(data, mime, size)
