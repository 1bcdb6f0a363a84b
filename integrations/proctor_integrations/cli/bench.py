"""`proctor bench`: one subcommand for each suite. The benchmarks are imported only when one runs."""

import typer

app = typer.Typer(help="Measure Proctor, the baselines or your own memory, offline.", no_args_is_help=True)
