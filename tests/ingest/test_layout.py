"""Layout on pictures drawn here, with the boxes that a perfect OCR would give, and once with the real one."""

import random

import numpy as np
import pytest
from PIL import Image

from proctor.ingest.layout import Transcript, transcribe
from proctor.models.ocr import RapidOcr, TextBox
from tests.ingest.sketches import BLUE, GREEN, ORANGE, Sketch

SURE = pytest.approx(0.93, abs=0.07)


def grouped_columns() -> Sketch:
    sketch = Sketch("Sales by region")
    sketch.axes(["North", "South", "East"])
    sketch.columns([10, 8, 25], BLUE, -23)
    sketch.columns([12, 31, 7], ORANGE, 23)
    sketch.legend({"2022": BLUE, "2023": ORANGE})
    return sketch


GROUPED = ("North | 2022: 10 | 2023: 12", "South | 2022: 8 | 2023: 31", "East | 2022: 25 | 2023: 7")


def test_columns_keep_their_categories_and_lose_their_ticks() -> None:
    sketch = Sketch("Revenue rose through\nthe whole year")
    sketch.axes(["Q1", "Q2", "Q3"])
    sketch.columns([10, 20, 42])
    sketch.write("Source: accounts", 20, 460, "lm")
    lines = ("Q1: 10", "Q2: 20", "Q3: 42", "Source: accounts")
    assert sketch.transcript() == Transcript("chart", "Revenue rose through the whole year", lines, SURE)


def test_grouped_columns_are_named_by_the_legend() -> None:
    assert grouped_columns().transcript() == Transcript("chart", "Sales by region", GROUPED, SURE)


@pytest.mark.models
def test_a_chart_read_by_the_real_ocr() -> None:
    image = grouped_columns().image
    transcript = transcribe(RapidOcr().read(image), image)
    assert (transcript.title, transcript.lines) == ("Sales by region", GROUPED)
    assert transcript.fidelity == SURE


def test_horizontal_bars_with_a_wrapped_label_and_a_scale() -> None:
    sketch = Sketch("Trips")
    for label, y in (("Bus", 120), ("Long-distance", 192), ("train", 208), ("Ferry", 280)):
        sketch.write(label, 150, y, "rm")
    for value, y in ((30, 120), (12, 200), (7, 280)):
        sketch.draw.rectangle((160, y - 20, 160 + 12 * value, y + 20), BLUE)
        sketch.write(str(value), 166 + 12 * value, y, "lm")
    for tick in range(0, 40, 10):
        sketch.write(str(tick), 160 + 12 * tick, 330)
    assert sketch.transcript() == Transcript("chart", "Trips", ("Bus: 30", "Long-distance train: 12", "Ferry: 7"), SURE)


def test_stacked_bars_take_headers_and_sections() -> None:
    sketch = Sketch("Votes")
    sketch.write("Yes", 220, 110)
    sketch.write("No", 480, 110)
    for section, y, young, old in (("Town", 100, [60, 40], [25, 75]), ("Country", 240, [45, 55], [18, 82])):
        sketch.write(section, 20, y, "lm")
        sketch.stack("Young", young, y + 40)
        sketch.stack("Old", old, y + 80)
    assert sketch.transcript().lines == (
        "Town | Young | Yes: 60 | No: 40",
        "Town | Old | Yes: 25 | No: 75",
        "Country | Young | Yes: 45 | No: 55",
        "Country | Old | Yes: 18 | No: 82",
    )


@pytest.mark.parametrize("with_legend", [False, True])
def test_a_pie(with_legend: bool) -> None:
    sketch = Sketch("Budget")
    slices = {"Rent": (0, 180, BLUE), "Food": (180, 288, ORANGE), "Fun": (288, 360, GREEN)}
    for name, (start, end, colour) in slices.items():
        sketch.draw.pieslice((150, 110, 450, 410), start, end, colour)
        way = np.exp(1j * np.radians((start + end) / 2))
        sketch.write(f"{(end - start) / 3.6:.0f}%", 300 + 90 * way.real, 260 + 90 * way.imag)
        if not with_legend:
            sketch.write(name, 300 + 180 * way.real, 260 + 180 * way.imag)
    if with_legend:
        sketch.legend({name: colour for name, (_, _, colour) in slices.items()})
    transcript = sketch.transcript()
    assert (set(transcript.lines), transcript.fidelity) == ({"Rent: 50%", "Food: 30%", "Fun: 20%"}, SURE)


