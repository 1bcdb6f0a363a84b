"""`proctor bench run` and `proctor bench prepare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from proctor.errors import InputError
from proctor_integrations.cli import options, output

if TYPE_CHECKING:
    from proctor_benchmarks.results import Results

WAITING = 3  # the exit code while a batch's replies are awaited

_QUICK = 48

Suite = Annotated[str, typer.Argument(metavar="SUITE", help="Such as diaries, held-out, locomo or m3exam.")]
Data = Annotated[Path, typer.Argument(metavar="[DATA]", help="The folder of all sets, or this one's folder or file.")]
Systems = Annotated[
    list[str] | None,
    typer.Option("--system", metavar="NAME", help="A built-in system, or module:factory. May be repeated."),
]
Budget = Annotated[int | None, typer.Option(min=1, metavar="N", help="Text tokens; Proctor's own by default.")]
EqualTokens = Annotated[
    bool, typer.Option("--equal-tokens", help="Give the baselines, as their budget, the tokens that Proctor sent.")
]
Reader = Annotated[
    str | None, typer.Option(metavar="MODEL", help="Score answers too: provider:model, local:name or batch:model.")
]
Judge = Annotated[str | None, typer.Option(metavar="MODEL", help="Grades the answers right, wrong or declined.")]
Manager = Annotated[str | None, typer.Option(metavar="MODEL", help="Also run Proctor with this manager.")]
Replies = Annotated[list[Path] | None, typer.Option(metavar="FILE", help="A batch's output. May be repeated.")]
Limit = Annotated[int | None, typer.Option(min=1, metavar="N", help="Ask N questions, stratified by type.")]
Split = Annotated[Literal["tune", "check", "all"], typer.Option(help="One of two fixed halves of the questions.")]
TargetRates = Annotated[
    list[float] | None,
    typer.Option("--target-rate", min=0, max=1, metavar="R", help="Also run with this target escalation rate."),
]
Embedder = Annotated[str | None, typer.Option(metavar="MODEL", help="For Proctor and the baselines alike.")]
Out = Annotated[Path, typer.Option(metavar="FOLDER", help="For the cache, the store and SUITE/report.md.")]
Store = Annotated[Path | None, typer.Option(metavar="FOLDER", help="Proctor's store, reused if it exists.")]

app = typer.Typer()


@app.command()
def run(
    suite: Suite,
    data: Data = Path("data"),
    systems: Systems = None,
    budget: Budget = None,
    equal_tokens: EqualTokens = False,
    reader: Reader = None,
    judge: Judge = None,
    manager: Manager = None,
    replies: Replies = None,
    quick: Annotated[bool, typer.Option("--quick", help=f"The same as --limit {_QUICK}.")] = False,
    limit: Limit = None,
    split: Split = "all",
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For the subset, the order and the intervals.")] = 0,
    curve: Annotated[bool, typer.Option("--curve", help="Also run at other budgets and thresholds.")] = False,
    ablations: Annotated[bool, typer.Option("--ablations", help="Also run Proctor less each optional part.")] = False,
    target_rates: TargetRates = None,
    embedder: Embedder = None,
    vision: options.Vision = None,
    out: Out = Path("bench-results"),
    store: Store = None,
    as_json: options.Json = False,
) -> None:
    """Compare Proctor with plain search and RAG on a suite. Repeat the command to resume it."""
    from proctor.models.embedders import resolve_embedder
    from proctor_benchmarks import report, runner
    from proctor_benchmarks.cache import digest
    from proctor_benchmarks.results import Plan
    from proctor_benchmarks.suites import SUITES
    from proctor_benchmarks.systems import Setup

    if suite not in SUITES:
        raise typer.BadParameter(f"There is no suite {suite!r}. Choose from {', '.join(SUITES)}.")
    plan = Plan(
        suite=suite,
        data=data,
        folder=out / suite,
        systems=tuple(systems or ()),
        budget=budget or Plan.budget,
        equal_tokens=equal_tokens,
        split=split,
        limit=limit or (_QUICK if quick else None),
        seed=seed,
        curve=curve,
        ablations=ablations,
        target_rates=tuple(target_rates or ()),
    )
    store = store or writable(out) / "stores" / f"{suite}-{digest(resolve_embedder(embedder).name, vision)}"
    setup = Setup(store, writable(out / "cache"), embedder, reader, vision, manager)
    results = runner.run(plan, setup, judge, replies or ())
    if isinstance(results, dict):
        for file, requests in results.items():
            output.line(f"{file}: {output.counted(requests, 'request')}")
        output.note("Send these as batches. Then repeat this command with --replies FILE for each batch's output.")
        raise typer.Exit(WAITING)
    written = report.write_report(results, plan.folder)
    if as_json:
        typer.echo(report.as_json(results))
    else:
        _print(results, written)


@app.command()
def prepare(
    downloads: Annotated[Path, typer.Argument(metavar="DOWNLOADS", help="A folder of the authors' sets, unpacked.")],
    data: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to lay them out.")] = Path("data"),
) -> None:
    """Lay out the part of each public set that the published figures use. It fetches nothing."""
    from proctor_benchmarks.datasets.layout import Layout

    layout, outcomes = Layout(downloads, data), {}
    for name, (pattern, lay_out) in layout.steps().items():
        outcomes[name] = f"not found: there is no {pattern}"
        for file in layout.find(pattern)[:1]:
            try:
                lay_out(file)
                outcomes[name] = "laid out"
            except (InputError, OSError) as error:
                output.error(f"{name}: {error}")
                outcomes[name] = "failed"
    output.table(["Set", f"In {data}"], outcomes.items())
    if "failed" in outcomes.values() or "laid out" not in outcomes.values():
        raise typer.Exit(output.FAILURE)


def writable(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be made: {error.strerror}. Choose another folder.") from error
    return folder


def _print(results: "Results", report: Path) -> None:
    from proctor_benchmarks.report import main_tables

    output.line(f"{results.title}, {output.counted(results.questions, 'question')}\n")
    for table in main_tables(results, intervals=False):
        output.table(table.headings, table.rows, numeric=len(table.headings) - 1)
        output.line()
    output.line(f"Intervals, breakdowns and the plot: {report}")
