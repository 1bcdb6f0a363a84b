"""PP-OCR, from a picture to its boxes: find the lines, settle which way up they are, and spell each."""

import importlib.util
import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from proctor.models.ocr import TextBox
from proctor.models.onnx.runtime import Session

Array = NDArray[Any]
_Letter = tuple[str, float, float]  # a character, its place along the line from 0 to 1, and its probability

_MAX_PIXELS = 12_000_000  # more is scaled down before anything else
_GLANCE_SIDE = 640  # the short side at which every picture is searched for text
_MAX_GROWTH = 2.0  # enlarging further shows the detector nothing new
_LEGIBLE_HEIGHT = 16  # shorter boxes mean that finer print may have been missed
_LARGEST_SIGN = 0.15  # of the picture; a larger squat shape is a thing that only resembles a letter
_TILE, _TILE_MARGIN = 1536, 64  # tiles bound the detector's memory

_LINE_HEIGHT, _STEP = 48, 8  # the recogniser's input height, and the pixels that each of its outputs covers
_SPECK = 7  # pixels; a smaller mark, such as an axis tick, would be read as a letter
_MIN_SCORE = 0.6
_SAMPLES, _SAMPLE_LENGTH = 3, 10  # lines, and line heights of each
_NUMBERS = re.compile(r"[\d\s.,%$€£'’+\-−]+")
_DIGITS = re.compile(r"[1-9]\d?")  # not a zero, which any round marker resembles


class Pipeline:
    def __init__(self, package: str) -> None:
        found = importlib.util.find_spec(package)
        if found is None or found.origin is None:
            raise ModuleNotFoundError(f"{package} is not installed")
        folder = Path(found.origin).parent / "models"
        self._detector = Detector(Session(folder / "PP-OCRv6_det_small.onnx", keeps_memory=False))
        self._recogniser = Recogniser(Session(folder / "PP-OCRv6_rec_small.onnx", keeps_memory=False))

    def read(self, image: Image.Image) -> list[TextBox]:
        pixels, recogniser = _bgr(image), self._recogniser
        lines = self._detector.find(pixels)
        if recogniser.is_upside_down(pixels, lines):
            lines = [np.roll(corners, 2, axis=0) for corners in lines]
        boxes = [box for corners in lines for box in recogniser.read(pixels, corners)]
        strays = [box for corners in _stray_marks(pixels, boxes) for box in recogniser.read(pixels, corners)]
        boxes += [box for box in strays if _DIGITS.fullmatch(box.text) and box.score > 0.95]
        return sorted(boxes, key=lambda found: (found.box[1], found.box[0]))


def _stray_marks(pixels: Array, boxes: list[TextBox]) -> Iterator[Array]:
    """Corners around unread marks as tall as a chart's digits, since the detector overlooks some that stand alone."""
    size = pixels.shape[1::-1] * 2
    heights = [(box.box[3] - box.box[1]) * size[1] for box in boxes if _NUMBERS.fullmatch(box.text)]
    if len(heights) < 3 or not _is_flat(pixels):
        return
    line = float(np.median(heights))
    read = np.zeros(pixels.shape[:2], np.bool_)
    for x0, y0, x1, y1 in (np.multiply(box.box, size).astype(int) for box in boxes):
        read[y0:y1, x0:x1] = True
    marks = [
        (x, y, width, height)
        for x, y, width, height, _ in cv2.connectedComponentsWithStats(_sharp_edges(pixels))[2][1:].tolist()
        if 0.45 * line < height < 1.1 * line and 0.4 * height < width < 2 * height
        if not read[y : y + height, x : x + width].any()
    ]
    for x, y, width, height in marks[: len(heights)]:  # any more than the numbers that were read are a pattern
        yield np.array([(x - 1, y - 2), (x + width, y - 2), (x + width, y + height + 1), (x - 1, y + height + 1)])


