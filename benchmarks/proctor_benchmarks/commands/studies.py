"""The commands that study one part of Proctor: visual detail, the search of notes, canvases and caching."""

import json
import logging
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.costs.names import DEFAULT_PRICE_AS
from proctor_benchmarks.commands.suites import writable
from proctor_integrations.cli import options, output
from proctor_integrations.cli.output import print_json, progress

if TYPE_CHECKING:
    from proctor_benchmarks.probes.scoring import Summary

DEFAULT_OUT = Path("bench-results/probes")

_CACHING_MODELS = ("openai:gpt-5.6-terra", "anthropic:claude-sonnet-5-5", "google_genai:gemini-3.5-flash")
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
    from proctor_benchmarks.probes.plots import save_plots
    from proctor_benchmarks.probes.scoring import run_streams, summarise
    from proctor_benchmarks.probes.streams import FULL, QUICK, build_streams
    from proctor_benchmarks.systems import Setup, find_system

    factory, client = find_system(system), ChatClient(reader, PriceList()) if reader else None
    streams = build_streams(QUICK if quick else FULL, seed, writable(out / "pictures"))
    # A store that is kept between runs would hold the whole stream before the first probe.
    with TemporaryDirectory(prefix="proctor-probes-") as scratch:
        store, cache = Path(scratch, "store"), writable(Path(scratch, "cache"))
        setup = Setup(store, cache, embedder=embedder, reader=reader, vision=vision, seed=seed)
        with closing(factory(setup)) as memory, progress("Probes") as report:
            outcomes = run_streams(memory, streams, budget, client, report)
    summary = summarise(system, "answers" if reader else "evidence served", seed, outcomes)
    (out / "probes.json").write_text(json.dumps(asdict(summary), indent=2))
    save_plots(summary, out)
    (print_json if as_json else _print_summary)(summary)
    output.note(f"The pictures, the plots and each probe's outcome are in {out}.")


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
    from proctor.models.siglip import SiglipEncoder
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
        print_json(scores)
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
