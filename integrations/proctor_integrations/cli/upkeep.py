"""Commands that keep a memory in order: its queue, its index, its checks and its archives."""

import os
import signal
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proctor_integrations.cli import options, output
from proctor_integrations.cli.stores import IndexingModels, SearchModels, open_memory, open_store

if TYPE_CHECKING:
    from proctor.maintenance.archive import Moved
    from proctor.maintenance.check import Problem
    from proctor.storage.queue import JobStatus
    from proctor_graphs.memory import Memory


@dataclass(kw_only=True)
class Transferring:
    path: options.MemoryPath = options.DEFAULT_PATH
    user: options.NamedUser = None
    as_json: options.Json = False

    def report(self, verb: str, moved: "Moved") -> None:
        held = f"{output.counted(moved.turns, 'turn')} and {output.counted(moved.files, 'file')}"
        output.result(moved, self.as_json, f"{verb} {output.counted(len(moved.users), 'user')}, with {held}.")


def jobs(
    models: IndexingModels,
    run: Annotated[bool, typer.Option("--run", help="First do the waiting jobs, of every user.")] = False,
    retry: Annotated[bool, typer.Option("--retry", help="As --run, and try the failed jobs again.")] = False,
    path: options.MemoryPath = options.DEFAULT_PATH,
    user: options.AnyUser = None,
    as_json: options.Json = False,
) -> None:
    """List the indexing that is waiting or has failed.

    Slow work, such as reading a picture, waits in a queue. Only add, add-history, demo, reindex --files, jobs and
    worker work on it. Pass --vision and --manager to whichever does the work.
    """
    failed = []
    if run or retry:
        with models.open(path) as memory:
            failed = run_queue(memory, user, retry=retry)
    with open_store(path) as store:
        unfinished = store.queue.unfinished(user)
    if as_json:
        output.print_json(unfinished)
    elif unfinished:
        output.table(["State", "Job", "User", "Of", "Error"], map(_row, unfinished))
    else:
        output.line("All indexing is done.")
    if failed:
        raise typer.Exit(output.FAILURE)


def worker(
    models: IndexingModels,
    summarizer: options.Summarizer = None,
    price_as: options.PriceAs = None,
    path: options.MemoryPath = options.DEFAULT_PATH,
) -> None:
    """Do the slow indexing as it is queued, until stopped. Run as many as you like."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # either signal hands back the job in hand
    try:
        with suppress(KeyboardInterrupt), models.open(path, summarizer=summarizer, price_as=price_as) as memory:
            output.note("Waiting for jobs. Press Ctrl-C to stop.")
            memory.engine.worker.serve()
    finally:
        signal.signal(signal.SIGTERM, before)


def warm_up(models: SearchModels, path: options.MemoryPath = options.DEFAULT_PATH) -> None:
    """Download and prepare the models that a question needs, so that the first one does not wait."""
    with models.open(path, create=True) as memory:
        memory.warm_up()
    output.line("The models are ready.")


def reindex(
    # Not read from the environment as elsewhere: embedding everything again takes time, and may cost money.
    embedder: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Embed every passage again, with this model.")
    ] = None,
    files: Annotated[bool, typer.Option("--files", help="Read every stored file again, with today's readers.")] = False,
    vision: options.Vision = None,
    path: options.MemoryPath = options.DEFAULT_PATH,
    as_json: options.Json = False,
) -> None:
    """Rebuild the search index, move to another embedder, or read the stored files again.

    A memory that still has the default models of an earlier release moves to today's, unless --embedder or
    PROCTOR_EMBEDDER names one. Its pictures are queued, to be encoded again when it is next open.
    """
    from proctor.maintenance.reindex import move_to_defaults, rebuild_index, reembed
    from proctor.models.embedders import resolve_embedder

    with open_store(path) as store, output.progress("Reindexing") as report:
        recorded = store.setting("embedder")
        stays = embedder is None or (files and recorded and recorded["name"] == resolve_embedder(embedder).name)
        if not (embedder or files or os.environ.get("PROCTOR_EMBEDDER")):
            count = move_to_defaults(store, report)
        else:
            count = rebuild_index(store) if stays else reembed(store, resolve_embedder(embedder), report)
        if (now := store.setting("embedder")) and recorded and now["name"] != recorded["name"]:
            output.note(f"Moved from {recorded['name']} to {now['name']}.")
    counts, failed = _read_files(path, embedder, vision) if files else ({"passages": count}, [])
    report_failures(failed)
    read = f"Read {output.counted(counts['files'], 'file')} again. " if files else ""
    output.result(counts, as_json, f"{read}Indexed {output.counted(counts['passages'], 'passage')}.")
    if failed:
        raise typer.Exit(output.FAILURE)


def check(
    context: typer.Context,
    repair: Annotated[bool, typer.Option("--repair", help="Also fix what can be fixed.")] = False,
    backup: Annotated[
        Path | None, typer.Option("--from", metavar="ARCHIVE", help="An export to restore lost files from.")
    ] = None,
    path: options.MemoryPath = options.DEFAULT_PATH,
    as_json: options.Json = False,
) -> None:
    """Find where the catalog, the stored files and the index disagree. Exits with 1 if a problem remains."""
    from proctor.maintenance.archive import Archive
    from proctor.maintenance.check import check as check_store

    if backup and not repair:
        context.fail("--from restores files, so it needs --repair.")
    with ExitStack() as opened:
        spares = opened.enter_context(closing(Archive(backup))).spare if backup else None
        problems = check_store(opened.enter_context(open_store(path)), repair=repair, spares=spares)
    output.result(problems, as_json, _print_problems)
    if left := [problem for problem in problems if not problem.repaired]:
        if not repair:
            output.note("`proctor check --repair` fixes all but lost files.")
        if any(problem.kind in ("missing_blob", "corrupt_blob") for problem in left):
            output.note("For a lost file: add it again, forget its turn, or pass --repair --from ARCHIVE.")
        raise typer.Exit(output.FAILURE)


def export(
    archive: Annotated[Path, typer.Argument(help="The ZIP file to write. It must not exist yet.")], chosen: Transferring
) -> None:
    """Write the whole memory, or one user's, to an archive."""
    from proctor.maintenance.archive import export_archive

    with open_store(chosen.path) as store, output.progress("Exporting") as report:
        moved = export_archive(store, archive, chosen.user, report)
    chosen.report("Exported", moved)


