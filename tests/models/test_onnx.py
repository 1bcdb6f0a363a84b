"""The ONNX path, on tiny models with random weights: each graph against transformers, and the cache."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from safetensors.numpy import save_file

from proctor.models.hub import Checkpoint
from proctor.models.onnx import bert, smolvlm, vit
from proctor.models.onnx.runtime import converted

TOWER = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
VISION = TOWER | {"image_size": 32, "patch_size": 4}
RANDOM = np.random.default_rng(0)


def write_linear(graph):
    graph.output(graph.linear(graph.input("x", np.float32, 1, "tokens", 128), "layer"))


def linear_checkpoint(folder, matrix):
    save_file({"layer.weight": matrix.astype(np.float32)}, folder / "model.safetensors")
    return Checkpoint("acme/linear", folder)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def matrix():
    return RANDOM.normal(size=(96, 128))


@pytest.fixture
def convert(tmp_path, matrix):
    return partial(converted, linear_checkpoint(tmp_path, matrix), "part")


@pytest.mark.parametrize(("bits", "error"), [(7, 0.025), (8, 0.015)])
def test_int8_survives_a_huge_channel_and_a_huge_neighbour(convert, matrix, bits, error):
    x = RANDOM.normal(size=(1, 4, 128)).astype(np.float32)
    x[0, 1, 5], x[0, 2], x[0, 3] = 300, 1e4 * x[0, 2], 0
    session = convert(write_linear, bits=bits)
    [found], expected = session.run(x=x), x @ matrix.T
    assert (np.linalg.norm(found - expected, axis=2) <= error * np.linalg.norm(expected, axis=2)).all()
    np.testing.assert_allclose(session.run(x=x[:, :1])[0], found[:, :1], atol=1e-4)


def test_many_who_ask_at_once_convert_once(convert):
    writes = []
    with ThreadPoolExecutor(4) as pool:
        asked = [pool.submit(convert, lambda graph: writes.append(write_linear(graph)), bits=32) for _ in range(4)]
    assert all(future.result() for future in asked) and len(writes) == 1


def test_a_conversion_that_was_cut_short_is_done_again(convert, matrix):
    def interrupted(graph):
        write_linear(graph)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        convert(interrupted, bits=32)
    [found] = convert(write_linear, bits=32).run(x=np.ones((1, 1, 128), np.float32))
    np.testing.assert_allclose(found[0, 0], matrix.sum(axis=1), atol=1e-4)


def test_other_weights_in_the_same_folder_are_converted_anew(convert, tmp_path):
    convert(write_linear, bits=32)
    linear_checkpoint(tmp_path, np.ones((3, 128)))
    assert convert(write_linear, bits=32).run(x=np.ones((1, 1, 128), np.float32))[0].tolist() == [[[128] * 3]]


def test_a_converted_file_that_was_deleted_is_made_again(convert, cache):
    convert(write_linear, bits=32)
    next(cache.rglob("model.data")).unlink()
    assert convert(write_linear, bits=32).run(x=np.ones((1, 2, 128), np.float32))[0].shape == (1, 2, 96)


def test_a_cache_that_cannot_be_written_costs_a_warning(convert, tmp_path, caplog):
    (tmp_path / "cache").write_text("a file, where a folder is wanted")
    assert convert(write_linear, bits=7).run(x=np.ones((1, 2, 128), np.float32))[0].shape == (1, 2, 96)
    assert "HF_ASSETS_CACHE" in caplog.text


@pytest.mark.slow
def test_a_forked_process_goes_on_using_a_session_and_exits(convert, cache):
    program = """
