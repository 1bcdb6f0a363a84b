"""Commands that show what a memory costs."""

import os
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.errors import InputError
from proctor_integrations.cli import options, output
from proctor_integrations.cli.stores import open_store

if TYPE_CHECKING:
    from proctor.ledger.report import Costs, Totals

_FIGURES = ("Count", "Text", "Image", "Cached", "Output", "Tokens", "Cost")


@dataclass(kw_only=True)
class Spending:
    since: options.Since = None
    until: options.Until = None
    tags: options.Tags = None
    path: options.MemoryPath = options.DEFAULT_PATH
    user: options.AnyUser = None


def costs(
    chosen: Spending,
    as_json: options.Json = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print the result as CSV.")] = False,
    questions: Annotated[bool, typer.Option("--questions", help="Print CSV with a row for each question.")] = False,
) -> None:
    """Show the tokens and dollars that were spent, and on what."""
    from proctor.ledger.questions import Narrowing, each_question
    from proctor.ledger.report import Selection, read_costs
    from proctor_graphs import arguments
    from proctor_integrations.dashboard.exports import as_csv, question_lines

    if as_json and (csv or questions):
        raise typer.BadParameter("--csv and --questions print CSV, so leave out --json.")
    tags = arguments.tags(options.tag_mapping(chosen.tags))
    selection = Selection(chosen.user, *arguments.period(chosen.since, chosen.until), tags)
    with open_store(chosen.path) as store:
        if questions:
            for line in question_lines(each_question(store.database, selection, Narrowing())):
                typer.echo(line.encode(), nl=False)
            return
        spent = read_costs(store.database, selection)
    if as_json:
        output.print_json(spent)
    elif csv:
        typer.echo(as_csv(spent).encode(), nl=False)
    else:
        _print_summary(spent, chosen.user)
        _print_breakdowns(spent)


def dashboard(
    chosen: Spending,
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one HTML file instead of serving.")] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but a loopback address needs PROCTOR_DASHBOARD_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8765,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A host name that it is reached by. May be repeated.")
    ] = None,
    price_as: Annotated[str | None, typer.Option(metavar="MODEL", help="One more model for the what-if.")] = None,
) -> None:
    """Show what memory costs, why, and what to change, in a web page."""
    from proctor_integrations.dashboard import pages, server
    from proctor_integrations.dashboard.filters import Filters
    from proctor_integrations.dashboard.server import TOKEN_VARIABLE, Access
    from proctor_integrations.dashboard.traces import Traces

    filters = Filters(chosen.since, chosen.until, chosen.user, tuple(chosen.tags or ()), price_as)
    with options.as_usage_error():
        filters.selection()
        access = Access(host, os.environ.get(TOKEN_VARIABLE) or None, allow_host or ())

    def announce(url: str) -> None:
        output.line(f"The dashboard is at {url}{filters.query().rstrip('?')}")
        output.note("Press Ctrl-C to stop it.")

    with open_store(chosen.path) as store, closing(Traces(store)) as traces:
        if export is None:
            server.serve(server.build_app(store, traces, access), host, port, announce)
        else:
            _write(export, pages.exported_page(store, traces, filters.as_meant(store.database)))
            output.line(f"Wrote {export}. It quotes users' questions and memory, so share it with care.")


def _print_summary(spent: "Costs", user: str | None) -> None:
    tokens, usd = output.tokens(spent.tokens, spent.estimated), output.dollars(spent.usd, spent.estimated)
    questions = f"{output.counted(spent.queries, 'question')}, {spent.escalation_rate:.0%} escalated"
    output.line(f"{user or 'All users'}: {questions} | tokens: {tokens} | cost: {usd}", "bold")
    if spent.memory_tokens != spent.tokens:
        own = f"{output.tokens(spent.memory_tokens, True)} tokens, {output.dollars(spent.memory_usd, True)}"
        output.line(f"Memory's own share is {own}. The rest is your prompts, history and replies.")
    if spent.nothing_sent_rate:
        fewer = output.tokens(spent.nothing_sent_saved_tokens, True)
        saving = f"{fewer} tokens, {output.dollars(spent.nothing_sent_saved_usd, True)}"
        output.line(f"{spent.nothing_sent_rate:.0%} of the questions got at most the profile, which saved {saving}.")
    if spent.manager_tokens:
        output.line(f"The manager took {spent.manager_tokens:,} tokens, {output.dollars(spent.manager_usd, False)}.")
    if spent.usd is None:
        unpriced = ", ".join(model for model, totals in spent.by_model.items() if totals.usd is None)
        known = output.dollars(spent.known_usd, spent.estimated)
        output.line(f"No price is known for {unpriced}. What could be priced comes to {known}.")
    if spent.estimated:
        output.line("~ marks a figure that is estimated, in whole or in part, and not reported by a model.", "dim")


def _print_breakdowns(spent: "Costs") -> None:
    if spent.by_rung:
        rows = [[*_row(rung, totals), f"{totals.count / spent.queries:.0%}"] for rung, totals in spent.by_rung.items()]
        output.line()
        output.table(["Rung", *_FIGURES, "Share"], rows, numeric=len(_FIGURES) + 1)
    breakdowns = {
        "Operation": spent.by_operation,
        "Reason": spent.by_reason,
        "Modality": spent.by_modality,
        "Model": spent.by_model,
        "Step": spent.by_step,
        "User": spent.by_user,
        "Tag": spent.by_tag,
    }
    for heading, groups in breakdowns.items():
        if groups:
            largest_first = sorted(groups.items(), key=lambda group: -group[1].tokens)
            output.line()
            output.table([heading, *_FIGURES], [_row(*group) for group in largest_first], numeric=len(_FIGURES))


def _row(name: str, totals: "Totals") -> list[str]:
    counts = (totals.count, totals.text_tokens, totals.image_tokens, totals.cached_tokens, totals.output_tokens)
    return [
        name,
        *(f"{count:,}" for count in counts),
        output.tokens(totals.tokens, totals.estimated),
        output.dollars(totals.usd, totals.estimated),
    ]


def _write(path: Path, page: str) -> None:
    try:
        path.expanduser().write_bytes(page.encode(errors="replace"))
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}). Give --export another file.") from error
