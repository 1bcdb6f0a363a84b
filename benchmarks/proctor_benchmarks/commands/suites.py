"""`proctor bench SUITE DATA`: one command, registered under the name of each public benchmark."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from proctor.errors import InputError
from proctor_integrations.cli import options, output
from proctor_integrations.cli.output import progress

if TYPE_CHECKING:
    from proctor_benchmarks.results import Results

SUITES = {
    "m3exam": "M3Exam: long chats with photos, charts and PDFs.",
    "locomo": "LoCoMo: long conversations between two people.",
    "documents": "MMLongBench-Doc: questions on long PDFs.",
    "memeye": "MemEye: visual detail across sessions.",
    "memgallery": "Mem-Gallery: multimodal conversations.",
    "longmemeval": "LongMemEval: long text histories.",
    "idle": "Everyday: messages that need no memory.",
    "facts": "Everyday: a fact said once, and a later request that depends on it.",
    "photos": "Everyday: casual questions, half of which need a photo.",
    "charts": "Everyday: people's questions on real charts.",
    "receipts": "Everyday: totals and dates on real receipts.",
}
_QUICK = 48

Data = Annotated[Path, typer.Argument(metavar="DATA", help="The data set's folder or file.")]
Systems = Annotated[
    list[str] | None,
    typer.Option("--system", metavar="NAME", help="A built-in system, or module:factory. May be repeated."),
]
Out = Annotated[Path, typer.Option(metavar="FOLDER", help="For the cache, the store and SUITE/report.md.")]
Store = Annotated[Path | None, typer.Option(metavar="FOLDER", help="Proctor's store, reused if it exists.")]
Limit = Annotated[int | None, typer.Option(min=1, metavar="N", help="Ask N questions, stratified by type.")]
Split = Annotated[Literal["tune", "check", "all"], typer.Option(help="Which half of the questions.")]
Reader = Annotated[str | None, typer.Option(metavar="MODEL", help="Score answers too: provider:model or local:name.")]
Judge = Annotated[str | None, typer.Option(metavar="MODEL", help="Have this model grade the reader's answers.")]
Embedder = Annotated[str | None, typer.Option(metavar="MODEL", help="For Proctor and the baselines alike.")]
TargetRates = Annotated[
    list[float] | None,
    typer.Option("--target-rate", min=0, max=1, metavar="R", help="Also run with this target escalation rate."),
]


def run_suite(
    context: typer.Context,
    data: Data,
    systems: Systems = None,
    out: Out = Path("bench-results"),
    store: Store = None,
    budget: Annotated[int, typer.Option(min=1, metavar="N", help="Text tokens for each question.")] = 1_000,
    quick: Annotated[bool, typer.Option("--quick", help=f"The same as --limit {_QUICK}.")] = False,
    limit: Limit = None,
    split: Split = "all",
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For the subset, the order and the intervals.")] = 0,
    reader: Reader = None,
    judge: Judge = None,
    embedder: Embedder = None,
    vision: options.Vision = None,
    manager: Annotated[str | None, typer.Option(metavar="MODEL", help="The manager of the system vihm.")] = None,
    curve: Annotated[bool, typer.Option("--curve", help="Also run other budgets and thresholds.")] = False,
    ablations: Annotated[bool, typer.Option("--ablations", help="Also run Proctor less each part.")] = False,
    target_rates: TargetRates = None,
    as_json: options.Json = False,
) -> None:
    from proctor_benchmarks import fingerprints, report
    from proctor_benchmarks.plan import Plan
    from proctor_benchmarks.runner import run
    from proctor_benchmarks.systems import Setup

    plan = Plan(
        suite=str(context.info_name),
        data=data,
        systems=tuple(systems or ()),
        budget=budget,
        split=split,
        limit=limit or (_QUICK if quick else None),
        seed=seed,
        curve=curve,
        ablations=ablations,
        target_rates=tuple(target_rates or ()),
    )
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out} cannot hold the results: {error.strerror}. Choose another --out.") from error
    store = store or out / "stores" / f"{plan.suite}-{fingerprints.digest(embedder, vision)}"
    results = run(plan, Setup(store, out / "cache", embedder, reader, vision, manager, progress=progress), judge)
    written = report.write_report(results, out / plan.suite)
    if as_json:
        typer.echo(report.as_json(results))
    else:
        _print(results)
        output.line(f"\nIntervals, breakdowns and plots: {written}")


def _print(results: "Results") -> None:
    from proctor_benchmarks.report import tables

    systems, runs = results.of("system"), tables.by_label(results.of("system", "budget", "threshold", "ablation"))
    output.line(f"{results.title}, {output.counted(results.questions, 'question')}")
    for shown in (
        tables.table("Evidence", runs, (*tables.EVIDENCE, *tables.ESCALATION, "tokens"), intervals=False),
        tables.table("Answers", runs, (*tables.ANSWERS, *tables.READER_COSTS), intervals=False),
        tables.table("Confidence", tables.by_label(systems), tables.SEPARATION, intervals=False),
        tables.calibration(results.of("calibration")),
    ):
        if shown.rows:
            output.line()
            output.table(shown.headings, shown.rows, numeric=len(shown.headings) - 1)


app = typer.Typer()
for suite, summary in SUITES.items():
    app.command(suite, help=summary)(run_suite)
