"""The commands that find optima."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

import milp_mech as mm
from milp_mech.cli.options import (
    Reports,
    holdout_options,
    progress_line,
    report_options,
    set_option,
    solver_options,
    study_options,
)
from milp_mech.cli.studies import run_study
from milp_mech.core.errors import InputError

_STUDY = {"methods": "--method", "jobs": "--jobs", "scheduler": "--scheduler", "checkpoint": "--checkpoint"}


@click.command()
@click.argument("instance")
@set_option
@solver_options
@holdout_options
@report_options
def solve(instance: str, overrides: dict[str, Any], **options: Any) -> None:
    """Find the optimum and prove it."""
    split = _split(options)
    _answer(partial(mm.holdout, **split) if split else mm.solve, instance, overrides, options)


@click.command()
@click.argument("instances", nargs=-1, required=True, metavar="INSTANCE...")
@set_option
@solver_options
@holdout_options
@study_options
@report_options
def compare(instances: tuple[str, ...], overrides: dict[str, Any], **options: Any) -> None:
    """Set the optimum beside each heuristic.

    With several instances, give each method's mean and worst share of the optimum.
    """
    split = _split(options)
    if len(instances) > 1:
        if split:
            raise InputError("--holdout: for one instance, not several")
        from milp_mech.studies.benchmarking import load_all

        loaded, outputs = load_all(instances, overrides), Reports.taken_from(options)
        inputs = tuple(path for own in loaded for path in own.inputs)
        run_study(partial(mm.benchmark, loaded), "compare", inputs, outputs, options)
        return
    if unused := [flag for name, flag in _STUDY.items() if options.pop(name) not in (None, ())]:
        raise InputError(f"{', '.join(unused)}: for several instances, not one")
    find = partial(mm.holdout, methods={}, **split) if split else mm.compare
    _answer(find, instances[0], overrides, options)


def _split(options: dict[str, Any]) -> dict[str, Any]:
    """Take out the values of `holdout_options`."""
    taken = {
        "share": options.pop("holdout"),
        "seed": options.pop("seed"),
        "resamples": options.pop("resamples"),
    }
    given = {name: value for name, value in taken.items() if value is not None}
    if given and "share" not in given:
        raise InputError(f"--{next(iter(given))}: needs --holdout")
    return given


def _answer(
    find: Callable[..., Any], instance: str, overrides: dict[str, Any], options: dict[str, Any]
) -> None:
    loaded, outputs = mm.load(instance, overrides), Reports.taken_from(options)
    outputs.check(loaded.inputs)
    with progress_line() as progress:
        answer = find(loaded, progress=progress, **options)
    outputs.deliver(answer)
