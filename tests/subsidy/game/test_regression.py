"""The regression game against solvers that know nothing of its structure."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.optimize import linprog, minimize

import milp_mech as mm
from milp_mech.core.errors import InputError
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.game.regression import RegressionGame, envy, response, score_group
from tests.builders.subsidy import random_spec, two_actions
from tests.subsidy.bounds.regression.rivals import drawn, limited_instance


def random_games(count, **options):
    """Games with an offer each. In some, one improvement action adds nothing to the score."""
    for seed in range(count):
        spec = random_spec(
            seed, "regression", improvements=2 + seed % 2, round_numbers=seed % 3 == 0, **options
        )
        if seed % 5 == 0:
            spec["actions"]["study1"]["effect"] = [0.0, 0.0]
        instance = mm.load(spec)
        game = RegressionGame(instance, instance.groups[0])
        yield game, drawn(np.random.default_rng(seed), game, deepest_discounts(instance)[0])


def limited_games(count, **options):
    for seed in range(count):
        instance = limited_instance(seed, improvements=1 + seed % 3, round_numbers=seed % 5 < 2, **options)
        game = RegressionGame(instance, instance.groups[0])
        yield game, drawn(np.random.default_rng(seed), game, deepest_discounts(instance)[0])


def bounds(game):
    return [(0, action.limit) for action in game.instance.actions]


def payoff(game, offer, units, slack=1e-9):
    """Straight from the definition."""
    power, costs = game.instance.cost_power, game.group.costs
    full = (costs @ units) ** power
    amount = full - ((costs - offer.rates(game.instance)) @ units) ** power
    cost = full - amount * (offer.floor * (1 - slack) <= amount <= offer.ceiling * (1 + slack))
    allowed = cost <= game.budget * (1 + slack) and (units <= game.limits * (1 + slack)).all()
    return game.instance.score_effects @ units - cost if allowed else -np.inf


def linear_programs(game, offer):
    """The payoff's coefficients and the rows, for going unaided and for being paid."""
    costs, rates, score = game.group.costs, offer.rates(game.instance), game.instance.score_effects
    yield score - costs, [costs], [game.budget]
    yield (
        score - costs + rates,
        [costs - rates, -rates, rates],
        [game.budget, -offer.floor, min(offer.ceiling, 1e9)],
    )


@pytest.mark.parametrize(("games", "count"), [(random_games, 150), (limited_games, 60)])
def test_linear_costs_agree_with_an_lp_on_payoff_and_then_quality(games, count):
    for game, offer in games(count):
        solve = partial(linprog, bounds=bounds(game))
        programs, found = list(linear_programs(game, offer)), game.respond(offer)
        best = max(-lp.fun for gain, rows, limits in programs if (lp := solve(-gain, rows, limits)).success)
        assert payoff(game, offer, found.units) == pytest.approx(best, abs=1e-8)
        quality = -game.instance.quality_effects
        tied = (solve(quality, [*rows, -gain], [*limits, 1e-11 - best]) for gain, rows, limits in programs)
        assert found.quality == pytest.approx(max(-lp.fun for lp in tied if lp.success), abs=1e-5)


@pytest.mark.parametrize(("games", "count"), [(random_games, 60), (limited_games, 30)])
def test_no_local_optimum_beats_the_response_to_squared_costs(games, count):
    rng, matched = np.random.default_rng(0), 0
    for game, offer in games(count, power=2):
        costs, score = game.group.costs, game.instance.score_effects
        net = costs - offer.rates(game.instance)

        def room(units, costs=costs, net=net, offer=offer, budget=game.budget):
            cost = (net @ units) ** 2
            amount = (costs @ units) ** 2 - cost
            return np.minimum([amount - offer.floor, offer.ceiling - amount, budget - cost], 1e9)

        rivals = [game.unaided.payoff]
        for start in rng.exponential(1, (6, len(costs))):
            units = minimize(
                lambda units, net=net, score=score: (net @ units) ** 2 - score @ units,
                start, bounds=bounds(game), constraints={"type": "ineq", "fun": room}, tol=1e-12,
            ).x  # fmt: skip
            rivals.append(payoff(game, offer, units))
        found = payoff(game, offer, game.respond(offer).units)
        assert found >= max(rivals) - 1e-7 * max(found, 1)
        matched += found <= max(rivals) + 1e-5 * max(found, 1)
    assert matched >= count * 5 / 6