class Detector:
    def __init__(self, session: Session) -> None:
        self._session = session

    def find(self, pixels: Array) -> list[Array]:
        """The corners of each line of text. A cheap glance comes first; only fine print earns a closer look."""
        height, width = pixels.shape[:2]
        glance = min(_GLANCE_SIDE / min(height, width), _MAX_GROWTH)
        lines = list(self._lines(pixels, glance))
        if lines:
            small = float(np.quantile([min(_size_of(corners)) for corners in lines], 0.25))
            closer = min(1.5 * _LEGIBLE_HEIGHT / small, _MAX_GROWTH) if small * glance < _LEGIBLE_HEIGHT else glance
        else:  # a large screenshot's print can vanish at a glance, and its flat ground tells it from a photo
            closer = 1.0 if _is_flat(pixels) and _sharp_edges(pixels).any() else glance
        closer = min(closer, math.sqrt(_MAX_PIXELS / (height * width)))
        return list(self._lines(pixels, closer)) if closer > 1.2 * glance else lines

    def _lines(self, pixels: Array, scale: float) -> Iterator[Array]:
        heat = self._heat(_resized(pixels, pixels.shape[1] * scale, pixels.shape[0] * scale))
        to_source = np.divide(pixels.shape[1::-1], heat.shape[::-1])
        cores = cv2.dilate((heat > 0.2).astype(np.uint8), np.ones((2, 2), np.uint8))
        for contour in cv2.findContours(cores, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            x, y, wide, tall = cv2.boundingRect(contour)
            if min(wide, tall) < 3 or heat[y : y + tall, x : x + wide].max() < 0.4:
                continue
            centre, (width, height), angle = cv2.minAreaRect(contour)
            if max(width, height) < 3 * min(width, height) and width * height > _LARGEST_SIGN * heat.size:
                continue
            if max(width, height) < 2 * min(width, height):  # too short for its slant to mean anything
                centre, (width, height), angle = (x + (wide - 1) / 2, y + (tall - 1) / 2), (wide - 1, tall - 1), 0
            rim = 1.6 * width * height / (width + height)  # the network marks only the core of a line
            yield _upright(cv2.boxPoints((centre, (width + rim, height + rim), angle))) * to_source

    def _heat(self, pixels: Array) -> Array:
        """How likely each pixel is to be text."""
        heat: Array = np.empty(pixels.shape[:2], np.float32)
        for y in range(0, heat.shape[0], _TILE):
            for x in range(0, heat.shape[1], _TILE):
                top, left = min(y, _TILE_MARGIN), min(x, _TILE_MARGIN)
                tile = pixels[y - top : y + _TILE + _TILE_MARGIN, x - left : x + _TILE + _TILE_MARGIN]
                padded = np.pad(tile, ((0, -tile.shape[0] % 32), (0, -tile.shape[1] % 32), (0, 0)), mode="edge")
                target = heat[y : y + _TILE, x : x + _TILE]
                target[:] = _run(self._session, padded)[0, top : top + target.shape[0], left : left + target.shape[1]]
        return heat


def _upright(corners: Array) -> Array:
    """Clockwise corners from the top left, so that a line slanted by up to 60° still reads along its first edge."""
    edges = np.roll(corners, -1, axis=0) - corners
    lengths = np.linalg.norm(edges, axis=1)
    rightwards = edges[:, 0] / lengths * np.where(lengths > 1.5 * lengths.min(), 1.75, 1)
    return np.roll(corners, -int(rightwards.argmax()), axis=0)


class Recogniser:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._alphabet = ["", *self._session.metadata()["character"].splitlines(), " "]

    def read(self, pixels: Array, corners: Array) -> Iterator[TextBox]:
        """The text within `corners`, in several boxes where wide gaps part it."""
        width, height = _size_of(corners)
        if max(width, height) < _SPECK:
            return
        turns = (0,) if height < 1.5 * width else (1, -1) if height > 3 * width else (0, 1, -1)
        readings = [(self._spell(pixels, turned), turned) for turned in (np.roll(corners, n, axis=0) for n in turns)]
        letters, corners = max(readings, key=lambda reading: _confidence(reading[0]))
        along = corners[1] - corners[0]
        angle = round(math.degrees(math.atan2(along[1], along[0])), 1)
        for part, start, end in _runs(letters, pitch=min(width, height) / max(width, height)):
            text, score = "".join(letter for letter, _, _ in part).strip(), float(np.mean([s for _, _, s in part]))
            if text and score >= _MIN_SCORE:
                points = [corners[side] + along * at for side in (0, 3) for at in (start, end)]
                fractions = np.clip(np.divide(points, pixels.shape[1::-1]), 0, 1)
                (x0, y0), (x1, y1) = fractions.min(axis=0).tolist(), fractions.max(axis=0).tolist()
                yield TextBox(text, (x0, y0, x1, y1), score, angle)

    def is_upside_down(self, pixels: Array, lines: Sequence[Array]) -> bool:
        """Whether the starts of the longest level lines read better the other way up."""
        level = [corners for corners in lines if _size_of(corners)[0] > 3 * _size_of(corners)[1]]
        upright = inverted = 0.0
        for corners in sorted(level, key=lambda corners: -_size_of(corners)[0])[:_SAMPLES]:
            width, height = _size_of(corners)
            start = corners.copy()
            start[[1, 2]] -= (corners[1] - corners[0]) * max(0, 1 - _SAMPLE_LENGTH * height / width)
            letters = self._spell(pixels, start)
            if _confidence(letters) > max(8, 0.95 * len(letters)) and upright >= inverted:
                return False
            upright += _confidence(letters)
            inverted += _confidence(self._spell(pixels, np.roll(start, 2, axis=0)))
        return inverted > 1.3 * upright + 2

    def _spell(self, pixels: Array, corners: Array) -> list[_Letter]:
        width, height = (max(1, round(side)) for side in _size_of(corners))
        frame = np.array([(0, 0), (width, 0), (0, height)], np.float32)
        warp = cv2.getAffineTransform(corners[[0, 1, 3]].astype(np.float32), frame)
        line = cv2.warpAffine(pixels, warp, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        squeeze = 0.8 if width > 6 * height else 1  # long lines read faster this way, and lose fewer spaces
        line = _resized(line, max(2 * _STEP, squeeze * _LINE_HEIGHT * width / height), _LINE_HEIGHT)
        steps = _run(self._session, np.pad(line, ((0, 0), (0, 2 * _STEP), (0, 0)), constant_values=128))
        best = steps.argmax(axis=1)
        return [
            (self._alphabet[code], (step + 0.5) * _STEP / line.shape[1], float(steps[step, code]))
            for step, code in enumerate(best)
            if code and (step == 0 or code != best[step - 1])
        ]


def _confidence(letters: list[_Letter]) -> float:
    return sum(score**4 for _, _, score in letters)


def _runs(letters: list[_Letter], pitch: float) -> Iterator[tuple[list[_Letter], float, float]]:
    """Part a line where a gap is wider than a space, and say where each run starts and ends."""
    inked = [index for index, (letter, _, _) in enumerate(letters) if letter != " "]
    widest = pitch * (0.8 if _NUMBERS.fullmatch("".join(letter for letter, _, _ in letters)) else 1.6)
    first, start = 0, 0.0
    for before, after in pairwise(inked):
        if letters[after][1] - letters[before][1] > widest:
            yield letters[first : before + 1], start, letters[before][1] + pitch / 3
            first, start = after, letters[after][1] - pitch / 3
    if inked:
        yield letters[first:], start, 1.0


def _run(session: Session, pixels: Array) -> Array:
    return np.asarray(session.run(x=pixels.transpose(2, 0, 1)[None].astype(np.float32) / 127.5 - 1)[0][0])


def _is_flat(pixels: Array) -> bool:
    rows = pixels[::8].astype(np.int16)
    return bool((np.abs(rows - np.roll(rows, 1, axis=1)).max(axis=2) <= 1).mean() > 0.7)


def _bgr(image: Image.Image) -> Array:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    if (shrink := math.sqrt(_MAX_PIXELS / (image.width * image.height))) < 1:
        image = image.resize((math.ceil(image.width * shrink), math.ceil(image.height * shrink)), reducing_gap=2)
    return cv2.cvtColor(np.asarray(image), cv2.COLOR_RGB2BGR)


def _resized(pixels: Array, width: float, height: float) -> Array:
    method = cv2.INTER_AREA if height < pixels.shape[0] else cv2.INTER_CUBIC
    return cv2.resize(pixels, (math.ceil(width), math.ceil(height)), interpolation=method)


def _size_of(corners: Array) -> tuple[float, float]:
    return math.dist(corners[0], corners[1]), math.dist(corners[0], corners[3])


def _sharp_edges(pixels: Array) -> Array:
    """1 where the shade jumps from one pixel to the next, as it does around all print."""
    jumps = cv2.morphologyEx(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), cv2.MORPH_GRADIENT, np.ones((2, 3), np.uint8))
    return (jumps > 48).astype(np.uint8)
