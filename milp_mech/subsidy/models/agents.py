"""The textbook big-M model: rows for each type of agent, with one discounted action a group.

Money is counted in rewards, and scores in the widest manipulation margin. A *scheme* discounts one action:

    on                 the offer is this scheme
    rate               the discount on a unit of score: least + step * sum_b 2^b bit[b]
    floor, cap         as the score that the discounted action must and may buy
    net, other         the price of a unit of score: by that action after the discount, and by the next best

For a type at distance d below the threshold, whose cost unaided is u:

    takes              it is paid: floor <= bought <= cap, and bought + rest >= d
    cost               net * bought + other * rest if it takes a scheme, and min(u, 1) if not
    best               its least cost when paid: max(net * floor, net * d, net * cap + other * (d - cap)).
                       The first term overshoots to the floor; the last takes the cap and games the rest

    ic[.., "unaided"]  cost <= u
    ic[.., "paid"]     cost <= best, for its offer and, if offers are voluntary, the first group's
    ir[..]             cost <= 1
    tie_break[..]      an agent who can be accepted for exactly the reward acts. Without advice, one who is
                       indifferent improves as much as it can

Products of the rate with `bought`, `floor` and `cap` are exact, bit by bit. Each M is a variable's bound.
"""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from pyomo.core import Any as AnyIndex
from pyomo.core import Binary, Block, ConcreteModel, Constraint, Expression, Var, value
from pyomo.core.base.block import BlockData
from pyomo.core.base.var import VarData
from pyomo.core.expr import NumericValue

from milp_mech.core.settings import Clock, Settings
from milp_mech.core.tolerances import LP_TIGHT, STRICT_ROW, TIE
from milp_mech.core.types import Floats
from milp_mech.search import lexicographic
from milp_mech.search.attached import attached
from milp_mech.search.edits import extend, seal
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism, Offer
from milp_mech.subsidy.game.classification.game import Sums
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.models import designer
from milp_mech.subsidy.models.agent_types import AgentType, Cohort, Route, cohorts, offer_for
from milp_mech.subsidy.models.extended import Extended
from milp_mech.subsidy.models.found import Found
from milp_mech.subsidy.models.stage import GIVE, ModelStage

BITS = 8


def build(instance: SubsidyInstance, settings: Settings, bits: int = BITS) -> ConcreteModel:
    groups = cohorts(instance)
    # The true-positive rate is a ratio, so the model has none.
    baseline = [replace(cohort.game.baseline, true_positive_rate=None) for cohort in groups]
    model = designer.new_model(instance, baseline)
    model.cohorts = groups
    model.scheme, model.agent, model.way, model.deviation = (Block(AnyIndex) for _ in range(4))
    model.choice, model.terms, model.exact = (Constraint(AnyIndex) for _ in range(3))
    for o in sorted({cohort.offer for cohort in groups}):
        add_offer(model, o, bits)
    for g, cohort in enumerate(groups):
        changes = [add_type(model, g, i) for i in range(len(cohort.types))]
        add_figures(model, g, Sums(*(sum(column) for column in zip(cohort.unaided, *changes, strict=True))))
    return seal(model)


def add_offer(model: ConcreteModel, o: int, bits: int) -> None:
    """At most one scheme, with a rate on an even grid from the least that has an effect to the deepest."""
    grids = model.cohorts[o].grids
    for j, grid in grids.items():
        scheme = model.scheme[o, j]
        scheme.on, scheme.bit = Var(domain=Binary), Var(range(bits), domain=Binary)
        scheme.floor, scheme.cap = Var(bounds=(0, grid.reach)), Var(bounds=(0, grid.reach))
        scheme.least, scheme.step = grid.least, (grid.deepest - grid.least) / max(2**bits - 1, 1)
        scheme.rate = scheme.least + scheme.step * sum(2**b * bit for b, bit in scheme.bit.items())
        scheme.paid_at_floor = times_rate(model, scheme, scheme.floor)
        scheme.paid_at_cap = times_rate(model, scheme, scheme.cap)
        model.terms[o, j] = scheme.floor <= scheme.cap
    if grids:
        model.choice[o] = sum(model.scheme[o, j].on for j in grids) <= 1


def times_rate(model: ConcreteModel, scheme: BlockData, amount: VarData) -> NumericValue:
    """rate * amount, from part[b] = bit[b] * amount."""
    part, most = Var(list(scheme.bit), bounds=(0, amount.ub)), amount.ub
    amount.parent_block().add_component(f"{amount.local_name}_by_bit", part)
    for b, bit in scheme.bit.items():
        for row in (part[b] <= most * bit, part[b] <= amount, part[b] >= amount - most * (1 - bit)):
            model.exact[len(model.exact)] = row
    return scheme.least * amount + scheme.step * sum(2**b * part[b] for b in part)


