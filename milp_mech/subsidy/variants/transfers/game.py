"""Bonuses for all groups: their result, their JSON, and the best scheme with only one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, TypedDict

import numpy as np
from pydantic import Field

from milp_mech.core.errors import InputError, Problems, suggestion
from milp_mech.core.schema import Schema, parse
from milp_mech.core.scored import Scored
from milp_mech.core.tolerances import ROUNDING, TIE
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.limits import violations
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.variants.base import by_action, offers_in, restated
from milp_mech.subsidy.variants.transfers.instance import Bonuses, TargetOptions, TransferInstance

# A strict preference, in rewards: clear of the game's tie tolerance.
STRICT = 3 * TIE
_MOST_TRIALS = 1500  # of a single bonus


class BonusTakers(TypedDict):
    group: str
    target: str
    bonus: float
    share: float  # of the group
    buy: dict[str, float]  # on average


class TransferDetails(outcome.SubsidyDetails):
    takers: list[BonusTakers]  # for each bonus that is collected


TransferResult = Scored[TransferInstance, TransferDetails]


class _Recommendation(Schema):
    attributes: list[float]
    target: str | None


class _BonusOffer(Schema):
    bonus: dict[str, Annotated[float, Field(ge=0, le=1e30)]] = Field(default_factory=dict)
    recommendation: list[_Recommendation] = Field(default_factory=list)


def play(instance: TransferInstance, menus: Sequence[Bonuses]) -> Play:
    """Each menu's choices must be best responses."""
    after = [options.figures(menu) for options, menu in zip(instance.options, menus, strict=True)]
    return Play(instance.base, after, instance.baseline)


def score(instance: TransferInstance, menus: Sequence[Bonuses]) -> TransferResult:
    pairs = list(zip(instance.options, menus, strict=True))
    result = outcome.result_of(play(instance, menus), [_offer(instance, *pair) for pair in pairs])
    if instance.base.design.offers == "uniform" and np.ptp([menu.bonus for menu in menus], axis=0).any():
        result = replace(result, violations=(*result.violations, "offers: the groups get different bonuses"))
    takers = [row for pair in pairs for row in _takers(instance, *pair)]
    return restated(result, instance, TransferDetails(**result.details, takers=takers))


def _offer(instance: TransferInstance, options: TargetOptions, menu: Bonuses) -> dict[str, object]:
    names = [None, *instance.target_names]
    told = np.flatnonzero(menu.choice != options.unadvised(menu.bonus).choice)
    advice = [{"attributes": options.points[i].tolist(), "target": names[menu.choice[i]]} for i in told]
    bonus = {name: amount for name, amount in zip(names, menu.bonus.tolist(), strict=True) if amount}
    return {"bonus": bonus, "recommendation": advice} if advice else {"bonus": bonus}


def _takers(instance: TransferInstance, options: TargetOptions, menu: Bonuses) -> Iterator[BonusTakers]:
    for k in np.unique(menu.choice[menu.bonus[menu.choice] > 0]):
        mass = options.mass * (menu.choice == k)
        units = mass @ options.spent[:, k] / options.game.market.cost / mass.sum()
        yield BonusTakers(
            group=options.game.group.name,
            target=instance.target_names[k - 1],
            bonus=float(menu.bonus[k]),
            share=float(mass.sum()),
            buy=by_action(instance.base.action_names, units),
        )


def evaluate(instance: TransferInstance, solution: object) -> TransferResult:
    problems, menus, ignored = Problems(), [], []
    for options, (key, offer) in zip(instance.options, offers_in(instance, solution), strict=True):
        with problems.under():
            menu, refused = _read_menu(instance, options, parse(_BonusOffer, offer, key), key)
            menus.append(menu)
            ignored += refused
    # Under changed estimates, the point is to see what happens when the advice no longer holds.
    if not instance.source.overridden:
        problems.found += ignored
    problems.raise_any()
    return score(instance, menus).noting(*(f"Advice is ignored ({reason})." for reason in ignored[:1]))


def _read_menu(
    instance: TransferInstance, options: TargetOptions, offer: _BonusOffer, key: str
) -> tuple[Bonuses, list[str]]:
    """The menu, and why each recommendation that is not followed is not."""
    names = instance.target_names
    named = {*offer.bonus, *(advice.target for advice in offer.recommendation if advice.target is not None)}
    if unknown := sorted(named - set(names)):
        raise InputError(*(f"{key}: {name!r} is not a target{suggestion(name, names)}" for name in unknown))
    menu = options.unadvised(np.array([0.0, *(offer.bonus.get(name, 0.0) for name in names)]))
    allowed, refused = options.best_responses(menu.bonus), []
    position = {tuple(point): i for i, point in enumerate(options.points.tolist())}
    for number, advice in enumerate(offer.recommendation if instance.base.takes_advice else ()):
        i, k = position.get(tuple(advice.attributes)), [None, *names].index(advice.target)
        if i is not None and allowed[i, k]:
            menu.choice[i] = k
        else:
            reason = "the group has no such type" if i is None else "its agents would not obey it"
            refused.append(f"{key}.recommendation.{number}: {reason}")
    return menu, refused


def single_bonus(instance: TransferInstance) -> list[Bonuses]:
    """The best bonus on one target for all groups, just above some type's reservation; or else no bonus."""
    groups = instance.options
    best = [options.no_bonus for options in groups]
    idle = play(instance, best)
    most = -np.inf if any(violations(idle)) else idle.value
    reservations = np.vstack([options.reservation for options in groups])
    count = reservations.shape[1]
    for k in range(1, count):
        levels = np.unique(reservations[np.isfinite(reservations[:, k]), k])
        for level in levels[:: 1 + len(levels) * len(groups) * count // _MOST_TRIALS]:
            bonus = instance.base.reward * (level + STRICT) * (np.arange(count) == k)
            menus = [Bonuses(bonus, k * (options.reservation[:, k] <= level + TIE)) for options in groups]
            tried = play(instance, menus)
            if tried.value > most + ROUNDING * abs(tried.value) and not any(violations(tried)):
                best, most = [options.unadvised(bonus) for options in groups], tried.value
    return best
