"""From promising cells to real mechanisms.

Choose with the MILP, play the game, and correct until they agree.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from milp_mech.core.arrays import Floats, Indices
from milp_mech.core.settings import Clock
from milp_mech.subsidy.bounds.cutoffs.blocks import Block, Member
from milp_mech.subsidy.bounds.cutoffs.cell_model import Patch, choose
from milp_mech.subsidy.bounds.cutoffs.cells import Cells
from milp_mech.subsidy.bounds.cutoffs.conditions import Row
from milp_mech.subsidy.bounds.cutoffs.enclosure import conditions
from milp_mech.subsidy.bounds.cutoffs.outline import Boxes
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.offers import Band, Offer
from milp_mech.subsidy.game.classification.advice import Adviser, Policy
from milp_mech.subsidy.game.classification.game import Game, Sums
from milp_mech.subsidy.game.classification.responses import Terms
from milp_mech.subsidy.game.classification.scoring import least_cost, obeyed
from milp_mech.subsidy.game.play import Play
from milp_mech.subsidy.proof.goal import THRESHOLD, Goal, Key

# A cell's edge can belong to its neighbour. Points are tried this far inside, to clear the game's tolerance.
CLEARANCES = (0.0, 3e-8, 2e-7, 2e-6)
# Corrections aim this far inside the budget, so that rounding cannot break it.
RESERVE = 3e-10
CORRECTIONS = 6
_ADVISED = [Sums._fields.index("quality_gain"), Sums._fields.index("subsidy")]


class Played(NamedTuple):
    offers: dict[int, Offer]  # by group
    groups: dict[int, Figures]
    figures: Floats  # as the block's keys order and scale them
    advice: dict[int, Floats]  # see Patch


@dataclass(eq=False)
class Trial:
    """A point of one block, on its way to being a mechanism."""

    block: Block
    cell: Cells
    aim: Floats
    point: Floats
    clearance: float = 0.0
    shares: dict[int, Floats] = field(default_factory=dict)
    policies: dict[Hashable, list[Policy]] = field(default_factory=dict)  # by member and terms

    @property
    def limits(self) -> tuple[Floats, Floats]:
        """The box of the cell's whole regime, within which the point may roam."""
        low, high = self.block.box(self.block.regimes[self.cell.regime[0]])
        shares = list(self.block.declines.values())
        high[shares] = self.cell.high[0, shares] > 0
        return low, high

    def linearised(self) -> tuple[Floats, Floats, Indices, np.ndarray]:
        """The cell's conditions at the point.

        Gives values less the clearance, slopes across the box, kinds, and which are equalities.
        """
        probe = 1e-4 * self.cell.half
        with np.errstate(all="ignore"):
            boxes = Boxes(
                self.block, self.block.regimes[self.cell.regime[0]], self.point - probe, self.point + probe
            )
            found = conditions(self.block, boxes, self.cell)
        width = self.block.offer_width
        rows = np.zeros((len(found), self.block.width))
        rows[:, :width] = np.reshape([own.form.slope[:width, 0] * 1e4 for own in found], (-1, width))
        exact = np.array([np.any(own.exact) for own in found], dtype=bool)
        values = np.array([own.form.center[0] for own in found]) - self.clearance * (
            ~exact & rows.any(axis=1)
        )
        return values, rows, np.array([own.kind for own in found]), exact

    def settle(self) -> None:
        """Move the least distance that meets the cell's true conditions, by Newton's method."""
        low, high = self.limits
        half, held = self.cell.half[0], None
        for _ in range(5 if self.cell.conditions.counts[0] or self.clearance else 0):
            values, rows, _, exact = self.linearised()
            if not (values < -1e-13).any():
                return
            held = (values < 0) | exact | (False if held is None else held)
            free = half > 0
            for _ in range(2):
                step = np.linalg.lstsq(rows[held] * free, -values[held], rcond=1e-9)[0] * half
                free &= (self.point + step >= low) & (self.point + step <= high) | (
                    (self.point > low) & (self.point < high)
                )
            self.point = np.clip(self.point + step, low, high)

    def centre(self) -> None:
        """Move away from the edges, along the coordinates that change no figure."""
        cell, half = self.cell, self.cell.half[0]
        idle = (np.abs(cell.slope[0]).max(axis=0) < 1e-9) & (half > 0)
        for d in np.flatnonzero(idle[: self.block.threshold]):
            values, rows, _, _ = self.linearised()
            with np.errstate(all="ignore"):
                limits = self.point[d] - values / rows[:, d] * half[d]
            low = limits[rows[:, d] > 1e-9].max(initial=cell.low[0, d])
            high = limits[rows[:, d] < -1e-9].min(initial=cell.high[0, d])
            self.point = np.where((np.arange(len(half)) == d) & (low < high), (low + high) / 2, self.point)

    @property
    def across(self) -> Floats:
        """The point, where the cell's box is [-1, 1]."""
        return (self.point - self.cell.low[0]) / np.maximum(self.cell.half[0], 1e-300) - 1

    def predicted(self) -> Floats:
        return self.cell.center[0] + self.cell.slope[0] @ self.across


