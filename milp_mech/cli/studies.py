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
    Reports,
    report_options,
    set_option,
    solver_options,
    status_line,
    study_options,
)
from milp_mech.core.errors import InputError

if TYPE_CHECKING:
    from milp_mech.studies.study import Study


def _parse_keys(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    vary = {}
    for pair in pairs:
        key, equals, values = map(str.strip, pair.partition("="))
        if not equals:
            raise click.BadParameter(f"{pair!r} is not KEY=START:STOP:COUNT or KEY=A,B,C")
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
@solver_options
@study_options
@click.option("--details", is_flag=True, help="Add every figure of each result to the saved table.")
@click.option("--seconds", is_flag=True, help="Add each method's time to the saved table.")
@report_options
@click.option("--plot-y", multiple=True, metavar="COLUMN", help="Plot this column. Repeat it for several.")
@click.option("--plot-x", metavar="COLUMN", help="Plot against this column, for a frontier.")
def sweep(
    instance: str, overrides: dict[str, Any], plot_y: tuple[str, ...], plot_x: str | None, **options: Any
) -> None:
    """Solve at each value of one or two keys.

    The time limit is for each point. After an interruption, the same command resumes.

    \b
    milp-mech sweep fico --vary rule.threshold=0.2:0.8:13 --output sweep.csv
    """
    loaded, outputs = mm.load(instance, overrides), Reports.taken_from(options)
    if (plot_x or plot_y) and not (outputs.plot or outputs.report):
        raise InputError("--plot-x and --plot-y: need --plot or --report")
    from milp_mech.studies.sweeping import input_files

    inputs = input_files(loaded, options["vary"], options["solution"])
    run_study(partial(mm.sweep, loaded), loaded.name, inputs, outputs, options, x=plot_x, y=plot_y)


def run_study(
    study: Callable[..., Study],
    name: str,
    inputs: tuple[Path, ...],
    outputs: Reports,
    options: dict[str, Any],
    **picture: Any,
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
        answer = study(checkpoint=checkpoint, progress=_Counter(write), **options)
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


def _usual_checkpoint(name: str, outputs: Reports) -> Path | None:
    if outputs.paths:
        return Path(f"{outputs.paths[0]}.checkpoint")
    return Path(f"{name}.checkpoint") if os.access(".", os.W_OK) else None


class _Counter:
    """Shows how many points have ended, and how long the rest should take."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write, self._start, self._resumed = write, time.monotonic(), -1

    def __call__(self, done: int, total: int) -> None:
        if self._resumed < 0:
            self._start, self._resumed = time.monotonic(), done
        pace = (time.monotonic() - self._start) / max(done - self._resumed, 1)
        left = f", about {pace * (total - done):,.0f} s left" * (done > self._resumed)
        self._write(f"{done:,} of {total:,}{left}")
