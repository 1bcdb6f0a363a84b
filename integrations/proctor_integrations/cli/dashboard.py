"""`proctor dashboard`"""

import os
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from proctor.errors import InputError
from proctor_integrations.cli import options, output
from proctor_integrations.cli.stores import open_store


def dashboard(
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one HTML file instead of serving.")] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but a loopback address needs PROCTOR_DASHBOARD_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8765,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A host name that it is reached by. May be repeated.")
    ] = None,
    since: options.Since = None,
    until: options.Until = None,
    tags: options.Tags = None,
    price_as: Annotated[str | None, typer.Option(metavar="MODEL", help="One more model for the what-if.")] = None,
    path: options.MemoryPath = options.DEFAULT_PATH,
    user: options.AnyUser = None,
) -> None:
    """Show what memory costs, why, and what to change, in a web page."""
    from proctor_integrations.dashboard import pages, server
    from proctor_integrations.dashboard.filters import Filters
    from proctor_integrations.dashboard.server import TOKEN_VARIABLE, Access
    from proctor_integrations.dashboard.traces import Traces

    filters = Filters(since, until, user, tuple(tags or ()), price_as)
    with options.as_usage_error():
        filters.selection()
        access = Access(host, os.environ.get(TOKEN_VARIABLE) or None, allow_host or ())

    def announce(url: str) -> None:
        output.line(f"The dashboard is at {url}{filters.query().rstrip('?')}")
        output.note("Press Ctrl-C to stop it.")

    with open_store(path) as store, closing(Traces(store)) as traces:
        if export is None:
            server.serve(server.build_app(store, traces, access), host, port, announce)
        else:
            _write(export, pages.exported_page(store, traces, filters))
            output.line(f"Wrote {export}. It quotes users' questions and memory, so share it with care.")


def _write(path: Path, page: str) -> None:
    try:
        path.expanduser().write_bytes(page.encode(errors="replace"))
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}). Give --export another file.") from error
