"""Commands that add to a memory."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from proctor.errors import InputError
from proctor_integrations.cli import options, output
from proctor_integrations.cli.stores import IndexingModels, Target
from proctor_integrations.cli.upkeep import report_failures, run_queue

if TYPE_CHECKING:
    from proctor.results import Added
    from proctor.storage.queue import JobStatus
    from proctor_graphs.memory import Memory


@dataclass(kw_only=True)
class Adding(Target):
    session: options.Session = None
    at: options.At = None
    timezone: options.Timezone = None
    metadata: options.Metadata = None
    tags: options.Tags = None
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Leave OCR and captions for `jobs --run`.")] = False

    def arguments(self) -> dict[str, Any]:
        """Those that `Memory.add` and `add_history` share."""
        labels = {"tags": options.tag_mapping(self.tags), "metadata": options.field_mapping(self.metadata)}
        return {"user": self.user, "session": self.session, "at": self.at, "timezone": self.timezone, **labels}

    def finish(self, memory: "Memory") -> list["JobStatus"]:
        """Returns the jobs that failed, once they are reported."""
        if self.no_wait:
            output.note("Its text is searchable now. Finish indexing with `proctor jobs --run`.")
            return []
        report_failures(failed := run_queue(memory, self.user))
        return failed


@dataclass(frozen=True)
class Refusal:
    file: str
    error: str


@dataclass
class Outcome:
    added: list["Added"] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)
    failed_jobs: list["JobStatus"] = field(default_factory=list)

    def refuse(self, file: object, error: str) -> None:
        self.refused.append(Refusal(str(file), error))
        output.error(error if error.startswith(str(file)) else f"{file}: {error}")


def add(
    context: typer.Context,
    adding: Adding,
    models: IndexingModels,
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE|FOLDER", readable=False, help="Pictures, documents and text.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="Something that the user said.")] = None,
    id: Annotated[
        str | None, typer.Option(metavar="NAME", callback=options.check_name, help="Replaces any turn with this id.")
    ] = None,
    caption: Annotated[str | None, typer.Option(help="Your own description of the files.")] = None,
    password: Annotated[str | None, typer.Option(envvar="PROCTOR_PDF_PASSWORD", help="Opens protected PDFs.")] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of text files, such as cp1250, if it is misjudged.")
    ] = None,
) -> None:
    """Remember files, folders or text.

    Each file is a turn of its own, with an id such as report.pdf@1f3a9c20. Adding it again changes nothing, or replaces
    the turn if the file was edited. A folder is walked, but for hidden files, links to folders and the memory itself.
    A file that is refused is reported, and the rest go in. With --text or --id, all make one turn, which is stored
    whole or not at all. --json prints `added`, `refused` and `failed_jobs`.
    """
    from proctor.ingest.files import File

    if not paths and text is None:
        context.fail("There is nothing to add. Name files or folders, or pass --text.")
    outcome = Outcome()
    found = _find_files(paths or (), adding.path, outcome)
    with models.open(adding.path, create=True) as memory:

        def add_turn(sources: Sequence[Path], turn: str | None) -> None:
            files = [File(source, caption=caption, password=password, encoding=encoding) for source in sources]
            outcome.added.append(added := memory.add(text, files, id=turn, **adding.arguments()))
            output.warnings(added.warnings)

        if text is None and id is None:
            _add_each(found, add_turn, outcome)
        elif not outcome.refused:  # a turn is stored whole or not at all
            add_turn(found, id)
        if not adding.as_json:
            for added in outcome.added:
                output.line(f"Remembered {added.id}")
        if outcome.added:
            outcome.failed_jobs = adding.finish(memory)
    if adding.as_json:
        output.print_json(outcome)
    if outcome.refused or outcome.failed_jobs:
        raise typer.Exit(output.FAILURE)


def add_history(
    file: Annotated[Path, typer.Argument(readable=False, help="A ZIP, folder or JSON file, or - for stdin.")],
    adding: Adding,
    models: IndexingModels,
) -> None:
    """Remember a whole chat, or the export of ChatGPT or Claude, one turn for each exchange. It is safe to repeat."""
    from proctor.ingest.histories import open_history
    from proctor.ingest.limits import Limits

    source = sys.stdin.buffer.read() if str(file) == "-" else file
    with open_history(source, Limits()) as history, models.open(adding.path, create=True) as memory:
        with output.progress("Adding") as report:
            added = memory.add_history(history, progress=report, **adding.arguments())
        output.warnings(added.warnings)
        if not adding.as_json:
            output.line(f"Remembered {output.counted(len(added.ids), 'turn')}, {added.new:,} of them new.")
        failed = adding.finish(memory)
    if adding.as_json:
        output.print_json({**vars(added), "failed_jobs": failed})
    if failed:
        raise typer.Exit(output.FAILURE)


def _add_each(files: Sequence[Path], add_turn: Callable[[Sequence[Path], str], None], outcome: Outcome) -> None:
    with output.progress("Adding") as report:
        for done, file in enumerate(files):
            report(len(files) - done)
            try:
                add_turn([file], _turn_id(file))
            except InputError as error:  # a failing model or store is no fault of this file, and stops the command
                outcome.refuse(file, str(error))


def _find_files(paths: Iterable[Path], memory_folder: Path, outcome: Outcome) -> list[Path]:
    """Each file once, in a stable order. One that is named outright is taken even if it is hidden."""
    files, own_folder = list[Path](), _real(memory_folder.expanduser())
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where access is denied
            files.append(path)
        elif inside := list(_walk(path, own_folder, outcome)):
            files += inside
        else:
            outcome.refuse(path, "It holds no files but hidden ones and the memory's own.")
    return list({_turn_id(file): file for file in files}.values())


def _turn_id(file: Path) -> str:
    """The same for a file from any working directory, and different for its namesake in another folder."""
    folder = hashlib.sha256(os.fsencode(_real(file.parent))).hexdigest()[:8]
    return f"{os.fsencode(file.name).decode(errors='backslashreplace')}@{folder}"


def _walk(top: Path, own_folder: Path, outcome: Outcome) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        outcome.refuse(error.filename, f"It cannot be listed ({error.strerror}). Check its permissions.")

    for folder, subfolders, names in os.walk(top, onerror=refuse):
        if _real(Path(folder)).is_relative_to(own_folder):
            subfolders.clear()
        else:
            subfolders[:] = _visible(subfolders)
            yield from (Path(folder, name) for name in _visible(names))


def _visible(names: Iterable[str]) -> list[str]:
    """Office keeps a hidden "~$" lock beside each open document."""
    return sorted(name for name in names if not name.startswith((".", "~$")))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links
