"""Which files a model is read from, and what a user is told when they are not there."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from proctor.errors import ModelError
from proctor.models import hub
from proctor.models.colglyph.adapter import SHIPPED, Shape
from proctor.models.embedders import DEFAULT_EMBEDDER, LocalEmbedder
from proctor.models.local_chat import LocalChatModel
from proctor.models.rerankers import DEFAULT_CROSS_ENCODER
from proctor.models.siglip import SIGLIP


def snapshot(cache, name, revision):
    folder = cache / f"models--{name.replace('/', '--')}" / "snapshots" / revision
    folder.mkdir(parents=True)
    return folder


def test_every_default_model_is_pinned():
    defaults = {DEFAULT_EMBEDDER, DEFAULT_CROSS_ENCODER, SIGLIP, LocalChatModel().model, Shape.read(SHIPPED).backbone}
    assert defaults <= hub.REVISIONS.keys()


@pytest.mark.parametrize("name", [DEFAULT_EMBEDDER, "acme/unpinned"])
def test_only_an_unpinned_model_follows_its_main_branch(tmp_path, monkeypatch, name):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", tmp_path)
    pinned, latest = snapshot(tmp_path, name, hub.REVISIONS[DEFAULT_EMBEDDER]), snapshot(tmp_path, name, "f" * 40)
    for folder in (pinned, latest):
        (folder / "config.json").write_text("{}")
    (latest.parents[1] / "refs").mkdir()
    (latest.parents[1] / "refs/main").write_text(latest.name)
    assert hub.on_disk(name).folder == (pinned if name == DEFAULT_EMBEDDER else latest)


def test_a_model_that_needs_torch_gives_the_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModelError, match=r'needs torch.*pip install "\.\[torch\]"'):
        LocalEmbedder(str(tmp_path)).embed_query("Hello")


@pytest.mark.models
def test_what_transformers_left_out_of_the_cache_is_downloaded_with_one_notice(tmp_path, monkeypatch):
    expected, whole = LocalEmbedder(DEFAULT_EMBEDDER).embed_query("my pet"), hub.on_disk(DEFAULT_EMBEDDER).folder
    partial = snapshot(tmp_path, DEFAULT_EMBEDDER, whole.name)
    for file in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
        Path(partial, file).symlink_to((whole / file).resolve())
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    program = "from proctor.models.embedders import *; print(*LocalEmbedder(DEFAULT_EMBEDDER).embed_query('my pet'))"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    np.testing.assert_allclose(np.array(done.stdout.split(), float), expected, atol=5e-3)
    assert done.stderr.count(f"Downloading {DEFAULT_EMBEDDER}") == 1 and "%|" not in done.stderr
