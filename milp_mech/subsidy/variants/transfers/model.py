"""The best bonuses as a MILP. Money is counted in rewards.

    r[i, k]          the bonus at which type i likes target k as much as its unaided option, which is k = 0
    takes[i, k]      binary: type i goes for target k
    rent[i]          what type i gains from the mechanism
    level[m, k]      the bonus on target k in menu m; `bonus[m, k]` is the same in money

    choice[i]            sum_k takes[i, k] = 1
    ir[i]                rent[i] >= 0
    ic["target", i, k]   rent[i] >= level[k] - r[i, k]
    ic["taken", i, k]    rent[i] <= level[k] - r[i, k] if i takes k
    ic["type", i, j]     rent[i] >= rent[j] + sum_k (r[j, k] - r[i, k]) takes[j, k]: i does not envy j
    ic["edge", i, j]     rent[i] >= sum_k max(r[j, k] - r[i, k], 0) takes[j, k], which tightens the relaxation
    tie_break[i, k, j]   i does not take k while j takes a target that would need a tie to go the other way

The designer's rows (`bb`, its `ir`, the limits and the objective) are those of every subsidy model.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from pyomo.core import Binary, ConcreteModel, Constraint, ConstraintList, Expression, Var, quicksum
from pyomo.core.expr import InequalityExpression, NumericValue

from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.search.edits import seal
from milp_mech.subsidy.game.classification.game import Sums
from milp_mech.subsidy.models import designer
from milp_mech.subsidy.variants.transfers.instance import TransferInstance

# Rows between pairs of types make the relaxation strong, but their number grows with the square.
_MOST_PAIR_ENTRIES = 300_000


@dataclass(frozen=True, eq=False)
class TypeTable:
    """The types of all groups, one row each."""

    group: Indices
    menu: Indices
    reservation: Floats
    rank: Indices
    possible: Flags  # the options whose bonus the designer could afford
    most_rent: Floats
    paired: bool  # whether they are few enough for rows between pairs

    @classmethod
    def of(cls, instance: TransferInstance, *, least_bonuses: bool) -> "TypeTable":
        base, groups = instance.base, instance.options
        group = np.repeat(np.arange(len(groups)), [len(options.mass) for options in groups])
        mass = base.shares[group] * np.concatenate([options.mass for options in groups])
        reservation = np.vstack([options.reservation for options in groups])
        figures = (options.game.figures(options.means(0, 0), with_ratio=False) for options in groups)
        payoff = np.vstack([each.payoff for each in figures])
        gain = np.where(np.isfinite(reservation), payoff - payoff[:, :1], 0.0).max(axis=1)
        limit = np.inf if base.design.max_subsidy is None else base.design.max_subsidy
        affordable = min(mass @ gain + base.design.funds, limit) / base.reward / mass + TIE
        possible = reservation <= affordable[:, None]
        # The least bonuses that support any choices add up reservations along a chain of distinct targets.
        chain = np.where(possible, reservation, 0.0).max(axis=0).sum() + 1 if least_bonuses else np.inf
        rank = np.vstack([options.rank(base.ties) for options in groups])
        menu = group if base.design.offers == "per-group" else np.zeros_like(group)
        paired = np.square(np.bincount(menu)).sum() * reservation.shape[1] <= _MOST_PAIR_ENTRIES
        return cls(group, menu, reservation, rank, possible, np.minimum(affordable, chain), paired)

    def options(self, i: int) -> list[int]:
        return np.flatnonzero(self.possible[i]).tolist()

    def pairs(self) -> Iterator[tuple[int, int]]:
        """The pairs of types that face one menu, unless they are too many."""
        for menu in np.unique(self.menu) if self.paired else ():
            yield from combinations(np.flatnonzero(self.menu == menu).tolist(), 2)


def build(instance: TransferInstance, *, lean: bool = False) -> ConcreteModel:
    """A `lean` model leaves bonuses implicit, and `tie_break` rows to the search.

    It assumes the least bonuses for any choices, so it suits neither added rows nor a reward for rent.
    """
    types, count = TypeTable.of(instance, least_bonuses=lean), len(instance.targets) + 1
    baseline = [replace(figures, true_positive_rate=None) for figures in instance.baseline]
    model = designer.new_model(instance.base, baseline)
    model.types = types
    model.targets = {name: k for k, name in enumerate(instance.target_names, 1)}
    menus, everyone = range(types.menu.max() + 1), range(len(types.group))
    model.takes = Var([(i, k) for i in everyone for k in types.options(i)], domain=Binary)
    model.rent = Var(everyone, bounds=lambda _, i: (None, types.most_rent[i]))
    model.level = Var(menus, range(count), bounds=lambda _, m, k: (0, None if k else 0), initialize=0)
    model.bonus = Expression(
        menus, range(1, count), rule=lambda _, m, k: instance.base.reward * model.level[m, k]
    )
    model.choice = Constraint(
        everyone, rule=lambda _, i: quicksum(model.takes[i, k] for k in types.options(i)) == 1
    )
    for i in everyone:
        model.ir[i] = model.rent[i] >= 0
        if not (lean and types.paired):
            add_targets(model, types, i)
    for i, j in types.pairs():
        add_envy(model, types, i, j)
        add_envy(model, types, j, i)
        for k, row in () if lean else tie_breaks(model, types, i, j):
            model.tie_break[i, k, j] = row
    add_totals(model, instance, types)
    model.search_cuts = ConstraintList()
    return seal(model)


def add_targets(model: ConcreteModel, types: TypeTable, i: int) -> None:
    for k in np.flatnonzero(np.isfinite(types.reservation[i])).tolist():
        worth = model.level[types.menu[i], k] - types.reservation[i, k]
        if k:
            model.ic["target", i, k] = model.rent[i] >= worth
        if types.possible[i, k]:
            room = types.most_rent[i] + types.reservation[i, k]
            model.ic["taken", i, k] = model.rent[i] <= worth + room * (1 - model.takes[i, k])


def add_envy(model: ConcreteModel, types: TypeTable, i: int, j: int) -> None:
    theirs = types.options(j)
    edge = np.maximum(types.reservation[j, theirs] - types.reservation[i, theirs], -types.most_rent[j])
    terms = [(lead, lead * model.takes[j, k]) for k, lead in zip(theirs, edge.tolist(), strict=True)]
    model.ic["type", i, j] = model.rent[i] >= model.rent[j] + quicksum(term for _, term in terms)
    if edge.min() < 0 < edge.max():
        model.ic["edge", i, j] = model.rent[i] >= quicksum(term for lead, term in terms if lead > 0)


def tie_breaks(
    model: ConcreteModel, types: TypeTable, i: int, j: int, only: Collection[int] | None = None
) -> Iterator[tuple[int, InequalityExpression]]:
    """Two types that value two targets alike can part ways only if each one's tie goes its own way."""
    both = np.flatnonzero(types.possible[i] & types.possible[j])
    lead = types.reservation[i, both] - types.reservation[j, both]
    mine, theirs = (types.rank[t, both, None] - types.rank[t, both] for t in (i, j))
    clash = (np.abs(lead[:, None] - lead) <= TIE / 10) & ((mine < 0) | (theirs > 0))
    for k, others in zip(both.tolist(), clash, strict=True):
        if others.any() and (only is None or k in only):
            rivals = quicksum(model.takes[j, rival] for rival in both[others].tolist())
            yield k, model.takes[i, k] + rivals <= 1


def add_totals(model: ConcreteModel, instance: TransferInstance, types: TypeTable) -> None:
    reward = instance.base.reward
    for g, options in enumerate(instance.options):
        members = np.flatnonzero(types.group == g).tolist()
        paid = reward * np.where(types.possible[members], options.reservation, 0.0)
        each = options.means(paid, np.broadcast_to(np.arange(paid.shape[1]) > 0, paid.shape))
        sums = Sums(*(_weighted(model, types, members, options.mass[:, None] * mean) for mean in each))
        rents = reward * quicksum(
            mass * model.rent[i] for mass, i in zip(options.mass.tolist(), members, strict=True)
        )
        sums = sums._replace(subsidy=sums.subsidy + rents, cost=sums.cost - rents)
        for name, total in vars(options.game.figures(sums, with_ratio=False)).items():
            if total is not None:
                model.totals[g, name] = model.figure[g, name] == total


def _weighted(model: ConcreteModel, types: TypeTable, members: list[int], weights: Floats) -> NumericValue:
    rows = zip(weights.tolist(), members, strict=True)
    return quicksum(row[k] * model.takes[i, k] for row, i in rows for k in types.options(i))
