"""Charts as publishers draw them and OCR misreads them, and receipts, which are not charts."""

import io
import math
from dataclasses import replace

import pytest
from PIL import Image

from proctor.ingest.layout import transcribe
from proctor.models.geometry import union
from proctor.models.ocr import TextBox
from tests.ingest.sketches import BASELINE, BLUE, GREEN, HEIGHT, ORANGE, WIDTH, Sketch


def read_as_one(sketch, texts, text):
    """As OCR joins neighbours."""
    parts = [box for box in sketch.boxes if box.text in texts]
    whole = TextBox(text, union(box.box for box in parts), 1.0)
    sketch.boxes = [box for box in sketch.boxes if box not in parts] + [whole]


def misread(sketch, printed, **changes):
    sketch.boxes = [replace(box, **changes) if box.text == printed else box for box in sketch.boxes]


def bars(sketch, rows, left=160, top=120, scale=4):
    for at, (name, (size, printed)) in enumerate(rows.items()):
        y = top + 60 * at
        sketch.write(name, left - 10, y, "rm")
        sketch.draw.rectangle((left, y - 18, left + scale * size, y + 18), BLUE)
        sketch.write(printed, left + 6 + scale * size, y, "lm")


def stacked_under_a_tight_key():
    sketch = Sketch("Conflict")
    sketch.write("% who say that conflicts are ...", 20, 55, "lm")
    for name, colour, x in (("Strong", BLUE, 200), ("Not strong", ORANGE, 262)):
        sketch.draw.rectangle((x - 13, 86, x - 4, 95), colour)
        sketch.write(name, x, 90, "lm")
    read_as_one(sketch, ("Strong", "Not strong"), "Strong Not strong")
    sketch.stack("Parties", [71, 20], 130)
    sketch.stack("Classes", [31, 58], 180)
    return sketch


def test_a_key_whose_words_touch_still_names_each_series():
    transcript = stacked_under_a_tight_key().transcript()
    assert transcript.lines[:2] == ("Parties | Strong: 71 | Not strong: 20", "Classes | Strong: 31 | Not strong: 58")
    assert transcript.fidelity > 0.85


def test_series_that_cannot_be_named_give_low_fidelity():
    sketch = stacked_under_a_tight_key()
    transcript = transcribe([box for box in sketch.boxes if "Strong" not in box.text], sketch.image)
    assert transcript.lines[0] == "Parties: 71, 20" and transcript.fidelity < 0.2


def test_a_key_survives_jpeg():
    sketch, file = stacked_under_a_tight_key(), io.BytesIO()
    sketch.image.save(file, "JPEG", quality=70)
    assert transcribe(sketch.boxes, Image.open(file)).lines == sketch.transcript().lines


def test_black_values_take_the_series_of_their_line():
    sketch = Sketch("Visitors")
    sketch.axes(["May", "June", "July"])
    sketch.curve([12, 33, 15], BLUE)
    sketch.curve([28, 9, 31], ORANGE)
    sketch.legend({"Zoo": BLUE, "Park": ORANGE})
    rows = ("May | Park: 28 | Zoo: 12", "June | Zoo: 33 | Park: 9", "July | Park: 31 | Zoo: 15")
    assert sketch.transcript().lines == rows


def test_lines_named_at_their_ends_and_years_between_the_ticks():
    sketch = Sketch("Approval")
    for year in (2010, 2012):
        sketch.write(str(year), 140 + 150 * (year - 2010), BASELINE + 18)
    for name, colour, values in (("Men", BLUE, [30, 34, 38]), ("Women", ORANGE, [12, 9, 15])):
        sketch.curve(values, colour)
        sketch.write(name, 470, BASELINE - 7 * values[-1], "lm", ink=colour)
    assert sketch.transcript().lines[1] == "2011 | Men: 34 | Women: 9"


def test_a_total_past_the_end_of_a_stack_is_not_its_last_series():
    sketch = stacked_under_a_tight_key()
    sketch.write("91", 530, 130, "lm")
    sketch.write("89", 522, 180, "lm")
    assert sketch.transcript().lines[0] == "Parties | Strong: 71 | Not strong: 20 | total: 91"


def test_values_keep_their_unit_and_are_parted_from_a_name_that_they_touch():
    sketch = Sketch("Capacity")
    bars(sketch, {"Kenya": (80, "3,245 MW"), "Italy": (45, "1,846.5 MW"), "Croatia": (0, "0 MW")})
    read_as_one(sketch, ("Croatia", "0 MW"), "Croatia 0 MW")
    assert sketch.transcript().lines == ("Kenya: 3,245 MW", "Italy: 1,846.5 MW", "Croatia: 0 MW")


@pytest.mark.parametrize("names", [("2019", "2018", "2017"), ("1", "2", "3 or more")])
def test_numbers_can_name_rows_whose_values_look_like_years(names):
    sketch = Sketch("Households")
    bars(sketch, dict(zip(names, [(80, "3410"), (47, "2004"), (30, "1275")], strict=True)))
    assert sketch.transcript().lines == (f"{names[0]}: 3410", f"{names[1]}: 2004", f"{names[2]}: 1275")


