"""The peer-review commands that follow the partition: adjusting scores, and measuring what that is worth."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

import milp_mech as mm
from milp_mech.cli.options import FILE, Outputs, output_options, set_option
from milp_mech.settings import DEFAULT_TIME_LIMIT


def _parse_columns(
    _context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, str]:
    columns = {}
    for pair in pairs:
        role, _, name = map(str.strip, pair.partition("="))
        if not name:
            raise click.BadParameter(f"{pair!r} is not COLUMN=NAME")
        columns[role] = name
    return columns


_column_option = click.option(
    "--column", "columns", multiple=True, metavar="COLUMN=NAME", callback=_parse_columns,
    help="Your tables' name for a column, such as item=paper_id.",
)  # fmt: skip


@click.command()
@click.argument("blocks", type=FILE)
@click.option("--scores", type=FILE, required=True, help="item, score: one row a review, or one row a paper.")
@click.option(
    "--rankings", type=FILE, required=True, help="owner, item, rank (1 is best); or owner, better, worse."
)
@click.option("--weights", type=FILE, help="owner, weight.  [default: equal]")
@_column_option
@output_options
def calibrate(
    blocks: Path, scores: Path, rankings: Path, weights: Path | None, columns: dict[str, str], **where: Any
) -> None:
    """Adjust review scores to the authors' own rankings.

    BLOCKS is the .csv or .json file that `solve --output` wrote for a partition instance.
    """
    outputs = Outputs(**where)
    outputs.check(tuple(filter(None, (blocks, scores, rankings, weights))))
    outputs.deliver(mm.calibrate(blocks, scores, rankings, weights, columns=columns))


@click.command()
@click.argument("instance")
@click.option("--scores", type=FILE, help="The review scores: item, score.  [default: generated]")
@click.option(
    "--sigma", "sigmas", type=float, multiple=True, default=(0.5, 1, 2, 3), show_default=True,
    help="The spread of the true scores around the reviews. Repeat it for several.",
)  # fmt: skip
@click.option("--trials", default=20, show_default=True, help="Draws of the true scores for each sigma.")
@click.option("--top", default=0.3, show_default=True, help="The share of papers that is accepted.")
@click.option("--response", default=1.0, show_default=True, help="The chance that an owner sends a ranking.")
@click.option("--seed", default=0, show_default=True)
@click.option(
    "--time-limit", default=DEFAULT_TIME_LIMIT, show_default=True, help="For the partition, in seconds."
)
@_column_option
@set_option
@output_options
def simulate(instance: str, scores: Path | None, overrides: dict[str, Any], **options: Any) -> None:
    """Measure how far rankings improve review scores.

    Gives the squared error and the precision of raw scores, and of scores adjusted on the greedy and on
    the optimal blocks of a partition INSTANCE, under simulated true scores.
    """
    loaded = mm.load(instance, overrides)
    outputs = Outputs(**{field.name: options.pop(field.name) for field in fields(Outputs)})
    outputs.check((*loaded.inputs, *filter(None, [scores])))
    outputs.deliver(mm.simulate(loaded, scores, **options))
