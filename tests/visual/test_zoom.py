from types import SimpleNamespace

from proctor import File, Policy
from proctor.models.ocr import TextBox
from tests.fakes import FixedJudge, colour_of
from tests.samples import pdf, photo


def test_a_page_is_cropped_to_its_figure_which_costs_less(open_memory):
    memory = open_memory(price_as="claude-sonnet-4-5", judge=FixedJudge(picture=1.0))
    memory.add(files=[File(pdf(("The new ball.", photo("blue"))), name="toys.pdf")], user="ana")
    memory.flush()
    question = "According to the figure in the report, what is the value for the ball?"
    part, whole = (memory.recall(question, user="ana", policy=Policy(zoom=zoom)) for zoom in (True, False))
    assert (whole.images[0].clip, colour_of(part.images[0].data)) == (None, "blue")
    assert part.images[0].clip and part.usage.image_tokens < 0.7 * whole.usage.image_tokens


def test_a_long_screenshot_is_cropped_around_the_words_asked_about_and_is_sharper(open_memory):
    rows = {"Network settings": 0.1, "Battery saver toggle": 0.7, "About this phone": 0.95}
    boxes = [TextBox(text, (0.1, top, 0.7, top + 0.01), 0.99) for text, top in rows.items()]
    memory = open_memory(ocr=SimpleNamespace(name="settings", read=lambda _: boxes), judge=FixedJudge(picture=1.0))
    memory.add(files=[photo("red", size=(1100, 3000))], user="ana")
    memory.flush()
    [part] = memory.recall(
        "According to the screenshot, what value does the battery saver toggle have?", user="ana"
    ).images
    [whole] = memory.recall("What colour is the background behind the battery saver toggle?", user="ana").images
    assert 0.2 < part.clip[1] < 0.7 < part.clip[3] < 0.95
    assert whole.clip is None and part.size[0] > 1.5 * whole.size[0]
