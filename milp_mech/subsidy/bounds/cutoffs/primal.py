"""The primal heuristic: from promising cells to real mechanisms. Nothing here bears on the bound.

The cell MILP picks a point, and the game is played there. Sequential linear programs in a trust region then
correct the point until the true figures meet the designer's rows.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.tolerances import (
    BUDGET_RESERVE,
    CLEAR_OF_TIES,
    CLEARANCES,
    NEWTON_BOX,
    ROUNDING,
    SUM_ROUNDING,
    TIE,
    TINY,
)
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.bounds.cutoffs.blocks import BlockGroup, OfferBlock
from milp_mech.subsidy.bounds.cutoffs.cell_model import Patch, cell_patch, choose
from milp_mech.subsidy.bounds.cutoffs.cells import OfferCells
from milp_mech.subsidy.bounds.cutoffs.conditions import conditions
from milp_mech.subsidy.bounds.cutoffs.forms import OfferForms
from milp_mech.subsidy.bounds.cutoffs.pricing import support_points
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.offers import Band, Offer
from milp_mech.subsidy.game.classification.advice import GAIN_AND_SUBSIDY, Adviser, Policy
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.responses import Terms
from milp_mech.subsidy.game.classification.scoring import least_cost, obeyed
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.proof.goal import Goal

CORRECTIONS = 6
# The share of the objective's size that advice of fineness 1 loses. That falls with the fineness squared.
ADVICE_LOSS = 1e-6
_RESERVES = {"utility": -BUDGET_RESERVE, "payoff": -BUDGET_RESERVE, "subsidy": BUDGET_RESERVE}


class Played(NamedTuple):
    """One block's part of a play."""

    groups: dict[int, tuple[Offer, Figures, Game]]  # by the index of each group that gets the offer
    figures: Floats  # as the block's keys order and scale them
    advice: dict[int, Floats]  # see Patch


