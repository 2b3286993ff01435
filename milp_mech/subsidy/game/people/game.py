"""What a group's people do under an offer, and the figures that follow."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milp_mech.core.threads import on_threads
from milp_mech.core.tolerances import PADDING, ROUNDING, TIE
from milp_mech.core.types import Floats, Indices
from milp_mech.subsidy.data.figures import Figures
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer, Preference
from milp_mech.subsidy.data.people import People, of_each
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.people import slices
from milp_mech.subsidy.game.people.advice import preferred
from milp_mech.subsidy.game.people.bundles import Bundles
from milp_mech.subsidy.game.people.responses import Options, Shop, most_improving

# Vertices are tried in batches of about this many, which fit in the processor's cache.
_BATCH = 400_000
# Where prices rule out most of them, of this many, but of no more people than the second.
_PRICED_BATCH, _MOST_IN_BATCH = 5_000_000, 12_000
# A density is first cut into this many slices.
_SLICES = 2048


class Sums(NamedTuple):
    """Sums over people by their mass, from which every figure follows."""

    payoff: float
    subsidy: float
    quality_gain: float
    take_up: float
    welfare: float
    positive_rate: float
    true_positives: float


class Conduct(NamedTuple):
    """What a share of a group does."""

    share: float
    people: People  # all who might act; of a density, agents who stand for its slices
    responses: Options  # of those who do


@dataclass(frozen=True, eq=False)
class PeopleGame:
    """One group facing one threshold."""

    instance: SubsidyInstance
    group: Group
    threshold: float

    @cached_property
    def on_average(self) -> Game:
        """The paper's game with mean costs. Its likelihood, and its scales for ties, serve here too."""
        return Game(self.instance, self.group, self.threshold)

    @property
    def people(self) -> People:
        assert self.group.people is not None
        return self.group.people

    @property
    def accepted_from(self) -> float:
        return self.threshold - self.on_average.score_tie

    def label(self, quality: Floats) -> Floats:
        return self.on_average.likelihood(quality, self.on_average.quality_tie)

    def labels(self, people: People) -> Floats:
        """Each person's chance of a positive label, before they act."""
        if people.span is None:
            return self.label(people.quality)
        return self.on_average.labels(people.quality[:, None] + people.span[1, :, None] * [-1, 1])

    def within_reach(self, discount: Floats, within: float = 0.0) -> People:
        """The rejected people who might pay for acceptance, at up to `within` more than their reward."""
        people = self.people
        outlay = (people.reward + within) ** (1 / self.instance.cost_power)
        paid_for = outlay * (people.score_effect / (people.cost - discount[:, None])).max(axis=0)
        limited = (people.score_effect * np.where(people.score_effect > 0, people.limit, 0)).sum(axis=0)
        lowest = self.accepted_from - np.minimum(paid_for, limited) * (1 + PADDING)
        return slices.between(people, lowest, self.accepted_from)

    def batches(self, people: People, trials: int = _BATCH) -> Iterator[slice]:
        sample = people.take(slice(None, None, 1 + len(people) // _MOST_IN_BATCH))
        size = trials // Bundles.of(sample, self.instance.whole, self.threshold).trials
        size = min(max(size, 16), _MOST_IN_BATCH)
        return (slice(first, first + size) for first in range(0, len(people), size))

    def options(self, people: People, offer: Offer, within: float = 0.0) -> Options:
        """The cheapest bundles of rejected people, and others that cost at most `within` more."""
        return self._shopping(people, offer, lambda shop: shop.options(within))

    def respond(self, people: People, offer: Offer, preference: Preference | None = None) -> Options:
        """The response of each rejected person who acts."""

        def choose(shop: Shop) -> Options:
            tied = shop.options()
            if preference:
                tied = preferred(shop, tied, preference, self.on_average.likelihood, self.label)
            return most_improving(tied)

        return self._shopping(people, offer, choose)

    def _shopping(self, people: People, offer: Offer, choose: Callable[[Shop], Options]) -> Options:
        def shop(batch: slice) -> Options:
            found = choose(Shop(self.instance, people.take(batch), self.threshold, offer))
            return found._replace(person=found.person + batch.start)

        return Options.joined(self._nobody, *on_threads(shop, list(self.batches(people, _PRICED_BATCH))))

    @property
    def _nobody(self) -> Options:
        return Options(
            np.zeros(0, dtype=np.intp), np.zeros((len(self.instance.actions), 0)), *np.zeros((3, 0))
        )

    def agents(self, offer: Offer, preference: Preference | None = None) -> People:
        """Those who might act. Of a density, agents whose weighted sums are its integrals."""
        people = self._alike(offer, preference)
        return people if people.span is None else slices.quadrature(people)

    def extremes(self, offer: Offer) -> People:
        """Those who might act. Of a density, the agents on each side of every change, and at its ends."""
        people = self._alike(offer, None)
        return people if people.span is None else replace(slices.ends(people), span=None)

    def _alike(self, offer: Offer, preference: Preference | None) -> People:
        people = self.within_reach(offer.rates(self.instance))
        if people.span is None or not len(people):
            return people
        return slices.alike(slices.thinly(people, _SLICES), lambda some: self._kind(some, offer, preference))

    def _kind(self, people: People, offer: Offer, preference: Preference | None) -> Indices:
        """A hash that stays the same while the figures are continuous along a density."""
        person, units, _, paid, gain = self.respond(people, offer, preference)
        steps = self.on_average.likelihood.steps[0] - self.on_average.quality_tie
        level = sum(
            n * np.isclose(paid, x, TIE, 0) for n, x in ((1, 0), (2, offer.floor), (4, offer.ceiling))
        )
        kind = np.searchsorted(steps, people.quality, "right") << 32
        kind[person] += Bundles.of(people, self.instance.whole, self.threshold).faces(person, units) + level
        kind[person] += (1 + np.searchsorted(steps, people.quality[person] + gain, "right")) << 3
        return kind

    def audiences(self, offer: Offer) -> list[tuple[float, Offer, Preference | None]]:
        """Each share of the group that hears something else: of the offer, and which advice."""
        plain, aware = replace(offer, preferences=()), self.instance.aware
        advice = offer.preferences if self.instance.takes_advice else ()
        heard: list[tuple[float, Offer, Preference | None]] = [
            (aware * one.share, plain, one) for one in advice
        ]
        heard += [(aware * (1 - sum(one.share for one in advice)), plain, None), (1 - aware, Offer(), None)]
        return [audience for audience in heard if audience[0] > ROUNDING]

    def conduct(self, offer: Offer) -> list[Conduct]:
        return [self._conduct(*audience) for audience in self.audiences(offer)]

    @cached_property
    def latest(self) -> list[tuple[object, Options]]:
        """The responses that were found last, which are described just after they are scored."""
        return []

    def _conduct(self, share: float, offer: Offer, preference: Preference | None) -> Conduct:
        people = self.agents(offer, preference)
        key = offer, preference, self.instance.design.terms.pays_cap
        kept = [responses for known, responses in self.latest if known == key]
        self.latest.clear()
        responses = kept[0] if kept else self.respond(people, offer, preference)
        self.latest.append((deepcopy(key), responses))
        return Conduct(share, people, responses)

    def play(self, offer: Offer) -> Figures:
        sums = self.idle
        for share, heard, preference in self.audiences(offer):
            is_unaided = preference is None and not any(heard.discount.values())
            change = self.unaided if is_unaided else self._change(self._conduct(1.0, heard, preference))
            sums = sums + share * change
        return self.figures(sums)

    def figures(self, sums: Floats) -> Figures:
        known = Sums(*sums.tolist())._asdict()
        positives, true_positives = self.positives + known["quality_gain"], known.pop("true_positives")
        return Figures(
            **known, true_positive_rate=true_positives / positives if positives > ROUNDING else None
        )

    @cached_property
    def positives(self) -> float:
        """The share of positive labels before anyone acts."""
        return float(self.people.mass @ self.labels(self.people))

    @cached_property
    def idle(self) -> Floats:
        """The sums if nobody acts."""
        accepted = slices.between(self.people, self.accepted_from, np.inf)
        rejected = slices.between(self.people, -np.inf, self.accepted_from)
        mass, label = accepted.mass, self.labels(accepted)
        payoff = mass @ if_accepted(accepted.payoffs, label)
        payoff += rejected.mass @ if_rejected(rejected.payoffs, self.labels(rejected))
        return np.array([payoff, 0.0, 0.0, 0.0, (mass * accepted.reward).sum(), mass.sum(), mass @ label])

    @cached_property
    def unaided(self) -> Floats:
        """What acting with no offer adds to the sums."""
        return self._change(self._conduct(1.0, Offer(), None))

    def _change(self, conduct: Conduct) -> Floats:
        people, (person, _, cost, paid, gain) = conduct.people, conduct.responses
        mass, quality, payoffs = people.mass[person], people.quality[person], of_each(people.payoffs, person)
        before, after = self.label(quality), self.label(quality + gain)
        payoff = if_accepted(payoffs, after) - if_rejected(payoffs, before)
        welfare = of_each(people.reward, person) - cost
        return np.array([payoff, paid, after - before, paid > 0, welfare, np.ones(len(mass)), after]) @ mass


def if_accepted(payoffs: Floats, label: Floats) -> Floats:
    """The mean payoff, for this chance of a positive label."""
    true_positive, false_positive, _, _ = payoffs
    return false_positive + (true_positive - false_positive) * label


def if_rejected(payoffs: Floats, label: Floats) -> Floats:
    _, _, true_negative, false_negative = payoffs
    return true_negative + (false_negative - true_negative) * label
