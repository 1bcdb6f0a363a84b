"""`proctor recall` and `proctor ask`"""

import base64
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from proctor.errors import InputError
from proctor.routing.policy import Mode, Policy
from proctor_integrations.cli import options, output
from proctor_integrations.cli.json_output import print_json
from proctor_integrations.cli.results import print_answer, print_recall
from proctor_integrations.cli.saving import save_recall
from proctor_integrations.cli.stores import open_memory

if TYPE_CHECKING:
    from proctor_graphs.query.options import QueryOptions


def _check_modalities(values: list[str] | None) -> list[str] | None:
    from proctor_graphs import arguments

    with options.as_usage_error():
        arguments.modalities(values)
    return values


Question = Annotated[str, typer.Argument(metavar="QUESTION", help="In quotes.")]
Budget = Annotated[int | None, typer.Option(min=1, metavar="TOKENS", help="The most text to gather; 1000 by default.")]
When = Annotated[Mode, typer.Option(help="When to attach pictures: as text falls short, never or always.")]
Threshold = Annotated[
    float, typer.Option(min=0, max=1, metavar="NUMBER", help="Escalate when confidence in the text is below this.")
]
FillBudget = Annotated[bool, typer.Option("--fill-budget", help="Send the best passages even if none is relevant.")]
Modalities = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KIND", callback=_check_modalities, help="Only dialogue, image, chart or document. May be repeated."
    ),
]
Images = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="A picture that comes with the question. May be repeated.")
]
Save = Annotated[Path | None, typer.Option(metavar="FOLDER", help="Write the text and images there, as they are sent.")]


def recall(
    question: Question,
    budget: Budget = None,
    mode: When = Policy.mode,
    threshold: Threshold = Policy.threshold,
    fill_budget: FillBudget = False,
    session: options.InSession = None,
    since: options.Since = None,
    until: options.Until = None,
    timezone: options.Timezone = None,
    where: options.Where = None,
    shared: options.Shared = None,
    modality: Modalities = None,
    image: Images = None,
    tags: options.Tags = None,
    price_as: options.PriceAs = None,
    save: Save = None,
    path: options.MemoryPath = options.DEFAULT_PATH,
    user: options.User = "",
    embedder: options.Embedder = None,
    no_reranker: options.NoReranker = False,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Show what a model would be given to answer a question."""
    policy = Policy(mode=mode, threshold=threshold, fill_budget=fill_budget)
    query = _query(budget, policy, session, since, until, timezone, where, shared, modality, tags)
    with open_memory(path, embedder, price_as=price_as, threads=threads, **options.reranking(no_reranker)) as memory:
        found = memory.recall(_with_images(question, image), user=user, **query)
    for warning in found.warnings:
        output.warning(warning)
    if save is not None:
        save_recall(found, save)
        output.note(f"Saved the text and {output.counted(len(found.images), 'image')} in {save}.")
    (print_json if as_json else print_recall)(found)


def ask(
    question: Question,
    budget: Budget = None,
    mode: When = Policy.mode,
    threshold: Threshold = Policy.threshold,
    fill_budget: FillBudget = False,
    session: options.InSession = None,
    since: options.Since = None,
    until: options.Until = None,
    timezone: options.Timezone = None,
    where: options.Where = None,
    shared: options.Shared = None,
    modality: Modalities = None,
    image: Images = None,
    tags: options.Tags = None,
    reader: options.Reader = None,
    path: options.MemoryPath = options.DEFAULT_PATH,
    user: options.User = "",
    embedder: options.Embedder = None,
    no_reranker: options.NoReranker = False,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Answer a question from memory, with citations."""
    policy = Policy(mode=mode, threshold=threshold, fill_budget=fill_budget)
    query = _query(budget, policy, session, since, until, timezone, where, shared, modality, tags)
    with open_memory(path, embedder, reader=reader, threads=threads, **options.reranking(no_reranker)) as memory:
        answer = memory.ask(_with_images(question, image), user=user, **query)
    for warning in answer.recall.warnings:
        output.warning(warning)
    (print_json if as_json else print_answer)(answer)


def _query(
    budget: int | None,
    policy: Policy,
    session: str | None,
    since: str | None,
    until: str | None,
    timezone: str | None,
    where: list[str] | None,
    shared: list[str] | None,
    modality: list[str] | None,
    tags: list[str] | None,
) -> "QueryOptions":
    query: QueryOptions = {"policy": policy, "session": session, "since": since, "until": until, "modality": modality}
    query["timezone"], query["shared"] = timezone, shared or ()
    query["tags"], query["where"] = options.tag_mapping(tags), options.field_mapping(where)
    if budget is not None:
        query["budget"] = budget
    return query


def _with_images(question: str, images: list[Path] | None) -> list[dict[str, Any]]:
    return [{"role": "user", "content": [{"type": "text", "text": question}, *map(_image_block, images or ())]}]


def _image_block(path: Path) -> dict[str, str]:
    from proctor.ingest.files import load_file
    from proctor.ingest.limits import Limits

    file = load_file(path, Limits())
    if file.media != "image":
        raise InputError(f"{path} is not a picture. Add it with `proctor add`, and name it in the question.")
    return {"type": "image", "base64": base64.b64encode(file.data).decode(), "mime_type": file.mime, "name": file.name}
