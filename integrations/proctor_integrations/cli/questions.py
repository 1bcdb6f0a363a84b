"""Commands that put questions to a memory or to a sample, or let an MCP client do so."""

import base64
import re
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from proctor.costs.names import DEFAULT_PRICE_AS
from proctor.costs.usage import Usage
from proctor.errors import InputError
from proctor.routing.policy import Mode, Policy
from proctor_integrations.cli import options, output
from proctor_integrations.cli.stores import SearchModels, Target, open_memory, without_services
from proctor_integrations.cli.upkeep import report_failures, run_queue

if TYPE_CHECKING:
    from proctor.results import Answer, Evidence, Recall
    from proctor_graphs.query.options import QueryOptions
    from proctor_integrations.demo import Comparison, Tour

_EARLIER_IMAGE = re.compile(r"recalled-\d+\.(png|jpeg)")

Question = Annotated[str, typer.Argument(metavar="QUESTION", help="In quotes.")]
Budget = Annotated[int | None, typer.Option(min=1, metavar="TOKENS", help="The most text to gather.")]
When = Annotated[Mode, typer.Option(help="When to attach pictures: cascade (as needed), never or always.")]
Threshold = Annotated[
    float, typer.Option(min=0, max=1, metavar="NUMBER", help="Escalate when confidence in the text is below this.")
]
FillBudget = Annotated[bool, typer.Option("--fill-budget", help="Send the best passages even if none is relevant.")]
Modalities = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KIND",
        callback=options.check_modality,
        help="Only dialogue, image, chart or document. May be repeated.",
    ),
]
Images = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="A picture that comes with the question. May be repeated.")
]
Save = Annotated[Path | None, typer.Option(metavar="FOLDER", help="Write the text and images there, as they are sent.")]


@dataclass(kw_only=True)
class Asking(Target):
    budget: Budget = None
    mode: When = Policy.mode
    threshold: Threshold = Policy.threshold
    fill_budget: FillBudget = False
    session: options.InSession = None
    since: options.Since = None
    until: options.Until = None
    timezone: options.Timezone = None
    where: options.Where = None
    shared: options.Shared = None
    modality: Modalities = None
    image: Images = None
    tags: options.Tags = None

    def messages(self, question: str) -> list[dict[str, Any]]:
        return [{"role": "user", "content": [{"type": "text", "text": question}, *map(_image_block, self.image or ())]}]

    def arguments(self) -> "QueryOptions":
        query: QueryOptions = {
            "policy": Policy(mode=self.mode, threshold=self.threshold, fill_budget=self.fill_budget),
            "session": self.session,
            "since": self.since,
            "until": self.until,
            "timezone": self.timezone,
            "where": options.field_mapping(self.where),
            "shared": self.shared,
            "modality": self.modality,
            "tags": options.tag_mapping(self.tags),
        }
        return query if self.budget is None else query | {"budget": self.budget}


def recall(
    question: Question, asking: Asking, models: SearchModels, price_as: options.PriceAs = None, save: Save = None
) -> None:
    """Show what a model would be given to answer a question.

    It calls no reader. It ends with the pictures attached, the reason, the confidence, the tokens and the cost.
    --save writes recalled.txt, recalled-1.png and so on.
    """
    with models.open(asking.path, price_as=price_as) as memory:
        found = memory.recall(asking.messages(question), user=asking.user, **asking.arguments())
    output.warnings(found.warnings)
    if save is not None:
        _save(found, save)
        output.note(f"Saved the text and {output.counted(len(found.images), 'image')} in {save}.")
    output.result(found, asking.as_json, _print_recall)


def ask(question: Question, asking: Asking, models: SearchModels, reader: options.Reader = None) -> None:
    """Answer a question from memory, with citations."""
    with models.open(asking.path, reader=reader) as memory:
        answer = memory.ask(asking.messages(question), user=asking.user, **asking.arguments())
    output.warnings(answer.recall.warnings)
    output.result(answer, asking.as_json, _print_answer)


def mcp(
    context: typer.Context,
    models: SearchModels,
    allow_forget: Annotated[bool, typer.Option("--allow-forget", help="Offer a tool that deletes a turn.")] = False,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer no tool that changes the memory.")] = False,
    shared: options.Shared = None,
    where: options.Where = None,
    metadata: options.Metadata = None,
    timezone: options.Timezone = None,
    path: options.MemoryPath = options.DEFAULT_PATH,
    user: options.User = "",
    price_as: options.PriceAs = None,
) -> None:
    """Serve one user's memory to an MCP client, over stdio.

    In the client's configuration, give the command `proctor` and the arguments `mcp --path FOLDER --user NAME`.
    --metadata goes on what is remembered. No tool reads a path: put files in with `proctor add`, which may run at the
    same time.
    """
    from proctor_integrations.mcp_server import build_server

    if allow_forget and read_only:
        context.fail("A memory that is read-only cannot forget. Choose one of --read-only and --allow-forget.")
    with models.open(path, create=True, price_as=price_as) as memory:
        server = build_server(
            memory,
            user,
            allow_forget=allow_forget,
            mode="read_only" if read_only else "read_write",
            shared=shared or (),
            where=options.field_mapping(where),
            metadata=options.field_mapping(metadata),
            timezone=timezone,
        )
        server.run("stdio")


