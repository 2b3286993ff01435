"""The restricted master LP: the designer's rows over mixtures of columns. Its duals are prices."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from milp_mech.core.errors import SolverError
from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import LP_FEASIBILITY, LP_TIGHT
from milp_mech.core.types import Floats, Indices
from milp_mech.search import highs
from milp_mech.search.program import Program
from milp_mech.subsidy.proof.bounding import AnyBlock
from milp_mech.subsidy.proof.goal import Goal, Key

# Figures may be bought at this price, so that the LP is feasible before it has the right columns.
PENALTY = 1e5
_MOST_RAISED = 1e3  # any more would drown the LP's other costs
TIGHT: dict[str, Any] = {
    "primal_feasibility_tolerance": LP_TIGHT,
    "dual_feasibility_tolerance": LP_TIGHT,
    "presolve": "off",
}

# Enough of the objective's size to set a price, where the gap is too small to.
_FAINTEST = 1e-8

# The least and the most of the figures that were branched on.
Ranges = Mapping[Key, tuple[float, float]]


class Mixture(NamedTuple):
    value: float
    prices: list[Floats]  # for each block's figures
    rest: float  # this, plus the most that each block is worth at its prices, bounds the objective
    weights: list[Floats]  # of each block's columns


class _BlockPlace(NamedTuple):
    """Where one block is in the LP."""

    linking_rows: Indices
    convexity_row: int
    weights: slice


class Master:
    def __init__(self, goal: Goal, blocks: Sequence[AnyBlock], gap: float) -> None:
        linked = goal.rows()
        model = linked.model
        # While the LP can close every gap, nothing has a price. A faint reward for unspent budget then shows
        # which cells matter. It is never negative, so the bound still holds.
        self.guide = (
            max(gap / 10, _FAINTEST * goal.size) if goal.sign < 0 and goal.least_first is None else 0.0
        )
        if self.guide:
            surplus = (model.scenario[0] if goal.instance.scenarios else model).surplus
            model.objective.expr -= self.guide / goal.scales.money * (surplus + goal.instance.design.funds)
        self.size, self.keys, self.gap = goal.size, list(linked.link), gap
        # Where welfare is sought, a unit of money figures can buy many rewards' worth of it.
        self.penalty = (
            PENALTY * self.size * min(max(goal.scales.money / goal.scales.welfare, 1.0), _MOST_RAISED)
        )
        self.designer, _ = goal.compile(linked)
        self.linked = [np.array([self.keys.index(key) for key in block.keys]) for block in blocks]

    def is_guided(self, mixture: Mixture) -> bool:
        """Whether the faint reward alone sets the prices."""
        return max(np.abs(prices).max() for prices in mixture.prices) < 100 * self.guide

    def solve(self, columns: Sequence[Floats], ranges: Ranges) -> Mixture | None:
        """`columns` has some figures for each block, one row each. None if the designer's rows conflict."""
        program, places = self._program(columns, ranges)
        try:
            answer = highs.solve_program(program, Clock(), size=self.size, **TIGHT)
        except SolverError:
            answer = highs.solve_program(
                program, Clock(), size=self.size, dual_feasibility_tolerance=LP_FEASIBILITY
            )
        if answer.values is None or answer.duals is None or answer.objective is None:
            return None
        return Mixture(
            value=answer.objective,
            prices=[answer.duals[place.linking_rows] for place in places],
            rest=answer.objective - sum(answer.duals[place.convexity_row] for place in places),
            weights=[answer.values[place.weights] for place in places],
        )

    def _program(self, columns: Sequence[Floats], ranges: Ranges) -> tuple[Program, list[_BlockPlace]]:
        """For each block, add to the designer's rows:

        linking     figure - weights @ columns - bought + sold = 0
        convexity   the weights sum to 1
        """
        base = self.designer
        lower, upper = base.lower.copy(), base.upper.copy()
        for key, (least, most) in ranges.items():
            lower[self.keys.index(key)], upper[self.keys.index(key)] = least, most
        entries, costs, places = [(base.rows, base.columns, base.values)], [base.cost], []
        row, column = len(base.row_lower), len(base.cost)
        for linked, figures in zip(self.linked, columns, strict=True):
            count, width = figures.shape
            place = _BlockPlace(row + np.arange(width), row + width, slice(column, column + count))
            eye = np.eye(width + 1, width)
            matrix = np.hstack([np.vstack([-figures.T, np.ones(count)]), -eye, eye])
            at_row, at_column = np.nonzero(matrix)
            entries.append((place.linking_rows, linked, np.ones(width)))
            entries.append((row + at_row, column + at_column, matrix[at_row, at_column]))
            costs += [np.zeros(count), np.full(2 * width, -self.penalty)]
            places.append(place)
            row, column = row + width + 1, column + count + 2 * width
        sums = np.isin(np.arange(len(base.row_lower), row), [place.convexity_row for place in places]) * 1.0
        rows, columns_used, values = map(np.concatenate, zip(*entries, strict=True))
        added = column - len(lower)
        program = replace(
            base,
            cost=np.concatenate(costs),
            lower=np.append(lower, np.zeros(added)),
            upper=np.append(upper, np.full(added, np.inf)),
            integer=np.zeros(column, dtype=bool),
            rows=rows,
            columns=columns_used,
            values=values,
            row_lower=np.append(base.row_lower, sums),
            row_upper=np.append(base.row_upper, sums),
        )
        return program, places
