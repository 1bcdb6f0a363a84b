"""`proctor bench truth`."""

from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from proctor_integrations.cli import options, output
from proctor_integrations.cli.output import print_json

app = typer.Typer()


@app.command()
def truth(
    embedder: Annotated[str | None, typer.Option(metavar="MODEL", help="In place of the default one.")] = None,
    as_json: options.Json = False,
) -> None:
    """See whether corrections lead and standing facts are sent, on sets that come with Proctor."""
    from proctor import Memory
    from proctor_benchmarks.truth.trials import HALVES, try_facts, try_updates

    with (
        TemporaryDirectory() as folder,
        Memory(folder, catalog="", blobs="", index="", embedder=embedder, background=False) as memory,
    ):
        figures = [figure for trial in (try_updates, try_facts) for half in HALVES for figure in trial(memory, half)]
        memory.close(wait=False)
    if as_json:
        print_json(figures)
    else:
        rows = [(it.measure, it.half.replace("_", " "), f"{it.share:.2f}", str(it.cases)) for it in figures]
        output.table(["Measure", "Set", "Share", "Cases"], rows, numeric=2)
