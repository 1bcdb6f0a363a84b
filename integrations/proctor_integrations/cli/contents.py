"""Commands that list, read, pin and remove what is stored."""

from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from proctor.errors import InputError
from proctor_integrations.cli import options, output
from proctor_integrations.cli.stores import Target, open_memory, open_store

if TYPE_CHECKING:
    from proctor.storage.derived.entries import FiledEntry
    from proctor.storage.records import StoredFile, StoredTurn
    from proctor.storage.store import Store
    from proctor.storage.turns.listings import Listing

_MASK = "(in the vault; --reveal shows it)"
_EXCERPT_CHARACTERS = 200


@dataclass(kw_only=True)
class Browsing(Target):
    session: options.InSession = None
    where: options.Where = None
    limit: Annotated[int | None, typer.Option(min=1, metavar="NUMBER", help="List at most this many.")] = None
    offset: Annotated[int, typer.Option(min=0, metavar="NUMBER", help="Skip this many first.")] = 0
    newest_first: Annotated[bool, typer.Option("--newest-first", help="Start from the latest.")] = False
    reveal: Annotated[bool, typer.Option("--reveal", help="Show the vault, and the turns that it came from.")] = False

    def listing(self, matching: str | None) -> "Listing":
        from proctor_graphs.arguments import ListingOptions, listing

        chosen = ListingOptions(where=options.field_mapping(self.where), matching=matching)
        page = ListingOptions(limit=self.limit, offset=self.offset, newest_first=self.newest_first)
        with options.as_usage_error():
            return listing(self.user, self.session, chosen | page)

    def filed(self, store: "Store") -> tuple[list["FiledEntry"], set[str]]:
        """What a manager filed for the user, and the ids of the turns that must be masked."""
        from proctor.storage.records import VAULT

        owner = store.passages.owner(self.user)
        filed = store.entries.of_user(owner.key) if owner else []
        masked = [entry for entry in filed if entry.store == VAULT and not self.reveal]
        return filed, {source.id for entry in masked for source in entry.sources}

    def print_count(self, count: int, noun: str, more: str = "") -> None:
        scope = f"{self.user} in session {self.session}" if self.session else self.user
        is_page = self.offset or count == self.limit
        output.line(f"{output.counted(count, noun)} {'listed' if is_page else 'stored'} for {scope}{more}.", "dim")
        if count == self.limit:
            output.note(f"There may be more. Go on with --offset {self.offset + count}.")


@dataclass(frozen=True)
class ShownEntry:
    store: str
    text: str
    since: datetime
    until: datetime | None
    sources: list[str]  # the turns' ids


def show(
    browsing: Browsing,
    only_entries: Annotated[bool, typer.Option("--entries", help="Only what a manager filed, not the turns.")] = False,
) -> None:
    """List what is stored for a user: entries by store, then turns, oldest first."""
    listing = browsing.listing(None)
    with open_store(browsing.path) as store:
        filed, secret = browsing.filed(store)
        turns = _turns(store, listing, secret)
    entries = _entries(filed, {turn.id for turn in turns}, secret)
    if browsing.as_json:
        output.print_json(entries if only_entries else turns)
        return
    _print_entries(entries)
    if not only_entries:
        _print_turns(turns)
    as_entries = f", filed as {len(entries):,} {'entry' if len(entries) == 1 else 'entries'}" if entries else ""
    browsing.print_count(len(turns), "turn", as_entries)


def find(phrase: Annotated[str, typer.Argument(metavar="PHRASE", help="In quotes.")], browsing: Browsing) -> None:
    """List the turns in which a phrase occurs, with the ids that `forget` takes."""
    listing = browsing.listing(phrase)
    with open_store(browsing.path) as store:
        turns = _turns(store, listing, browsing.filed(store)[1])
    if browsing.as_json:
        output.print_json(turns)
        return
    _print_turns(turns)
    browsing.print_count(len(turns), "matching turn")