class Polisher:
    def __init__(self, goal: Goal, blocks: Sequence[Block]) -> None:
        self.goal, self.blocks, self.fineness = goal, blocks, 0.5
        self.game = lru_cache(4 * len(goal.baseline))(self._game)
        self.adviser = lru_cache(2 * len(goal.baseline))(self._adviser)
        self.policy = lru_cache(16 * len(goal.baseline))(Adviser.best)

    def candidates(
        self, cells: Sequence[Cells], aims: Sequence[Floats], tolerance: float, clock: Clock
    ) -> Iterator[Play]:
        """Mechanisms in or near each block's given cells. Later ones are more likely to meet every row."""
        # Advice loses with the square of its slots' width.
        needed = 2 ** np.clip(np.round(np.log2(1e-6 * self.goal.size / tolerance) / 2), -1, 4)
        if needed > self.fineness:
            self.fineness = float(needed)
            self.adviser.cache_clear()
        chosen = choose(
            self.goal,
            self.blocks,
            [
                [_patch(block, own, c) for c in range(len(own))]
                for block, own in zip(self.blocks, cells, strict=True)
            ],
            clock,
        )
        if chosen is None:
            return
        promise, choices = chosen
        trials = []
        for block, own, aim, choice in zip(self.blocks, cells, aims, choices, strict=True):
            cell = own.take(slice(choice.patch, choice.patch + 1))
            trials.append(Trial(block, cell, aim[choice.patch], cell.at(choice.step[None])[0]))
        played, radius = [self._first_play(trial, trials) for trial in trials], 1.0
        for correction in range(CORRECTIONS + 1):
            if correction or self.goal.chooses_threshold:
                played = [self._play(trial) for trial in trials]
            candidate = self._candidate(trials, played)
            yield candidate
            if self.goal.is_linear or self.goal.value(candidate) > promise - tolerance / 20 or clock.expired:
                return
            for _ in range(4):
                chosen = choose(
                    self.goal,
                    self.blocks,
                    [[self._patch(*both, radius)] for both in zip(trials, played, strict=True)],
                    clock,
                )
                radius *= 0.03 if chosen else 8
                if chosen:
                    break
            else:
                return
            promise, choices = chosen
            for trial, choice in zip(trials, choices, strict=True):
                trial.point, trial.shares = trial.point + choice.step * trial.cell.half[0], choice.shares
                self._settle(trial, trials)

    def _settle(self, trial: Trial, trials: Sequence[Trial]) -> None:
        trial.settle()
        for other in trials if self.goal.chooses_threshold else ():
            other.point[other.block.threshold] = trial.point[trial.block.threshold]

    def _first_play(self, trial: Trial, trials: Sequence[Trial]) -> Played:
        """Play at the cell's edge if the game agrees with the cell there, and otherwise just inside it."""
        attempts = []
        for trial.clearance in CLEARANCES:
            if trial.clearance:
                trial.centre()
            self._settle(trial, trials)
            trial.policies.clear()
            played = self._play(trial)
            miss = np.maximum(
                np.abs(played.figures - trial.predicted()) - trial.cell.error[0].sum(axis=1), 0
            ).sum()
            attempts.append((miss, trial.clearance, trial.point, dict(trial.policies), played))
            if miss < 1e-7 + 10 * trial.clearance or not trial.cell.half[0, : trial.block.offer_width].any():
                break
        _, trial.clearance, trial.point, trial.policies, played = min(
            attempts, key=lambda attempt: attempt[0] + attempt[1]
        )
        return played

    def _game(self, member: Member, threshold: float) -> Game:
        return (
            member.game if threshold == member.game.threshold else replace(member.game, threshold=threshold)
        )

    def _adviser(
        self, game: Game, rates: tuple[tuple[str, float], ...], floor: float, cap: float | None
    ) -> Adviser:
        return Adviser(game, Offer(dict(rates), floor, cap), self.fineness)

    def _threshold(self, trial: Trial) -> float:
        return (
            float(trial.point[trial.block.threshold])
            if self.goal.chooses_threshold
            else trial.block.frame.thresholds[0]
        )

    def _play(self, trial: Trial) -> Played:
        block, threshold = trial.block, self._threshold(trial)
        offer = block.offer(block.regimes[trial.cell.regime[0]], trial.point)
        played = Played({}, {}, np.zeros(len(block.keys)), {})
        known: dict[Key, float] = {THRESHOLD: (threshold - block.frame.thresholds[0]) / block.frame.span}
        for number, member in enumerate(block.members):
            game, g = self.game(member, threshold), member.group
            if member.unaided:
                known[Key(g, "baseline")] = game.baseline.payoff
            elif member.names:
                advised = self._advised(trial, number, game, offer, played.advice)
                played.offers[g], own = obeyed(game, advised)
                played.groups[g] = own
                known |= {
                    Key(g, name): value
                    for name, value in {**vars(own), "utility": own.payoff - own.subsidy}.items()
                }
            if member.probes:
                costs = (
                    least_cost(game, Terms.of(game.instance, offer), np.array(member.probes))
                    / game.market.reward
                )
                known |= {
                    Key(g, "cost" if member.names else "cost_unstated", s): c
                    for s, c in zip(member.probes, costs, strict=True)
                }
        played.figures[:] = [(known[key] or 0.0) / self.goal.unit(key) for key in block.keys]
        return played

    def _advised(
        self, trial: Trial, number: int, game: Game, offer: Offer, advice: dict[int, Floats]
    ) -> Offer:
        """The offer with the trial's mix of recommendations. Also notes what each one would change."""
        start = trial.block.advice.get(number)
        if start is None or not trial.cell.half[0, start : start + 2].any():
            return replace(offer, recommendation=_split_atom(trial, number, offer))
        terms = tuple(offer.discount.items()), offer.floor, offer.cap
        adviser, money, key = (
            self.adviser(game, *terms),
            self.goal.scales.money,
            (start, game.threshold, terms),
        )
        if key not in trial.policies:
            trial.shares.pop(start, None)  # they were shares of the policies for other terms
            angles = [trial.aim[list(trial.block.advice).index(number)]]
            angles += [] if self.goal.is_linear else _nearby_angles(trial, start)
            trial.policies[key] = [
                self.policy(adviser, np.cos(angle), np.sin(angle) / money) for angle in angles
            ]
        policies = trial.policies[key]
        shares = np.maximum(trial.shares.get(start, np.eye(len(policies))[0]), 0)
        changes = np.array([policy.sums[_ADVISED] for policy in policies]) / [1, money]
        advice[start] = (changes - shares @ changes) / np.maximum(
            trial.cell.half[0, start : start + 2], 1e-300
        )
        used = np.flatnonzero(shares > 1e-12)
        bands = adviser.recommend([policies[k] for k in used], shares[used] / shares[used].sum())
        return replace(offer, recommendation=bands or None)

    def _patch(self, trial: Trial, played: Played, radius: float) -> Patch:
        """The true figures at the trial's point, with its cell's slopes.

        An advised offer moves only its advice.
        """
        block, half = trial.block, np.maximum(trial.cell.half[0], 1e-300)
        low, high = (np.clip((end - trial.point) / half, -radius, radius) for end in trial.limits)
        frozen = (
            (trial.cell.half[0] == 0) | bool(played.advice) | (np.arange(block.width) >= block.offer_width)
        )
        low[frozen], high[frozen] = 0, 0
        for start in played.advice:
            low[start : start + 2], high[start : start + 2] = -np.inf, np.inf
        values, rows, kinds, _ = trial.linearised()
        size = np.maximum(np.abs(rows).sum(axis=1), 1e-300)
        near = np.flatnonzero(values < size * radius)
        costs = {"utility": -RESERVE, "payoff": -RESERVE, "subsidy": RESERVE}
        offered = any(offer.discount for offer in played.offers.values())
        reserve = [costs.get(key.name, 0.0) * offered for key in block.keys]
        slack = np.maximum(values[near], 0) / size[near]
        return Patch(
            played.figures + reserve,
            trial.cell.slope[0],
            low,
            high,
            rows[near] / size[near, None],
            slack,
            kinds[near],
            played.advice,
        )

    def _candidate(self, trials: Sequence[Trial], played: Sequence[Played]) -> Play:
        threshold = self._threshold(trials[0])
        offers = {g: offer for own in played for g, offer in own.offers.items()}
        groups = {g: figures for own in played for g, figures in own.groups.items()}
        members = {m.group: m for block in self.blocks for m in block.members if m.names and not m.unaided}
        order = range(len(members))
        baseline = [self.game(members[g], threshold).baseline for g in order]
        instance = self.goal.instance
        instance = replace(instance, threshold=threshold) if self.goal.chooses_threshold else instance
        return Play(instance, [groups[g] for g in order], baseline, tuple(offers[g] for g in order))