def test_a_table_keeps_cells_in_their_columns_past_a_blank() -> None:
    sketch = Sketch("Orders")
    rows = [("Region", "2022", "2023", "Owner"), ("North", "10", "12", "Ana"), ("South", "", "9", "Bo")]
    for y, row in enumerate(rows):
        for x, cell in enumerate(row):
            if cell:
                sketch.write(cell, 100 + 140 * x, 100 + 30 * y)
    transcript = sketch.transcript()
    assert (transcript.kind, transcript.title) == ("chart", "Orders")
    assert transcript.lines == ("North | 2022: 10 | 2023: 12 | Owner: Ana", "South | 2023: 9 | Owner: Bo", "Region")


def test_one_line_can_be_trusted_and_two_cannot() -> None:
    sketch = Sketch("Visitors")
    sketch.axes(["May", "June", "July"])
    sketch.curve([12, 33, 15], BLUE)
    assert sketch.transcript() == Transcript("chart", "Visitors", ("May: 12", "June: 33", "July: 15"), SURE)
    sketch.curve([28, 9, 37], ORANGE)
    assert sketch.transcript().lines == ("May: 28, 12", "June: 33, 9", "July: 37, 15")
    assert sketch.transcript().fidelity < 0.2


def test_bars_without_printed_values_need_their_pixels() -> None:
    sketch = Sketch("Revenue")
    sketch.axes(["Q1", "Q2", "Q3"])
    sketch.columns([10, 20, 42], printed=False)
    assert sketch.transcript() == Transcript("chart", "Revenue", ("Q1 | Q2 | Q3",), 0.1)


def test_a_value_that_was_not_read_lowers_fidelity() -> None:
    sketch = grouped_columns()
    transcript = transcribe([box for box in sketch.boxes if box.text != "31"], sketch.image)
    assert "South | 2022: 8" in transcript.lines
    assert transcript.fidelity < 0.5


def test_prose_is_read_down_each_column_a_paragraph_to_a_line() -> None:
    sketch = Sketch("Harbour news from the northern islands this week")
    sketch.lines(["The ferry leaves the harbour at", "seven and returns in the after-", "noon."], 20, 80)
    sketch.lines(["Tickets are sold on board."], 20, 150)
    sketch.lines(["Bicycles travel free of charge on", "Sundays and public holidays."], 340, 80)
    transcript = sketch.transcript()
    assert (transcript.kind, transcript.fidelity) == ("text", 1.0)
    assert transcript.lines == (
        "The ferry leaves the harbour at seven and returns in the afternoon.",
        "Tickets are sold on board.",
        "Bicycles travel free of charge on Sundays and public holidays.",
    )


def test_a_receipt_is_read_across() -> None:
    sketch = Sketch("Corner Cafe")
    sketch.lines(["Flat white", "Almond cake", "Total"], 20, 80)
    sketch.lines(["3.50", "4.20", "7.70"], 300, 80)
    lines = ("Flat white | 3.50", "Almond cake | 4.20", "Total | 7.70")
    assert sketch.transcript() == Transcript("text", "Corner Cafe", lines, 1.0)


def test_a_photo_keeps_its_signs_and_drops_specks() -> None:
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 255, (120, 160, 3), np.uint8)).resize((640, 480))
    boxes = [TextBox("OPEN", (0.4, 0.4, 0.6, 0.5), 1.0), TextBox("~", (0.1, 0.8, 0.12, 0.82), 0.7)]
    assert transcribe(boxes, photo) == Transcript("photo", "", ("OPEN",), 0.1)
    assert transcribe([], photo) == Transcript("photo", "", (), 0.0)


@pytest.mark.parametrize("seed", range(40))
def test_any_scatter_of_boxes_gives_a_transcript_that_drops_no_word(seed: int) -> None:
    chance = random.Random(seed)
    boxes = []
    for index in range(chance.randint(1, 40)):
        x, y = chance.randrange(9) / 9, chance.randrange(20) / 20
        text = chance.choice([f"w{index}w", f"two w{index}w", "2021", "-3.5%", "1,200", str(index)])
        boxes.append(TextBox(text, (x, y, x + chance.choice([0, 0.05, 0.1]), y + chance.choice([0, 0.04])), 0.9))
    transcript = transcribe(boxes, chance.choice([grouped_columns().image, Image.new("P", (1, 1)), Sketch().image]))
    written = " ".join((transcript.title, *transcript.lines))
    assert all(box.text.split()[-1] in written for box in boxes if box.text.endswith("w"))
    assert 0 <= transcript.fidelity <= 1
