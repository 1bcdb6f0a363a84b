"""Writes docs/api.md and docs/cli.md from the code: `python tools/references.py`.

A field or an argument is described by its line under "Args:" or "Attributes:" in the docstring, or by the comment
beside it. If a class lists its attributes, the others are its own affair. The text of a page above its
marker is written by hand.
"""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Unpack, get_args, get_origin, is_typeddict

from typer.main import get_group

import proctor
from proctor_integrations import cli

DOCS = Path(__file__).parents[1] / "docs"
MARKER = "<!-- The rest is written by tools/references.py. -->"
_SECTION = re.compile(r"^(?:Args|Attributes):\n((?: .*\n?)+)", re.MULTILINE)
_GROUPS = {  # by a part of the defining module's name; the first that fits
    "Errors": "proctor.errors",
    "Agents": "proctor_integrations",
    "Costs and prices": r"\.costs|\.ledger",
    "Settings": r"\.(File|Limits|Policy)$",
    "Parts of your own": r"\.(ingest|models|routing|index|scope)\b|\.Table$",
    "Results": "",
}
_ORDER = ("Settings", "Results", "Costs and prices", "Agents", "Errors", "Parts of your own")
_SHARED_BY = 4  # an option that this many commands have is described once


def pages() -> dict[Path, str]:
    written = {DOCS / "api.md": api(), DOCS / "cli.md": command_line()}
    return {
        page: "\n\n".join([page.read_text(encoding="utf-8").partition(MARKER)[0] + MARKER, *filter(None, blocks)])
        + "\n"
        for page, blocks in written.items()
    }


def api() -> Iterator[str]:
    memory, options = proctor.Memory, dict[Any, None]()
    yield from ("## Memory", *_described("Memory", memory))
    for name, method in vars(memory).items():
        if inspect.isfunction(method) and not name.startswith("_") and method.__name__ == name:
            yield from (f"### {name}", *_described(f"memory.{name}", method))
            annotations = [it.annotation for it in inspect.signature(method).parameters.values()]
            options |= {get_args(it)[0]: None for it in annotations if get_origin(it) is Unpack}
    public = {name: getattr(proctor, name) for name in proctor.__all__ if name != "Memory"}
    public |= {typed.__name__: typed for typed in options}
    for group in _ORDER:
        yield f"## {group}"
        for name in sorted(public, key=str.casefold):
            if _group_of(public[name]) == group:
                yield from (f"### {name}", *_described(name, public[name]))


def _group_of(thing: Any) -> str:
    if is_typeddict(thing) and thing.__module__.startswith("proctor_graphs"):
        return "Settings"
    return next(group for group, part in _GROUPS.items() if re.search(part, f"{thing.__module__}.{thing.__name__}"))


def _described(name: str, thing: Any) -> Iterator[str]:
    """A signature if it is called, the docstring, and a table of its arguments or members."""
    docstring, meanings = ast.get_docstring(_definition(thing)[0]) or "", _meanings(thing)
    members = _members(thing, meanings) if inspect.isclass(thing) else {}
    if "Attributes:" in docstring and not is_typeddict(thing):
        members = {key: members[key] for key in meanings if key in members}
    if inspect.isfunction(thing) or _has_own_init(thing):
        yield _signature(name, thing)
    yield _SECTION.sub("", docstring).strip()
    yield _table(["Argument", "Meaning"], [[f"`{key}`", text] for key, text in meanings.items() if key not in members])
    if thing is not proctor.Memory:
        yield _table(["Member", "Type", "Default", "Meaning"], list(members.values()))


def _meanings(thing: Any) -> dict[str, str]:
    sections = _SECTION.findall(ast.get_docstring(_definition(thing)[0]) or "")
    return dict(re.findall(r"^\**(\w+): (.*(?:\n .*)*)", textwrap.dedent("".join(sections)), re.MULTILINE))


def _has_own_init(kind: type) -> bool:
    return any(getattr(node, "name", None) == "__init__" for node in _definition(kind)[0].body)


def _definition(thing: Any) -> tuple[Any, list[str]]:
    source = textwrap.dedent(inspect.getsource(thing))
    return ast.parse(source).body[0], source.splitlines()


