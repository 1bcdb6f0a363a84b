"""`proctor demo`"""

import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.costs.names import DEFAULT_PRICE_AS
from proctor_integrations.cli import options, output
from proctor_integrations.cli.questions import print_answer, tier
from proctor_integrations.cli.stores import open_memory, without_services
from proctor_integrations.cli.upkeep import report_failures, run_queue

if TYPE_CHECKING:
    from proctor_integrations.demo import Comparison, Tour


def demo(
    # Not read from the environment as elsewhere, so that the sample stays out of a real memory.
    path: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to build the sample.")] = Path("proctor-demo"),
    reader: options.Reader = None,
    price_as: options.PriceAs = DEFAULT_PRICE_AS,
    embedder: options.Embedder = None,
    as_json: options.Json = False,
) -> None:
    """Build a small sample memory, question it, and show the saving.

    It asks each question with pictures only where text falls short, and again with pictures always. It is safe to
    run again.
    """
    from proctor_integrations.demo import USER, remember, take_tour

    output.note(f"Remembering a dialogue, a picture, a chart and a PDF in {path}.")
    with without_services(), open_memory(path, embedder, create=True, reader=reader, price_as=price_as) as memory:
        remember(memory, path.expanduser() / "samples")
        if failed := run_queue(memory, USER, retry=True):
            report_failures(failed)
            raise typer.Exit(output.FAILURE)
        output.note("Asking questions.")
        result = take_tour(memory)
    if as_json:
        output.print_json(result)
        return
    _print_tour(result, price_as)
    program, where = _as_typed(), f"--path {shlex.quote(str(path))}"
    output.line(f"\nAsk your own question: {program} recall 'Who is Biscuit?' {where} --user {USER}", "dim")
    output.line(f"See what each question cost, and why: {program} dashboard {where}", "bold")


def _as_typed() -> str:
    """`make demo` runs the program from a virtual environment that is not on the PATH."""
    started = sys.argv[0]
    return shlex.quote(started) if Path(started).name == "proctor" and not shutil.which("proctor") else "proctor"


def _print_tour(tour: "Tour", price_as: str | None) -> None:
    output.line(f"\nrecall: what a model is given, priced as {price_as} (~ marks an estimate)\n", "bold")
    output.table(["Question", "Tier", "Reason", "Tokens", "Cost"], map(_row, tour.comparisons), numeric=2)
    output.line()
    totals = {"Pictures only when text falls short": tour.cascade, "Pictures with every question": tour.always}
    rows = [[name, *output.spent(usage)] for name, usage in totals.items()]
    output.table(["Policy", "Tokens", "Cost"], rows, numeric=2)
    output.line(f"\nSaving: {tour.saving:.0%} of the tokens.", "bold")
    output.line(f"\nask: {tour.question}\n", "bold")
    print_answer(tour.answer)


def _row(comparison: "Comparison") -> list[str]:
    found = comparison.cascade
    sent = "\n".join([tier(found), *(output.place(image.name, image.page) for image in found.images)])
    return [comparison.question, sent, found.reason, *output.spent(found.usage)]
