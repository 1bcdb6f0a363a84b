"""The only way from a stored picture or page to its pixels."""

from PIL import Image

from proctor.costs.images import image_rule
from proctor.ingest.images import encode_image, open_image
from proctor.ingest.pdf import Box, PdfReader
from proctor.models.chat import Picture
from proctor.storage.blobs import Blobs
from proctor.storage.records import StoredPicture


class Pixels:
    def __init__(self, blobs: Blobs, pdfs: PdfReader) -> None:
        self._blobs, self._pdfs = blobs, pdfs

    def load(self, picture: StoredPicture, long_side: int, clip: Box | None = None) -> Image.Image:
        """The picture, or the part of it in `clip`, at most `long_side` pixels long. Only a page is ever enlarged."""
        data = self._blobs.get(picture.digest, picture.name)
        if picture.page is not None:
            return self._pdfs.render(data, picture.page, name=picture.name, long_side=long_side, clip=clip)
        if clip is None:
            return open_image(data, long_side)
        left, top, right, bottom = clip
        whole = open_image(data, round(long_side / min(right - left, bottom - top)))
        part = whole.crop((left * whole.width, top * whole.height, right * whole.width, bottom * whole.height))
        part.thumbnail((long_side, long_side), Image.Resampling.LANCZOS)
        return part

    def tables(self, page: StoredPicture) -> list[str]:
        return self._pdfs.tables(self._blobs.get(page.digest, page.name), page.page or 1, name=page.name)


def sized_for(reader: str, image: Image.Image, max_side: int) -> Picture:
    """The image at the size that is worth sending to this reader, in a format that every provider takes."""
    size = image_rule(reader).fit(image.width, image.height, max_side)
    data, mime = encode_image(image if size == image.size else image.resize(size, Image.Resampling.LANCZOS))
    return Picture(data, mime, size)
