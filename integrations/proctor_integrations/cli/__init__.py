"""The `proctor` command.

A command is a function, listed below. It imports the library inside its body, so that `proctor --help` stays instant,
and prints through `output`. A parameter that is a dataclass stands for a group of options.
"""

import atexit
import gc
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup
from typer.main import get_group

from proctor_integrations.cli import adding, contents, costs, evaluate, options, output, questions, train, upkeep
from proctor_integrations.cli.stores import Builder, chosen_builder, without_services

COMMANDS = (
    *(adding.add, adding.add_history, questions.recall, questions.ask),
    *(contents.show, contents.find, contents.files, contents.read, contents.query),
    *(contents.pin, contents.unpin, contents.profile, contents.forget),
    *(costs.costs, costs.dashboard, evaluate.eval_),
    *(upkeep.jobs, upkeep.worker, upkeep.warm_up, upkeep.reindex, upkeep.check, upkeep.export, upkeep.import_),
    *(train.train, questions.mcp, questions.demo),
)


class _Benchmarks(TyperGroup):
    """Its commands live with the benchmarks, which stand above this package and load only when called."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        self.commands = get_group(import_module("proctor_benchmarks.commands").gather()).commands
        return super().parse_args(ctx, args)


app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in COMMANDS:
    app.command(command.__name__.rstrip("_").replace("_", "-"))(options.with_groups(command))
bench = typer.Typer(cls=_Benchmarks, no_args_is_help=True)
app.add_typer(bench, name="bench")


@bench.callback()
def _bench(context: typer.Context) -> None:
    """Measure Proctor, the baselines or your own memory, offline. `proctor bench --help` lists the benchmarks."""
    context.with_resource(without_services())


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        output.line(f"proctor {version('proctor-memory')}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
def _proctor(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Multimodal memory that answers from text first, and pays for pixels only when it must."""


def main(arguments: Sequence[str] | None = None, *, builder: Builder | None = None) -> None:
    """Run one command and exit: 0 on success, 1 on failure, 2 on wrong usage, 130 on Ctrl-C.

    `builder` is called in place of `Memory`, to give it parts that no option can name.
    """
    if arguments is None:  # the process is ours, and collecting cycles among the modules is a fifth of a short command
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    chosen_builder.set(builder)
    with output.reporting():
        app(arguments, prog_name="proctor")