def files(
    browsing: Browsing,
    matching: Annotated[str | None, typer.Option(metavar="PHRASE", help="Only those in which this occurs.")] = None,
) -> None:
    """List a user's stored files, oldest first."""
    from proctor.storage.turns.listings import list_files

    listing = browsing.listing(matching)
    with open_store(browsing.path) as store:
        secret, found = browsing.filed(store)[1], list_files(store.database, listing)
    found = [replace(it, name=_MASK, caption=None, description=_MASK) if it.turn in secret else it for it in found]
    if browsing.as_json:
        output.print_json(found)
        return
    for file in found:
        output.line(f"{file.name}  {file.at:%Y-%m-%d %H:%M}  turn {file.turn}", "bold")
        output.indented(_about(file))
    browsing.print_count(len(found), "file")


def read(
    name: Annotated[str, typer.Argument(metavar="NAME", help="As `proctor files` lists it.")],
    target: Target,
    pages: Annotated[str | None, typer.Option(metavar="LIST", help="Only these, such as 2-5,9.")] = None,
    budget: Annotated[int | None, typer.Option(min=1, metavar="TOKENS", help="The most text to print.")] = None,
    start: Annotated[int, typer.Option(min=0, metavar="NUMBER", help="Go on from where --budget stopped.")] = 0,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the original to this new file.")] = None,
    shared: options.Shared = None,
) -> None:
    """Print the text of a stored file, or get the file back."""
    with open_memory(target.path, embeds=False) as memory:
        content = memory.read(name, user=target.user, pages=pages, budget=budget, start=start, shared=shared or ())
    output.warnings(content.warnings)
    if save is not None:
        _save(content.data, save)
        output.note(f"Saved {content.name} as {save}.")
    if target.as_json:
        output.print_json(content)
    elif save is None:
        output.line(content.text)
        if content.next_start is not None:
            output.note(f"There is more. Go on with --start {content.next_start}.")


def query(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="Such as sales.csv, budget.xlsx#2 or message:ID.")],
    sql: Annotated[str, typer.Argument(metavar="SQL", help='One SELECT from t, such as "SELECT count(*) FROM t".')],
    target: Target,
    limit: Annotated[int, typer.Option(min=1, metavar="ROWS", help="The most rows to print.")] = 100,
    decimal: Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark, if it is ambiguous.")] = None,
    date_order: Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="For dates that are ambiguous.")] = None,
    shared: options.Shared = None,
) -> None:
    """Run a read-only SQL query over a stored table."""
    with open_memory(target.path, embeds=False) as memory:
        result = memory.query(
            table, sql, user=target.user, limit=limit, decimal=decimal, date_order=date_order, shared=shared or ()
        )
    output.result(result, target.as_json, result.text)


def pin(
    text: Annotated[str, typer.Argument(metavar="TEXT", help='In quotes, such as "Address me as Dr Reyes."')],
    target: Target,
    embedder: options.Embedder = None,
) -> None:
    """Have a fact or a wish sent with every recall."""
    with open_memory(target.path, embedder, create=True) as memory:
        fact = memory.pin(text, user=target.user)
    output.result(fact, target.as_json, f"Pinned {fact.id}")


def unpin(
    id: Annotated[str, typer.Argument(metavar="ID", help="As `proctor profile` lists it.")], target: Target
) -> None:
    """Take a fact out of the profile."""
    with open_memory(target.path, embeds=False) as memory:
        was_there = memory.unpin(id, user=target.user)
    if not was_there:
        output.warning(f"The profile of {target.user} has no fact {id}. `proctor profile` lists the ids.")
    if target.as_json:
        output.print_json({"unpinned": was_there})
    elif was_there:
        output.line(f"Unpinned {id}")


def profile(target: Target) -> None:
    """List a user's profile: the pins, the manager's digest, and what was noticed."""
    with open_memory(target.path, embeds=False) as memory:
        facts = memory.profile(user=target.user)
    if target.as_json:
        output.print_json(facts)
        return
    for fact in facts:
        origin = "pinned" if fact.pinned else f"said in turn {fact.turn}"
        output.line(f"{fact.id}  {fact.at:%Y-%m-%d}  {origin}", "bold")
        output.indented(fact.text)
    output.line(f"{output.counted(len(facts), 'fact')} in the profile of {target.user}.", "dim")


