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

The designer's rows (`bb`, its own `ir`, the limits and the objective) are those of every subsidy model.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from pyomo.core import Binary, ConcreteModel, Constraint, ConstraintList, Expression, Var, quicksum

from milp_mech.core.arrays import Floats, Indices
from milp_mech.core.tolerances import TIE
from milp_mech.search.edits import seal
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.game.classification.game import Sums
from milp_mech.subsidy.models import designer
from milp_mech.subsidy.variants.transfers import game
from milp_mech.subsidy.variants.transfers.instance import TransferInstance

# Rows between pairs of types make the relaxation strong, but their number grows with the square.
_MOST_PAIR_ENTRIES = 300_000


@dataclass(frozen=True, eq=False)
class Types:
    """The types of all groups, one row each."""

    group: Indices
    menu: Indices
    reservation: Floats
    rank: np.ndarray
    possible: np.ndarray  # the options whose bonus the designer could afford
    most_rent: Floats

    @classmethod
    def of(cls, instance: TransferInstance, *, least_bonuses: bool) -> "Types":
        base, options = instance.base, instance.options
        group = np.repeat(np.arange(len(options)), [len(own.mass) for own in options])
        mass = base.shares[group] * np.concatenate([own.mass for own in options])
        reservation = np.vstack([own.reservation for own in options])
        payoff = np.vstack(
            [own.game.figures(game.means(own, 0, 0), with_ratio=False).payoff for own in options]
        )
        gain = np.where(np.isfinite(reservation), payoff - payoff[:, :1], 0.0).max(axis=1)
        limit = np.inf if base.design.max_subsidy is None else base.design.max_subsidy
        affordable = min(mass @ gain + base.design.funds, limit) / base.reward / mass + TIE
        possible = reservation <= affordable[:, None]
        # The least bonuses that support any choices add up reservations along a chain of distinct targets.
        chain = np.where(possible, reservation, 0.0).max(axis=0).sum() + 1 if least_bonuses else np.inf
        rank = np.vstack([own.rank(base.ties) for own in options])
        menu = group * (base.design.offers == "per-group")
        return cls(group, menu, reservation, rank, possible, np.minimum(affordable, chain))

    def options(self, i: int) -> list[int]:
        return np.flatnonzero(self.possible[i]).tolist()

    def pairs(self) -> Iterator[tuple[int, int]]:
        """The pairs of types that face one menu."""
        for menu in np.unique(self.menu):
            yield from combinations(np.flatnonzero(self.menu == menu).tolist(), 2)


def build(instance: TransferInstance, *, lean: bool = False) -> ConcreteModel:
    """A `lean` model takes no added rows. It leaves bonuses implicit, and `tie_break` rows to the search."""
    types, count = Types.of(instance, least_bonuses=lean), len(instance.targets) + 1
    baseline = [
        replace(game.figures_of(own, game.no_bonus(own)), true_positive_rate=None) for own in instance.options
    ]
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
    paired = np.square(np.bincount(types.menu)).sum() * count <= _MOST_PAIR_ENTRIES
    for i in everyone:
        model.ir[i] = model.rent[i] >= 0
        if not (lean and paired):
            add_targets(model, types, i)
    for i, j in types.pairs() if paired else ():
        add_envy(model, types, i, j)
        add_envy(model, types, j, i)
        for k, row in () if lean else tie_breaks(model, types, i, j):
            model.tie_break[i, k, j] = row
    add_totals(model, instance, types)
    model.search_cuts, model.separates = ConstraintList(), paired
    return seal(model)


def add_targets(model: ConcreteModel, types: Types, i: int) -> None:
    for k in np.flatnonzero(np.isfinite(types.reservation[i])).tolist():
        worth = model.level[types.menu[i], k] - types.reservation[i, k]
        if k:
            model.ic["target", i, k] = model.rent[i] >= worth
        if types.possible[i, k]:
            room = types.most_rent[i] + types.reservation[i, k]
            model.ic["taken", i, k] = model.rent[i] <= worth + room * (1 - model.takes[i, k])


def add_envy(model: ConcreteModel, types: Types, i: int, j: int) -> None:
    theirs = types.options(j)
    edge = np.maximum(types.reservation[j, theirs] - types.reservation[i, theirs], -types.most_rent[j])
    terms = [(own, own * model.takes[j, k]) for k, own in zip(theirs, edge.tolist(), strict=True)]
    model.ic["type", i, j] = model.rent[i] >= model.rent[j] + quicksum(term for _, term in terms)
    if edge.min() < 0 < edge.max():
        model.ic["edge", i, j] = model.rent[i] >= quicksum(term for own, term in terms if own > 0)


def tie_breaks(
    model: ConcreteModel, types: Types, i: int, j: int, only: Collection[int] | None = None
) -> Iterator[tuple[int, Any]]:
    """Two types that value two targets alike can part ways only if each one's tie goes its own way."""
    both = np.flatnonzero(types.possible[i] & types.possible[j])
    lead = types.reservation[i, both] - types.reservation[j, both]
    mine, theirs = (types.rank[own, both, None] - types.rank[own, both] for own in (i, j))
    clash = (np.abs(lead[:, None] - lead) <= TIE / 10) & ((mine < 0) | (theirs > 0))
    for k, others in zip(both.tolist(), clash, strict=True):
        if others.any() and (only is None or k in only):
            yield k, model.takes[i, k] + quicksum(model.takes[j, own] for own in both[others].tolist()) <= 1


def add_totals(model: ConcreteModel, instance: TransferInstance, types: Types) -> None:
    reward = instance.base.reward
    for g, options in enumerate(instance.options):
        members = np.flatnonzero(types.group == g).tolist()
        paid = reward * np.where(types.possible[members], options.reservation, 0.0)
        each = game.means(options, paid, np.broadcast_to(np.arange(paid.shape[1]) > 0, paid.shape))
        sums = Sums(*(_weighted(model, types, members, options.mass[:, None] * own) for own in each))
        rents = reward * quicksum(
            mass * model.rent[i] for mass, i in zip(options.mass.tolist(), members, strict=True)
        )
        sums = sums._replace(subsidy=sums.subsidy + rents, cost=sums.cost - rents)
        figures: Figures = options.game.figures(sums, with_ratio=False)
        for name, total in vars(figures).items():
            if total is not None:
                model.totals[g, name] = model.figure[g, name] == total


def _weighted(model: ConcreteModel, types: Types, members: list[int], weights: Floats) -> Any:
    return quicksum(
        own[k] * model.takes[i, k]
        for own, i in zip(weights.tolist(), members, strict=True)
        for k in types.options(i)
    )
