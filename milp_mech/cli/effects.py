"""The commands about actions: what a rule alone makes agents do, and learning what the actions do."""

from pathlib import Path
from typing import Any

import click

import milp_mech as mm
from milp_mech.cli.options import (
    FILE,
    Outputs,
    output_options,
    prepare,
    seed_option,
    set_option,
    time_limit_option,
)
from milp_mech.core.errors import InputError

_uncertainty_option = click.option(
    "--uncertainty", default=1.5, show_default=True,
    help="The factor by which each action's effect on the score may differ from the guess.",
)  # fmt: skip
_guess_option = click.option("--guess", help="The instance to plan the rounds from.  [default: INSTANCE]")


@click.command()
@click.argument("instance")
@time_limit_option("For choosing the rule, in seconds.")
@set_option
@output_options
def inspect(instance: str, time_limit: float, **options: Any) -> None:
    """Show what a rule alone can make agents do."""
    loaded, outputs = prepare(instance, options)
    outputs.deliver(mm.inspect(loaded, time_limit=time_limit))


@click.group()
def learn() -> None:
    """Learn the effects of actions from rounds of discounts."""


@learn.command()
@click.argument("instance")
@_uncertainty_option
@set_option
@output_options
def plan(instance: str, uncertainty: float, **options: Any) -> None:
    """Plan the rounds, from the guesses in INSTANCE."""
    loaded, outputs = prepare(instance, options)
    outputs.deliver(mm.plan_rounds(loaded, uncertainty))


@learn.command()
@click.argument("instance")
@click.argument("table", type=FILE)
@click.option("--size", default=1000, show_default=True, help="Agents in each round.")
@_guess_option
@_uncertainty_option
@seed_option
@set_option
def simulate(instance: str, table: Path, size: int, seed: int, **options: Any) -> None:
    """Write a .csv TABLE of observations, with INSTANCE as the truth."""
    from milp_mech.tables import write_csv

    if table.suffix.lower() != ".csv":
        raise InputError(f"{table}: the table must end in .csv")
    truth = mm.load(instance, options["overrides"])
    rounds = mm.plan_rounds(options["guess"] or truth, options["uncertainty"])
    Outputs(output=table).check((*truth.inputs, *rounds.inputs))
    frame = mm.simulate_rounds(truth, size, plan=rounds, seed=seed)
    write_csv(frame, table)
    click.echo(f"Wrote {len(frame):,} rows to {table}: {size:,} agents in each round.")


@learn.command()
@click.argument("instance")
@click.argument("table", type=FILE)
@set_option
@output_options
def estimate(instance: str, table: Path, **options: Any) -> None:
    """Estimate quality and effects from a TABLE of observations."""
    loaded, outputs = prepare(instance, options, table)
    outputs.deliver(mm.estimate_effects(loaded, table))


@learn.command()
@click.argument("instance")
@click.option(
    "--size", "sizes", multiple=True, default=(100, 400, 1600, 6400), show_default=True,
    help="Agents in each round. Repeat it for several.",
)  # fmt: skip
@click.option("--trials", default=50, show_default=True, help="Simulations at each size.")
@_guess_option
@_uncertainty_option
@seed_option
@set_option
@output_options
def study(instance: str, guess: str | None, uncertainty: float, **options: Any) -> None:
    """Show how the errors fall with the size of the rounds."""
    truth = mm.load(instance, options.pop("overrides"))
    outputs = Outputs.taken_from(options)
    rounds = mm.plan_rounds(guess or truth, uncertainty)
    outputs.check((*truth.inputs, *rounds.inputs))
    outputs.deliver(mm.study_rounds(truth, plan=rounds, **options))
