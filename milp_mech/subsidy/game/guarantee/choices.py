"""Which of their options people may choose somewhere in a box of factors: with the offer, and without."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milp_mech.core.tolerances import TIE, TINY
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.game.guarantee.enclosure import FactorBox
from milp_mech.subsidy.game.guarantee.options import (
    STAYS,
    UNPAID,
    Options,
    Ways,
    joined,
    list_ways,
    options_of,
    take,
)
from milp_mech.subsidy.game.people.responses import Shop

# Each option is set against at most this many rivals that are paid, and as many that are not.
_MOST_RIVALS = 3


class Doubts(NamedTuple):
    """Comparisons that a box leaves open. Where the form is not negative, the winner of ties is no dearer."""

    person: Indices
    form: Floats
    is_plane: Flags  # otherwise the form gives only the direction


@dataclass(frozen=True, eq=False)
class Choices:
    """Each person has an unpaid option, and one that is not passed over.

    With no offer they take the cheapest unpaid one. With it they take the same, or one that is paid.
    """

    shop: Shop  # for its offer and instance alone
    box: FactorBox
    options: Options  # by person, numbered without gaps
    ways: Ways | None  # of the options, where those depend on the box
    is_passed: Flags  # unpaid, and surely dearer than one that is paid

    @classmethod
    def of(cls, shop: Shop, box: FactorBox) -> "Choices":
        ways = list_ways(shop, box)
        options, is_possible = options_of(ways, shop, box)
        listed = cls(shop, box, options, ways if shop.instance.cost_power == 2 else None, 0 * is_possible > 0)
        return listed._only(is_possible).within(box)[0]

    @staticmethod
    def joined(several: Sequence["Choices"]) -> "Choices":
        firsts = np.cumsum([0, *(len(part.starts) for part in several)])
        options = joined(
            part.options._replace(person=part.options.person + first)
            for part, first in zip(several, firsts, strict=False)
        )
        ways = [part.ways for part in several if part.ways is not None]
        return replace(
            several[0],
            options=options,
            ways=joined(ways)._replace(person=options.person) if ways else None,
            is_passed=np.concatenate([part.is_passed for part in several]),
        )

    def __len__(self) -> int:
        return len(self.is_passed)

    @cached_property
    def starts(self) -> Indices:
        """Of each person's options."""
        return np.flatnonzero(np.diff(self.options.person, prepend=-1))

    @cached_property
    def is_paid(self) -> Flags:
        return self.options.kind > UNPAID

    def of_people(self, kept: Flags) -> "Choices":
        some = self._only(kept[self.options.person])
        person = (np.cumsum(kept) - 1)[some.options.person]
        ways = None if some.ways is None else some.ways._replace(person=person)
        return replace(some, options=some.options._replace(person=person), ways=ways)

    def _only(self, kept: Flags) -> "Choices":
        places = np.flatnonzero(kept)
        ways = None if self.ways is None else take(self.ways, places)
        return replace(self, options=take(self.options, places), ways=ways, is_passed=self.is_passed[places])

    def within(self, box: FactorBox) -> tuple["Choices", Doubts]:
        """Without the options that a rival beats throughout a smaller box."""
        if self.ways is None:
            return replace(self, box=box)._struck(np.ones(len(self), dtype=bool))
        options, is_possible = options_of(self.ways, self.shop, box)
        return replace(self, box=box, options=options)._struck(is_possible)

    def _struck(self, is_live: Flags) -> tuple["Choices", Doubts]:
        person, is_paid, is_passed = self.options.person, self.is_paid, self.is_passed.copy()
        doubts = [Doubts(person[:0], self.options.net[:0, 0], is_paid[:0])]
        for of_paid in (False, True) if len(self) else ():
            waiting = self.options.is_sure & (is_paid == of_paid)
            for _ in range(_MOST_RIVALS):
                rival = self._cheapest(waiting & is_live)[person]
                is_open = is_live & (rival >= 0) & (rival != np.arange(len(rival)))
                # An option that is passed over matters only to those with no offer.
                is_open &= ~is_passed if of_paid else ~(is_passed[rival] & is_paid)
                if not len(option := np.flatnonzero(is_open)):
                    break
                waiting[rival[option]] = False
                is_beaten, doubt = self._beats(rival[option], option)
                beaten = option[is_beaten]
                is_passed[beaten] |= of_paid & ~is_paid[beaten]
                is_live[beaten] = of_paid & ~is_paid[beaten]
                doubts.append(doubt)
        # Ties within rounding can strike each other out.
        is_passed &= np.bincount(person, is_live & ~is_passed)[person] > 0
        return replace(self, is_passed=is_passed)._only(is_live), Doubts._make(
            map(np.concatenate, zip(*doubts, strict=True))
        )

    def _cheapest(self, among: Flags) -> Indices:
        """For each person, at the middle of the box; -1 for none."""
        cost, person = np.where(among, self.cost.mean(axis=0), np.inf), self.options.person
        least = np.flatnonzero(among & (cost == np.minimum.reduceat(cost, self.starts)[person]))
        found = np.full(len(self.starts), -1)
        found[person[least]] = least
        return found

    @cached_property
    def _net(self) -> Floats:
        return _span(FactorBox(self.box.low, self.box.high), self.options.net)

    @cached_property
    def cost(self) -> Floats:
        """The least and the most of each option's."""
        if self.ways is None:
            return self._net
        return np.maximum(self._net, 0) ** 2 + self.box.span(self.options.rest)

    def excess(self, ours: Indices, other: "Choices", theirs: Indices) -> tuple[Floats, Floats, Flags]:
        """By how much some of these options cost more than some of another's, at least and at most.

        Also a form that has the sign of that excess if it is marked as a plane, and else its direction.
        """
        a, b = self.options, other.options
        pairs = a.net[ours][:, :, None] - b.net[theirs][:, None]
        pairs = pairs.reshape(len(ours), a.net.shape[1] ** 2, a.net.shape[2])
        apart = _span(self.box, pairs)
        if self.ways is None:
            return apart, pairs[:, 0], np.ones(len(ours), dtype=bool)
        both, rest = np.maximum(self._net[:, ours] + other._net[:, theirs], 0), a.rest[ours] - b.rest[theirs]
        products = apart[:, None] * both
        excess = np.array([products.min(axis=(0, 1)), products.max(axis=(0, 1))]) + self.box.span(rest)
        return (
            excess,
            pairs.mean(axis=1) * both.mean(axis=0)[:, None] + rest,
            (both[0] == both[1]) | ~rest.any(axis=1),
        )

    def _beats(self, rival: Indices, option: Indices) -> tuple[Flags, Doubts]:
        (least, most), form, is_plane = self.excess(option, self, rival)
        wins_ties, slack = self._wins_ties(rival, option), TIE * self.cost[0, rival]
        is_beaten = np.where(wins_ties, least >= -slack, least > slack)
        is_open = ~is_beaten & np.where(wins_ties, most >= -slack, most > slack)
        form = np.where(wins_ties[is_open, None], form[is_open], -form[is_open])
        return is_beaten, Doubts(self.options.person[option[is_open]], form, is_plane[is_open])

    def _wins_ties(self, rival: Indices, option: Indices) -> Flags:
        """To act beats staying. Then more quality wins, and then less subsidy."""
        kind, gain, paid = self.options.kind, self.options.gain, self.options.paid
        lead = gain[rival, 0] - gain[option, 1]
        tie = TIE * np.maximum(np.abs(gain[rival, 0]), np.abs(gain[option, 1]))
        is_better = (lead > tie) | ((lead >= -tie) & (paid[rival, 1] <= paid[option, 0]))
        return (kind[option] == STAYS) | (is_better & (kind[rival] != STAYS))


def _span(box: FactorBox, forms: Floats) -> Floats:
    """The least and the most of several forms for each item."""
    low, high = box.span(forms.reshape(-1, forms.shape[2]))
    shape = forms.shape[:2]
    return np.array([low, high] if shape[1] == 1 else [low.reshape(shape).min(1), high.reshape(shape).max(1)])


def doubted_factors(choices: Choices, doubts: Doubts, weight: Floats) -> Floats:
    """Each person's weight, shared among the factors that move their open comparisons and their costs."""
    options, half = choices.options, choices.box.half
    own = np.abs(options.net[:, 0, :-1]) * ~choices.is_passed[:, None]
    sway = np.vstack([np.abs(doubts.form[:, :-1]), own / 20]) * half
    person = np.concatenate([doubts.person, options.person])
    in_all = np.bincount(person, sway.sum(axis=1), len(weight))
    return (weight / np.maximum(in_all, TINY**0.5))[person] @ sway