def forget(
    context: typer.Context,
    target: Target,
    ids: Annotated[
        list[str] | None,
        typer.Option("--id", metavar="NAME", callback=options.check_name, help="One turn. May be repeated."),
    ] = None,
    session: Annotated[
        str | None, typer.Option(metavar="NAME", callback=options.check_name, help="One session.")
    ] = None,
    file: Annotated[
        str | None,
        typer.Option(metavar="NAME", callback=options.check_name, help="Each file of this name, or only that of --id."),
    ] = None,
    everything: Annotated[bool, typer.Option("--everything", help="All that is stored for the user.")] = False,
) -> None:
    """Remove turns, a file, a session or a user, for good. It does not ask first."""
    if bool(ids or file) + (session is not None) + everything != 1:
        context.fail("Say what to forget with exactly one of --id, --file, --session and --everything.")
    with open_memory(target.path, embeds=False) as memory:
        count = memory.forget(user=target.user, id=ids or None, session=session, file=file, everything=everything)
    if not count:
        listing = "`proctor files` lists the files" if file else "`proctor show` lists the ids and sessions"
        output.warning(f"Nothing stored for {target.user} matched. {listing}.")
    result = {"forgotten": count, "edited": count.edited, "may_repeat": count.may_repeat}
    output.result(result, target.as_json, f"Forgot {output.counted(count, 'file' if file else 'turn')}.")
    for user, turn in count.edited:
        output.note(f"The reply in turn {turn} of {user} had copied it, and lost those sentences.")
    if count.may_repeat:
        output.note(f"These turns have some of its rare words, and may repeat it: {', '.join(count.may_repeat[:20])}")


def _turns(store: "Store", listing: "Listing", secret: set[str]) -> list["StoredTurn"]:
    from proctor.storage.turns.listings import list_turns

    turns = list_turns(store.database, listing)
    return [replace(turn, text=_MASK, files=()) if turn.id in secret else turn for turn in turns]


def _entries(filed: list["FiledEntry"], listed: set[str], secret: set[str]) -> list[ShownEntry]:
    from proctor.storage.records import STORES

    shown = []
    for entry in sorted(filed, key=lambda entry: STORES.index(entry.store)):
        sources = [source.id for source in entry.sources]
        if listed.intersection(sources):
            text = _MASK if secret.intersection(sources) else entry.text
            shown.append(ShownEntry(entry.store, text, entry.since, entry.until, sources))
    return shown


def _print_entries(entries: list[ShownEntry]) -> None:
    for store, own in groupby(entries, lambda entry: entry.store):
        output.line(store.capitalize(), "bold")
        for entry in own:
            until = f" until {entry.until.date()}" if entry.until else ""
            output.line(f"  {entry.text}")
            output.line(f"    from {entry.since.date()}{until}; sources: {', '.join(entry.sources)}", "dim")
        output.line()


def _print_turns(turns: list["StoredTurn"]) -> None:
    """Not a table: an id has to stay on one line, to be copied into `forget`."""
    for turn in turns:
        session = f"  session {turn.session}" if turn.session else ""
        fields = "".join(f"  {name}={value}" for name, value in turn.metadata.items())
        output.line(f"{turn.id}  {turn.at:%Y-%m-%d %H:%M}{session}{fields}", "bold")
        if turn.text:
            output.indented(turn.text)
        for file in turn.files:
            output.indented(f"{file.name} {_about(file)}")
        output.line()


def _about(file: "StoredFile") -> str:
    form = output.counted(file.pages, "page") if file.pages else file.mime
    flat = " ".join((file.description or file.caption or "not yet read").split())
    return f"({form}): {flat[:_EXCERPT_CHARACTERS]}{'…' * (len(flat) > _EXCERPT_CHARACTERS)}"


def _save(data: bytes, target: Path) -> None:
    try:
        with target.expanduser().open("xb") as file:
            file.write(data)
    except OSError as error:
        raise InputError(f"{target} cannot be written: {error.strerror}. Give --save a new file's name.") from error
