"""Refit the bundled FICO instances: python instances/fit_fico.py DATA_FOLDER

DATA_FOLDER is code/creditscore/data of github.com/fairmlbook/fairmlbook.github.io.
"""

import argparse
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from milp_mech import InputError
from milp_mech.subsidy.discretize import thin
from milp_mech.tables import read_table

TOLERANCES = {"cdf": 0.004, "y": 0.001}  # the tabulated CDF is jagged at about this size
DIGITS = 4  # the tables give percentages to two places, so this rounds nothing
COLUMNS = {"white": "Non- Hispanic white", "black": "Black", "hispanic": "Hispanic", "asian": "Asian"}
CREDIT = f"""\
The curves are fitted to the TransRisk score distribution and repayment rate in the US Federal Reserve's
Report to the Congress on Credit Scoring (2007), as tabulated by Hardt, Price and Srebro (2016) in
github.com/fairmlbook/fairmlbook.github.io. At every score, each CDF is within {TOLERANCES["cdf"]}
of its table and each repayment rate within {TOLERANCES["y"]}. Scores are rescaled to [0, 1].
The actions, costs, payoffs and threshold are chosen, not measured. Written by
fit_fico.py."""
HEAD = 'problem = "classification"\nattributes = ["score"]\nquality = [1.0]\n'
ACTIONS = """\
[actions.study]
kind = "improvement"
effect = [1.0]

[actions.cheat]
kind = "gaming"
effect = [1.0]
"""
SQUARED = "[agents]\ncost_power = 2\n"
EFFICIENCY = '[design]\nobjective = "efficiency"\n'
MONEY = """\
[agents]
reward = 500

[payoffs]
true_positive = 400
false_positive = -2000
true_negative = 0
false_negative = 0
currency = "USD"
applicants = 30000
"""


@dataclass(frozen=True)
class Group:
    name: str
    curves: str
    study: float
    cheat: float
    share: float = 1


@dataclass(frozen=True)
class Example:
    title: str
    threshold: float
    groups: list[Group]
    tables: tuple[str, ...] = ()
    remark: str = ""


def examples(folder: Path) -> dict[str, Example]:
    totals = read_table(folder / "totals.csv", list(COLUMNS.values()))
    sizes = {name: totals.numbers(column)[0] for name, column in COLUMNS.items()}
    reading = (
        "After Section 7 of Jin, Zhang, Khalili, Naghizadeh and Liu; its quadratic cost is read as (c.a)^2."
    )
    return {
        "fico": Example(
            "Credit scores: a deep discount far outearns Algorithm 2", 0.6, [Group("white", "white", 4.5, 4)]
        ),
        "fico-money": Example(
            "In dollars: a default costs five times what a repaid loan earns",
            0.6,
            [Group("white", "white", 4000, 2000)],
            (MONEY,),
        ),
        "fico-groups": Example(
            "Four groups at their real sizes, and a third party that seeks gains",
            0.45,
            [Group(name, name, 6, 4, size) for name, size in sizes.items()],
            (EFFICIENCY,),
        ),
        "paper": Example(
            "The paper's setting: squared costs of 8 and 4",
            0.3,
            [Group("white", "white", 8, 4)],
            (SQUARED,),
            reading,
        ),
        "paper-scores": Example(
            "The paper's two groups whose scores differ",
            0.4,
            [Group("white", "white", 8, 4, 0.8), Group("hispanic", "hispanic", 8, 4, 0.2)],
            (SQUARED, EFFICIENCY),
            reading,
        ),
        "paper-costs": Example(
            "The paper's two groups whose costs differ",
            0.4,
            [Group("low-cost", "white", 8, 4, 0.8), Group("high-cost", "white", 10, 5, 0.2)],
            (SQUARED, EFFICIENCY),
            reading,
        ),
    }


def knots(path: Path, column: str, height: str) -> str:
    table = read_table(path, ["Score", column])
    x, y = table.numbers("Score", scale=0.01), table.numbers(column, scale=0.01)
    order = np.argsort(x)
    fit = thin(x[order], y[order] if height == "cdf" else 1 - y[order], TOLERANCES[height])
    return f"x = {as_list(fit.x)}\n{height} = {as_list(fit.y)}\n"


def as_list(values: np.ndarray) -> str:
    text = ", ".join(f"{round(value, DIGITS):g}" for value in values)
    return "[\n" + textwrap.fill(text, 100, initial_indent="    ", subsequent_indent="    ") + ",\n]"


def as_toml(example: Example, folder: Path) -> str:
    remarks = textwrap.fill(
        f"{example.remark} {CREDIT}".strip(), 100, initial_indent="# ", subsequent_indent="# "
    )
    parts = [
        f"# {example.title}\n#\n{remarks}\n{HEAD}",
        f"[rule]\nthreshold = {example.threshold}\n",
        *example.tables,
        ACTIONS,
    ]
    for group in example.groups:
        key, column = f"groups.{group.name}", COLUMNS[group.curves]
        parts += [
            f"[{key}]\nshare = {group.share:g}\ncosts = {{ study = {group.study}, cheat = {group.cheat} }}\n",
            f"[{key}.population]\n" + knots(folder / "transrisk_cdf_by_race_ssa.csv", column, "cdf"),
            f"[{key}.likelihood]\n" + knots(folder / "transrisk_performance_by_race_ssa.csv", column, "y"),
        ]
    return "\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds totals.csv and the transrisk tables")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent, help="where to write")
    arguments = parser.parse_args()
    try:
        texts = {name: as_toml(e, arguments.folder) for name, e in examples(arguments.folder).items()}
    except InputError as error:
        parser.error(str(error))
    for name, text in texts.items():
        (arguments.output / f"{name}.toml").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
