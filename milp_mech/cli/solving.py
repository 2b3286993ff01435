"""The commands that find optima."""

from typing import Any

import click

import milp_mech as mm
from milp_mech.cli.options import Outputs, output_options, progress_line, set_option, solver_options


@click.command()
@click.argument("instance")
@set_option
@solver_options
@output_options
def solve(
    instance: str,
    overrides: dict[str, Any],
    gap: float | None,
    time_limit: float,
    formulation: str | None,
    **where: Any,
) -> None:
    """Find the optimum and prove it."""
    loaded, outputs = mm.load(instance, overrides), Outputs(**where)
    outputs.check(loaded.inputs)
    with progress_line() as progress:
        result = mm.solve(loaded, gap=gap, time_limit=time_limit, formulation=formulation, progress=progress)
    outputs.deliver(result)


@click.command()
@click.argument("instance")
@set_option
@solver_options
@output_options
def compare(
    instance: str,
    overrides: dict[str, Any],
    gap: float | None,
    time_limit: float,
    formulation: str | None,
    **where: Any,
) -> None:
    """Set the optimum beside each heuristic."""
    loaded, outputs = mm.load(instance, overrides), Outputs(**where)
    outputs.check(loaded.inputs)
    with progress_line() as progress:
        comparison = mm.compare(
            loaded, gap=gap, time_limit=time_limit, formulation=formulation, progress=progress
        )
    outputs.deliver(comparison)
