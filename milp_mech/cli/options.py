"""Options and output that the subcommands share."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click

import milp_mech as mm
from milp_mech.core.errors import InputError
from milp_mech.core.settings import DEFAULT_TIME_LIMIT

if TYPE_CHECKING:
    from milp_mech.core.instance import Instance

Decorator = Callable[[Any], Any]
FILE = click.Path(path_type=Path)
PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_UNCERTAINTY = "uncertainty.costs"


def _together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def split_pairs(pairs: tuple[str, ...], form: str, *, may_be_empty: bool = True) -> Iterator[tuple[str, str]]:
    """The two sides of each KEY=VALUE. `form` is how the option's help writes them."""
    for pair in pairs:
        key, equals, value = map(str.strip, pair.partition("="))
        if not (equals and (value or may_be_empty)):
            raise click.BadParameter(f"{pair!r} is not {form}")
        yield key, value


def _parse_overrides(context: click.Context, _option: object, pairs: tuple[str, ...]) -> dict[str, object]:
    from milp_mech.core.source import parse_value

    share = context.meta.get(_UNCERTAINTY)
    overrides = {key: parse_value(value) for key, value in split_pairs(pairs, "KEY=VALUE")}
    return overrides if share is None else overrides | {_UNCERTAINTY: share}


def time_limit_option(text: str, default: float = DEFAULT_TIME_LIMIT) -> Decorator:
    return click.option("--time-limit", default=default, show_default=True, help=text)


seed_option = click.option("--seed", default=0, show_default=True)
set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", callback=_parse_overrides,
    help="Change a dotted key of the instance, such as rule.threshold=0.5. A * stands for every name.",
)  # fmt: skip
# It is eager, so that it can join the overrides of `set_option`.
uncertainty_option = click.option(
    "--uncertainty", type=float, metavar="SHARE", is_eager=True, expose_value=False,
    callback=lambda context, _, share: context.meta.update({_UNCERTAINTY: share}),
    help="Let each cost of a subsidy be off by this share, such as 0.05, and go by the worst case.",
)  # fmt: skip
formulation_option = click.option("--formulation", help="The model to use; see models/README.md.")
solver_options = _together(
    click.option(
        "--gap",
        type=float,
        help="The gap that counts as optimal.  "
        "[default: for a subsidy, 1e-5 of its gain; by person, 1e-3, or exact on steps]",
    ),
    time_limit_option("In seconds."),
    formulation_option,
)
output_options = _together(
    click.option("--json", "as_json", is_flag=True, help="Print only JSON."),
    click.option("--output", type=FILE, help="Save the answer (.json), or its table (.csv)."),
    click.option("--plot", type=FILE, help="Save a picture (.png, .svg or .pdf)."),
)
report_options = _together(
    output_options,
    click.option("--report", type=FILE, help="Save a self-contained page (.html)."),
    click.option("--show-people", is_flag=True, help="Let the page hold people's names and rows."),
)
people_option = click.option(
    "--people", type=FILE, help="Save one row a person, with the offer and without (.csv)."
)
holdout_options = _together(
    click.option(
        "--holdout", "share", type=float, metavar="SHARE", is_flag=False, flag_value=0.3,
        help="Design without this share of a population's rows, and score on them.  [0.3 if left out]",
    ),
    click.option("--seed", type=int, help="Of the rows held out.  [default: 0]"),
    click.option("--resamples", type=int, help="For the held-out intervals.  [default: 500]"),
)  # fmt: skip
jobs_option = click.option("--jobs", type=int, help="How many processes to use.  [default: one a core]")
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this dask.distributed cluster instead."
)
study_options = _together(
    click.option(
        "--method", "methods", multiple=True, metavar="NAME",
        help="Run only this heuristic, or only `optimal`. Repeat it for several.  [default: all]",
    ),
    jobs_option,
    scheduler_option,
    click.option(
        "--checkpoint", type=FILE,
        help="Keep each answer here, and resume from it.  [default: a file that lasts until all have ended]",
    ),
)  # fmt: skip


@dataclass(frozen=True)
class Outputs:
    """Where an answer goes: the values of `output_options` or `report_options`."""

    as_json: bool = False
    output: Path | None = None
    plot: Path | None = None
    report: Path | None = None
    show_people: bool = False
    people: Path | None = None

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Self:
        return cls(**{field.name: options.pop(field.name) for field in fields(cls) if field.name in options})

    @property
    def paths(self) -> list[Path]:
        return [value for value in vars(self).values() if isinstance(value, Path)]

    def check(self, inputs: tuple[Path, ...]) -> None:
        """Refuse bad paths before the solve, not after it."""
        from milp_mech.core.files import CSV, JSON, check_output

        for path in self.paths:
            check_output(path, inputs, JSON + CSV if path is self.output else CSV * (path is self.people))
        if len({path.resolve() for path in self.paths}) < len(self.paths):
            raise InputError("each output needs a file of its own")
        if self.plot is not None and self.plot.suffix.lower() not in PLOT_SUFFIXES:
            raise InputError(f"{self.plot}: a plot must end in {', '.join(PLOT_SUFFIXES)}")
        if self.report is not None and self.report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{self.report}: a report must end in .html")
        if self.show_people and self.report is None:
            raise InputError("--show-people: needs --report")

    def deliver(self, answer: Any, **picture: object) -> None:
        if self.output is not None and self.output.suffix.lower() == ".csv":
            from milp_mech.tables import write_csv

            write_csv(answer.to_frame(), self.output)
        elif self.output is not None:
            answer.to_json(self.output)
        try:
            click.echo(answer.to_json() if self.as_json else str(answer))
        finally:  # a reader that stops early, such as `head`, costs no file
            if self.report is not None:
                self._save_report(answer, picture)
            if self.plot is not None:
                answer.plot(self.plot, **picture)
            if self.people is not None:
                from milp_mech.tables import write_csv

                write_csv(answer.people(), self.people, marked=True)

    def _save_report(self, answer: Any, picture: dict[str, object]) -> None:
        from milp_mech.core.provenance import typed

        given = click.get_current_context().params
        settings = typed(**{name: given.get(name) for name in ("gap", "time_limit", "formulation")})
        shown = answer if self.show_people else answer.anonymous()
        figures = [shown.plot(**picture)] if any(picture.values()) else None
        answer.to_html(self.report, figures=figures, options=settings, show_people=self.show_people)


def prepare(instance: str, options: dict[str, Any], *inputs: Path | None) -> tuple[Instance, Outputs]:
    """Take the overrides and the outputs from `options`. No output may replace the instance or `inputs`."""
    loaded = mm.load(instance, options.pop("overrides"))
    outputs = Outputs.taken_from(options)
    outputs.check((*loaded.inputs, *filter(None, inputs)))
    if outputs.people is not None:
        from milp_mech.families import family_of

        family_of(loaded.problem).check_people(loaded)
    return loaded, outputs


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """A line of standard error that is written over, on a terminal only."""

    def write(text: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r\x1b[K{text}", err=True, nl=False)

    try:
        yield write
    finally:
        write("")