def test_the_figures_are_means_over_the_population():
    for game, offer in random_games(10):
        instance, group = game.instance, game.group
        units, figures = response(instance, group, offer).units, score_group(instance, group, offer)
        effects = np.array([action.effect for action in instance.actions])
        score = (group.points + units @ effects) @ instance.weights
        quality = (group.points + (units * instance.improves) @ effects) @ instance.quality
        assert figures.payoff == pytest.approx(-np.mean((score - quality) ** 2) - instance.noise_variance)
        assert figures.quality_gain == pytest.approx(np.mean(quality - group.points @ instance.quality))
        assert figures.welfare == pytest.approx(score.mean() - group.costs @ units + figures.subsidy)


def test_an_agent_buys_what_adds_no_score_to_reach_the_floor():
    spec = two_actions()
    spec["actions"]["class"] = {"kind": "improvement", "effect": [0.0]}
    spec["groups"]["all"]["costs"]["class"] = 1.0
    instance = mm.load(spec)
    units = response(instance, instance.groups[0], Offer({"study": 0.6, "class": 0.95}, floor=4)).units
    assert units == pytest.approx([4.6875, 0, 1.25])


HALF = Offer({"study": 0.3}, recommendation={"study": 1.0, "cheat": 1.0})


@pytest.mark.parametrize(("ties", "quality"), [("recommended", 1), ("most-improving", 2)])
def test_advice_settles_a_tie_only_where_agents_listen(ties, quality):
    instance = mm.load(two_actions(ties=ties))
    assert score_group(instance, instance.groups[0], HALF).quality_gain == pytest.approx(quality)


@pytest.mark.parametrize(
    ("offer", "power", "cause"),
    [
        (replace(HALF, discount={"study": 0.29}), 1, "best response gains"),
        (replace(HALF, recommendation={"study": 3.0}), 1, "above the budget"),
        (Offer(recommendation={"cheat": 2 - 2e-5}), 2, "would not obey"),
    ],
)
def test_advice_that_is_no_best_response_is_refused_or_forgiven(offer, power, cause):
    instance = mm.load(two_actions(cost_power=power))
    (group,) = instance.groups
    with pytest.raises(InputError, match=rf"mechanism\.all\.recommendation.*{cause}"):
        score_group(instance, group, offer)
    unadvised = score_group(instance, group, replace(offer, recommendation=None))
    assert score_group(instance, group, offer, forgive=True) == unadvised


@pytest.mark.parametrize(
    ("costs", "offer"),
    [
        ({"study": 0.5, "cheat": 1.0}, Offer({"study": 5e-6}, cap=1e-9)),
        ({"study": 1.0, "cheat": 2 / 3}, Offer({"study": 0.33334}, cap=0.7031)),
    ],
)
def test_the_flat_top_of_a_squared_cost_is_no_tie(costs, offer):
    instance = mm.load(two_actions(cost_power=2, budget=9), {"groups.all.costs": costs})
    game = RegressionGame(instance, instance.groups[0])
    best = max(game.options(offer), key=lambda option: option.payoff)
    assert any(
        option.matches(best) and option.quality > best.quality + 1e-6 for option in game.options(offer)
    )
    assert game.respond(offer).quality == best.quality


def test_envy_is_the_gain_from_the_other_offer():
    instance = mm.load(two_actions())
    (group,), deep = instance.groups, Offer({"study": 0.55})
    assert envy(instance, group, Offer(), deep) == pytest.approx(3 - 1)
    assert envy(instance, group, deep, Offer()) == envy(instance, group, Offer(), HALF) == 0


def test_advice_over_a_limit_is_refused():
    instance = mm.load(two_actions(), {"actions.study.limit": 0.5})
    with pytest.raises(InputError, match=r"buys 1 of study, above the limit of 0\.5"):
        score_group(instance, instance.groups[0], HALF)


def test_limits_spread_the_budget_over_many_actions():
    """Each action costs 0.5 and adds less than the one before, so the budget of 1 buys the first twenty."""
    spec = two_actions()
    spec["actions"] = {
        f"a{j}": {"kind": "improvement", "effect": [2 - j / 30], "limit": 0.1} for j in range(24)
    }
    spec["groups"]["all"]["costs"] = dict.fromkeys(spec["actions"], 0.5)
    instance = mm.load(spec)
    assert response(instance, instance.groups[0], Offer()).units == pytest.approx([0.1] * 20 + [0] * 4)
