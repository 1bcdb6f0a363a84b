"""`proctor bench speed`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from proctor_integrations.cli import options, output
from proctor_integrations.cli.output import print_json, progress

if TYPE_CHECKING:
    from proctor_benchmarks.speed.indexing import IndexTime
    from proctor_benchmarks.speed.pictures import Pictures
    from proctor_benchmarks.speed.scale import Scale
    from proctor_benchmarks.speed.starts import Starts
    from proctor_benchmarks.speed.timing import Comparison, Timing


app = typer.Typer()


@app.command()
def speed(
    turns: Annotated[int, typer.Option(min=1, help="Turns of the one user in the deep store.")] = 20_000,
    crowd_turns: Annotated[int, typer.Option(min=1, help="Turns in the store that many users share.")] = 200_000,
    users: Annotated[int, typer.Option(min=1, help="Users who share that store.")] = 100,
    samples: Annotated[int, typer.Option(min=1, help="Timed calls behind each median.")] = 100,
    indexing: Annotated[
        int | None,
        typer.Option(min=1, metavar="FILES", help="Instead, time the real models on this many files of each kind."),
    ] = None,
    models: Annotated[
        bool, typer.Option("--models", help="Also time what needs the real models: starts, the reranker and pictures.")
    ] = False,
    seed: Annotated[int, typer.Option(help="Chooses the dialogue and the questions.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Time recall and add as a store grows, on generated dialogue. The stores go under TMPDIR, and are removed."""
    from proctor_benchmarks.speed.pictures import measure_pictures
    from proctor_benchmarks.speed.scale import Sizes, measure_scale
    from proctor_benchmarks.speed.starts import measure_starts

    with options.as_usage_error():
        sizes = Sizes(turns, crowd_turns, users, samples, seed)
    with TemporaryDirectory(prefix="proctor-speed-") as folder:
        if indexing is not None:
            (print_json if as_json else _print_indexing)(_measure_indexing(Path(folder), indexing, seed))
            return
        starts = measure_starts(Path(folder, "starts"), progress) if models else None
        pictures = measure_pictures(Path(folder, "pictures"), seed, progress) if models else None
        scale = measure_scale(Path(folder), sizes, progress, reranked=models)
    if as_json:
        print_json(vars(scale) | {"starts": starts, "pictures": pictures})
        return
    _print_scale(scale)
    if starts and pictures:
        _print_models(starts, pictures)


def _measure_indexing(folder: Path, files: int, seed: int) -> dict[str, "IndexTime"]:
    from proctor_benchmarks.speed.indexing import measure_indexing
    from proctor_graphs.memory import Memory

    with Memory(folder, background=False) as memory:
        return measure_indexing(memory, files, seed, progress)


def _print_scale(scale: "Scale") -> None:
    from proctor_benchmarks.speed.scale import MOST_MEGABYTES

    sizes = scale.sizes
    deep = f"{output.counted(sizes.turns, 'turn')} of one user"
    crowd = f"{output.counted(sizes.turns_each * sizes.users, 'turn')} of {output.counted(sizes.users, 'user')}"
    _print_ratios(
        (f"recall, {deep}", "InMemoryStore.search", scale.recall_against_in_memory_store),
        ("the same, with the reranker", "InMemoryStore.search", scale.reranked_recall_against_in_memory_store),
        (f"recall, {crowd}", "that user alone", scale.recall_in_crowd_against_alone),
        (f"add, {deep}", "a new store", scale.add_deep_against_empty),
        (f"add, {crowd}", "a new store", scale.add_in_crowd_against_empty),
    )
    searched = f"{_ms(scale.mem0_search)} ms" if scale.mem0_search else "not timed, since mem0ai is not installed"
    output.line(f"mem0's search, {deep}: {searched}")
    for name, peak in ((deep, scale.peak_megabytes_deep), (crowd, scale.peak_megabytes_crowd)):
        _print_peak(name, peak, MOST_MEGABYTES)
    output.line(f"Recalls that held the turn asked about: {scale.found:.0%}")
    output.line("The stores were filled in bulk, with the rows that add writes. The timed calls used the public API.")


def _print_models(starts: "Starts", pictures: "Pictures") -> None:
    from proctor_benchmarks.speed.pictures import MOST_MEGABYTES

    output.line()
    _print_ratios(
        ("a cold `proctor recall`", "importing LangGraph and LangChain", starts.cold_recall_against_imports),
        *((f"indexing a photo, {size}", "SigLIP in torch", it) for size, it in pictures.photo_against_siglip.items()),
        ("encoding a note", "ColGlyph in torch", pictures.note_against_torch),
    )
    output.line(f"Photos that got a caption: {pictures.captioned:.0%}")
    _print_peak("with photos, a note and a picture sent", pictures.peak_megabytes, MOST_MEGABYTES)
    for system, timing in starts.first_answers.items():
        output.line(f"First answer of a new process, {system}: {_ms(timing)} ms")


def _print_ratios(*comparisons: tuple[str, str, "Comparison | None"]) -> None:
    rows = [
        (name, against, _ms(it.measured), _ms(it.reference), f"{it.ratio:.3f}", _target(f"{it.target:g}", it.met))
        for name, against, it in comparisons
        if it
    ]
    output.table(["Call", "Against", "Median (p95) ms", "Its median (p95) ms", "Ratio", "Target"], rows, numeric=4)
    output.line()


def _print_peak(name: str, megabytes: float, most: int) -> None:
    output.line(f"Peak memory, {name}: {megabytes:,.0f} MB, {_target(f'{most:,}', megabytes <= most)}")


def _print_indexing(times: dict[str, "IndexTime"]) -> None:
    rows = [(kind, str(it.items), f"{it.add_seconds:.3f}", f"{it.total_seconds:.3f}") for kind, it in times.items()]
    output.table(["Kind", "Items", "Seconds in add", "Seconds until fully indexed"], rows, numeric=3)


def _ms(timing: "Timing") -> str:
    return f"{timing.median_ms:.1f} ({timing.p95_ms:.1f})"


def _target(most: str, met: bool) -> str:
    return f"at most {most}: {'met' if met else 'MISSED'}"