def test_panels_side_by_side_need_their_pixels():
    sketch = Sketch("Concerns")
    for heading, left, names in (("Men", 100, ("Jobs", "Tax")), ("Women", 400, ("Health", "Rent"))):
        sketch.write(heading, left + 60, 85)
        bars(sketch, dict(zip(names, [(left // 10 + 9, f"{left // 10 + 9}"), (25, "25")], strict=True)), left, scale=3)
    assert sketch.transcript().fidelity < 0.5


def test_two_pies_need_their_pixels():
    sketch = Sketch("Views")
    for heading, x, share in (("Town", 160, 70), ("Country", 480, 40)):
        sketch.write(heading, x, 110)
        for name, start, size, colour in (("For", -25, share, GREEN), ("Against", share - 25, 100 - share, ORANGE)):
            sketch.draw.pieslice((x - 110, 140, x + 110, 360), 3.6 * start, 3.6 * (start + size), colour)
            bearing = math.tau * (start + size / 2) / 100
            across, down = x + 60 * math.cos(bearing), 250 + 60 * math.sin(bearing)
            sketch.write(name, across, down - 9)
            sketch.write(f"{size}%", across, down + 9)
    assert sketch.transcript().fidelity < 0.5


def test_one_stacked_bar_needs_its_pixels():
    sketch = Sketch("Votes")
    sketch.stack("", [55, 30], 200)
    sketch.legend({"Yes": BLUE, "No": ORANGE})
    assert sketch.transcript().fidelity < 0.5


def revenue():
    sketch = Sketch("Revenue")
    sketch.axes(["Q1", "Q2", "Q3", "Q4"])
    sketch.columns([27, 28, 14, 36])
    return sketch


@pytest.mark.parametrize("text", ["27 28", "2728"])
def test_crowded_numbers_are_parted_by_what_fits_the_scale(text):
    sketch = revenue()
    read_as_one(sketch, ("27", "28"), text)
    assert sketch.transcript().lines[:2] == ("Q1: 27", "Q2: 28")


def test_a_number_that_is_not_where_the_scale_puts_it_is_marked_and_lowers_fidelity():
    sketch = revenue()
    misread(sketch, "36", text="6")
    transcript = sketch.transcript()
    assert transcript.lines[-1] == "Q4: 6 (may be misread)" and transcript.fidelity < 0.5


def test_doubtful_ocr_and_words_that_found_no_place_lower_fidelity():
    doubtful, annotated = revenue(), revenue()
    misread(doubtful, "14", score=0.6)
    annotated.write("estimated", 440, 240)
    assert revenue().transcript().fidelity > 0.95
    assert doubtful.transcript().fidelity < 0.7 and annotated.transcript().fidelity < 0.7


@pytest.mark.parametrize("missed", [("9",), ("9", "Peru")])
def test_one_bar_of_many_whose_value_was_missed_makes_the_reading_incomplete(missed):
    sketch = Sketch("Exports")
    sizes = {"Chile": 80, "Japan": 64, "Kenya": 51, "Spain": 33, "Peru": 9}
    bars(sketch, {name: (size, str(size)) for name, size in sizes.items()})
    assert sketch.transcript().fidelity > 0.95
    assert transcribe([box for box in sketch.boxes if box.text not in missed], sketch.image).fidelity < 0.5


def test_a_number_that_is_printed_unlike_the_others_is_doubted():
    sketch = Sketch("Exports")
    bars(sketch, {"Chile": (80, "80.2"), "Japan": (64, "64.5"), "Kenya": (51, "513"), "Spain": (33, "33.0")})
    assert sketch.transcript().fidelity < 0.8


def till_receipt():
    sketch = Sketch("Corner Cafe")
    sketch.lines(["14 Harbour Street, Leith, Edinburgh, EH6", "open daily from eight until five"], 20, 50)
    sketch.write("14/03/20185:57 PM", 20, 95, "lm")
    items = [("Flat white with oat milk", "1", "3.50"), ("Almond cake", "2", "8 40"), ("Almond cake", "2", "8.40")]
    for row, cells in enumerate([*items, ("Total with tax included", "5", "20.30")]):
        for cell, x in zip(cells, (20, 400, 560), strict=True):
            sketch.write(cell, x, 150 + 24 * row, "lm")
    sketch.write("Thank you, and please come again soon", 20, 400, "lm")
    for x in range(20, 600, 12):
        sketch.draw.line([(x, 120), (x + 7, 120)], "black")
    return sketch


RECEIPT = (
    "14 Harbour Street, Leith, Edinburgh, EH6",
    "open daily from eight until five",
    "14/03/2018 5:57 PM",
    "Flat white with oat milk | 1 | 3.50",
    "Almond cake | 2 | 8.40",
    "Almond cake | 2 | 8.40",
    "Total with tax included | 5 | 20.30",
    "Thank you, and please come again soon",
)


def test_a_till_receipt_is_text_with_its_lines_whole_and_in_order():
    transcript = till_receipt().transcript()
    assert (transcript.kind, transcript.lines, transcript.fidelity) == ("text", RECEIPT, 1.0)


def test_a_slight_slant_leaves_each_price_on_its_line():
    sketch, slope = till_receipt(), math.tan(math.radians(2.5)) * WIDTH / HEIGHT
    boxes = [
        TextBox(box.text, (x0, y0 + slope * (x0 - 0.5) + 0.03, x1, y1 + slope * (x1 - 0.5) + 0.03), 1.0, 2.5)
        for box in sketch.boxes
        for x0, y0, x1, y1 in [box.box]
    ]
    assert transcribe(boxes, Image.new("RGB", (WIDTH, HEIGHT), "white")).lines[-6:] == RECEIPT[-6:]


def test_a_picture_with_a_sign_or_two_is_a_photo():
    assert transcribe([TextBox("2:", (0, 0, 1, 1), 0.9)], Sketch().image).kind == "photo"
