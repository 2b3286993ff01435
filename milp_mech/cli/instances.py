"""The commands that read instances without solving them."""

from pathlib import Path
from typing import Any

import click

import milp_mech as mm
from milp_mech.cli.options import FILE, Reports, formulation_option, report_options, set_option


@click.command()
@click.argument("instance")
@click.argument("result", type=FILE)
@set_option
@report_options
def evaluate(instance: str, result: Path, overrides: dict[str, Any], **where: Any) -> None:
    """Score the solution in RESULT, without a solver."""
    loaded, outputs = mm.load(instance, overrides), Reports(**where)
    outputs.check((*loaded.inputs, result))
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
def examples(name: str | None) -> None:
    """List the bundled instances, or print one to start from."""
    from milp_mech.core.files import read_text
    from milp_mech.core.source import bundled, locate
    from milp_mech.core.text import Table, render

    if name is not None:
        click.echo(read_text(bundled().get(name) or locate(name)), nl=False)
        return
    rows = [(name, read_text(path).partition("\n")[0].removeprefix("# ")) for name, path in bundled().items()]
    click.echo(render([Table(("name", "what it shows"), rows)]))