@dataclass(eq=False)
class Iterate:
    """A point of one block, on its way to being a mechanism."""

    block: OfferBlock
    cell: OfferCells
    direction: Floats  # of advice
    point: Floats
    clearance: float = 0.0
    shares: dict[int, Floats] = field(default_factory=dict)  # of the policies
    policies: dict[Hashable, list[Policy]] = field(default_factory=dict)  # by group and terms

    def __post_init__(self) -> None:
        self.regime, self.half = self.block.regimes[self.cell.regime[0]], self.cell.half[0]
        # The point may roam the box of the whole regime.
        self.low, self.high = self.block.box(self.regime)
        declines = list(self.block.declines.values())
        self.high[declines] = self.cell.high[0, declines] > 0

    @property
    def threshold(self) -> float:
        space = self.block.space
        return float(self.point[self.block.threshold]) if space.chooses_threshold else space.thresholds[0]

    @property
    def across(self) -> Floats:
        """The point, where the cell's box is [-1, 1]."""
        return (self.point - self.cell.low[0]) / np.maximum(self.half, TINY) - 1

    def linearised(self) -> tuple[Floats, Floats, Indices, Flags]:
        """The cell's conditions here: values less the clearance, slopes, kinds, and which are equalities."""
        radius, width = NEWTON_BOX * self.cell.half, self.block.offer_width
        with np.errstate(all="ignore"):
            offers = OfferForms(self.block, self.regime, self.point - radius, self.point + radius)
            found = conditions(offers, self.cell)
        values, rows = np.zeros(len(found)), np.zeros((len(found), self.block.width))
        for number, (_, form, _) in enumerate(found):
            values[number] = form.center[0]
            rows[number, :width] = form.slope[:width, 0] * (1 / NEWTON_BOX)
        exact = np.array([np.any(condition.exact) for condition in found], dtype=bool)
        values[~exact & rows.any(axis=1)] -= self.clearance
        return values, rows, np.array([condition.kind for condition in found]), exact

    def project(self) -> None:
        """Move the least distance that meets the cell's true conditions, by Newton's method."""
        active = np.array(False)
        for _ in range(5 if self.cell.conditions.counts[0] or self.clearance else 0):
            values, rows, _, exact = self.linearised()
            if not (values < -SUM_ROUNDING).any():
                return
            active = active | exact | (values < 0)
            free, interior = self.half > 0, (self.point > self.low) & (self.point < self.high)
            for _ in range(2):
                step = np.linalg.lstsq(rows[active] * free, -values[active], rcond=TIE)[0] * self.half
                free &= interior | ((self.point + step >= self.low) & (self.point + step <= self.high))
            self.point = np.clip(self.point + step, self.low, self.high)

    def centre(self) -> None:
        """Move away from the edges, along the coordinates that change no figure."""
        cell, half = self.cell, self.half
        idle = (np.abs(cell.slope[0]).max(axis=0) < TIE) & (half > 0)
        for d in np.flatnonzero(idle[: self.block.threshold]):
            values, rows, _, _ = self.linearised()
            with np.errstate(all="ignore"):
                limits = self.point[d] - values / rows[:, d] * half[d]
            low = limits[rows[:, d] > TIE].max(initial=cell.low[0, d])
            high = limits[rows[:, d] < -TIE].min(initial=cell.high[0, d])
            self.point = np.where((np.arange(len(half)) == d) & (low < high), (low + high) / 2, self.point)

    def miss(self, played: Played) -> float:
        """How far the true figures are outside the cell's enclosure."""
        predicted = self.cell.center[0] + self.cell.slope[0] @ self.across
        return np.maximum(np.abs(played.figures - predicted) - self.cell.error[0].sum(axis=1), 0).sum()

    def patch(self, played: Played, radius: float) -> Patch:
        """The true figures at the point, with its cell's slopes. An advised offer moves only its advice."""
        block, half = self.block, np.maximum(self.half, TINY)
        low, high = (np.clip((end - self.point) / half, -radius, radius) for end in (self.low, self.high))
        frozen = (self.half == 0) | bool(played.advice) | (np.arange(block.width) >= block.offer_width)
        low[frozen] = high[frozen] = 0
        for start in played.advice:
            low[start : start + 2], high[start : start + 2] = -np.inf, np.inf
        values, rows, kinds, _ = self.linearised()
        size = np.maximum(np.abs(rows).sum(axis=1), TINY)
        near = np.flatnonzero(values < size * radius)
        rows, slack = rows[near] / size[near, None], np.maximum(values[near], 0) / size[near]
        figures = played.figures
        if any(offer.discount for offer, _, _ in played.groups.values()):
            figures = figures + np.array([_RESERVES.get(key.name, 0.0) for key in block.keys])
        return Patch(figures, self.cell.slope[0], low, high, rows, slack, kinds[near], played.advice)

    def split_atom(self, number: int, offer: Offer) -> tuple[Band, ...] | None:
        """The bands that tell a share of the atom at the near cutoff to decline, and the rest to accept."""
        block, names = self.block, self.block.space.instance.action_names
        score, other = self.cell.window[0, block.first_cutoff[number] + 1].tolist()
        if number not in block.declines or score != other or not offer.discount:
            return None
        share = float(np.clip(self.point[block.declines[number]], 0, 1))
        bands = block.pattern(self.regime, block.groups[number]).bands[:2]
        unaided, paid = (tuple(names[i] for i in band.moves[0].actions) for band in bands)
        declining = Band((score, score), unaided[:1], share=share)
        taking = Band((score, score), paid, until_subsidy=offer.floor, share=1 - share)
        return tuple(band for band in (declining, taking) if band.share > 0)

    def nearby_directions(self, advice: slice) -> list[float]:
        """Directions whose policies surround the point."""
        supports, angles = support_points(self.cell, advice, self.across[None])
        known = ~np.isnan(angles)
        offset = (supports[known] - self.across[advice]) * self.half[advice]
        order = np.argsort(np.hypot(*offset.T), kind="stable")
        angles, along = angles[known][order].round(12), offset[order].sum(axis=1)
        # Policies at the same point tell nothing new.
        distinct = np.isin(np.arange(len(order)), np.unique(along.round(6), return_index=True)[1])
        return [angle for side in (along >= 0, along < 0) for angle in angles[side & distinct][:2].tolist()]


