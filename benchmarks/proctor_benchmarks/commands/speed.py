"""The commands that time Proctor and try to break it. Their stores go under TMPDIR, and are removed."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from proctor_integrations.cli import options, output

if TYPE_CHECKING:
    from proctor_benchmarks.speed.rig import Figure

Measure = StrEnum("Measure", ["recall", "crowd", "import", "photo", "start", "files", "note", "peers"])
Trial = StrEnum("Trial", ["kills", "crowd", "uploads", "growth"])
Seed = Annotated[int, typer.Option(metavar="N", help="Chooses all that is generated.")]
Call = tuple[str, tuple[float, ...]]
"""A function that yields figures, and its arguments after a folder."""

_USUAL = ("recall", "crowd", "import", "photo", "start")

app = typer.Typer()


@app.command()
def speed(
    only: Annotated[
        list[Measure] | None, typer.Option(help=f"May be repeated. By default: {', '.join(_USUAL)}.")
    ] = None,
    turns: Annotated[int, typer.Option(min=1, metavar="N", help="Of the one user whose recall is timed.")] = 20_000,
    crowd_turns: Annotated[int, typer.Option(min=1, metavar="N", help="In the store that many users share.")] = 200_000,
    users: Annotated[int, typer.Option(min=1, metavar="N", help="Who share that store.")] = 100,
    samples: Annotated[int, typer.Option(min=1, metavar="N", help="Timed recalls and adds behind each median.")] = 100,
    seed: Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Time recall, add, importing, indexing and starting, most of them beside a reference."""
    calls: dict[str, Call] = {
        "recall": ("speed.scale:recall", (turns, samples, seed)),
        "crowd": ("speed.scale:crowd", (crowd_turns, users, samples, seed)),
        "import": ("speed.models:importing", ()),
        "photo": ("speed.models:photo", (seed,)),
        "start": ("speed.models:start", ()),
        "files": ("speed.models:files", (seed,)),
        "note": ("speed.models:note", ()),
        "peers": ("speed.models:first_answer", ()),
    }
    _measure([calls[name] for name in only or _USUAL], as_json)


@app.command()
def dashboard(
    rows: Annotated[int, typer.Option(min=1, metavar="N", help="Entries in the generated ledger.")] = 1_000_000,
    samples: Annotated[int, typer.Option(min=1, metavar="N", help="Timed pages behind each median.")] = 5,
    as_json: options.Json = False,
) -> None:
    """Time the dashboard's overview on a generated ledger. A million entries take a few minutes to write."""
    _measure([("speed.serving:dashboard", (rows, samples))], as_json)


@app.command()
def thread(
    turns: Annotated[int, typer.Option(min=1, metavar="N", help="In the thread.")] = 200, as_json: options.Json = False
) -> None:
    """Time the turns of an agent's thread that has a 1.7 MB photo every ten turns, with and without memory."""
    _measure([("speed.serving:thread", (turns,))], as_json)


@app.command()
def faults(
    only: Annotated[list[Trial] | None, typer.Option(help="May be repeated. By default, all of them.")] = None,
    scale: Annotated[float, typer.Option(min=0.001, help="Multiplies the kills, the rounds and the inputs.")] = 1.0,
    seed: Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Kill, fork, crowd and overfeed a store, with instant stand-ins for the models. It fails on a wrong write."""
    calls: dict[str, Call] = {
        "kills": ("faults.kills:kills", (max(1, round(200 * scale)), seed)),
        "crowd": ("faults.load:crowd", (max(1, round(12 * scale)),)),
        "uploads": ("faults.load:uploads", (scale,)),
        "growth": ("faults.load:growth", (scale,)),
    }
    _measure([calls[name] for name in only or calls], as_json)


def _measure(calls: Iterable[Call], as_json: bool) -> None:
    """Each has a process of its own, so that none is charged with another's peak of memory."""
    from proctor_benchmarks.speed.rig import own_process

    figures: list[Figure] = []
    try:
        for call in calls:
            with own_process() as process:
                figures += process.submit(_figures, call).result()
    finally:  # one that fails should not cost the minutes of those before it
        (output.print_json if as_json else _print)(figures)


def _figures(call: Call) -> list["Figure"]:
    with TemporaryDirectory(prefix="proctor-bench-") as folder:
        return list(resolve_name(f"proctor_benchmarks.{call[0]}")(Path(folder), *call[1]))


def _print(figures: Iterable["Figure"]) -> None:
    def amount(value: float | None, unit: str) -> str:
        return "" if value is None else f"{value:,.1f}".removesuffix(".0") + f" {unit}".rstrip()

    rows = []
    for it in figures:
        amounts = (amount(value, it.unit) for value in (it.value, it.p95, it.reference))
        rows.append([it.name, it.against or "", *amounts, "" if it.ratio is None else f"{it.ratio:.3f}"])
    output.table(["Measured", "Against", "Figure", "95th percentile", "Reference", "Ratio"], rows, numeric=4)