def _members(kind: type, meanings: dict[str, str]) -> dict[str, list[str]]:
    rows: dict[str, list[str]] = {}
    definition, lines = _definition(kind)
    for written in definition.bases:  # a TypedDict does not keep its own
        base = getattr(inspect.getmodule(kind), ast.unparse(written), object)
        if base.__module__.startswith("proctor"):
            rows |= _members(base, _meanings(base) | meanings)
    is_framework = any(base.__module__.startswith("lang") for base in kind.__mro__)  # LangChain calls its methods
    for node in definition.body:
        if isinstance(node, ast.AnnAssign):
            name, comment = ast.unparse(node.target), lines[(node.end_lineno or 0) - 1].partition("  # ")[2]
            default = ast.unparse(node.value) if node.value else ""
            default = "" if re.match(r"[fF]ield\(", default) else _default(kind, name, default)
            rows[name] = [f"`{name}`", _type(node.annotation), default, meanings.get(name) or _sentence(comment)]
        elif isinstance(node, ast.FunctionDef) and not is_framework:
            taken = ", ".join(it.arg for it in ast.walk(node.args) if isinstance(it, ast.arg) and it.arg != "self")
            is_property = any("property" in ast.unparse(it) for it in node.decorator_list)
            shown = node.name if is_property else f"{node.name}({taken})"
            meaning = meanings.get(node.name) or ast.get_docstring(node) or ""
            rows[node.name] = [f"`{shown}`", _type(node.returns), "", meaning]
    return {name: row for name, row in rows.items() if not name.startswith("_") and name != "model_config"}


def _default(kind: type, name: str, written: str) -> str:
    """The value, where the code names a constant."""
    return f"`{repr(getattr(kind, name, written)) if written.lstrip('_').isupper() else written}`" if written else ""


def _type(annotation: ast.expr | None) -> str:
    written = ast.unparse(annotation) if annotation else ""
    return f"`{written.strip(chr(39))}`" if written else ""


def _sentence(comment: str) -> str:
    return f"{comment[0].upper()}{comment[1:].rstrip('.')}." if comment else ""


def _signature(name: str, called: Any) -> str:
    signature = inspect.signature(called)
    taken = [it.replace(annotation=it.empty) for it in signature.parameters.values() if it.name != "self"]
    text = f"{name}{inspect.Signature(taken)}"
    for it in signature.parameters.values():
        if get_origin(it.annotation) is Unpack:
            text = text.replace(f"**{it.name}", f"**{get_args(it.annotation)[0].__name__}")
    if inspect.isfunction(called) and (returns := _definition(called)[0].returns):
        text += f" -> {ast.unparse(returns)}"
    return "```text\n" + textwrap.fill(text, 100, subsequent_indent="    ", break_on_hyphens=False) + "\n```"


def command_line() -> Iterator[str]:
    commands = get_group(cli.app).commands
    options = {name: [tuple(_option(it)) for it in command.params] for name, command in commands.items()}
    everywhere = [row for rows in options.values() for row in rows]
    shared = sorted({row for row in everywhere if everywhere.count(row) >= _SHARED_BY})
    helps = {name: inspect.cleandoc(command.help or "") for name, command in commands.items()}
    yield "## Commands"
    yield _table(
        ["Command", "Does"], [[f"[`{name}`](#{name})", text.partition("\n\n")[0]] for name, text in helps.items()]
    )
    yield from ("## Shared options", _table(["Option", "Meaning"], shared))
    for name, rows in options.items():
        yield from (f"## {name}", helps[name], _table(["Option", "Meaning"], [it for it in rows if it not in shared]))
        if common := [row[0].strip("`").partition(" ")[0] for row in rows if row in shared]:
            yield textwrap.fill(f"Shared options: {', '.join(f'`{flag}`' for flag in common)}.", 120)


def _option(option: Any) -> list[str]:
    is_argument = option.param_type_name == "argument"
    value = option.metavar or ("" if getattr(option, "is_flag", False) else option.name.upper())
    notes = [option.help or ""]
    if option.required and not is_argument:
        notes.append("Required.")
    elif option.default not in (None, "") and option.default is not False:
        notes.append(f"Default: `{option.default}`.")
    if option.envvar:
        notes.append(f"Variable: `{option.envvar}`.")
    return [f"`{value if is_argument else f'{option.opts[0]} {value}'.strip()}`", " ".join(notes)]


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Without the columns that are empty."""
    kept = [place for place in range(len(headings)) if any(row[place] for row in rows)]
    lines = [headings, ["---"] * len(headings), *rows] if rows else []
    cells = ([" ".join(line[place].replace("|", r"\|").split()) for place in kept] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
