"""ColGlyph's tiles, and the adapter that ships."""

from random import Random

import numpy as np
import pytest
from PIL import Image

from proctor.errors import ModelError
from proctor.models.colglyph.encoder import ColGlyphEncoder, fold_into_tiles
from proctor.models.vectors import max_sim
from proctor.visual.typesetter import Typesetter

WORDS = ("jumpy", "Quick", "giraffe", "the", "(happily)", "2024", "of", "puppy,", "What?", "Lisbon", "|", "a", "yoga")
NOTES = {
    "What is the puppy called?": "User: We adopted a puppy from the shelter last week and named her Pickle.",
    "When does the train to Lisbon leave?": "User: I booked the night train to Lisbon, which leaves at nine on Friday.",
    "How much is the rent?": "User: The landlord wrote that our rent goes up to 1,250 a month from March.",
}


def strokes(image):
    """Where the ink is, without the blank rows above and below it."""
    ink = np.asarray(image) < 200
    rows = np.flatnonzero(ink.any(axis=1))
    return ink[rows[0] : rows[-1] + 1]


@pytest.mark.parametrize("count", [1, 7, 8, 30, 74])
def test_tiles_never_cut_through_a_line_of_a_note(count):
    typesetter = Typesetter()
    lines = typesetter.wrap(" ".join(Random(count).choices(WORDS, k=30 * count)))[:count]

    tiles = fold_into_tiles(typesetter.draw(lines))

    alone = [fold_into_tiles(typesetter.draw([""] * at + lines[at : at + 7])) for at in range(0, count, 7)]
    assert len(tiles) == len(alone)
    for tile, (whole_lines,) in zip(tiles, alone, strict=True):
        assert np.array_equal(strokes(tile), strokes(whole_lines))


def test_a_blank_image_still_has_a_tile():
    assert len(fold_into_tiles(Image.new("RGB", (1, 1), "white"))) == 1


def test_a_folder_without_an_adapter_is_refused(tmp_path):
    with pytest.raises(ModelError, match="proctor train"):
        ColGlyphEncoder(tmp_path).encode_query("anything")


@pytest.mark.models
def test_the_shipped_adapter_finds_the_note_that_answers():
    encoder, typesetter = ColGlyphEncoder(), Typesetter()

    notes = encoder.encode_images([typesetter.draw(typesetter.wrap(note)) for note in NOTES.values()])

    assert [max_sim(encoder.encode_query(question), notes).argmax() for question in NOTES] == [0, 1, 2]


@pytest.mark.models
def test_on_bytes_it_gives_the_vectors_that_it_was_trained_to():
    note = next(iter(NOTES.values())) * 2
    image = Typesetter().draw(Typesetter().wrap(note))

    quick, exact = (
        np.concatenate([*encoder.encode_images([image]), encoder.encode_text(note)])
        for encoder in (ColGlyphEncoder(), ColGlyphEncoder(in_torch=True))
    )

    assert (quick * exact).sum(axis=1).mean() > 0.98