import os, signal, sys, numpy as np
from proctor.models.hardware import use_hardware
from proctor.models.onnx.runtime import Session
use_hardware(threads=2)
session, x = Session(sys.argv[1]), np.ones((1, 512, 128), np.float32)
before = session.run(x=x)[0]
child = os.fork()
signal.alarm(30)
assert (session.run(x=x)[0] == before).all()
assert not child or os.waitpid(child, 0)[1] == 0
"""
    convert(write_linear, bits=7)
    subprocess.run([sys.executable, "-c", program, next(cache.rglob("model.onnx"))], check=True, timeout=60)


@pytest.mark.models
class TestAgainstTransformers:
    @pytest.fixture(autouse=True)
    def _setting(self, tmp_path):
        import torch
        import transformers

        self.torch, self.transformers, self.folder = torch, transformers, tmp_path
        torch.manual_seed(0)
        with torch.inference_mode():
            yield

    def session(self, network, write):
        for weight in network.eval().parameters():  # or every bias would be zero and every scale one
            weight.copy_((weight + 0.2 * self.torch.randn_like(weight)).half())  # as embedding tables are kept
        network.save_pretrained(self.folder)
        return converted(Checkpoint("tiny", self.folder), "part", write, bits=32)

    @pytest.mark.parametrize("kind", ["bert", "xlm-roberta"])
    def test_classifier_with_padding(self, kind):
        config = self.transformers.AutoConfig.for_model(kind, **TOWER, vocab_size=50, num_labels=1)
        network = self.transformers.AutoModelForSequenceClassification.from_config(config)
        session = self.session(network, partial(bert.write_classifier, json.loads(config.to_json_string(False))))
        tokens, mask, segments = np.array(
            [[[2, 7, 9, 3], [2, 4, 0, 0]], [[1, 1, 1, 1], [1, 1, 0, 0]], [[0, 0, 1, 1], [0, 1, 0, 0]]], np.int32
        )
        expected = network(*map(self.torch.tensor, (tokens, mask, segments))).logits
        np.testing.assert_allclose(
            session.run(tokens=tokens, segments=segments, mask=mask)[0][:, 0], expected, atol=1e-4
        )

    def test_siglip_pictures(self):
        network, pixels = self.siglip(), self.torch.randn(1, 3, 32, 32)
        [found] = self.session(network, partial(vit.write_siglip_pictures, vit.Tower.of(VISION))).run(
            pixels=pixels.numpy()
        )
        np.testing.assert_allclose(found[0], network.get_image_features(pixels).pooler_output, atol=1e-4)

    def test_siglip_texts(self):
        network, tokens = self.siglip(), self.torch.randint(50, (1, 64), dtype=self.torch.int32)
        [found] = self.session(network, partial(vit.write_siglip_texts, vit.Tower.of(TOWER))).run(tokens=tokens.numpy())
        np.testing.assert_allclose(found[0], network.get_text_features(tokens).pooler_output, atol=1e-4)

    def test_smolvlm_vision(self):
        (network, config), pixels = self.smolvlm(), self.torch.randn(1, 3, 32, 32)
        [found] = self.session(network, partial(vit.write_smolvlm_vision, config)).run(pixels=pixels.numpy())
        np.testing.assert_allclose(found, network.get_image_features(pixels[None]).pooler_output, atol=1e-3)

    def test_smolvlm_decoder_reading_in_parts(self):
        (network, config), tokens = self.smolvlm(), self.torch.randint(40, (1, 9))
        session, past = self.session(network, partial(smolvlm.write_decoder, config)), smolvlm.empty_kv_cache(config)
        expected = network(tokens).logits
        for start, end in ((0, 5), (5, 8), (8, 9)):
            inputs = smolvlm.inputs_of(tokens[:, start:end].numpy(), np.zeros((1, end - start, 32), np.float32), start)
            logits, *past = session.run(**inputs, **{f"past{number}": kept for number, kept in enumerate(past)})
            np.testing.assert_allclose(logits[:, 0], expected[:, end - 1], atol=1e-3)

    def siglip(self):
        config = self.transformers.SiglipConfig(text_config=TOWER | {"vocab_size": 50}, vision_config=VISION)
        return self.transformers.SiglipModel(config)

    def smolvlm(self):
        language = TOWER | {"model_type": "llama", "vocab_size": 50, "num_key_value_heads": 1, "head_dim": 16}
        language |= {"rope_theta": 100.0, "max_position_embeddings": 16, "rms_norm_eps": 1e-5}
        config = {"text_config": language, "vision_config": VISION, "scale_factor": 4, "image_token_id": 49}
        kept = self.transformers.Idefics3Config(**json.loads(json.dumps(config)), pad_token_id=0)
        return self.transformers.Idefics3ForConditionalGeneration(kept), config
