"""`proctor bench notes`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from proctor_integrations.cli import options, output
from proctor_integrations.cli.output import print_json

app = typer.Typer()


@app.command()
def notes(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="LoCoMo's folder or file.")],
    adapter: Annotated[Path | None, typer.Option(metavar="FOLDER", help="In place of the shipped ColGlyph.")] = None,
    histories: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the first N conversations.")] = None,
    baselines: Annotated[bool, typer.Option(help="Also the untrained backbone, SigLIP and text search.")] = True,
    as_json: options.Json = False,
) -> None:
    """Find the right one of 60 short notes, with ColGlyph and its baselines. A CPU takes minutes for each history."""
    from proctor.models.colglyph.adapter import SHIPPED, Shape
    from proctor.models.colglyph.encoder import ColGlyphEncoder
    from proctor.models.encoders import SiglipEncoder
    from proctor_benchmarks import note_search
    from proctor_benchmarks.suites import SUITES

    shelves = [note_search.shelf_of(case) for case in SUITES["locomo"].load(data)[:histories]]
    methods, shape = (
        [note_search.by_colglyph("ColGlyph", ColGlyphEncoder(adapter or SHIPPED))],
        Shape.read(adapter or SHIPPED),
    )
    found = []
    with TemporaryDirectory() as folder:
        if baselines:
            methods += [note_search.by_colglyph("untrained", note_search.untrained(shape, Path(folder)))]
            methods += [note_search.by_pixels("SigLIP", SiglipEncoder()), note_search.by_words, note_search.by_meaning]
        for result in note_search.compare(shelves, methods):
            output.note(f"Measured {result.method}.")
            found.append(result)
    if as_json:
        print_json(found)
    else:
        rows = [(it.method, f"{it.rank_1:.3f}", f"{it.rank_5:.3f}", str(it.questions)) for it in found]
        output.table(["Method", "Rank 1", "Rank 5", "Questions"], rows, numeric=3)
