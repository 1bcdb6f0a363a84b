"""Read the text in a picture, with where each piece stands."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from proctor.errors import ModelError
from proctor.models.hub import as_model_error, once

if TYPE_CHECKING:
    from PIL import Image

    from proctor.models.onnx.ppocr import Pipeline


@dataclass(frozen=True)
class TextBox:
    """One run of text. `box` is (x0, y0, x1, y1) in fractions of the image, from its top left corner.

    `score`, from 0 to 1, is how sure the reading is. `angle` is how far the text is turned clockwise, in degrees: when
    nearly all of it is turned alike, the picture is set upright and read again.
    """

    text: str
    box: tuple[float, float, float, float]
    score: float
    angle: float = 0.0


class Ocr(Protocol):
    """Anything that finds the text in a picture. Readings are cached under its `name`."""

    name: str

    def read(self, image: "Image.Image") -> list[TextBox]: ...


class RapidOcr:
    """The PP-OCR models that ship in the rapidocr wheel, loaded on first use and safe to share between threads.

    rapidocr's own pipeline is not used: it joins a chart's neighbouring numbers, and reads round shapes as letters.
    """

    name = "rapidocr/PP-OCRv6-small/2"  # readings that were cached under the name before have no angles

    def read(self, image: "Image.Image") -> list[TextBox]:
        pipeline = once("rapidocr", _load)
        with as_model_error(f"OCR of a picture of {image.width} × {image.height} pixels"):
            return pipeline.read(image)


def _load(package: str) -> "Pipeline":
    try:
        from proctor.models.onnx.ppocr import Pipeline  # OpenCV loads with the first picture

        return Pipeline(package)
    except Exception as error:
        raise ModelError(f"Cannot load the OCR models ({error}). Install rapidocr 3.10.") from error