class PrimalHeuristic:
    def __init__(self, goal: Goal, blocks: Sequence[OfferBlock]) -> None:
        self.goal, self.blocks, self.fineness = goal, blocks, 0.5
        self.game = lru_cache(4 * len(goal.baseline))(_game_at)
        self.adviser = lru_cache(2 * len(goal.baseline))(self._adviser)
        self.policy = lru_cache(16 * len(goal.baseline))(Adviser.best)

    def candidates(
        self, cells: Sequence[OfferCells], directions: Sequence[Floats], gap: float, clock: Clock
    ) -> Iterator[Play]:
        """Mechanisms in or near each block's given cells. Later ones are more likely to meet every row."""
        goal = self.goal
        needed = 2 ** np.clip(np.round(np.log2(ADVICE_LOSS * goal.size / gap) / 2), -1, 4)
        if needed > self.fineness:
            self.fineness = float(needed)
            self.adviser.cache_clear()
        singles = [[part.take(slice(c, c + 1)) for c in range(len(part))] for part in cells]
        patches = [[cell_patch(block, cell) for cell in singles[b]] for b, block in enumerate(self.blocks)]
        if (chosen := choose(goal, self.blocks, patches, clock)) is None:
            return
        promise, choices = chosen
        iterates = []
        for b, (c, step, _) in enumerate(choices):
            cell = singles[b][c]
            iterates.append(Iterate(self.blocks[b], cell, directions[b][c], cell.at(step[None])[0]))
        played, radius = [self._first_play(iterate, iterates) for iterate in iterates], 1.0
        for correction in range(CORRECTIONS + 1):
            if correction or goal.chooses_threshold:
                played = [self._play(iterate) for iterate in iterates]
            candidate = self._candidate(iterates[0].threshold, played)
            yield candidate
            if goal.is_linear or goal.value(candidate) > promise - gap / 20 or clock.expired:
                return
            for _ in range(4):
                patches = [
                    [iterate.patch(part, radius)] for iterate, part in zip(iterates, played, strict=True)
                ]
                if chosen := choose(goal, self.blocks, patches, clock):
                    break
                radius *= 8
            else:
                return
            radius *= 0.03
            promise, choices = chosen
            for iterate, choice in zip(iterates, choices, strict=True):
                iterate.point = iterate.point + choice.step * iterate.half
                iterate.shares = choice.shares
                self._project(iterate, iterates)

    def _project(self, iterate: Iterate, iterates: Sequence[Iterate]) -> None:
        """All blocks share a chosen threshold."""
        iterate.project()
        for other in iterates if self.goal.chooses_threshold else ():
            other.point[other.block.threshold] = iterate.threshold

    def _first_play(self, iterate: Iterate, iterates: Sequence[Iterate]) -> Played:
        """Play at the cell's edge if the game agrees with the cell there, and otherwise just inside it."""
        attempts = []
        for clearance in CLEARANCES:
            iterate.clearance, iterate.policies = clearance, {}
            if clearance:
                iterate.centre()
            self._project(iterate, iterates)
            played = self._play(iterate)
            miss = iterate.miss(played)
            attempts.append((miss + clearance, clearance, iterate.point, iterate.policies, played))
            if miss < CLEAR_OF_TIES + 10 * clearance or iterate.cell.is_one_offer[0]:
                break
        _, iterate.clearance, iterate.point, iterate.policies, played = min(attempts, key=lambda a: a[0])
        return played

    def _play(self, iterate: Iterate) -> Played:
        block, space = iterate.block, iterate.block.space
        offer = block.offer(iterate.regime, iterate.point)
        played, values = Played({}, np.zeros(len(block.keys)), {}), []
        for number, group in enumerate(block.groups):
            game = self.game(group, iterate.threshold)
            if group.unaided:
                values.append(game.baseline.payoff)
            elif group.names:
                advised, figures = obeyed(game, self._advised(iterate, number, game, offer, played.advice))
                played.groups[group.index] = advised, figures, game
                known = {**vars(figures), "utility": figures.payoff - figures.subsidy}
                values += [known[name] or 0.0 for name in group.names]
            if group.probes:
                costs = least_cost(game, Terms.of(game.instance, offer), np.array(group.probes))
                values.extend(costs / game.market.reward)
        if space.chooses_threshold:
            values.append((iterate.threshold - space.thresholds[0]) / space.margin)
        played.figures[:] = np.divide(values, [self.goal.unit(key) for key in block.keys])
        return played

    def _adviser(
        self, game: Game, rates: tuple[tuple[str, float], ...], floor: float, cap: float | None
    ) -> Adviser:
        return Adviser(game, Offer(dict(rates), floor, cap), self.fineness)

    def _advised(
        self, iterate: Iterate, number: int, game: Game, offer: Offer, steps: dict[int, Floats]
    ) -> Offer:
        """The offer with the iterate's mix of policies. What each one would change goes into `steps`."""
        advice, money = iterate.block.advice.get(number), self.goal.scales.money
        if advice is None or not iterate.half[advice].any():
            return replace(offer, recommendation=iterate.split_atom(number, offer))
        terms = tuple(offer.discount.items()), offer.floor, offer.cap
        adviser, key = self.adviser(game, *terms), (number, game.threshold, terms)
        if key not in iterate.policies:
            iterate.shares.pop(advice.start, None)  # they were shares of the policies for other terms
            angles = [iterate.direction[list(iterate.block.advice).index(number)]]
            angles += [] if self.goal.is_linear else iterate.nearby_directions(advice)
            iterate.policies[key] = [self.policy(adviser, np.cos(a), np.sin(a) / money) for a in angles]
        policies = iterate.policies[key]
        shares = np.maximum(iterate.shares.get(advice.start, np.eye(len(policies))[0]), 0)
        changes = np.array([policy.sums[GAIN_AND_SUBSIDY] for policy in policies]) / [1, money]
        steps[advice.start] = (changes - shares @ changes) / np.maximum(iterate.half[advice], TINY)
        used = np.flatnonzero(shares > ROUNDING)
        bands = adviser.recommend([policies[k] for k in used], shares[used] / shares[used].sum())
        return replace(offer, recommendation=bands or None)

    def _candidate(self, threshold: float, played: Sequence[Played]) -> Play:
        groups = {g: outcome for part in played for g, outcome in part.groups.items()}
        offers, figures, games = zip(*(groups[g] for g in sorted(groups)), strict=True)
        instance = self.goal.instance
        instance = replace(instance, threshold=threshold) if self.goal.chooses_threshold else instance
        return Play(instance, list(figures), [game.baseline for game in games], offers)


def _game_at(group: BlockGroup, threshold: float) -> Game:
    return group.game if threshold == group.game.threshold else replace(group.game, threshold=threshold)