def demo(
    # Not read from the environment as elsewhere, so that the sample stays out of a real memory.
    path: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to build the sample.")] = Path("proctor-demo"),
    reader: options.Reader = None,
    price_as: options.PriceAs = DEFAULT_PRICE_AS,
    embedder: options.Embedder = None,
    as_json: options.Json = False,
) -> None:
    """Build a small sample memory, question it, and show the saving.

    It asks each question with pictures only where text falls short, and again with pictures always. It is safe to
    run again.
    """
    from proctor_integrations.demo import USER, remember, take_tour

    output.note(f"Remembering a dialogue, a picture, a chart and a PDF in {path}.")
    with without_services(), open_memory(path, embedder, create=True, reader=reader, price_as=price_as) as memory:
        remember(memory, path.expanduser() / "samples")
        if failed := run_queue(memory, USER, retry=True):
            report_failures(failed)
            raise typer.Exit(output.FAILURE)
        output.note("Asking questions.")
        result = take_tour(memory)
    if as_json:
        output.print_json(result)
        return
    _print_tour(result, price_as)
    program, where = _as_typed(), f"--path {shlex.quote(str(path))}"
    output.line(f"\nAsk your own question: {program} recall 'Who is Biscuit?' {where} --user {USER}", "dim")
    output.line(f"See what each question cost, and why: {program} dashboard {where}", "bold")


def _as_typed() -> str:
    """`make demo` runs the program from a virtual environment that is not on the PATH."""
    started = sys.argv[0]
    return shlex.quote(started) if Path(started).name == "proctor" and not shutil.which("proctor") else "proctor"


def _print_tour(tour: "Tour", price_as: str | None) -> None:
    output.line(f"\nrecall: what a model is given, priced as {price_as} (~ marks an estimate)\n", "bold")
    output.table(["Question", "Tier", "Reason", "Tokens", "Cost"], map(_row, tour.comparisons), numeric=2)
    output.line()
    totals = {"Pictures only when text falls short": tour.cascade, "Pictures with every question": tour.always}
    rows = [[name, *output.spent(usage)] for name, usage in totals.items()]
    output.table(["Policy", "Tokens", "Cost"], rows, numeric=2)
    output.line(f"\nSaving: {tour.saving:.0%} of the tokens.", "bold")
    output.line(f"\nask: {tour.question}\n", "bold")
    _print_answer(tour.answer)


def _row(comparison: "Comparison") -> list[str]:
    found = comparison.cascade
    sent = "\n".join([_tier(found), *(output.place(image.name, image.page) for image in found.images)])
    return [comparison.question, sent, found.reason, *output.spent(found.usage)]


def _print_answer(answer: "Answer") -> None:
    output.line(answer.text, "bold")
    if answer.citations:
        output.line()
        for citation in dict.fromkeys(map(_citation, answer.citations)):
            output.line(citation)
    _print_route(answer.recall, answer.usage)


def _tier(found: "Recall") -> str:
    return "visual" if found.escalated else "text"


def _print_recall(found: "Recall") -> None:
    output.line(found.text or "Nothing relevant is remembered.")
    _print_route(found, found.usage)


def _citation(item: "Evidence") -> str:
    origin = output.place(item.name, item.page) if item.name else item.kind
    turn = f", turn {item.turn}" if item.turn else ""
    return f"[{item.source}] {origin} ({item.at:%Y-%m-%d}{turn})"


def _print_route(found: "Recall", usage: Usage) -> None:
    output.line()
    for image in found.images:
        part = "part of " if image.clip else ""
        output.line(f"Attached: {part}{output.place(image.name, image.page)} ({image.size[0]}×{image.size[1]})")
    facts = {
        "tier": _tier(found),
        "reason": found.reason,
        "confidence": f"{found.confidence:.2f}",
        "tokens": output.tokens(usage.tokens, usage.estimated),
        "cost": output.dollars(usage.usd, usage.estimated),
    }
    output.line(" | ".join(f"{name}: {value}" for name, value in facts.items()), "dim")


def _image_block(path: Path) -> dict[str, str]:
    from proctor.ingest.files import load_file
    from proctor.ingest.limits import Limits

    file = load_file(path, Limits())
    if file.media != "image":
        raise InputError(f"{path} is not a picture. Add it with `proctor add`, and name it in the question.")
    return {"type": "image", "base64": base64.b64encode(file.data).decode(), "mime_type": file.mime, "name": file.name}


def _save(found: "Recall", folder: Path) -> None:
    """The files are named by number, never by what a user called them. Those of an earlier recall are replaced."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in folder.iterdir():
            if _EARLIER_IMAGE.fullmatch(file.name):
                file.unlink()
        (folder / "recalled.txt").write_bytes(found.text.encode(errors="replace"))
        for number, image in enumerate(found.images, 1):
            (folder / f"recalled-{number}.{image.mime.removeprefix('image/')}").write_bytes(image.data)
    except OSError as error:
        raise InputError(f"{folder} cannot hold the files: {error.strerror}. Choose a writable folder.") from error
