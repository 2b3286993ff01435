"""Searches for good offers that know nothing of the optimiser."""

from dataclasses import replace

import numpy as np

import milp_mech as mm
from milp_mech.subsidy.game.classification.advice import Adviser
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.responses import Terms
from milp_mech.subsidy.game.classification.scoring import envy


def terms_from(instance, group, genes):
    """Offers from genes in [0, 1]. Low genes give no discount or the tie with gaming, where optima sit."""
    depth, count = genes[:-2], genes.shape[1]
    returns = instance.score_effects / group.costs
    tie = (1 - returns / returns.max())[instance.improves, None]
    depth = np.select(
        [depth < 0.1, depth < 0.2], [0, tie], tie * 0.8 + (0.99 - tie * 0.8) * ((depth - 0.2) / 0.8) ** 2
    )
    discount = np.zeros((len(group.costs), count))
    discount[instance.improves] = np.minimum(depth, 0.99) * group.costs[instance.improves, None]
    top = np.minimum(depth, 0.99).max(axis=0)
    cap = instance.reward * ((1 - top) ** -instance.cost_power - 1) * np.minimum(1.1 * genes[-2], 1)
    return Terms(discount, cap * np.clip(1.2 * genes[-1] - 0.1, 0, 1), cap)


def hunt(instance, seed, samples=1500, rounds=6):
    """The best utility of one group that sampling and local search find, and its offer."""
    rng, group = np.random.default_rng(seed), instance.groups[0]
    game = Game(instance, group, instance.threshold)
    genes = rng.random((instance.improves.sum() + 2, samples))
    for round_ in range(rounds + 1):
        figures = game.play_many(terms_from(instance, group, genes))
        utility = figures.payoff - figures.subsidy
        elite = genes[:, np.argsort(-utility)[:15]]
        noise = rng.normal(size=(len(genes), 285)) * 0.1 * 0.35**round_
        genes = np.hstack([elite, np.clip(np.tile(elite, 19) + noise, 0, 1)])
    best = terms_from(instance, group, elite[:, :1])
    return float(utility.max()), mm.Offer.from_rates(
        instance, best.discount[:, 0], best.floor[0], best.cap[0]
    )


def best_pair(instance, seed, samples=500):
    """The best objective of two groups over every pair of sampled offers that meets the rows, or None."""
    rng, design = np.random.default_rng(seed), instance.design
    games = [Game(instance, group, instance.threshold) for group in instance.groups]
    genes = rng.random((instance.improves.sum() + 2, samples))
    genes[:, 0] = 0
    terms = [terms_from(instance, group, genes) for group in instance.groups]
    if design.offers != "per-group":
        pool = Terms(*(np.concatenate(parts, axis=-1)[..., ::2] for parts in zip(*terms, strict=True)))
        lowest = 0.99 * np.min([group.costs for group in instance.groups], axis=0)[:, None]
        terms[0] = pool._replace(discount=np.minimum(pool.discount, lowest))
        terms[1] = terms[0] if design.offers == "uniform" else terms[1]
    one, other = (game.play_many(offers) for game, offers in zip(games, terms, strict=True))

    def total(name):
        return instance.shares[0] * getattr(one, name)[:, None] + instance.shares[1] * getattr(other, name)

    names = {"dp": "positive_rate", "eo": "true_positive_rate", "quality": "quality_gain"}
    gaps = {gap: np.abs(getattr(one, name)[:, None] - getattr(other, name)) for gap, name in names.items()}
    utility = total("payoff") - total("subsidy")
    meets = utility + design.funds >= utility[0, 0]
    meets &= total("subsidy") <= (np.inf if design.max_subsidy is None else design.max_subsidy)
    for gap, limit in design.max_gap.items():
        meets &= gaps[gap] <= limit
    if design.offers == "uniform":
        meets &= np.eye(samples, dtype=bool)
    unfairness = sum(weight * gaps[gap] for gap, weight in design.fairness.items())
    value = {
        "utility": utility,
        "efficiency": total("quality_gain"),
        "fairness": -unfairness,
        "welfare": total("welfare"),
        "worst-off": np.minimum(one.welfare[:, None], other.welfare),
    }[design.objective.name]
    value = np.where(meets & np.isfinite(value), value, -np.inf)
    for flat in np.argsort(-value, axis=None)[:300]:
        at = np.unravel_index(flat, value.shape)
        first, second = (
            mm.Offer.from_rates(instance, t.discount[:, k], t.floor[k], t.cap[k])
            for t, k in zip(terms, at, strict=True)
        )
        if value[at] > -np.inf and (
            design.offers != "voluntary" or envy(instance, instance.groups[1], second, first) <= 0
        ):
            return abs(value[at]) if design.objective.name == "fairness" else value[at]
    return None


def advised_offers(instance, seed, count):
    """Offers on which actions tie in cost, each with the best advice at some random prices."""
    rng, group = np.random.default_rng(seed), instance.groups[0]
    game, returns = Game(instance, group, instance.threshold), instance.score_effects / group.costs
    for _ in range(count):
        # Equal net returns, or equal depths, at or beyond the tie with gaming.
        price = rng.choice([1, rng.uniform(0.5, 1)]) / returns.max()
        depth = 1 - returns * price if rng.random() < 0.75 else np.full(len(returns), rng.uniform(0.1, 0.6))
        depth = np.clip(depth, 0, 0.99) * instance.improves
        cap = instance.reward * ((1 - depth.max()) ** -instance.cost_power - 1) * rng.uniform(0, 1.1)
        offer = mm.Offer.from_rates(
            instance, depth * group.costs, cap * rng.choice([0, 1, rng.random()]), cap
        )
        adviser = Adviser(game, offer, 0.05)
        policy = adviser.best(1.0, rng.choice([1.0, rng.uniform(0, 2)]))
        yield replace(offer, recommendation=adviser.recommend([policy], [1.0]) or None)
