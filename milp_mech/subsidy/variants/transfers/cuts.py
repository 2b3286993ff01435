"""Rows that every scheme of bonuses obeys, added where a solution of the model breaks them."""

import numpy as np
from pyomo.core import ConcreteModel, quicksum

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats, Indices
from milp_mech.subsidy.models import designer
from milp_mech.subsidy.variants.transfers.model import TypeTable, tie_breaks

_ROUNDS = 6
_WORTH_ADDING = 0.02  # the least violation
_SMALL = 200  # binaries, which HiGHS needs no help with
_UNREACHABLE = 1e100  # stands in for an infinite reservation


def tighten(model: ConcreteModel, clock: Clock) -> None:
    """Cut off the relaxation's optimum a few times."""
    for _ in range(_ROUNDS if model.types.paired and len(model.takes) > _SMALL else 0):
        answer, before = designer.solve(model, clock, relaxed=True), len(model.search_cuts)
        if answer.values is None or clock.expired:
            return
        shares = np.zeros(model.types.possible.shape)
        shares[model.types.possible] = [variable.value for variable in model.takes.values()]
        for i, j in model.types.pairs():
            _keep_order(model, model.types, i, j, shares)
            _keep_ties(model, model.types, i, j, shares)
        if len(model.search_cuts) == before:
            return


def _keep_order(model: ConcreteModel, types: TypeTable, i: int, j: int, shares: Floats) -> None:
    """Single crossing: rank targets by i's advantage over j. Then j never takes one that comes before i's."""
    lead = np.subtract(*np.minimum(types.reservation[[i, j]], _UNREACHABLE))
    order = np.argsort(lead, kind="stable")
    excess = np.cumsum((shares[j] - shares[i])[order])[:-1] * (np.diff(lead[order]) > 10 * TIE)
    if excess.max() > _WORTH_ADDING:
        first = order[: excess.argmax() + 1].tolist()
        mine, theirs = (quicksum(model.takes[t, k] for k in first if types.possible[t, k]) for t in (i, j))
        model.search_cuts.add(theirs <= mine)


def _keep_ties(model: ConcreteModel, types: TypeTable, i: int, j: int, shares: Floats) -> None:
    if np.abs(shares[i] - shares[j]).max() > _WORTH_ADDING:
        for _, row in tie_breaks(model, types, i, j, np.flatnonzero(shares[i] > 0.25).tolist()):
            model.search_cuts.add(row)


def rule_out(model: ConcreteModel, choice: Indices, culprits: list[int]) -> None:
    """No bonuses make the culprits choose so. The ties around these choices are likely to fail next."""
    model.search_cuts.add(quicksum(model.takes[i, choice[i]] for i in culprits) <= len(culprits) - 1)
    for i, j in model.types.pairs() if not len(model.tie_break) else ():
        for _, row in tie_breaks(model, model.types, i, j, (choice[i], choice[j])):
            model.search_cuts.add(row)
