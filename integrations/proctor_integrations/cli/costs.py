"""`proctor costs`"""

from typing import TYPE_CHECKING, Annotated

import typer

from proctor_integrations.cli import options, output
from proctor_integrations.cli.json_output import print_json
from proctor_integrations.cli.stores import open_store

if TYPE_CHECKING:
    from proctor.ledger.report import Costs, Totals

_FIGURES = ("Count", "Text", "Image", "Cached", "Output", "Tokens", "Cost")


def costs(
    since: options.Since = None,
    until: options.Until = None,
    tags: options.Tags = None,
    path: options.MemoryPath = options.DEFAULT_PATH,
    user: options.AnyUser = None,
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
    selection = Selection(user, *arguments.period(since, until), arguments.tags(options.tag_mapping(tags)))
    with open_store(path) as store:
        if questions:
            for line in question_lines(each_question(store.database, selection, Narrowing())):
                typer.echo(line.encode(), nl=False)
            return
        spent = read_costs(store.database, selection)
    if as_json:
        print_json(spent)
    elif csv:
        typer.echo(as_csv(spent).encode(), nl=False)
    else:
        _print_summary(spent, user)
        _print_breakdowns(spent)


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
        output.line(f"{spent.nothing_sent_rate:.0%} of the questions were sent nothing, which saved {saving}.")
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
