"""Boxes of offers, the cuts through them, and the offers in them. The coordinates are money."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from milp_mech.core.tolerances import PADDING, ROOT_OF_TINY, TIE, TINY
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.search import simplex
from milp_mech.subsidy.bounds.people.kernel.records import MOST_BOXES, MOST_CUTS, MOST_PARTS
from milp_mech.subsidy.data.instance import Steps, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer

FLOOR, CAP = -2, -1  # the discounts come first


class Grids(NamedTuple):
    """By box and coordinate: how many small boxes there are, how far apart, and half their width."""

    parts: Floats
    stride: Floats
    radius: Floats


@dataclass(eq=False)
class Boxes:
    """The first axis of every field is the cell."""

    low: Floats
    high: Floats
    cuts: Floats  # rows of slopes and a constant, with `row @ (offer, 1) >= 0`. One of zeros is unused

    def __len__(self) -> int:
        return len(self.low)

    def take(self, chosen: Indices | Flags | slice) -> Self:
        return replace(self, **{field.name: getattr(self, field.name)[chosen] for field in fields(self)})

    def put(self, chosen: Indices, other: Self) -> None:
        for field in fields(self):
            getattr(self, field.name)[chosen] = getattr(other, field.name)

    @classmethod
    def joined(cls, several: Sequence[Self]) -> Self:
        parts: dict[str, Any] = {
            f.name: np.concatenate([getattr(x, f.name) for x in several]) for f in fields(cls)
        }
        return cls(**parts)

    @property
    def middle(self) -> Floats:
        return (self.low + self.high) / 2

    @property
    def half(self) -> Floats:
        return (self.high - self.low) / 2

    @property
    def is_one_offer(self) -> Flags:
        return self.half.sum(axis=1) == 0

    @property
    def has_fixed_discounts(self) -> Flags:
        return self.half[:, :FLOOR].sum(axis=1) == 0

    @property
    def is_cut(self) -> Flags:
        return np.abs(self.cuts).sum(axis=(1, 2)) > 0

    def place(self, points: Floats) -> Floats:
        """Of one offer for each box, where that box is [-1, 1]."""
        return np.divide(points - self.middle, self.half, out=np.zeros(points.shape), where=self.half > 0)

    def hold(self, points: Floats) -> Flags:
        rows, slack = self.scaled_cuts()
        meets_cuts = (np.einsum("ncd,nd->nc", rows, self.place(points)) + slack >= -TIE).all(axis=1)
        return np.logical_and(meets_cuts, ((points >= self.low) & (points <= self.high)).all(axis=1))

    def scaled_cuts(self) -> tuple[Floats, Floats]:
        """Their rows and slacks, where the box is [-1, 1] and each row has size 1."""
        rows = self.cuts[:, :, :-1] * self.half[:, None]
        slack = np.einsum("ncd,nd->nc", self.cuts[:, :, :-1], self.middle) + self.cuts[:, :, -1]
        size = np.maximum(np.abs(rows).sum(axis=2), TINY)
        return rows / size[:, :, None], np.clip(slack, -2 * size, 2 * size) / size


@dataclass(frozen=True, eq=False)
class OfferSpace:
    """The offers that the terms allow one block."""

    instance: SubsidyInstance
    actions: Indices  # that may be discounted
    steps: Floats  # by coordinate; 0 for a free one
    low: Floats
    high: Floats
    typical: float  # amount
    most_paid: float  # to anyone, so that a cap this high is none

    @classmethod
    def of(cls, instance: SubsidyInstance, deepest: Floats, most_paid: float) -> "OfferSpace":
        terms, actions = instance.design.terms, np.flatnonzero(deepest)
        steps = [terms.discount_steps.get(instance.action_names[j], 0.0) for j in actions]
        top = max(most_paid * (1 + PADDING), terms.floor.least, TINY)
        cap = _useful(terms.cap, top) if np.isfinite(terms.cap.least) else (2 * top + terms.floor.step,) * 2
        floor = _useful(terms.floor, top)
        ends = np.array([*((0.0, deepest[j]) for j in actions), floor, cap]).T
        steps += [terms.floor.step, terms.cap.step]
        return cls(instance, actions, np.array(steps), ends[0], ends[1], min(instance.reward, most_paid), top)

    def whole(self) -> Boxes:
        cuts = np.zeros((1, MOST_CUTS, len(self.low) + 1))
        cuts[0, 0, :-1][[FLOOR, CAP]] = -1, 1
        return Boxes(self.low[None].copy(), self.high[None].copy(), cuts)

    def on_steps(self, points: Floats, rounding: Any = np.round) -> Floats:
        """Rounding errors aside, `rounding` takes each term that is on steps to one."""
        with np.errstate(all="ignore"):
            count = points / self.steps
            count = np.where(np.abs(count - np.round(count)) <= TIE * count, np.round(count), rounding(count))
            return np.where(self.steps > 0, count * self.steps, points)

    def tighten(self, boxes: Boxes) -> Flags:
        """Shrink the boxes to the steps, and drop idle cuts. Returns which may hold an offer."""
        boxes.high[:, FLOOR] = np.minimum(boxes.high[:, FLOOR], boxes.high[:, CAP])
        boxes.low[:, CAP] = np.maximum(boxes.low[:, CAP], boxes.low[:, FLOOR])
        boxes.low, boxes.high = self.on_steps(boxes.low, np.ceil), self.on_steps(boxes.high, np.floor)
        possible = np.asarray((boxes.low <= boxes.high * (1 + TIE)).all(axis=1))
        boxes.high = np.maximum(boxes.low, boxes.high)
        rows, slack = boxes.scaled_cuts()
        level = np.abs(boxes.cuts[:, :, :-1] * boxes.high[:, None]).sum(axis=2)
        least = np.einsum("ncd,nd->nc", boxes.cuts[:, :, :-1], boxes.middle) + boxes.cuts[:, :, -1]
        is_idle = (
            least - np.abs(boxes.cuts[:, :, :-1] * boxes.half[:, None]).sum(axis=2) >= -TIE / 1e4 * level
        )
        boxes.cuts[is_idle], rows[is_idle], slack[is_idle] = 0, 0, 0
        order = np.argsort(is_idle, axis=1, kind="stable")
        boxes.cuts = np.take_along_axis(boxes.cuts, order[:, :, None], axis=1)
        cut = np.flatnonzero(~is_idle.all(axis=1))
        possible[cut] &= simplex.maximise(0 * boxes.low[cut], rows[cut], slack[cut]).bound > -np.inf
        return possible

    def count(self, boxes: Boxes) -> Floats:
        """How many offers each box holds."""
        return self._values(boxes).prod(axis=1)

    def _values(self, boxes: Boxes) -> Floats:
        with np.errstate(all="ignore"):
            return np.where(boxes.half > 0, np.round(2 * boxes.half / self.steps) + 1, 1)

    def grids(self, boxes: Boxes, weights: Floats) -> Grids:
        """Each box in as many small ones as the kernel takes, cut finest where the weights are highest."""
        values, step = self._values(boxes), np.where(self.steps > 0, self.steps, 1.0)
        parts, cell = np.ones(boxes.low.shape), np.arange(len(boxes))
        weights = weights + 1e-3 * weights.max(axis=1, keepdims=True) + ROOT_OF_TINY
        while True:
            # On steps, the next count is the least that makes the small boxes narrower.
            with np.errstate(all="ignore"):
                more = np.where(
                    np.isfinite(values), np.ceil(values / (np.ceil(values / parts) - 1)), parts + 1
                )
            fits = (more <= MOST_PARTS) & (parts.prod(axis=1, keepdims=True) / parts * more <= MOST_BOXES)
            if not fits.any():
                break
            d = (fits * weights / np.sqrt(parts * more)).argmax(axis=1)
            parts[cell, d] = np.where(fits[cell, d], more[cell, d], parts[cell, d])
        stride = np.where(self.steps > 0, np.ceil(values / parts) * step, 2 * boxes.half / parts)
        return Grids(parts, stride, np.minimum((stride - self.steps) / 2, boxes.half))

    def points(self, boxes: Boxes, slope: Floats, best: Floats) -> Floats:
        """Two offers in or near each cell: one that goes as far up a slope as it can, and one near `best`."""
        rows, slack = boxes.scaled_cuts()
        up, down = (simplex.maximise(sign * slope - TINY * sign, rows, slack).point for sign in (1, -1))
        best = np.clip(best, boxes.low, boxes.high)
        place, is_inside = boxes.place(best), boxes.hold(best)[:, None]
        corner = np.where((slope == 0) & ~boxes.is_cut[:, None], place, up)
        found = self.on_steps(
            boxes.middle + np.array([corner, np.where(is_inside, place, (up + down) / 2)]) * boxes.half
        )
        found = np.clip(found, boxes.low, boxes.high)
        found[..., FLOOR] = np.minimum(found[..., FLOOR], found[..., CAP])
        return np.vstack(list(self.on_steps(found, np.floor)))

    def offer(self, point: Floats) -> Offer:
        rates = np.zeros(len(self.instance.actions))
        rates[self.actions] = point[:FLOOR]
        # A multiple of 0.1 should read as one.
        short = np.array([float(f"{x:.15g}") for x in (*rates, *point[FLOOR:])])
        is_uncapped = point[CAP] >= self.most_paid and self.instance.design.terms.cap.allows(np.inf)
        return Offer.from_rates(
            self.instance, short[:FLOOR], short[FLOOR], np.inf if is_uncapped else short[CAP]
        )


def _useful(steps: Steps, top: float) -> tuple[float, float]:
    """Its values up to the first that is above every amount."""
    return steps.least, min(steps.most, max(steps.least, top + steps.step))
