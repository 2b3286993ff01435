"""The `milp-mech` command. Subcommands import the library when they run, so `--help` is instant."""

import atexit
import gc
import io
import sys

import click

from milp_mech.cli.effects import inspect, learn
from milp_mech.cli.review import calibrate, forms, simulate
from milp_mech.cli.solving import compare, evaluate, examples, export, solve
from milp_mech.cli.studies import paper, sweep
from milp_mech.core.errors import InputError, SolverError

_ALL = [solve, compare, evaluate, sweep, export, examples, inspect, learn, paper, forms, calibrate, simulate]
# A last collection of every library's objects would add up to a quarter of a second to each command.
atexit.register(gc.freeze)


class _Commands(click.Group):
    """Turns the library's errors into messages and exit statuses."""

    def invoke(self, ctx: click.Context) -> object:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a name may lie outside the console's encoding
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo("\n".join(f"error: {problem}" for problem in error.problems), err=True)
            sys.exit(2)
        except BrokenPipeError:
            raise  # click ends quietly when the reader has gone
        except (SolverError, OSError) as error:
            click.echo(f"error: {error}", err=True)
            sys.exit(1)


@click.group(cls=_Commands, commands=_ALL, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="milp-mech")
def main() -> None:
    """Proved optimal mechanisms, beside the literature's heuristics.

    INSTANCE is a .toml or .json file, or a bundled name. Start with: milp-mech compare fico
    """
