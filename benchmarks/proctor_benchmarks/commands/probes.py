"""`proctor bench probes`."""

import json
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.errors import InputError
from proctor_integrations.cli import options, output
from proctor_integrations.cli.output import print_json, progress

if TYPE_CHECKING:
    from proctor_benchmarks.probes.summary import Summary

DEFAULT_OUT = Path("bench-results/probes")

_WHAT_IS_SCORED = {
    "answers": "These figures score the reader's answers.",
    "evidence served": (
        "No reader: these figures score whether the evidence was served (the right picture attached, or the fact in "
        "the text about it). They are not answer accuracy."
    ),
}


app = typer.Typer()


@app.command()
def probes(
    system: Annotated[str, typer.Option(metavar="NAME", help="A built-in system, or module:factory.")] = "proctor",
    quick: Annotated[bool, typer.Option("--quick", help="Use 12 pictures instead of 40, and shorter streams.")] = False,
    reader: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Score this provider:model's answers, not the evidence.")
    ] = None,
    vision: options.Vision = None,
    embedder: options.Embedder = None,
    budget: Annotated[int, typer.Option(min=1, help="Text tokens for each probe.")] = 1_000,
    seed: Annotated[int, typer.Option(help="Chooses the pictures and the talk.")] = 0,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Takes the results.")] = DEFAULT_OUT,
    as_json: options.Json = False,
) -> None:
    """Check a memory's persistence, accuracy and consistency on pictures drawn on the spot."""
    from proctor.costs.prices import PriceList
    from proctor.models.chat import ChatClient
    from proctor_benchmarks.probes.cast import FULL, QUICK
    from proctor_benchmarks.probes.plots import save_plots
    from proctor_benchmarks.probes.run import run_streams
    from proctor_benchmarks.probes.streams import build_streams
    from proctor_benchmarks.probes.summary import summarise
    from proctor_benchmarks.systems import Setup, find_system

    factory, client = find_system(system), ChatClient(reader, PriceList()) if reader else None
    streams = build_streams(QUICK if quick else FULL, seed, _writable(out / "pictures"))
    # A store that is kept between runs would hold the whole stream before the first probe.
    with TemporaryDirectory(prefix="proctor-probes-") as scratch:
        store, cache = Path(scratch, "store"), _writable(Path(scratch, "cache"))
        setup = Setup(store, cache, embedder=embedder, reader=reader, vision=vision, seed=seed)
        with closing(factory(setup)) as memory, progress("Probes") as report:
            outcomes = run_streams(memory, streams, budget, client, report)
    summary = summarise(system, "answers" if reader else "evidence served", seed, outcomes)
    (out / "probes.json").write_text(json.dumps(asdict(summary), indent=2))
    save_plots(summary, out)
    (print_json if as_json else _print_summary)(summary)
    output.note(f"The pictures, the plots and each probe's outcome are in {out}.")


def _writable(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be made: {error.strerror}. Choose another folder.") from error
    return folder


def _print_summary(summary: "Summary") -> None:
    output.line(_WHAT_IS_SCORED[summary.scored] + "\n")
    gaps = [f"{gap:,} turns" for gap in next(iter(summary.persistence.values()))]
    curves = [[group, *map(_share, by_gap.values())] for group, by_gap in summary.persistence.items()]
    output.table(["Persistence", *gaps], curves, numeric=len(gaps))
    output.line()
    kinds = [
        [
            kind,
            str(rates.probes),
            *map(_share, (rates.accuracy, rates.precision, rates.recall, rates.hallucination_rate)),
        ]
        for kind, rates in (summary.accuracy | {"all": summary.overall}).items()
    ]
    output.table(["Detail", "Probes", "Accuracy", "Precision", "Recall", "Hallucination rate"], kinds, numeric=5)
    output.line()
    wordings = [
        [wording, _share(accuracy), _share(summary.agreement[wording]["plain"])]
        for wording, accuracy in summary.consistency.items()
    ]
    output.table(["Wording", "Accuracy", "Agreement with plain"], wordings, numeric=2)
    output.line(f"\nProbes served with a picture: {summary.attachment_rate:.0%}")


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"
