"""The command that redoes the paper's experiments."""

import sys
from pathlib import Path
from typing import Any

import click

from milp_mech.cli.options import jobs_option, scheduler_option, status_line


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--points", type=click.IntRange(2, 1000), default=20, show_default=True,
    help="Thresholds in Figures 11 to 14. Figure 10 has five times as many.",
)  # fmt: skip
@click.option("--time-limit", default=20.0, show_default=True, help="For each point, in seconds.")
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
    sweeps, options["checkpoint"] = {}, folder / "points.checkpoint"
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
    lines: dict[tuple[int, str], list[str]] = {}
    for own in found:
        heading = [f"Figure {own.figure}. {own.claim}."]
        lines.setdefault(own[:2], heading).append(f"- {own.mechanism or 'Measured'}: {own.measured}.")
    proofs = "\n".join(f"{name}: {sweep.account('points')}" for name, sweep in sweeps.items())
    click.echo(render([*map("\n".join, lines.values()), proofs]))
    sys.exit(0 if all(sweep.run.complete for sweep in sweeps.values()) else 1)
