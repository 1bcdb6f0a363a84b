"""`proctor bench dashboard`."""

import statistics
import time
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from proctor_integrations.cli import options, output
from proctor_integrations.cli.output import print_json

if TYPE_CHECKING:
    from proctor.storage.store import Store


@dataclass(frozen=True)
class PageTime:
    view: str
    entries: int
    median_ms: float
    slowest_ms: float


app = typer.Typer()


@app.command()
def dashboard(
    rows: Annotated[int, typer.Option(min=1, help="Entries in the generated ledger.")] = 1_000_000,
    samples: Annotated[int, typer.Option(min=1, help="Timed pages behind each median.")] = 5,
    as_json: options.Json = False,
) -> None:
    """Time the dashboard's overview, what-if included, on a generated ledger."""
    from proctor.storage.store import Store
    from proctor_benchmarks.speed.ledgers import fill_ledger

    with TemporaryDirectory() as folder, closing(Store(Path(folder))) as store:
        output.note(f"Writing {output.counted(rows, 'row')}. A million take a few minutes.")
        fill_ledger(store.database, rows)
        times = time_views(store, samples)
    if as_json:
        print_json(times)
    else:
        lines = [(it.view, f"{it.entries:,}", f"{it.median_ms:,.0f}", f"{it.slowest_ms:,.0f}") for it in times]
        output.table(["Filter", "Entries", "Median ms", "Slowest ms"], lines, numeric=3)


def time_views(store: "Store", samples: int) -> list[PageTime]:
    from proctor.ledger.report import read_costs
    from proctor_integrations.dashboard.filters import Filters
    from proctor_integrations.dashboard.pages import overview_page

    month_ago = datetime.now(UTC) - timedelta(30)
    views = {
        "none": Filters(),
        "30 days": Filters(since=month_ago.date().isoformat()),
        "30 days, to the second": Filters(since=month_ago.isoformat()),
        "the busiest user": Filters(user="user-1"),
        "the commonest tag": Filters(tag=("feature=support",)),
        "a typical user and a tag": Filters(user="user-100", tag=("feature=support",)),
        "the busiest user and a tag": Filters(user="user-1", tag=("feature=support",)),
    }
    overview_page(store, Filters(user="nobody"))  # loads the price list and the templates, once for a server's life
    times = []
    for view, filters in views.items():
        taken = []
        for _ in range(samples):
            started = time.perf_counter()
            overview_page(store, filters)
            taken.append((time.perf_counter() - started) * 1000)
        entries = read_costs(store.database, filters.selection()).count
        times.append(PageTime(view, entries, statistics.median(taken), max(taken)))
    return times
