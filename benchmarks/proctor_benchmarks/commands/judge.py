"""`proctor bench judge DATA`: train the question classifier, fit the judge, and print its reliability."""

from pathlib import Path
from typing import Annotated

import typer

from proctor_integrations.cli import output
from proctor_integrations.cli.output import progress

app = typer.Typer()


@app.command()
def judge(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The folder that holds training/ and the suites.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="For the weights and the cache.")] = Path("bench-results"),
    store: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Proctor's store, reused if it exists.")] = None,
    classifier: Annotated[bool, typer.Option("--classifier", help="Train the question classifier instead.")] = False,
) -> None:
    """Fit the default judge, and measure it on questions that it was not fitted on."""
    from proctor.routing.judge import RELEVANT
    from proctor.training.purposes import train_purposes
    from proctor_benchmarks.judge.examples import collect
    from proctor_benchmarks.judge.fit import fit_judge, held_out
    from proctor_benchmarks.judge.reliability import calibration_error, reliability
    from proctor_benchmarks.systems import Setup

    out.mkdir(parents=True, exist_ok=True)
    if classifier:
        accuracy = train_purposes(data / "training", out / "purposes.npz")
        output.table(["Source", "Held-out accuracy"], [[name, f"{it:.2f}"] for name, it in accuracy.items()], numeric=1)
        return
    examples = collect(data, Setup(store or out / "stores" / "judge", out / "cache", progress=progress))
    fit_judge(examples, out / "judge.json")
    verdicts = held_out(examples, [example.suite for example in examples])
    rows = []
    for suite in dict.fromkeys(example.suite for example in examples):
        own = [(one, verdict) for one, verdict in zip(examples, verdicts, strict=True) if one.suite == suite]
        gate = sum((verdict.relevant >= RELEVANT) == one.labels["relevant"] for one, verdict in own)
        pixels = sum((verdict.picture > 0.5) == one.labels.get("needs_pixels", False) for one, verdict in own)
        rows.append([suite, str(len(own)), f"{gate / len(own):.2f}", f"{pixels / len(own):.2f}"])
    output.table(["Suite left out", "Messages", "Relevance right", "Pixels right"], rows, numeric=3)
    bins = reliability(examples, held_out(examples, [place % 5 for place in range(len(examples))]))
    rows = [[f"{it.low} to {it.high}", str(it.questions), f"{it.confidence:.2f}", f"{it.enough:.2f}"] for it in bins]
    output.table(["Confidence", "Questions", "Mean", "Text was enough"], rows, numeric=3)
    output.line(f"Calibration error: {calibration_error(bins):.3f}. The weights are in {out / 'judge.json'}.")