def add_type(model: ConcreteModel, g: int, i: int) -> Sums:
    """One type's rows. Returns what it adds to the group's sums, over what it does unaided."""
    cohort, agent = model.cohorts[g], model.agent[g, i]
    kind = cohort.types[i]
    ways = {j: add_way(model, g, i, j) for j in cohort.grids}
    agent.takes = Expression(expr=sum(way.takes for way in ways.values()))
    agent.cost = Var(bounds=(0, None))
    paid = sum(way.paid for way in ways.values())
    spent = sum(way.cost for way in ways.values())
    label = sum(way.label for way in ways.values())
    model.totals[g, i] = agent.cost == spent + kind.outside * (1 - agent.takes)
    model.ir[g, i] = agent.cost <= 1
    model.ic[g, i, "unaided"] = agent.cost <= kind.unaided
    for o, j in [key for key in model.scheme if key[0] in cohort.open_offers]:
        deviation = add_deviation(model, g, i, o, j)
        model.ic[g, i, "paid", o, j] = agent.cost <= deviation.best
        if o == cohort.offer:
            add_tie_break(model, (g, i, j), ways[j], deviation)
    accepted = (1 - kind.acts) * agent.takes
    gain = label - kind.label * agent.takes
    positives = label - kind.acts * kind.label * agent.takes
    cost = spent - kind.acts * kind.unaided * agent.takes
    reward = cohort.game.market.reward
    change = Sums(accepted, positives, gain, reward * paid, agent.takes, reward * cost)
    return Sums(*(kind.mass * each for each in change))


def add_way(model: ConcreteModel, g: int, i: int, j: int) -> BlockData:
    """What the type buys if it takes the scheme on action j. All is 0 if it does not."""
    cohort, way = model.cohorts[g], model.way[g, i, j]
    kind, route, scheme = cohort.types[i], cohort.routes[j], model.scheme[cohort.offer, j]
    most = scheme.cap.ub
    way.takes, way.bought = Var(domain=Binary), Var(bounds=(0, most))
    way.rest = Var(bounds=(0, kind.distance if route.partner is not None else 0))
    rows = {
        "on": way.takes <= scheme.on,
        "bought": way.bought <= most * way.takes,
        "rest": way.rest <= kind.distance * way.takes,
        "floor": way.bought >= scheme.floor - most * (1 - way.takes),
        "cap": way.bought <= scheme.cap,
        "accepted": way.bought + way.rest >= kind.distance * way.takes,
    }
    for name, row in rows.items():
        model.terms[g, i, j, name] = row
    way.paid = times_rate(model, scheme, way.bought)
    way.cost = route.price * way.bought - way.paid + route.other * way.rest
    way.label = add_label(model, way, cohort, kind, route)
    return way


def add_label(
    model: ConcreteModel, way: BlockData, cohort: Cohort, kind: AgentType, route: Route
) -> NumericValue:
    """The likelihood at a taker's new quality, with one binary for each of its linear pieces."""
    moves = np.array([route.quality * way.bought.ub, route.other_quality * way.rest.ub])
    gain, label = cohort.label_pieces(kind, np.minimum(moves, 0).sum(), np.maximum(moves, 0).sum())
    pieces, size = range(len(gain)), np.abs(moves).max() or 1.0
    way.piece, way.along = Var(pieces, domain=Binary), Var(pieces, bounds=(0, 1))

    def interpolate(ends: Floats) -> NumericValue:
        return sum(ends[k, 0] * way.piece[k] + (ends[k, 1] - ends[k, 0]) * way.along[k] for k in pieces)

    moved = (route.quality * way.bought + route.other_quality * way.rest) / size
    rows = [sum(way.piece.values()) == way.takes, *(way.along[k] <= way.piece[k] for k in pieces)]
    if moves.any():
        rows.append(interpolate(gain / size) == moved)
    for row in rows:
        model.exact[len(model.exact)] = row
    return interpolate(label)


def add_deviation(model: ConcreteModel, g: int, i: int, o: int, j: int) -> BlockData:
    """`best` is at most the term that `near` and `far` choose. The designer wants the highest."""
    deviation, scheme = model.deviation[g, i, o, j], model.scheme[o, j]
    kind, route = model.cohorts[g].types[i], model.cohorts[g].routes[j]
    distance = kind.distance
    deviation.best = Var(bounds=(0, max(kind.unaided, 1) * (1 + STRICT_ROW)))  # a higher cost changes nothing
    near, far = deviation.near, deviation.far = Var(domain=Binary), Var(domain=Binary)
    best, most, off = deviation.best, deviation.best.ub, 1 - scheme.on
    at_cap = route.price * scheme.cap - scheme.paid_at_cap + route.other * (distance - scheme.cap)
    rows = {
        "overshoot": best <= route.price * scheme.floor - scheme.paid_at_floor + most * (1 - near),
        "in full": best <= (route.price - scheme.rate) * distance + most * (near + far + off),
        "capped": best <= at_cap + (most + route.other * scheme.cap.ub) * (1 - far),
    }
    if route.partner is None:  # nothing else raises the score, so beyond the cap there is no way to be paid
        rows["capped"] = scheme.cap <= distance * (1 - STRICT_ROW) + scheme.cap.ub * (1 - far)
    for name, row in rows.items():
        model.ic[g, i, name, o, j] = row
    return deviation


