"""`proctor train`. The training lives with the benchmarks, which stand above this package."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from proctor.models.colglyph.adapter import Shape
from proctor_integrations.cli import output

_TRAINING = "proctor_benchmarks.training"
_LOSS_LINES = 20

Recipe = import_module(_TRAINING).Recipe


def train(
    data: Annotated[Path, typer.Argument(help='Plain text, or a .jsonl file of {"query": …, "passage": …} lines.')],
    out: Annotated[Path, typer.Option(help="The folder for the adapter. A stopped run goes on from it.")],
    backbone: Annotated[str, typer.Option(help="A vision-language model's hub name or folder.")] = Shape.backbone,
    layers: Annotated[int | None, typer.Option(min=1, help="Keep only the first language layers, for speed.")] = None,
    steps: int = Recipe.steps,
    batch: Annotated[int, typer.Option(help="Notes in a step. More make harder negatives.")] = Recipe.batch,
    learning_rate: float = Recipe.learning_rate,
    seed: int = Recipe.seed,
) -> None:
    """Train a ColGlyph adapter, on a GPU if there is one. It needs the `torch` extra."""
    recipe = Recipe(Shape(backbone, layers), steps=steps, batch=batch, learning_rate=learning_rate, seed=seed)
    examples = import_module(f"{_TRAINING}.examples").read_examples(data)
    output.note(f"Training on {output.counted(len(examples.passages), 'passage')}.")
    losses: list[float] = []

    def on_step(step: int, loss: float) -> None:
        losses.append(loss)
        if step % max(1, steps // _LOSS_LINES) == 0:
            output.note(f"Step {step:,}: loss {sum(losses) / len(losses):.3f}")
            losses.clear()

    import_module(f"{_TRAINING}.loop").train(examples, recipe, out, on_step)
    output.line(f"Wrote the adapter to {out}. Use it with Memory(encoders={{'note': {str(out)!r}}}).")
