"""A store keeps the models that made its vectors, until it is moved."""

from contextlib import closing

import pytest

from proctor import ModelError
from proctor.maintenance.archive import Archive, export_archive
from proctor.maintenance.imports import import_archive
from proctor.maintenance.reindex import move_to_defaults
from proctor.models.embedders import DEFAULT_EMBEDDER
from proctor.models.siglip import SIGLIP
from proctor.storage.format import FIRST_EMBEDDER
from tests.fakes import WordEmbeddings
from tests.samples import photo


def test_a_vector_of_another_width_is_refused_and_harms_nothing(open_memory):
    class Fickle(WordEmbeddings):
        def embed_query(self, text):
            return super().embed_query(text)[: 255 if "short" in text else None]

    memory = open_memory(embedder=Fickle())
    memory.add("The code is walnut.", user="ana")
    for call in (memory.add, memory.recall):
        with pytest.raises(ModelError, match=r"255 numbers.*256"):
            call("Is the short code walnut?", user="ana")
    assert [item.text for item in memory.recall("code", user="ana").evidence] == ["User: The code is walnut."]


@pytest.mark.models
def test_a_store_made_with_e5_keeps_it_until_it_is_moved(open_memory):
    open_memory(embedder=FIRST_EMBEDDER).add("My dog is called Biscuit.", user="ana")
    memory = open_memory(embedder=None)
    for name in (FIRST_EMBEDDER, DEFAULT_EMBEDDER):
        memory.add(f"I use {name}.", user="ana")
        assert "Biscuit" in memory.recall("What is my dog called?", user="ana").evidence[0].text
        assert memory.engine.store.setting("embedder")["name"] == name
        move_to_defaults(open_memory(embedder=None).engine.store)  # as another process would


@pytest.fixture
def older(memory, encoder):
    """Its pictures were encoded by an earlier default."""
    encoder.name = "acme/siglip-0"
    memory.engine.store.change_setting("encoder", encoder.name)
    memory.add(files=[photo()], user="ana")
    memory.flush()
    return memory.engine.store


def test_a_store_keeps_its_picture_encoder_until_it_is_moved(older, open_memory):
    assert open_memory(encoders=None).engine.encoders.photo.name == "acme/siglip-0"
    move_to_defaults(older)
    assert open_memory(encoders=None).engine.encoders.page.name == SIGLIP
    assert [job.kind for job in older.queue.unfinished()] == ["encode"]


def test_pictures_imported_into_a_store_with_another_encoder_are_encoded_again(older, open_memory, tmp_path):
    export_archive(older, tmp_path / "all.zip")
    newer = open_memory(tmp_path / "newer").engine.store
    with closing(Archive(tmp_path / "all.zip")) as archive:
        import_archive(newer, archive)
    assert [job.kind for job in newer.queue.unfinished()] == ["encode"]
