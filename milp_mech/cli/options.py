"""Options and output that the subcommands share."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from milp_mech.errors import InputError
from milp_mech.settings import DEFAULT_TIME_LIMIT

if TYPE_CHECKING:
    from milp_mech.api import Progress

Decorator = Callable[[Any], Any]
FILE = click.Path(path_type=Path)
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def _together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _parse_overrides(
    _context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, Any]:
    from milp_mech.source import parse_value

    overrides = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE")
        overrides[key.strip()] = parse_value(value.strip())
    return overrides


set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", callback=_parse_overrides,
    help="Change a dotted key of the instance, such as rule.threshold=0.5.",
)  # fmt: skip
formulation_option = click.option("--formulation", help="The model to use; see models/README.md.")
solver_options = _together(
    click.option(
        "--gap", type=float, help="The gap that counts as optimal.  [default: 1e-6; 1e-5 for several groups]"
    ),
    click.option(
        "--time-limit", type=float, default=DEFAULT_TIME_LIMIT, show_default=True, help="In seconds."
    ),
    formulation_option,
)
output_options = _together(
    click.option("--json", "as_json", is_flag=True, help="Print only JSON."),
    click.option("--output", type=FILE, help="Save the answer: JSON, or its table if FILE ends in .csv."),
    click.option("--plot", type=FILE, help="Save a picture (.png, .svg or .pdf)."),
)


@dataclass(frozen=True)
class Outputs:
    """Where an answer goes: the values of `output_options`."""

    as_json: bool = False
    output: Path | None = None
    plot: Path | None = None

    def check(self, inputs: tuple[Path, ...]) -> None:
        """Refuse bad paths before the solve, not after it."""
        from milp_mech.files import check_output

        paths = [path for path in (self.output, self.plot) if path is not None]
        for path in paths:
            check_output(path, inputs)
        if len({path.resolve() for path in paths}) < len(paths):
            raise InputError("each output needs a file of its own")
        if self.plot is not None and self.plot.suffix.lower() not in PLOT_SUFFIXES:
            raise InputError(f"{self.plot}: a plot must end in {', '.join(PLOT_SUFFIXES)}")

    def deliver(self, answer: Any) -> None:
        if self.output is not None and self.output.suffix.lower() == ".csv":
            from milp_mech.tables import write_csv

            write_csv(answer.to_frame(), self.output)
        elif self.output is not None:
            answer.to_json(self.output)
        click.echo(answer.to_json() if self.as_json else str(answer))
        if self.plot is not None:
            answer.plot(self.plot)


@contextmanager
def progress_line() -> Iterator[Progress]:
    """Show the best objective and the bound on standard error, on a terminal only."""
    from milp_mech.text import show

    def write(text: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r\x1b[K{text}", err=True, nl=False)

    try:
        yield lambda objective, bound: write(f"best {show(objective, 7)}, bound {show(bound, 7)}")
    finally:
        write("")
