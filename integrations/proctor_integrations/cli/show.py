"""`proctor show`"""

import textwrap
from typing import TYPE_CHECKING

from proctor_integrations.cli import options, output
from proctor_integrations.cli.json_output import print_json
from proctor_integrations.cli.opening import open_store

if TYPE_CHECKING:
    from proctor.storage.records import StoredTurn

_EXCERPT_CHARACTERS = 200


def show(
    session: options.InSession = None,
    path: options.MemoryPath = options.DEFAULT_PATH,
    user: options.User = "",
    as_json: options.Json = False,
) -> None:
    """List what is stored for a user, oldest first."""
    with open_store(path) as store:
        turns = store.sessions.listing(user, session)
    if as_json:
        print_json(turns)
        return
    for turn in turns:
        _print_turn(turn)
    scope = f"{user} in session {session}" if session else user
    output.line(f"{output.counted(len(turns), 'turn')} stored for {scope}.", "dim")


def _print_turn(turn: "StoredTurn") -> None:
    """Not a table: an id has to stay on one line, to be copied into `forget`."""
    session = f"  session {turn.session}" if turn.session else ""
    output.line(f"{turn.id}  {turn.at:%Y-%m-%d %H:%M}{session}", "bold")
    if turn.text:
        output.line(textwrap.indent(turn.text, "  "))
    for file in turn.files:
        form = output.counted(file.pages, "page") if file.pages else file.mime
        about = _excerpt(file.description or file.caption or "not yet read")
        output.line(f"  {file.name} ({form}): {about}")
    output.line()


def _excerpt(text: str) -> str:
    flat = " ".join(text.split())
    return flat if len(flat) <= _EXCERPT_CHARACTERS else f"{flat[:_EXCERPT_CHARACTERS]}…"
