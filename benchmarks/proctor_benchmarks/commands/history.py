"""`proctor bench history`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from proctor.costs.names import DEFAULT_PRICE_AS
from proctor_integrations.cli import options, output
from proctor_integrations.cli.output import print_json

app = typer.Typer()


@app.command()
def history(
    budget: Annotated[int, typer.Option(min=200, metavar="TOKENS", help="For each request.")] = 8_000,
    price_as: Annotated[str, typer.Option(metavar="MODEL", help="Whose prices for images apply.")] = DEFAULT_PRICE_AS,
    threads: Annotated[int, typer.Option(min=1, metavar="N", help="Generated with the seeds 0 to N-1.")] = 1,
    turns: Annotated[int, typer.Option(min=1, metavar="N", help="In each thread.")] = 120,
    summarizer: Annotated[str | None, typer.Option(metavar="MODEL", help="In place of an extractive summary.")] = None,
    cache: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Keeps what OCR read, for later runs.")] = None,
    as_json: options.Json = False,
) -> None:
    """Compare full history, reset, sliding window, text summary and canvases at one budget. Minutes for each thread."""
    from proctor.costs.prices import PriceList
    from proctor.models.chat import ChatClient
    from proctor.models.ocr import RapidOcr
    from proctor_benchmarks.history.methods import Methods, by_model, extract
    from proctor_benchmarks.history.scoring import Eyes, score
    from proctor_benchmarks.history.threads import planted_thread

    methods = Methods(budget, price_as, by_model(ChatClient(summarizer, PriceList())) if summarizer else extract)
    planted = [planted_thread(seed, turns) for seed in range(threads)]
    scores = []
    with TemporaryDirectory() as scratch:
        eyes = Eyes(RapidOcr(), price_as, cache or Path(scratch))
        for name in methods.by_name():
            scores.append(score(name, methods, planted, eyes))
            output.note(f"Measured {name}.")
    if as_json:
        print_json(scores)
        return
    rows = [
        (it.method, f"{it.tokens:,}", _share(it.facts_readable, it.facts), _share(it.pictures_kept, it.pictures))
        for it in scores
    ]
    output.table(["Method", "Tokens", "Facts readable", "Pictures kept"], rows, numeric=3)
    output.note(f"The summary is by {summarizer}." if summarizer else "The summary is extractive: no model wrote it.")


def _share(part: int, whole: int) -> str:
    return f"{part}/{whole} ({part / whole:.0%})" if whole else "none planted"
