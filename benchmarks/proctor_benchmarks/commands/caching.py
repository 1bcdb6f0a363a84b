"""`proctor bench caching`."""

from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from proctor_integrations.cli import output

app = typer.Typer()

_MODELS = ("openai:gpt-5.6-terra", "anthropic:claude-sonnet-5-5", "google_genai:gemini-3.5-flash")


@app.command()
def caching(turns: Annotated[int, typer.Option(min=1, metavar="N", help="In the thread.")] = 40) -> None:
    """Price an agent's thread with a history that changes and with one that only grows, cached tokens included."""
    from proctor_benchmarks.history.caching import compare, requests_of, turns_with_a_recall
    from proctor_graphs.memory import Memory

    with TemporaryDirectory() as folder, Memory(folder, background=False) as memory:
        requests = {model: requests_of(memory, model, turns) for model in _MODELS}
    rows = [
        (model, it.history, f"{it.tokens:,}", f"{it.cached_tokens:,}", f"${it.usd:.3f}", f"${it.usd_uncached:.3f}")
        for model in _MODELS
        for it in compare(requests[model], model)
    ]
    output.table(["Model", "History", "Input tokens", "Cached", "Cost", "Without a cache"], rows, numeric=4)
    calls = requests[_MODELS[0]]
    output.note(f"{len(calls)} calls. {turns_with_a_recall(calls)} of {turns} turns had a recall.")
