"""Who goes for which target under given bonuses, and the figures that follow."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from milp_mech.core.arrays import Floats, Indices
from milp_mech.core.errors import InputError
from milp_mech.core.schema import Problems, Schema, parse
from milp_mech.core.scored import AnyScored
from milp_mech.core.source import suggestion
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.game.classification.game import Sums
from milp_mech.subsidy.variants.base import offers_in, result_of
from milp_mech.subsidy.variants.transfers.instance import TransferInstance
from milp_mech.subsidy.variants.transfers.options import Options


class Menu(NamedTuple):
    """One group's bonuses, in money, and the option that each type takes. `bonus[0]` is 0."""

    bonus: Floats
    choice: Indices


class _Recommendation(Schema):
    attributes: list[float]
    target: str | None


class _Offer(Schema):
    bonus: dict[str, Annotated[float, Field(ge=0, le=1e30)]] = Field(default_factory=dict)
    recommendation: list[_Recommendation] = Field(default_factory=list)


def best_responses(options: Options, bonus: Floats) -> np.ndarray:
    """Which options each type likes most. One who is indifferent to acceptance takes it."""
    rent = bonus / options.game.market.reward - options.reservation
    tied = rent >= rent.max(axis=1, keepdims=True) - TIE
    return tied & (options.accepted | ~(tied & options.accepted).any(axis=1, keepdims=True))


def unadvised(options: Options, bonus: Floats) -> Menu:
    ranks = np.where(best_responses(options, bonus), options.rank("most-improving"), -1)
    return Menu(bonus, ranks.argmax(axis=1))


def no_bonus(options: Options) -> Menu:
    return Menu(np.zeros(options.cost.shape[1]), np.zeros(len(options.mass), np.intp))


def means(options: Options, paid: Any, take_up: Any) -> Sums:
    """What each option adds to the group's sums, for each unit of mass."""
    cost = np.where(np.isfinite(options.cost), options.cost, 0.0)
    before = options.game.likelihood(options.points @ options.game.instance.quality, options.game.quality_tie)
    label = options.label
    return Sums(
        1.0 * options.accepted, options.accepted * label, label - before[:, None], paid, take_up, cost - paid
    )


def figures_of(options: Options, menu: Menu) -> Figures:
    paid = np.broadcast_to(menu.bonus, options.cost.shape)
    each = np.array(means(options, paid, paid > 0))[:, np.arange(len(menu.choice)), menu.choice]
    sums = Sums(*(each @ options.mass).tolist())
    return options.game.figures(sums, with_ratio=options.game.positives + sums.quality_gain > 1e-12)


def score(instance: TransferInstance, menus: Sequence[Menu]) -> AnyScored:
    """Each menu's choices must be best responses."""
    pairs = list(zip(instance.options, menus, strict=True))
    before = [figures_of(options, no_bonus(options)) for options in instance.options]
    after = [figures_of(*pair) for pair in pairs]
    result = result_of(instance, before, after, [_offer(instance, *pair) for pair in pairs])
    takers = [
        row
        for group, pair in zip(instance.base.groups, pairs, strict=True)
        for row in _takers(instance, group.name, *pair)
    ]
    differ = instance.base.design.offers == "uniform" and any(
        (own.bonus != menus[0].bonus).any() for own in menus
    )
    broken = ("offers: the groups get different bonuses",) * differ
    return replace(
        result, details={**result.details, "takers": takers}, violations=result.violations + broken
    )


def _offer(instance: TransferInstance, options: Options, menu: Menu) -> dict[str, Any]:
    names = [None, *instance.target_names]
    told = np.flatnonzero(menu.choice != unadvised(options, menu.bonus).choice)
    advice = [{"attributes": options.points[i].tolist(), "target": names[menu.choice[i]]} for i in told]
    bonus = {name: amount for name, amount in zip(names, menu.bonus.tolist(), strict=True) if amount}
    return {"bonus": bonus} | ({"recommendation": advice} if advice else {})


def _takers(instance: TransferInstance, group: str, options: Options, menu: Menu) -> list[dict[str, Any]]:
    """For each bonus that is collected: by what share of the group, and what they buy on average."""
    rows = []
    for k in np.unique(menu.choice[menu.bonus[menu.choice] > 0]):
        mass = options.mass * (menu.choice == k)
        units = mass @ options.spent[:, k] / options.game.market.cost / mass.sum()
        buy = {name: float(own) for name, own in zip(instance.base.action_names, units, strict=True) if own}
        target, bonus = instance.target_names[k - 1], float(menu.bonus[k])
        rows.append(
            {"group": group, "target": target, "bonus": bonus, "share": float(mass.sum()), "buy": buy}
        )
    return rows


def evaluate(instance: TransferInstance, solution: Any) -> AnyScored:
    problems, menus, ignored = Problems(), [], []
    for options, (key, offer) in zip(instance.options, offers_in(instance, solution), strict=True):
        with problems.under():
            menu, refused = _read_menu(instance, options, parse(_Offer, offer, key), key)
            menus.append(menu)
            ignored += refused
    # Under changed estimates, the point is to see what happens when the advice no longer holds.
    problems.found += [] if instance.source.overridden else ignored
    problems.raise_any()
    return score(instance, menus).noting(*(f"Advice is ignored ({reason})." for reason in ignored[:1]))


def _read_menu(
    instance: TransferInstance, options: Options, offer: _Offer, key: str
) -> tuple[Menu, list[str]]:
    """The menu, and why each recommendation that is not followed is not."""
    names = instance.target_names
    named = {*offer.bonus, *(own.target for own in offer.recommendation if own.target is not None)}
    if unknown := sorted(named - set(names)):
        raise InputError(*(f"{key}: {name!r} is not a target{suggestion(name, names)}" for name in unknown))
    menu = unadvised(options, np.array([0.0, *(offer.bonus.get(name, 0.0) for name in names)]))
    allowed, refused = best_responses(options, menu.bonus), []
    position = {tuple(point): i for i, point in enumerate(options.points.tolist())}
    for number, own in enumerate(offer.recommendation if instance.base.takes_advice else ()):
        i, k = position.get(tuple(own.attributes)), 0 if own.target is None else names.index(own.target) + 1
        if i is not None and allowed[i, k]:
            menu.choice[i] = k
        else:
            reason = "the group has no such type" if i is None else "its agents would not obey it"
            refused.append(f"{key}.recommendation.{number}: {reason}")
    return menu, refused
