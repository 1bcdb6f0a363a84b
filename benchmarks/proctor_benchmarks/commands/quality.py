"""The commands that measure what is sent: on a suite, or in a study of one part of Proctor."""

import json
import logging
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

import typer

from proctor.costs.names import DEFAULT_PRICE_AS
from proctor.errors import InputError
from proctor_integrations.cli import options, output

WAITING = 3  # the exit code while a batch's replies are awaited

_QUICK = 48
_OUT = Path("bench-results")
_CACHING_MODELS = ("openai:gpt-5.6-terra", "anthropic:claude-sonnet-5-5", "google_genai:gemini-3.5-flash")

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
    out: Out = _OUT,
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
    store = store or _writable(out) / "stores" / f"{suite}-{digest(resolve_embedder(embedder).name, vision)}"
    setup = Setup(store, _writable(out / "cache"), embedder, reader, vision, manager)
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
        report.print_report(results, written)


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
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Takes the results.")] = _OUT / "probes",
    as_json: options.Json = False,
) -> None:
    """Check a memory's persistence, accuracy and consistency on pictures drawn on the spot."""
    from proctor.costs.prices import PriceList
    from proctor.models.chat import ChatClient
    from proctor_benchmarks.probes.report import print_summary, save_plots
    from proctor_benchmarks.probes.scoring import run_streams, summarise
    from proctor_benchmarks.probes.streams import FULL, QUICK, build_streams
    from proctor_benchmarks.systems import Setup, find_system

    factory, client = find_system(system), ChatClient(reader, PriceList()) if reader else None
    streams = build_streams(QUICK if quick else FULL, seed, _writable(out / "pictures"))
    # A store that is kept between runs would hold the whole stream before the first probe.
    with TemporaryDirectory(prefix="proctor-probes-") as scratch:
        store, cache = Path(scratch, "store"), _writable(Path(scratch, "cache"))
        setup = Setup(store, cache, embedder=embedder, reader=reader, vision=vision, seed=seed)
        with closing(factory(setup)) as memory:
            outcomes = run_streams(memory, streams, budget, client)
    summary = summarise(system, "answers" if reader else "evidence served", seed, outcomes)
    (out / "probes.json").write_text(json.dumps(asdict(summary), indent=2))
    save_plots(summary, out)
    (output.print_json if as_json else print_summary)(summary)
    output.note(f"The pictures, the plots and each probe's outcome are in {out}.")


@app.command()
def notes(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="LoCoMo's folder or file.")],
    adapter: Annotated[Path | None, typer.Option(metavar="FOLDER", help="In place of the shipped ColGlyph.")] = None,
    histories: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the first N conversations.")] = None,
    baselines: Annotated[bool, typer.Option(help="Also the untrained backbone, SigLIP and text search.")] = True,
    as_json: options.Json = False,
) -> None:
    """Find the right one of 60 short notes, with ColGlyph and its baselines. A CPU takes minutes for each history."""
    from proctor.models.colglyph.adapter import SHIPPED
    from proctor_benchmarks.note_search import compare
    from proctor_benchmarks.suites import SUITES

    found = []
    for result in compare(SUITES["locomo"].load(data)[:histories], adapter or SHIPPED, baselines=baselines):
        output.note(f"Measured {result.method}.")
        found.append(result)
    if as_json:
        output.print_json(found)
    else:
        rows = [(it.method, f"{it.rank_1:.3f}", f"{it.rank_5:.3f}", str(it.questions)) for it in found]
        output.table(["Method", "Rank 1", "Rank 5", "Questions"], rows, numeric=3)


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
    from proctor_benchmarks.history.methods import CachedOcr, Methods, by_model, extract, score
    from proctor_benchmarks.history.threads import planted_thread

    methods = Methods(budget, price_as, by_model(ChatClient(summarizer, PriceList())) if summarizer else extract)
    planted = [planted_thread(seed, turns) for seed in range(threads)]
    scores = []
    with TemporaryDirectory() as scratch:
        ocr = CachedOcr(RapidOcr(), price_as, cache or Path(scratch))
        for name in methods.by_name():
            scores.append(score(name, methods, planted, ocr))
            output.note(f"Measured {name}.")
    if as_json:
        output.print_json(scores)
        return
    rows = [
        (it.method, f"{it.tokens:,}", _count(it.facts_readable, it.facts), _count(it.pictures_kept, it.pictures))
        for it in scores
    ]
    output.table(["Method", "Tokens", "Facts readable", "Pictures kept"], rows, numeric=3)
    output.note(f"The summary is by {summarizer}." if summarizer else "The summary is extractive: no model wrote it.")


def _count(part: int, whole: int) -> str:
    return f"{part}/{whole} ({part / whole:.0%})" if whole else "none planted"


@app.command()
def caching(turns: Annotated[int, typer.Option(min=1, metavar="N", help="In the thread.")] = 40) -> None:
    """Price an agent's thread with a history that changes and with one that only grows, cached tokens included."""
    from proctor_benchmarks.history.caching import compare, requests_of, turns_with_a_recall
    from proctor_graphs.memory import Memory

    logging.disable(logging.WARNING)  # each recall would say that the thread's few charts are not captioned
    with TemporaryDirectory() as folder, Memory(folder, background=False) as memory:
        requests = {model: requests_of(memory, model, turns) for model in _CACHING_MODELS}
    rows = [
        (model, it.history, f"{it.tokens:,}", f"{it.cached_tokens:,}", f"${it.usd:.3f}", f"${it.usd_uncached:.3f}")
        for model in _CACHING_MODELS
        for it in compare(requests[model], model)
    ]
    output.table(["Model", "History", "Input tokens", "Cached", "Cost", "Without a cache"], rows, numeric=4)
    calls = requests[_CACHING_MODELS[0]]
    output.note(f"{len(calls)} calls. {turns_with_a_recall(calls)} of {turns} turns had a recall.")


def _writable(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be made: {error.strerror}. Choose another folder.") from error
    return folder
