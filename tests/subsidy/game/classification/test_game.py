"""The vectorised game against an independent optimisation for each agent."""

from dataclasses import replace

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.subsidy.discretize.exact import from_points
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.responses import Terms
from milp_mech.subsidy.game.classification.scoring import score_group
from tests.builders.subsidy import random_offer, tangled_spec
from tests.subsidy.game.classification import oracle


def case(seed, **options):
    spec = tangled_spec(seed, **options)
    rng, ties = np.random.default_rng([seed, 1]), options.get("power", 1) == 1
    if not ties:  # the dense search cannot tell a tie from a near miss
        for action in spec["actions"]:
            spec["groups"]["group0"]["costs"][action] *= rng.uniform(0.9, 1.1)
    instance = mm.load(spec)
    return instance, instance.groups[0], random_offer(rng, instance, instance.groups[0], ties)


def quadrature(spec, instance, count):
    """Scores, qualities and weights at the middles of equal slices of each piece of the written CDF."""
    x, cdf = (np.array(spec["groups"]["group0"]["population"][key]) for key in ("x", "cdf"))
    middles = x[:-1, None] + np.diff(x)[:, None] * (np.arange(count) + 0.5) / count
    points, mass = np.append(x[0], middles), np.append(cdf[0], np.repeat(np.diff(cdf) / count, count))
    return points * instance.weights[0], points * instance.quality[0], mass


@pytest.mark.parametrize(("seed", "power"), [*((s, 1) for s in range(60)), *((s, 2) for s in range(25))])
def test_points_agree_with_each_agents_own_optimum(seed, power):
    instance, group, offer = case(seed, power=power)
    agents = group.points @ instance.weights, group.points @ instance.quality, group.point_weights
    expected = oracle.figures(instance, group, offer, *agents)
    assert vars(score_group(instance, group, offer)) == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize(("seed", "power"), [(0, 1), (1, 1), (2, 1), (3, 2), (4, 2)])
def test_densities_agree_with_a_quadrature_of_each_agents_own_optimum(seed, power):
    instance, group, offer = case(seed, power=power, density=True)
    agents = quadrature(tangled_spec(seed, density=True), instance, 30)
    expected = oracle.figures(instance, group, offer, *agents)
    assert vars(score_group(instance, group, offer)) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("seed", range(30))
def test_densities_are_the_limit_of_many_points(seed, power):
    instance, group, offer = case(seed, power=power, density=True)
    fine = from_points(*quadrature(tangled_spec(seed, density=True), instance, 10_000))
    expected = score_group(instance, replace(group, population=fine), offer)
    assert vars(score_group(instance, group, offer)) == pytest.approx(vars(expected), abs=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_many_offers_at_once_score_as_each_does_alone(seed):
    instance, group, _ = case(seed, density=seed % 2, power=1 + seed % 3 // 2)
    rng = np.random.default_rng(seed)
    offers = [random_offer(rng, instance, group) for _ in range(6)]
    together = vars(Game(instance, group, instance.threshold).play_many(Terms.of(instance, *offers)))
    for number, offer in enumerate(offers):
        own = {name: values[number] for name, values in together.items()}
        assert own == pytest.approx(vars(score_group(instance, group, offer)), abs=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_units_of_money_and_of_score_do_not_matter(seed):
    instance, group, offer = case(seed)
    money, length = 1e6, 1e-4
    actions = tuple(replace(action, effect=action.effect * length) for action in instance.actions)
    scaled = replace(
        instance, actions=actions, reward=money * instance.reward, threshold=length * instance.threshold
    )
    agents = group.population
    own = replace(
        group,
        costs=group.costs * money,
        population=replace(agents, score=agents.score * length, quality=agents.quality * length),
        likelihood=replace(group.likelihood, x=group.likelihood.x * length),
    )
    terms = mm.Offer.from_rates(
        scaled, offer.rates(instance) * money, offer.floor * money, offer.ceiling * money
    )
    plain, found = vars(score_group(instance, group, offer)), vars(score_group(scaled, own, terms))
    found["subsidy"], found["welfare"] = found["subsidy"] / money, found["welfare"] / money
    assert found == pytest.approx(plain, abs=1e-9)
