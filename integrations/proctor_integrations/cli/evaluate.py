"""`proctor eval`."""

from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.errors import InputError
from proctor.routing.policy import Policy
from proctor_integrations.cli import options, output
from proctor_integrations.cli.questions import Budget, Threshold
from proctor_integrations.cli.stores import SearchModels

if TYPE_CHECKING:
    from proctor.ledger.evaluations import Point
    from proctor_integrations.evaluation.scoring import Report

Questions = Annotated[
    Path, typer.Argument(metavar="FILE", help="CSV, a workbook or JSON Lines of user, question and expected.")
]
DefaultUser = Annotated[
    str | None, typer.Option(metavar="NAME", envvar="PROCTOR_USER", help="For a file that has no column user.")
]
Floor = Annotated[
    float | None,
    typer.Option(min=0, max=1, metavar="SHARE", help="Fail if less is served or, with a reader, answered rightly."),
]
Reader = Annotated[str | None, typer.Option(metavar="MODEL", help="Also score this provider:model's answers.")]
Judge = Annotated[str | None, typer.Option(metavar="MODEL", help="Grades those answers, in place of matching words.")]


@dataclass(kw_only=True)
class Setting:
    """How the application asks."""

    budget: Budget = None
    threshold: Threshold = Policy.threshold
    shared: options.Shared = None
    timezone: options.Timezone = None
    price_as: options.PriceAs = None


def eval_(
    file: Questions,
    setting: Setting,
    models: SearchModels,
    floor: Floor = None,
    reader: Reader = None,
    judge: Judge = None,
    path: options.MemoryPath = options.DEFAULT_PATH,
    user: DefaultUser = None,
    as_json: options.Json = False,
) -> None:
    """Measure how well, and how cheaply, a memory serves your own questions. It books no cost and changes no turn."""
    from proctor.costs.prices import PriceList
    from proctor.ledger.evaluations import save_evaluation
    from proctor.models.chat import ChatClient
    from proctor_graphs.query.options import DEFAULT_BUDGET
    from proctor_integrations.evaluation.questions import read_questions
    from proctor_integrations.evaluation.scoring import Evaluator

    if judge and not reader:
        raise InputError("A judge grades a reader's answers. Give --reader too.")
    questions, grader = read_questions(file, user), ChatClient(judge, PriceList()) if judge else None
    with models.open(path, reader=reader, price_as=setting.price_as) as memory, output.progress("Settings") as progress:
        budget, policy = setting.budget or DEFAULT_BUDGET, Policy(threshold=setting.threshold)
        evaluator = Evaluator(memory, budget, policy, {"shared": setting.shared, "timezone": setting.timezone})
        report = evaluator.evaluate(questions, progress, bool(reader), grader)
        save_evaluation(memory.engine.store.database, report.points, report.questions)
    if as_json:
        points = {"current": report.current._asdict(), "cheapest": report.cheapest._asdict()}
        output.print_json(vars(report) | points | {"points": [point._asdict() for point in report.points]})
    else:
        _print(report)
    name, share = ("answered rightly", report.verdicts["right"]) if reader else ("served", report.current.served)
    if floor is not None and share < floor:
        output.error(f"{share:.1%} of the questions are {name}, which is below the floor of {floor:.1%}.")
        raise typer.Exit(output.FAILURE)


def _print(report: "Report") -> None:
    def row(point: "Point") -> list[str]:
        marks = [name for name in ("current", "cheapest") if getattr(report, name) == point]
        usd = output.dollars(None if point.usd is None else Decimal(point.usd) * 1000, estimated=True)
        setting = [", ".join(marks), f"{point.budget:,}", f"{point.threshold:g}"]
        return [*setting, f"{point.served:.0%}", f"{point.tokens:,.0f}", usd]

    current, cheapest = report.current, report.cheapest
    served = report.questions - len(report.misses)
    output.line(f"{served:,} of {output.counted(report.questions, 'question')} were sent their answer.\n", "bold")
    output.table(["", "Budget", "Threshold", "Served", "Tokens", "Per 1,000"], map(row, report.points), numeric=5)
    if not served:
        output.line("\nNo setting can be recommended until some question is served.")
    elif cheapest == current:
        output.line("\nEvery cheaper setting misses a question that this one serves.")
    else:
        output.line(
            f"\nThe cheapest setting that loses none of them is budget={cheapest.budget} with "
            f"Policy(threshold={cheapest.threshold:g}): {cheapest.tokens:,.0f} tokens a question."
        )
    if report.misses:
        output.line()
        rows = [(it.question.user, it.question.text, it.question.expected, it.cause) for it in report.misses]
        output.table(["User", "Missed", "Expected", "Cause"], rows)
    if any(miss.cause == "not stored" and not miss.question.picture for miss in report.misses):
        output.line(
            "\nNot stored: no turn or file has those words. If the answer is said in others, put them in a column "
            "evidence. If only a picture shows it, put the file's name in a column picture."
        )
    if report.answers:
        output.line("\nAnswers: " + ", ".join(f"{share:.0%} {name}" for name, share in report.verdicts.items()), "bold")
    if failed := [it for it in report.answers if it.verdict != "right"]:
        graded = [(it.question.text, it.question.expected, it.answer, it.verdict) for it in failed]
        output.table(["Question", "Expected", "Answer", "Verdict"], graded)