def _patch(block: Block, cells: Cells, c: int) -> Patch:
    """A cell as it is enclosed. If its offer is fixed, its advice mixes the points known to exist."""
    cell, moving = cells.take(slice(c, c + 1)), (cells.half[c] > 0) * 1.0
    known, advice = cell.conditions.flat, {}
    if not moving[: block.offer_width].any():
        touches = {
            start: cell.touches(start, 0 * cell.low)[0][0]
            for start in block.advice.values()
            if moving[start : start + 2].all()
        }
        advice = {
            start: own[~np.isnan(own[:, 0])] for start, own in touches.items() if not np.isnan(own).all()
        }
    kept, reach = (known.kind != Row.tie_break) | (not advice), moving * (2 if advice else 1)
    return Patch(
        cell.center[0],
        cell.slope[0],
        -reach,
        reach,
        known.rows[kept],
        known.slack[kept],
        known.kind[kept],
        advice,
    )


def _split_atom(trial: Trial, number: int, offer: Offer) -> tuple[Band, ...] | None:
    """The bands that tell a share of the atom at the near cutoff to decline, and the rest to accept."""
    block = trial.block
    score, other = trial.cell.window[0, block.windows[number] + 1].tolist()
    if number not in block.declines or score != other or not offer.discount:
        return None
    share, names = (
        float(np.clip(trial.point[block.declines[number]], 0, 1)),
        block.frame.instance.action_names,
    )
    unaided, paid = (
        band.moves[0]
        for band in block.pattern(block.regimes[trial.cell.regime[0]], block.members[number]).bands[:2]
    )
    use = tuple(names[i] for i in (paid.first, paid.second) if i is not None)
    declining = Band((score, score), (names[unaided.first],), share=share)
    taking = Band((score, score), use, until_subsidy=offer.floor, share=1 - share)
    return tuple(band for band in (declining, taking) if band.share > 0)


def _nearby_angles(trial: Trial, start: int) -> list[float]:
    """Directions whose policies surround the trial's point."""
    touches, angles = (own[0] for own in trial.cell.touches(start, trial.across[None]))
    touches, angles = touches[~np.isnan(angles)], angles[~np.isnan(angles)]
    offset = (touches - trial.across[start : start + 2]) * trial.cell.half[0, start : start + 2]
    order = np.argsort(np.hypot(*offset.T), kind="stable")
    along = offset[order].sum(axis=1)
    # Policies at the same point tell nothing new.
    distinct = np.isin(np.arange(len(order)), np.unique(along.round(6), return_index=True)[1])
    return [
        angle
        for side in (along >= 0, along < 0)
        for angle in angles[order][side & distinct][:2].round(12).tolist()
    ]
