"""The rows of the menu model. Every solution is a real mechanism, with the figures that the game gives it.

Group g has a menu of offers o. An offer cuts the agents below the threshold into bands b, and a band has
responses r: to stay rejected, to go unaided, or one of the ways of taking the offer.

    makes[g, o]            binary: the group gets the offer. Uniform offers share the first group's
    responds[g, o, b, r]   the share of the band that makes the response
    advises[g, o, k]       binary: the offer comes with recommendation k

    choice[g]              sum_o makes = 1
    choice[g, o, b]        sum_r responds = makes
    ic[g, o]               no band acts in a way that costs it more than its cheapest
    ic[g, "envy", o]       voluntary offers: makes[0, o] <= the sum of makes over the offers of g
                           to which none of its agents prefers o
    ir[g, o]               no band pays more than the reward, and none stays that can afford to act
    tie_break[g, o]        of its cheapest ways a band takes the most improving,
    tie_break[g, o, "advice"]   unless one recommendation says otherwise: sum_k advises <= makes
    totals[g, name]        figure = its value if nobody acts + what each response and the advice add

The true-positive rate divides by the positives under the chosen offer, which are a constant of the offer.
Advice changes that constant, which is why it is picked whole and not mixed.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pyomo.core import Any as AnyIndex
from pyomo.core import Binary, ConcreteModel, Constraint, NonNegativeReals, Var, quicksum
from pyomo.core.base.var import VarData
from pyomo.core.expr import LinearExpression, MonomialTermExpression

from milp_mech.core.tolerances import ROUNDING, SUM_ROUNDING
from milp_mech.core.types import Floats
from milp_mech.search.attached import attach, attached
from milp_mech.search.edits import seal
from milp_mech.subsidy.data.figures import FIGURES, Figures, Scales
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism
from milp_mech.subsidy.game.classification.game import Game, Sums
from milp_mech.subsidy.game.play import scales
from milp_mech.subsidy.models import designer
from milp_mech.subsidy.models.menu.bands import BandResponse, bands_of, unenvious
from milp_mech.subsidy.models.menu.listing import GroupMenu, ListedAdvice, menus

# A variable, with what a unit of it adds to each of FIGURES.
Column = tuple[VarData, Floats]


class AdviceIndex(dict[tuple[int, int, int], ListedAdvice]):
    """What each binary in `advises` stands for."""


def build(instance: SubsidyInstance, known: Sequence[Mechanism]) -> ConcreteModel:
    """The model of an instance whose threshold is a number. It holds every `known` mechanism."""
    listed = menus(instance, known)
    baseline = [menu.game.baseline for menu in listed]
    model = designer.new_model(instance, baseline)
    model.makes, model.advises = (Var(AnyIndex, dense=False, domain=Binary) for _ in range(2))
    model.responds = Var(AnyIndex, dense=False, domain=NonNegativeReals)
    model.choice = Constraint(AnyIndex)
    model.offers = [menu.offers for menu in listed]
    model.ways = {}
    attach(model, AdviceIndex())
    for g, menu in enumerate(listed):
        makes = [model.makes[_owner(instance, g), o] for o in range(len(menu.offers))]
        if _owner(instance, g) == g:
            model.choice[g] = quicksum(makes) == 1
        add_totals(model, g, add_group(model, g, menu, makes), scales(instance, baseline))
        if g and instance.design.offers == "voluntary":
            add_no_envy(model, g, menu.game)
    return seal(model)


def read(instance: SubsidyInstance, model: ConcreteModel) -> Mechanism:
    """The mechanism that a solved model holds."""
    made = {g: o for (g, o), makes in model.makes.items() if (makes.value or 0) > 0.5}
    picks = [made.get(_owner(instance, g), 0) for g in range(len(instance.groups))]
    offers = [model.offers[g][o] for g, o in enumerate(picks)]
    for (g, o, k), advice in attached(model, AdviceIndex).items():
        if o == picks[g] and (model.advises[g, o, k].value or 0) > 0.5:
            offers[g] = replace(offers[g], recommendation=advice.bands() or None)
    return tuple(offers)


def _owner(instance: SubsidyInstance, g: int) -> int:
    return 0 if instance.design.offers == "uniform" else g


def add_group(model: ConcreteModel, g: int, menu: GroupMenu, makes: Sequence[VarData]) -> list[Column]:
    game, columns = menu.game, []
    nobody = np.zeros(len(Sums._fields))
    idle = _vector(game.figures_of(nobody))
    for o, bands in enumerate(bands_of(game, menu.offers)):
        acting = sum((band[0].sums for band in bands), nobody)
        unadvised = _vector(game.figures_of(acting))
        shares, sums = add_responses(model, (g, o), bands, makes[o])
        added = _added_by(game, np.array([acting, *sums]), game.positives + Sums(*acting).quality_gain)
        columns += [(makes[o], np.append(idle[:-1], unadvised[-1] - added[0, -1]))]
        columns += zip(shares, added[1:], strict=True)
        for k, advice in enumerate(ladder := menu.advice.get(o, [])):
            attached(model, AdviceIndex)[g, o, k] = advice
            columns.append((model.advises[g, o, k], _vector(advice.figures) - unadvised))
        if ladder:
            advised = quicksum(model.advises[g, o, k] for k in range(len(ladder)))
            model.tie_break[g, o, "advice"] = advised <= makes[o]
    return columns


def add_responses(
    model: ConcreteModel, key: tuple[int, int], bands: Sequence[Sequence[BandResponse]], makes: VarData
) -> tuple[list[VarData], list[Floats]]:
    """One offer's `choice`, `ic`, `ir` and `tie_break` rows. Returns each response's variable and sums."""
    every: list[tuple[VarData, BandResponse]] = []
    for b, options in enumerate(bands):
        shares = [model.responds[*key, b, r] for r in range(len(options))]
        model.ways |= {(*key, b, r): option.way for r, option in enumerate(options)}
        model.choice[*key, b] = quicksum(shares) == makes
        every += zip(shares, options, strict=True)
    for rows in ("ic", "ir", "tie_break"):
        if forbidden := [share for share, option in every if option.against == rows]:
            model.component(rows)[key] = quicksum(forbidden) == 0
    return [share for share, _ in every], [option.sums for _, option in every]


def add_totals(model: ConcreteModel, g: int, columns: Sequence[Column], sizes: Scales) -> None:
    table = np.array([added for _, added in columns]).T
    for name, row in zip(FIGURES, table, strict=True):
        if (g, name) in model.figure:
            used = np.flatnonzero(np.abs(row) > SUM_ROUNDING * sizes.of(name))
            terms = [MonomialTermExpression((float(row[c]), columns[c][0])) for c in used.tolist()]
            model.totals[g, name] = model.figure[g, name] == LinearExpression(terms)


def add_no_envy(model: ConcreteModel, g: int, game: Game) -> None:
    for o, allowed in enumerate(unenvious(game, model.offers[g], model.offers[0])):
        if not allowed.all():
            safe = quicksum(model.makes[g, int(other)] for other in np.flatnonzero(allowed))
            model.ic[g, "envy", o] = model.makes[0, o] <= safe


def _vector(figures: Figures) -> Floats:
    """The true-positive rate comes last, and is 0 where there is none."""
    return np.array([getattr(figures, name) or 0.0 for name in FIGURES])


def _added_by(game: Game, sums: Floats, positives: float) -> Floats:
    """What agents with each row of sums add to the figures, in a group with this share of positives."""
    table = Sums(*np.vstack([0 * sums[0], sums]).T)
    figures = game.figures(table, with_ratio=False)
    rate = table.true_positives / positives if positives > ROUNDING else 0 * table.true_positives
    rows = np.array([*(getattr(figures, name) for name in FIGURES[:-1]), rate]).T
    return rows[1:] - rows[0]
