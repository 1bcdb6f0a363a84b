"""Training, on tiny backbones with random weights."""

import json
from dataclasses import replace
from statistics import mean

import pytest
import torch
import transformers
from PIL import Image

from proctor.errors import InputError, ModelError
from proctor.models.colglyph.adapter import Shape, fingerprint
from proctor.models.colglyph.encoder import ColGlyphEncoder
from proctor_benchmarks.training import Recipe
from proctor_benchmarks.training.examples import read_examples
from proctor_benchmarks.training.loop import in_batch_loss, train
from proctor_integrations.cli import main

pytestmark = pytest.mark.slow

PAIRS = {
    "Which dog?": "The beagle is called Pickle.",
    "Where to?": "The train to Lisbon leaves at nine, and the hotel is by the river. " * 4,
    "What soup?": "Leek and potato, simmered for an hour with thyme. " * 10,
    "How much?": "The rent goes up to 1,250 a month from the first of March. " * 24,
}
TOWER = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
LANGUAGE = TOWER | {"num_key_value_heads": 1, "head_dim": 16}
VISION = TOWER | {"image_size": 64, "patch_size": 8}


@pytest.fixture(scope="module")
def processor():
    smolvlm = transformers.AutoProcessor.from_pretrained(Shape.backbone)
    smolvlm.image_processor.max_image_size = {"longest_edge": VISION["image_size"]}
    return smolvlm


@pytest.fixture(scope="module")
def recipe(tmp_path_factory, processor):
    config = transformers.AutoConfig.from_pretrained(Shape.backbone)
    config.text_config.update(LANGUAGE)
    config.vision_config.update(VISION)
    folder = saved(config, processor, tmp_path_factory.mktemp("idefics3"))
    return Recipe(Shape(str(folder)), steps=30, batch=4, queries=1, learning_rate=0.01)


@pytest.fixture
def pairs_file(tmp_path):
    path = tmp_path / "pairs.jsonl"
    path.write_text("".join(json.dumps({"query": query, "passage": text}) + "\n" for query, text in PAIRS.items()))
    return path


def saved(config, processor, folder):
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config, dtype=torch.float32).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def losses(examples, recipe, folder):
    """Trains, and gives each step's loss by its number."""
    by_step = {}
    train(examples, recipe, folder, by_step.__setitem__)
    return by_step


def test_the_loss_equals_a_plain_reference():
    torch.manual_seed(0)
    queries, tiles = (torch.nn.functional.normalize(torch.randn(6, tokens, 8), dim=-1) for tokens in (5, 7))
    queries[0, 3:] = 0  # padding
    notes = [note.flatten(end_dim=1) for note in tiles.split([1, 3, 2])]

    scores = torch.tensor(
        [[sum(max(word @ patch for patch in note) for word in query) for note in notes] for query in queries]
    )
    expected = mean(-float((4 * row).softmax(0)[number // 2].log()) for number, row in enumerate(scores))

    assert in_batch_loss(queries, tiles, [1, 3, 2]).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.models
def test_the_loss_falls(recipe, pairs_file, tmp_path):
    by_step = losses(read_examples(pairs_file), recipe, tmp_path / "adapter")

    assert by_step[recipe.steps] < by_step[1] / 2


@pytest.mark.models
def test_a_stopped_run_goes_on_to_the_same_weights_and_refuses_another_recipe(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr("proctor_benchmarks.training.loop._SAVE_SECONDS", 0)
    (tmp_path / "text.txt").write_text("\n\n\n".join(PAIRS.values()))
    examples, recipe = read_examples(tmp_path / "text.txt"), replace(recipe, steps=6, batch=2)

    def stop_at_step_three(step, loss):
        if step == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(examples, recipe, tmp_path / "stopped", stop_at_step_three)
    with pytest.raises(InputError, match="unfinished run with other data or settings"):
        losses(examples, replace(recipe, seed=1), tmp_path / "stopped")

    assert list(losses(examples, recipe, tmp_path / "stopped")) == [4, 5, 6]
    losses(examples, recipe, tmp_path / "whole")
    assert fingerprint(tmp_path / "stopped") == fingerprint(tmp_path / "whole")


@pytest.mark.models
def test_the_command_trains_a_llava(processor, pairs_file, tmp_path):
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(**VISION),
        text_config=transformers.LlamaConfig(vocab_size=len(processor.tokenizer), **LANGUAGE),
    )
    images = transformers.CLIPImageProcessorPil(size={"shortest_edge": 64}, crop_size=64)
    backbone = saved(config, transformers.LlavaProcessor(images, processor.tokenizer), tmp_path / "llava")

    with pytest.raises(SystemExit, match=r"^0$"):
        main(["train", str(pairs_file), "--out", str(tmp_path / "out"), "--backbone", str(backbone), "--steps", "2"])

    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["adapter.safetensors", "colglyph.json"]
    assert ColGlyphEncoder(tmp_path / "out").encode_images([Image.new("L", (90, 40))])[0].shape == (64, 128)


@pytest.mark.models
def test_a_text_only_backbone_is_refused(processor, pairs_file, tmp_path):
    backbone = saved(transformers.LlamaConfig(vocab_size=8, **LANGUAGE), processor.tokenizer, tmp_path / "llama")

    with pytest.raises(ModelError, match="not a vision-language model"):
        losses(read_examples(pairs_file), Recipe(Shape(str(backbone))), tmp_path / "adapter")


@pytest.mark.parametrize(
    "line", ["not json", "[1]", '{"query": "a"}', '{"query": 1, "passage": "b"}', '{"query": " ", "passage": "b"}']
)
def test_an_error_in_a_pairs_file_names_its_line(pairs_file, line):
    pairs_file.write_text(f"{pairs_file.read_text()}\n{line}\n")

    with pytest.raises(InputError, match=r"pairs\.jsonl, line 6,"):
        read_examples(pairs_file)
