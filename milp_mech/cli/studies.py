"""The commands that solve many instances."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import milp_mech as mm
from milp_mech.cli.options import (
    FILE,
    Outputs,
    jobs_option,
    report_options,
    scheduler_option,
    set_option,
    solver_options,
    split_pairs,
    status_line,
    study_options,
    time_limit_option,
    uncertainty_option,
)
from milp_mech.core.errors import InputError

if TYPE_CHECKING:
    from milp_mech.studies.study import Study


def _parse_keys(_context: object, _option: object, pairs: tuple[str, ...]) -> dict[str, str]:
    vary = {}
    for key, values in split_pairs(pairs, "KEY=START:STOP:COUNT or KEY=A,B,C"):
        if key in vary:
            raise click.BadParameter(f"{key} is given twice")
        vary[key] = values
    return vary


@click.command()
@click.argument("instance")
@click.option(
    "--vary", multiple=True, required=True, metavar="KEY=VALUES", callback=_parse_keys,
    help="A dotted key, with START:STOP:COUNT or a list A,B,C. Give one or two.",
)  # fmt: skip
@click.option("--solution", type=FILE, help="Score this result at each point, instead of solving.")
@set_option
@uncertainty_option
@solver_options
@study_options
@click.option("--details", is_flag=True, help="Add every figure of each result to the saved table.")
@click.option("--seconds", is_flag=True, help="Add each method's time to the saved table.")
@report_options
@click.option("--plot-y", multiple=True, metavar="COLUMN", help="Plot this column. Repeat it for several.")
@click.option("--plot-x", metavar="COLUMN", help="Plot against this column, for a frontier.")
def sweep(instance: str, plot_y: tuple[str, ...], plot_x: str | None, **options: Any) -> None:
    """Solve at each value of one or two keys.

    The time limit is for each point. After an interruption, the same command resumes.

    \b
    milp-mech sweep fico --vary rule.threshold=0.2:0.8:13 --output sweep.csv
    """
    loaded = mm.load(instance, options.pop("overrides"))
    outputs = Outputs.taken_from(options)
    if (plot_x or plot_y) and not (outputs.plot or outputs.report):
        raise InputError("--plot-x and --plot-y: need --plot or --report")
    from milp_mech.studies.sweeping import input_files

    inputs = input_files(loaded, options["vary"], options["solution"])
    run_study(partial(mm.sweep, loaded), loaded.name, inputs, outputs, options, x=plot_x, y=plot_y)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--points", type=click.IntRange(2, 1000), default=20, show_default=True,
    help="Thresholds in Figures 11 to 14. Figure 10 has five times as many.",
)  # fmt: skip
@time_limit_option("For each point, in seconds.", 20.0)
@jobs_option
@scheduler_option
def paper(folder: Path, points: int, **options: Any) -> None:
    """Redraw the subsidy paper's Figures 8 to 14, and test its claims.

    FOLDER gets the figures, the table behind each, and claims.csv. Solved points are kept there, so the same
    command resumes.
    """
    from pandas import DataFrame

    from milp_mech.core.plotting import save_figure
    from milp_mech.core.text import render
    from milp_mech.studies.paper.claims import claims
    from milp_mech.studies.paper.experiments import Experiments, run_sweeps
    from milp_mech.studies.paper.pictures import figures
    from milp_mech.studies.point import NOT_RUN
    from milp_mech.tables import write_csv

    folder.mkdir(parents=True, exist_ok=True)
    options["checkpoint"] = folder / "points.checkpoint"
    sweeps = {}
    with status_line() as write:
        for name, sweep in run_sweeps(points, lambda *state: write("{}: {} of {}".format(*state)), **options):
            if sweep.run.count(NOT_RUN):
                click.echo("Interrupted. Run the same command to resume.", err=True)
                sys.exit(1)
            sweep.to_csv(folder / f"{name}.csv")
            sweeps[name] = sweep
    experiments = Experiments(sweeps)
    for number, figure in figures(experiments):
        save_figure(figure, folder / f"figure-{number:02}.png")
    found = claims(experiments)
    write_csv(DataFrame(found), folder / "claims.csv")
    lines: dict[str, list[str]] = {}
    for claim in found:
        heading = f"Figure {claim.figure}. {claim.claim}."
        lines.setdefault(heading, [heading]).append(f"- {claim.mechanism or 'Measured'}: {claim.measured}.")
    proofs = "\n".join(f"{name}: {sweep.account('points')}" for name, sweep in sweeps.items())
    click.echo(render([*map("\n".join, lines.values()), proofs]))
    sys.exit(0 if all(sweep.run.complete for sweep in sweeps.values()) else 1)


def run_study(
    study: Callable[..., Study],
    name: str,
    inputs: tuple[Path, ...],
    outputs: Outputs,
    options: dict[str, Any],
    **picture: object,
) -> None:
    """Run with a checkpoint, which stays until every point has ended and every output is written."""
    from milp_mech.studies.checkpoint import Checkpoint
    from milp_mech.studies.point import NOT_RUN

    outputs.check(inputs)
    named = options.pop("checkpoint")
    checkpoint = named or _usual_checkpoint(name, outputs)
    if checkpoint is not None and checkpoint.resolve() in map(Path.resolve, outputs.paths):
        raise InputError(f"{checkpoint}: the checkpoint needs a file of its own")
    with status_line() as write:
        options["methods"] = options["methods"] or None
        answer = study(checkpoint=checkpoint, progress=_Countdown(write), **options)
    run = answer.run
    if run.resumed:
        click.echo(f"Resumed {run.resumed:,} of {len(run.points):,} from {checkpoint}.", err=True)
    if left := run.count(NOT_RUN):
        # A part of the table must not replace the whole one of an earlier run.
        click.echo(f"Interrupted with {left:,} to go. Run the same command to resume.", err=True)
        sys.exit(1)
    outputs.deliver(answer, **picture)
    if not run.complete:
        click.echo("error: some points failed. Run the same command to try only those again.", err=True)
        sys.exit(1)
    if named is None and checkpoint is not None:
        Checkpoint(checkpoint).discard([point.key for point in run.points])


def _usual_checkpoint(name: str, outputs: Outputs) -> Path | None:
    if outputs.paths:
        return Path(f"{outputs.paths[0]}.checkpoint")
    return Path(f"{name}.checkpoint") if os.access(".", os.W_OK) else None


class _Countdown:
    """Shows how many points have ended, and how long the rest should take."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._start = 0.0
        self._resumed: int | None = None  # the points that had ended at the first call

    def __call__(self, done: int, total: int) -> None:
        if self._resumed is None:
            self._start, self._resumed = time.monotonic(), done
        text = f"{done:,} of {total:,}"
        if done > self._resumed:
            pace = (time.monotonic() - self._start) / (done - self._resumed)
            text += f", about {pace * (total - done):,.0f} s left"
        self._write(text)
