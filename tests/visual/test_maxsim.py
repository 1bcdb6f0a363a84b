import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proctor.models.vectors import align, late_interaction, normalised
from proctor.storage.records import pack_matrix, unpack_matrix


def vectors(random, rows):
    return normalised(random.normal(size=(rows, 128)).astype(np.float32) + 0.3)


def plain_max_sim(query, document):
    return sum(max(float(np.dot(q, d)) for d in document) for q in query)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 6), st.lists(st.tuples(st.integers(1, 9), st.floats(0, 1)), min_size=1, max_size=5))
def test_batched_scores_equal_a_plain_loop(tokens, shapes):
    random = np.random.default_rng(tokens)
    query, documents = vectors(random, tokens), [vectors(random, rows) for rows, _ in shapes]
    aligns = [agreement for _, agreement in shapes]
    expected = [plain_max_sim(query, document) * a**0.5 for document, a in zip(documents, aligns, strict=True)]
    assert late_interaction(query, documents, aligns) == pytest.approx(expected, abs=1e-4)


def test_align_is_the_weaker_direction_over_the_mean_of_both():
    random = np.random.default_rng(0)
    text, image = vectors(random, 30), vectors(random, 10)
    forward, backward = plain_max_sim(text, image) / 30, plain_max_sim(image, text) / 10
    assert align(text, image) == pytest.approx(2 * min(forward, backward) / (forward + backward), abs=1e-4)


def test_an_image_that_shows_part_of_its_text_aligns_worse_than_one_that_shows_all():
    text = vectors(np.random.default_rng(0), 30)
    assert align(text, text[:10]) < 0.75 < 0.999 < align(text, text)


def test_stored_vectors_take_a_byte_a_dimension_and_keep_their_direction():
    rows = vectors(np.random.default_rng(0), 64)
    assert len(pack_matrix(rows)) == 64 * 128 + 4
    assert (unpack_matrix(pack_matrix(rows)) * rows).sum(axis=1).min() > 0.9999