def add_tie_break(
    model: ConcreteModel, key: tuple[int, int, int], way: BlockData, deviation: BlockData
) -> None:
    """A choice that a tie would overturn must be better by the share STRICT_ROW."""
    g, i, j = key
    cohort, declines = model.cohorts[g], 1 - model.agent[g, i].takes
    kind, route, scheme = cohort.types[i], cohort.routes[j], model.scheme[cohort.offer, j]
    if not kind.acts:
        model.tie_break[*key, "acts"] = deviation.best >= (1 + STRICT_ROW) * declines
    if cohort.game.instance.takes_advice:
        return
    if kind.acts:
        model.tie_break[*key, "declines"] = deviation.best >= kind.unaided * (1 + STRICT_ROW) * declines
    if route.improves_more:
        far, most = deviation.far, scheme.cap.ub
        model.tie_break[*key, "in full"] = way.bought >= kind.distance * (way.takes - far)
        model.tie_break[*key, "to the cap"] = way.bought >= scheme.cap - most * (2 - way.takes - far)
    else:
        model.tie_break[*key, "takes"] = way.cost <= kind.unaided * (1 - STRICT_ROW) * way.takes


def add_figures(model: ConcreteModel, g: int, sums: Sums) -> None:
    figures = model.cohorts[g].game.figures(sums, with_ratio=False)
    for name in (name for h, name in model.figure if h == g):
        model.totals[g, name] = model.figure[g, name] == getattr(figures, name)


def optimise(instance: SubsidyInstance, settings: Settings, bits: int = BITS) -> Found:
    """The best mechanism on the grid. It has no bound, since the model leaves other mechanisms out."""
    model = build(instance, settings, bits)
    added = Extended(model, extend(model, settings.extend))
    # The size of a user's objective is not known.
    gap = Tolerance.of(instance, settings).sought(None) / 10 if added.changes.objective is None else 0.0
    if found := lexicographic.optimise(AgentsStage(added, settings.clock, gap), GIVE)[0]:
        return found
    idle = unaided(instance)
    return Found(idle.mechanism if added.keeps_proof and not any(added.violations(idle)) else None)


class AgentsStage(ModelStage[Found]):
    options: ClassVar[dict[str, object]] = {"mip_feasibility_tolerance": TIE}

    def confirm(self) -> bool:
        instance, baseline, _ = attached(self.model, designer.Books)
        play = unaided(instance, baseline).under(read(instance, self.extended))
        if not any(self.extended.violations(play)):
            self.offer(Found(play.mechanism, aim=self.changes.aim()), play)
        return True


def read(instance: SubsidyInstance, solved: Extended) -> Mechanism:
    model = solved.model
    _settle(model)
    as_stated = any(v.parent_block().parent_component() is model.scheme for v in solved.changes.variables)
    return tuple(_offer(model, g, as_stated=as_stated) for g in range(len(instance.groups)))


def _settle(model: ConcreteModel) -> None:
    """Solve again with the integers fixed, so that no M times a rounding error is left in a tie."""
    variables = model.component_data_objects(Var)
    free = [v for v in variables if v.is_integer() and not v.fixed and v.value is not None]
    for variable in free:
        variable.fix()
    designer.solve(model, Clock(), primal_feasibility_tolerance=LP_TIGHT)
    for variable in free:
        variable.unfix()


def _offer(model: ConcreteModel, g: int, *, as_stated: bool) -> Offer:
    """The floor and the cap move onto the least and the most that a taker is paid, unless `as_stated`."""
    cohort = model.cohorts[g]
    taken = {key: way.bought.value for key, way in model.way.items() if way.takes.value > 0.5}
    shared = [bought for (h, _, _), bought in taken.items() if model.cohorts[h].offer == cohort.offer]
    for (o, j), scheme in model.scheme.items():
        if o == cohort.offer and scheme.on.value > 0.5 and (shared or as_stated):
            ends = (scheme.floor.value, scheme.cap.value) if as_stated else (min(shared), max(shared))
            by_type = {i: bought for (h, i, _), bought in taken.items() if h == g}
            return offer_for(cohort, j, value(scheme.rate), ends, by_type)
    return Offer()
