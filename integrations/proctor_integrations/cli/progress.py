"""Progress on stderr: a bar in a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from proctor_integrations.cli import output

Report = Callable[[int], None]
"""Called with how much work is left."""

_SECONDS_BETWEEN_LINES = 10.0


@contextmanager
def progress(activity: str) -> Iterator[Report]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    console = output.console(stderr=True)
    if not console.is_interactive:
        yield _occasional_lines(activity)
        return

    columns = (activity, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task, total = bar.add_task(activity, total=None), 0

        def report(left: int) -> None:
            nonlocal total
            total = max(total, left)
            bar.update(task, total=total, completed=total - left)

        yield report


def _occasional_lines(activity: str) -> Report:
    last_line = time.monotonic()

    def report(left: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            output.note(f"{activity}: {left:,} left")
            last_line = time.monotonic()

    return report