def import_(
    archive: Annotated[Path, typer.Argument(help="A file that `proctor export` wrote.")], chosen: Transferring
) -> None:
    """Add an archive's users to a memory, which is created if need be. Runs no model."""
    from proctor.maintenance.archive import Archive
    from proctor.maintenance.imports import import_archive

    with (
        closing(Archive(archive)) as source,
        open_store(chosen.path, create=True) as store,
        output.progress("Importing") as report,
    ):
        moved = import_archive(store, source, chosen.user, report)
    chosen.report("Imported", moved)
    if moved.jobs:
        output.note(f"The archive held {output.counted(moved.jobs, 'unfinished job')}. `proctor jobs` lists them.")


def run_queue(memory: "Memory", user: str | None, *, retry: bool = False) -> list["JobStatus"]:
    """Do all the queued indexing. Returns the jobs that failed: the user's, or everyone's."""
    with output.progress("Indexing") as report:
        return [job for job in memory.flush(retry=retry, progress=report) if user in (None, job.user)]


def report_failures(failed: Sequence["JobStatus"]) -> None:
    for job in failed:
        output.error(f"The {job.kind} job for {output.place(job.name, job.page)} failed. {job.error}")
    if failed:
        output.note("What was added is stored, but not fully indexed. Try again with `proctor jobs --retry`.")


def _row(job: "JobStatus") -> list[str]:
    return [
        "failed" if job.failed else "waiting",
        job.kind,
        job.user,
        output.place(job.name, job.page),
        job.error or ("needs --manager" if job.kind == "organise" else ""),
    ]


def _read_files(path: Path, embedder: str | None, vision: str | None) -> tuple[dict[str, int], list["JobStatus"]]:
    from proctor_graphs.files import refresh_files

    with open_memory(path, embedder or os.environ.get("PROCTOR_EMBEDDER"), vision=vision) as memory:
        with output.progress("Reading files") as report:
            refreshed = refresh_files(memory.engine.parts, report)
        output.warnings(refreshed.warnings)
        failed = run_queue(memory, None)
        passages = sum(owner.passages for owner in memory.engine.store.passages.owners())
    return {"passages": passages, "files": refreshed.files}, failed


def _print_problems(problems: "list[Problem]") -> None:
    if problems:
        rows = [(it.kind, it.user or "", it.detail, "yes" if it.repaired else "no") for it in problems]
        output.table(["Problem", "User", "Detail", "Repaired"], rows)
    else:
        output.line("The catalog, the stored files and the index agree.")
