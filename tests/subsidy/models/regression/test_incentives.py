"""The bilinear model leaves out no mechanism: what the game plays under limits meets every row."""

import numpy as np
import pytest

from milp_mech.core.settings import Clock
from milp_mech.search.bilinear.relaxation import Bilinear, solve_scaled
from milp_mech.search.bilinear.tightening import fbbt
from milp_mech.search.products import NO_PLANES
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.limits import violations
from milp_mech.subsidy.game.play import Play, unaided
from milp_mech.subsidy.models.regression import incentives
from milp_mech.subsidy.models.regression.best_response import Detour, Restriction
from milp_mech.subsidy.models.regression.market import Economy
from tests.subsidy.bounds.regression.rivals import any_best, drawn, limited_instance


def paid_play(rng, economy):
    """Random offers that meet the designer's limits and pay someone, and the responses to them."""
    instance, games = economy.instance, [market.game for market in economy.markets]
    for _ in range(50):
        made = [drawn(rng, games[o], deepest) for o, deepest in enumerate(economy.deepest)]
        offers = tuple(made[economy.offer_to(g)] for g in range(len(games)))
        responses = [any_best(rng, game, offer) for game, offer in zip(games, offers, strict=True)]
        figures = [game.figures(response) for game, response in zip(games, responses, strict=True)]
        play = Play(instance, figures, unaided(instance).baseline, offers)
        if any(response.paid for response in responses) and not any(violations(play)):
            return made, responses
    return None


def any_detours(rng, economy):
    for g, market in enumerate(economy.markets):
        deep, shallow = rng.integers(len(market.actions), size=2).tolist()
        full = tuple(k for k in market.limited if k not in (deep, shallow) and rng.random() < 0.5)
        yield Detour(g, economy.offer_to(g), deep, shallow, rng.random() * market.budget**0.5, full)


def pin(variable, value):
    slack = 1e-7 * max(abs(value), 1)
    variable.bounds = max(variable.lb, value - slack), min(variable.ub, value + slack)


def is_in_model(seed, **options):
    """None if no offer was found that pays."""
    rng = np.random.default_rng(seed)
    instance = limited_instance(seed, groups=2, objective="efficiency", funds=3, **options)
    economy = Economy.of(instance)
    if not (found := paid_play(rng, economy)):
        return None
    offers, responses = found
    model = incentives.build(
        economy, Restriction(), list(any_detours(rng, economy)) * (instance.cost_power - 1)
    )
    for o, offer in enumerate(offers):
        paid = [r.paid for g, r in enumerate(responses) if r.paid and economy.offer_to(g) == o]
        rates = (offer if paid else Offer()).rates(instance)
        for j, depth in model.offer[o].depth.items():
            pin(depth, rates[j] / economy.deepest[o, j])
        pin(model.offer[o].least, min(paid, default=0))
        pin(model.offer[o].most, max(paid, default=0))
    for g, (market, response) in enumerate(zip(economy.markets, responses, strict=True)):
        block, figures = model.response[g, economy.offer_to(g)], market.game.figures(response)
        pin(block.takes, figures.take_up)
        pin(block.miss, market.game.bias + response.score - response.quality)
        for name in ("subsidy", "quality_gain", "welfare"):
            pin(model.figure[g, name], getattr(figures, name))
    problem, _ = Bilinear.of(model)
    box = fbbt(problem, problem.box, -np.inf)
    return (
        box is not None and solve_scaled(problem.envelope(box, NO_PLANES)[0], Clock(), 1e9).values is not None
    )


@pytest.mark.parametrize("offers", ["per-group", "uniform", "voluntary"])
@pytest.mark.parametrize("ties", ["recommended", "most-improving"])
@pytest.mark.parametrize("power", [1, 2])
def test_every_play_is_a_solution(offers, ties, power):
    options = {"offers": offers, "ties": ties, "power": power, "improvements": 2}
    held = [is_in_model(seed, round_numbers=seed > 1, **options) for seed in range(3)]
    assert True in held and False not in held
