"""The commands that solve, score, export and list instances."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

import milp_mech as mm
from milp_mech.cli.options import (
    FILE,
    Outputs,
    formulation_option,
    holdout_options,
    people_option,
    prepare,
    report_options,
    set_option,
    solver_options,
    status_line,
    study_options,
    uncertainty_option,
)
from milp_mech.cli.studies import run_study
from milp_mech.core.errors import InputError

_STUDY = {"methods": "--method", "jobs": "--jobs", "scheduler": "--scheduler", "checkpoint": "--checkpoint"}


@click.command()
@click.argument("instance")
@set_option
@uncertainty_option
@solver_options
@holdout_options
@report_options
@people_option
def solve(instance: str, **options: Any) -> None:
    """Find the optimum and prove it."""
    split = _split(options)
    _answer(partial(mm.holdout, **split) if split else mm.solve, instance, options)


@click.command()
@click.argument("instances", nargs=-1, required=True, metavar="INSTANCE...")
@set_option
@uncertainty_option
@solver_options
@holdout_options
@study_options
@report_options
@people_option
def compare(instances: tuple[str, ...], **options: Any) -> None:
    """Set the optimum beside each heuristic.

    With several instances, give each method's mean and worst share of the optimum.
    """
    split = _split(options)
    if len(instances) > 1:
        if split or options["people"]:
            raise InputError(f"{'--holdout' if split else '--people'}: for one instance, not several")
        from milp_mech.studies.benchmarking import load_all

        loaded = load_all(instances, options.pop("overrides"))
        inputs = tuple(path for instance in loaded for path in instance.inputs)
        run_study(partial(mm.benchmark, loaded), "compare", inputs, Outputs.taken_from(options), options)
        return
    if unused := [flag for name, flag in _STUDY.items() if options.pop(name) not in (None, ())]:
        raise InputError(f"{', '.join(unused)}: for several instances, not one")
    find = partial(mm.holdout, methods={}, **split) if split else mm.compare
    _answer(find, instances[0], options)


@click.command()
@click.argument("instance")
@click.argument("result", type=FILE)
@set_option
@uncertainty_option
@report_options
@people_option
def evaluate(instance: str, result: Path, **options: Any) -> None:
    """Score the solution in RESULT, without a solver."""
    loaded, outputs = prepare(instance, options, result)
    outputs.deliver(mm.evaluate(loaded, result))


@click.command()
@click.argument("instance")
@click.argument("file", type=FILE)
@set_option
@formulation_option
def export(instance: str, file: Path, overrides: dict[str, Any], formulation: str | None) -> None:
    """Write the model as an .lp or .mps FILE."""
    mm.export(mm.load(instance, overrides), file, formulation)


@click.command()
@click.argument("name", required=False)
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
def examples(name: str | None, folder: Path | None) -> None:
    """List the bundled instances, print one, or copy it and its table into FOLDER."""
    from milp_mech.core import examples
    from milp_mech.core.text import TextTable, render

    if name is None:
        click.echo(render([TextTable(("name", "what it shows"), list(examples.titles().items()))]))
    elif folder is None:
        click.echo(examples.text_of(name), nl=False)
    else:
        click.echo(f"Wrote {' and '.join(map(str, examples.copy(name, folder)))}.")


def _split(options: dict[str, Any]) -> dict[str, Any]:
    """Take out the values of `holdout_options`."""
    taken = {name: options.pop(name) for name in ("share", "seed", "resamples")}
    given = {name: value for name, value in taken.items() if value is not None}
    if given and "share" not in given:
        raise InputError(f"--{next(iter(given))}: needs --holdout")
    if given and options["people"]:
        raise InputError(
            "--people: not with --holdout; save the result with --output, and give it to evaluate"
        )
    return given


def _answer(find: Callable[..., object], instance: str, options: dict[str, Any]) -> None:
    loaded, outputs = prepare(instance, options)
    with progress_line() as progress:
        answer = find(loaded, progress=progress, **options)
    outputs.deliver(answer)


@contextmanager
def progress_line() -> Iterator[Callable[[float | None, float | None], None]]:
    """Show the best objective and the bound."""
    from milp_mech.core.text import show

    with status_line() as write:
        yield lambda objective, bound: write(f"best {show(objective, 7)}, bound {show(bound, 7)}")
