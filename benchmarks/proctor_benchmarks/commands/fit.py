"""`proctor bench fit`."""

import shutil
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from proctor_integrations.cli import output

app = typer.Typer()

_SUITES = (
    *("diaries", "assistant", "chats", "preferences", "languages", "locomo", "m3exam", "documents"),
    *("albums", "photos", "charts", "receipts", "idle", "facts"),
)


@app.command()
def fit(
    data: Annotated[Path, typer.Argument(help="The folder that `prepare` laid out.")],
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="For the weights, and the stores that they are fitted on.")
    ] = Path("fitted"),
    suite: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Fit on these suites only.")] = None,
    classifier: Annotated[bool, typer.Option(help="Train the classifier of messages instead.")] = False,
    ablate: Annotated[bool, typer.Option(help="Also show what each feature adds on a suite that is left out.")] = False,
) -> None:
    """Fit the weights of the ranking and the judge. To ship them, copy the files to proctor/retrieval/weights."""
    from proctor.errors import InputError
    from proctor.retrieval.intents import WEIGHTS
    from proctor_benchmarks.datasets import casual
    from proctor_benchmarks.fitting.intents import fit_intents
    from proctor_benchmarks.fitting.weights import fit_weights
    from proctor_benchmarks.suites import SUITES
    from proctor_benchmarks.systems.proctor import ProctorSystem
    from proctor_benchmarks.systems.protocol import Setup

    if unknown := set(suite or ()) - SUITES.keys():
        raise InputError(f"There is no suite named {min(unknown)}. Choose from {', '.join(SUITES)}.")
    out.mkdir(parents=True, exist_ok=True)
    if classifier:
        accuracies = fit_intents(data / "training", out / "intents.npz")
        _show("Messages left out", {name: {"right": share} for name, share in accuracies.items()})
        return
    suites = {name: SUITES[name].load(data) for name in suite or _SUITES} | {"casual": casual.load(out / "files")}
    shutil.copy(WEIGHTS / "judge.json", out)
    with closing(ProctorSystem(Setup(out / "store", out / "cache"))) as system:
        for case in (case for cases in suites.values() for case in cases):
            system.remember(case.user, case.turns)
        fitted = fit_weights(system.engine, suites, out, ablate)
    _show("Confidence", fitted.reliability)
    _show("Suite left out", fitted.left_out)
    _show("Feature", fitted.ablations)


def _show(title: str, table: dict[str, dict[str, float]]) -> None:
    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    rows = [[name, *(f"{round(row[it], 3):g}" if it in row else "" for it in columns)] for name, row in table.items()]
    if rows:
        output.table([title, *columns], rows, numeric=len(columns))
