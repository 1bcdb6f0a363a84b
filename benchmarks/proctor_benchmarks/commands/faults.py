"""`proctor bench faults`."""

from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from proctor_integrations.cli import options, output
from proctor_integrations.cli.output import FAILURE, print_json, progress
from proctor_integrations.cli.stores import without_services

if TYPE_CHECKING:
    from proctor_benchmarks.faults.crowd import Crowd
    from proctor_benchmarks.faults.growth import Growth
    from proctor_benchmarks.faults.kills import Kills
    from proctor_benchmarks.faults.uploads import Upload


class Part(StrEnum):
    KILLS = "kills"
    CROWD = "crowd"
    UPLOADS = "uploads"
    GROWTH = "growth"


app = typer.Typer()


@app.command()
def faults(
    only: Annotated[Part | None, typer.Option(help="Run one part.")] = None,
    scale: Annotated[float, typer.Option(min=0.001, help="Multiplies the kills, the rounds and the inputs.")] = 1.0,
    seed: Annotated[int, typer.Option(help="Chooses the writes, and the delay before each kill.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Kill, fork, crowd and overfeed a temporary store under TMPDIR, with instant stand-ins for the models."""
    from proctor_benchmarks.faults.crowd import measure_crowd
    from proctor_benchmarks.faults.growth import FULL_SIZES, measure_growth
    from proctor_benchmarks.faults.kills import measure_kills
    from proctor_benchmarks.faults.uploads import FULL_UPLOADS, measure_uploads

    def scaled(size: int) -> int:
        return max(1, round(size * scale))

    kills = crowd = uploads = growth = None
    with without_services(), TemporaryDirectory(prefix="proctor-faults-") as folder:
        if only in (None, Part.KILLS):
            kills = measure_kills(Path(folder, "kills"), scaled(200), seed, progress)
        if only in (None, Part.CROWD):
            crowd = measure_crowd(Path(folder, "crowd"), processes=4, threads=8, rounds=scaled(12))
        if only in (None, Part.UPLOADS):
            sizes = {name: scaled(size) for name, size in FULL_UPLOADS.items()}
            uploads = measure_uploads(Path(folder), sizes, progress)
        if only in (None, Part.GROWTH):
            growth = measure_growth(Path(folder), {name: scaled(size) for name, size in FULL_SIZES.items()}, progress)
    if as_json:
        print_json({"kills": kills, "crowd": crowd, "uploads": uploads, "growth": growth})
    else:
        _print(kills, crowd, uploads, growth)
    if found := [fault for part in (kills, crowd) if part for fault in part.faults]:
        for fault in found:
            output.error(fault)
        raise typer.Exit(FAILURE)


def _print(
    kills: "Kills | None", crowd: "Crowd | None", uploads: "list[Upload] | None", growth: "list[Growth] | None"
) -> None:
    if kills:
        during = ", ".join(f"{phase} {count}" for phase, count in kills.during.items())
        output.line(
            f"{output.counted(sum(kills.during.values()), 'kill')} ({during}), {kills.of_forks:,} of them of forks, "
            f"among {kills.acknowledged:,} acknowledged writes: {output.counted(len(kills.faults), 'fault')}."
        )
    if crowd:
        output.line(
            f"{crowd.processes} processes of {crowd.threads} threads made {crowd.calls:,} calls in "
            f"{crowd.seconds:.0f} s: {output.counted(len(crowd.faults), 'fault')}."
        )
    if uploads:
        waits = [
            (
                it.input,
                it.by,
                f"{it.size:,}",
                f"{it.seconds:.1f}",
                *(f"{s * 1000:,.0f}" for s in (it.usual, it.worst, it.allowed)),
            )
            for it in uploads
        ]
        output.table(["Upload", "By a", "Size", "Seconds", "Usual recall, ms", "Worst", "Allowed"], waits, numeric=5)
    if growth:
        rows = [
            (
                it.input,
                f"{cost.size:,}",
                f"{cost.seconds:.1f}",
                f"{cost.cpu_seconds:.1f}",
                f"{cost.peak_megabytes:,.0f}",
            )
            for it in growth
            for cost in (it.usual, it.tenfold)
        ]
        output.table(["Input", "Size", "Seconds", "CPU seconds", "Peak MB"], rows, numeric=4)
    output.line("Every model was an instant stand-in.")
