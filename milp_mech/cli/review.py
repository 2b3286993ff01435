"""The peer-review commands that follow the partition: asking, adjusting scores, and measuring their worth."""

from pathlib import Path
from typing import Any

import click

import milp_mech as mm
from milp_mech.cli.options import (
    FILE,
    Outputs,
    output_options,
    prepare,
    seed_option,
    set_option,
    split_pairs,
    time_limit_option,
)
from milp_mech.core.errors import InputError


def _parse_columns(_context: object, _option: object, pairs: tuple[str, ...]) -> dict[str, str]:
    return dict(split_pairs(pairs, "COLUMN=NAME", may_be_empty=False))


def _keep_outside(folder: Path, outputs: list[Path]) -> None:
    for output in outputs:
        if output.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{output}: would be read as a form; save it outside {folder}")


_column_option = click.option(
    "--column", "columns", multiple=True, metavar="COLUMN=NAME", callback=_parse_columns,
    help="Your tables' name for a column, such as item=paper_id.",
)  # fmt: skip
_encoding_option = click.option(
    "--encoding", help="The code page of tables that are not in UTF-8, such as cp1250."
)
_missing_option = click.option(
    "--missing",
    multiple=True,
    metavar="CODE",
    help="A code for no score or rank, such as -1. May be repeated.",
)
_INCOMPLETE = click.Choice(["pool", "keep"])


@click.command()
@click.argument("blocks", type=FILE)
@click.argument("folder", type=FILE)
@click.option("--output", type=FILE, help="Save the list of owners and their files (.csv).")
def forms(blocks: Path, folder: Path, output: Path | None) -> None:
    """Write a ranking form for each owner to ask.

    BLOCKS is the .csv or .json file that `solve --output` wrote for a partition instance. FOLDER must be new
    or empty. `calibrate --rankings FOLDER` reads the filled forms.
    """
    from milp_mech.core.files import CSV, check_output
    from milp_mech.review.wording import counted
    from milp_mech.tables import write_csv

    if output is not None:
        _keep_outside(folder, [output])
        check_output(output, [blocks], CSV)
    index = mm.write_forms(blocks, folder)
    if output is not None:
        write_csv(index, output, marked=True)
    click.echo(f"Wrote {counted(len(index), 'form')} to {folder}, one for each owner to ask.")


@click.command()
@click.argument("blocks", type=FILE)
@click.option("--scores", type=FILE, required=True, help="item, score: one row a review, or one row a paper.")
@click.option(
    "--rankings", type=FILE, required=True,
    help="A folder of filled forms, or a table: owner, ranking (12 > 7 = 3); owner, item, rank (1 is best); "
    "or owner, better, worse.",
)  # fmt: skip
@click.option("--weights", type=FILE, help="owner, weight.  [default: equal]")
@click.option(
    "--incomplete", type=_INCOMPLETE,
    help="Needed if an owner has not ranked a whole block. pool takes that answer as a tie of all its "
    "papers, so truth stays the best answer. keep leaves unranked papers their scores, so withholding pays.",
)  # fmt: skip
@_column_option
@_encoding_option
@_missing_option
@output_options
def calibrate(blocks: Path, scores: Path, rankings: Path, weights: Path | None, **options: Any) -> None:
    """Adjust review scores to the authors' own rankings.

    BLOCKS is the .csv or .json file that `solve --output` wrote for a partition instance.
    """
    from milp_mech.review.reading.sheets import files_of

    outputs = Outputs.taken_from(options)
    outputs.check(tuple(path for source in (blocks, scores, rankings, weights) for path in files_of(source)))
    _keep_outside(rankings, outputs.paths)
    outputs.deliver(mm.calibrate(blocks, scores, rankings, weights, **options))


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
@click.option(
    "--incomplete", type=_INCOMPLETE, default="keep", show_default=True,
    help="What becomes of the papers of an owner who sends none, as in `calibrate`.",
)  # fmt: skip
@seed_option
@time_limit_option("For the partition, in seconds.")
@_column_option
@_encoding_option
@_missing_option
@set_option
@output_options
def simulate(instance: str, scores: Path | None, **options: Any) -> None:
    """Measure how far rankings improve review scores.

    Gives the squared error and the precision of raw scores, and of scores adjusted on the greedy and on
    the optimal blocks of a partition INSTANCE, under simulated true scores.
    """
    loaded, outputs = prepare(instance, options, scores)
    outputs.deliver(mm.simulate(loaded, scores, **options))
