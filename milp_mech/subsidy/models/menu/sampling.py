"""Which offers go on a menu: those on the frontiers between the figures that added rows may limit.

A sample is a column: a discount for each action, then the floor and the cap as shares of the largest subsidy
that an agent can afford to earn. Optima lie on edges (floor = cap, cap = 1), which these shares keep.
"""

from collections.abc import Sequence

import numpy as np

from milp_mech.core.tolerances import TIE
from milp_mech.core.types import Floats, Indices
from milp_mech.subsidy.data.figures import FIGURES, GAP_FIGURES, Accounts
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.classification.game import CURVED_PARTS, Game
from milp_mech.subsidy.game.classification.responses import Market, Terms
from milp_mech.subsidy.game.limits import overruns
from milp_mech.subsidy.game.play import scales
from milp_mech.subsidy.heuristics.menus import stand_in

# Samples for a group of many pieces are screened on this many agents who stand for it.
STAND_INS = 200
# The most responses, of a piece by a way, that are held at once.
BATCH = 2_000_000

SampleFigures = dict[str, Floats]


def pieces_to_score(game: Game) -> int:
    """About how many pieces one offer cuts a group into."""
    population = game.group.population
    curved = game.market.power == 2 and not population.is_atom.all()
    return len(population.mass) + 8 * (CURVED_PARTS if curved else 1)


def batches(game: Game, count: int) -> list[Indices]:
    """The numbers of `count` offers, in runs that fit in memory."""
    step = max(BATCH // (pieces_to_score(game) * 2 * len(game.market.useful) ** 2), 1)
    return np.split(np.arange(count), np.arange(step, count, step))


def rates_for_reach(market: Market, reach: Floats | float) -> Floats:
    """The discounts, one row an action, at which an agent can just afford to cover `reach`."""
    rates = market.cost[:, None] - market.outlay * market.score[:, None] / reach
    return np.where(rates > TIE * market.cost[:, None], rates, 0.0)


class Sampler:
    """Evolves the offer that some groups share, `count` samples a round. `known` starts with no offer."""

    def __init__(self, games: Sequence[Game], deepest: Floats, known: Sequence[Offer], count: int) -> None:
        self.games, self.deepest, self.count, self.instance = games, deepest, count, games[0].instance
        self.share = sum(game.group.share for game in games)
        self._rng = np.random.default_rng(0)
        self._cost = np.min([game.market.cost for game in games], axis=0)[:, None]
        self._screens = [
            game if pieces_to_score(game) <= 2 * STAND_INS else stand_in(self.instance, game.group, STAND_INS)
            for game in games
        ]
        terms = Terms.of(self.instance, *known)
        most = np.maximum(self._most(terms.discount), TIE * self.instance.reward)
        ends = np.array([terms.floor, terms.cap]) / most
        self._known = np.vstack([terms.discount, np.minimum(ends, 1)])
        self.samples = np.hstack([self._known, *(self._fresh(game) for game in games if deepest.any())])
        self.table = self._table(self.samples)

    def evolve(self, size: int, allowance: float, spread: float) -> None:
        """Add variations of the known offers, and of the best that lose at most `allowance` an agent."""
        frontier, leaders = self._chosen(size, allowance)
        pools = frontier, frontier, leaders
        parents = np.concatenate([self._rng.choice(pool, self.count // 3) for pool in pools])
        children = self._varied(np.hstack([self.samples[:, parents], self._known.repeat(4, axis=1)]), spread)
        self.samples = np.hstack([self.samples, children])
        self.table = {name: np.append(self.table[name], new) for name, new in self._table(children).items()}

    def offers(self, size: int, allowance: float) -> list[Offer]:
        """About `size` offers, from the least subsidy to the most."""
        frontier, leaders = self._chosen(size, allowance)
        # The most quality, affordable or not, is there for users who lift the budget.
        kept = np.unique([*frontier, *leaders[:3], self.table["quality_gain"].argmax()])
        terms = self._terms(self.samples[:, kept[np.argsort(self.table["subsidy"][kept], kind="stable")]])
        rows = zip(terms.discount.T, terms.floor, terms.cap, strict=True)
        return [Offer.from_rates(self.instance, *row) for row in rows]

    def _most(self, rates: Floats) -> Floats:
        """The subsidy of an agent who spends its whole reward on the most deeply discounted action."""
        growth = (self._cost / (self._cost - rates)).max(axis=0) ** self.instance.cost_power
        return self.instance.reward * (growth - 1)

    def _terms(self, samples: Floats) -> Terms:
        rates, floor, cap = samples[:-2], samples[-2], samples[-1]
        most = self._most(rates)
        return Terms(rates, floor * most, np.where(cap < 1, cap * most, np.inf))

    def _fresh(self, game: Game) -> Floats:
        """Mostly one discounted action, from the minimum effective discount to one that reaches everyone."""
        rng, market, count = self._rng, game.market, 3 * self.count // len(self.games) + 1
        shape = len(market.cost), count
        farthest = 1.5 * max(game.threshold - game.group.population.score_range[0], market.margin)
        depth = np.maximum(rng.uniform(-0.2, 1, shape), 0) ** 2
        rates = rates_for_reach(market, market.margin + depth * (farthest - market.margin))
        rates = np.where(market.score[:, None] > 0, rates, depth * market.cost[:, None])
        actions = np.flatnonzero(self.deepest)
        used = np.arange(shape[0])[:, None] == rng.choice(actions, count)
        used |= rng.random(shape) < 0.5 / len(actions)
        return self._tidied(np.vstack([rates * used, rng.uniform(-0.1, 1.1, (2, count))]))

    def _varied(self, samples: Floats, spread: float) -> Floats:
        """Move most coordinates a little. Prices move in proportion, and an action at full price stays so."""
        rng = self._rng
        steps = rng.normal(0, spread, samples.shape) * (rng.random(samples.shape) < 0.7)
        steps *= 10 ** rng.uniform(-1.5, 0, samples.shape[1])
        steps[-2] = np.where((samples[-2] == samples[-1]) & (steps[-2] > 0), steps[-1], steps[-2])
        rates = samples[:-2] - (self._cost - samples[:-2]) * np.expm1(steps[:-2]) * (samples[:-2] > 0)
        return self._tidied(np.vstack([rates, samples[-2:] + steps[-2:]]))

    def _tidied(self, samples: Floats) -> Floats:
        ends = np.clip(samples[-2:], 0, 1)
        rates = np.clip(samples[:-2], 0, self.deepest[:, None]) * (ends[1] > 0)
        return np.vstack([rates, ends.min(axis=0), ends[1]])

    def _table(self, samples: Floats) -> SampleFigures:
        """Changes from the baseline in the means over these groups, and the gaps between the groups."""
        terms, table = self._terms(samples), {}
        played = [
            [game.play_many(terms.take(batch)) for batch in batches(game, samples.shape[1])]
            for game in self._screens
        ]
        for name in FIGURES:
            after = np.nan_to_num([np.hstack([getattr(part, name) for part in parts]) for parts in played])
            change = after - [[getattr(game.baseline, name) or 0.0] for game in self._screens]
            table[name] = np.average(change, axis=0, weights=[game.group.share for game in self.games])
            exact = change + [[getattr(game.baseline, name) or 0.0] for game in self.games]
            table[f"least {name}"] = exact.min(axis=0)
            table |= {gap: np.ptp(exact, axis=0) for gap, figure in GAP_FIGURES.items() if figure == name}
        return table | {"surplus": table["payoff"] - table["subsidy"]}

    def _chosen(self, size: int, allowance: float) -> tuple[Indices, Indices]:
        """The samples on the frontiers, and the few that serve the instance's design best."""
        table = self.table
        affordable = np.flatnonzero(table["surplus"] >= min(-allowance, table["surplus"][0]))
        trades = self._trades()
        step = size / sum(trades.values())
        frontiers = [
            _frontier(table[limited][affordable], table[sought][affordable], int(step * weight) + 2)
            for (limited, sought), weight in trades.items()
        ]
        leaders = affordable[self._ranked({name: row[affordable] for name, row in table.items()})[:8]]
        return affordable[np.unique(np.concatenate(frontiers))], leaders

    def _trades(self) -> dict[tuple[str, str], int]:
        """Each pair of a limited and a sought figure, with its share of the menu."""
        design, shared = self.instance.design, len(self.games) > 1
        limited = ["subsidy", "take_up", "welfare", *GAP_FIGURES.values(), *(GAP_FIGURES if shared else ())]
        sought = next(iter(design.objective.reads), "surplus")
        trades = {(name, "surplus"): 1 for name in limited}
        trades["subsidy", sought] = 4
        trades["quality_gain", "surplus"] = 2
        if design.objective.sign > 0 and sought != "surplus":
            trades[sought, "surplus"] = 4
        gaps = (*design.fairness, *design.max_gap)
        return trades | {(gap if shared else GAP_FIGURES[gap], "surplus"): 4 for gap in gaps}

    def _ranked(self, table: SampleFigures) -> Indices:
        """Samples from best to worst: by the limits that these groups alone decide, then by the objective."""
        design = self.instance.design
        if len(self.games) < len(self.instance.groups):
            return np.argsort(-table["surplus"], kind="stable")
        money = scales(self.instance, [game.baseline for game in self.games]).money
        least = {name: table[f"least {name}"] for name in design.objective.reads_least}
        accounts = Accounts(table, least, table, design.fairness, table["surplus"], table["surplus"])
        over = np.maximum([0 * table["subsidy"], *overruns(design, accounts, money)], 0).sum(axis=0)
        value = design.objective.sign * design.objective.first(accounts)
        return np.lexsort((-table["surplus"], -value, over))


def _frontier(limited: Floats, sought: Floats, levels: int) -> Indices:
    """The best sample under each of evenly spaced upper limits, and over each as a lower limit."""
    level = np.linspace(limited.min(), limited.max(), levels)[:, None]
    fits = np.vstack([limited <= level, limited >= level])
    return np.where(fits, sought, -np.inf).argmax(axis=1)
