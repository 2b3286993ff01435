"""What each person adds to a group's figures in a box of factors, from the options that they may choose."""

from typing import NamedTuple

import numpy as np

from milp_mech.core.types import Flags, Floats
from milp_mech.subsidy.data.people import People
from milp_mech.subsidy.data.uncertainty import QUALITY, REWARD
from milp_mech.subsidy.game.guarantee.choices import Choices, Doubts
from milp_mech.subsidy.game.guarantee.enclosure import HIGH, LOW
from milp_mech.subsidy.game.guarantee.options import STAYS
from milp_mech.subsidy.game.people.game import PeopleGame, if_accepted, if_rejected

# The first two axes of every bound: LOW and HIGH, and the two ends of the factor on quality.
_OUTWARD = np.array([-1.0, 1.0])[:, None, None]


class Agents(NamedTuple):
    quality: Floats
    label: Floats
    reward: Floats
    # What acceptance adds to the payoff: outright, and for each unit of the label that follows.
    outright: Floats
    of_label: Floats

    @classmethod
    def of(cls, game: PeopleGame, people: People) -> "Agents":
        label = game.label(people.quality)
        if_negative, if_positive = (if_accepted(people.payoffs, 0 * label + chance) for chance in (0, 1))
        outright = if_negative - if_rejected(people.payoffs, label)
        return cls(people.quality, label, people.reward + 0 * label, outright, if_positive - if_negative)

    def take(self, chosen: Flags) -> "Agents":
        return Agents._make(part[chosen] for part in self)


def contributions(
    game: PeopleGame, agents: Agents, choices: Choices, names: tuple[str, ...]
) -> tuple[Floats, Floats]:
    """Bounds by figure, counted from staying rejected. Also how far bends widen those of a label."""
    if not len(choices):
        return np.zeros((len(names), 2, 2, 0)), np.zeros(0)
    options, box, aware = choices.options, choices.box, game.instance.aware
    person, paid = options.person, options.paid.T[:, None]
    label, bend = _labels(game, agents.quality[person], options.gain.T, box.low[QUALITY], box.high[QUALITY])

    def of_options(name: str) -> Floats:
        if name == "surplus":
            payoff = agents.outright[person] + agents.of_label[person] * label
            return np.array([payoff.min(axis=0), payoff.max(axis=0)]) - paid[::-1]
        if name == "welfare":
            rewards = np.array([[box.low[REWARD]], [box.high[REWARD]]]) * agents.reward[person]
            return np.maximum(rewards - choices.cost[::-1], 0)[:, None]
        if name in ("quality_gain", "positives"):
            return label - agents.label[person]
        ones = np.ones(paid.shape)
        return {"subsidy": paid, "take_up": ones * choices.is_paid, "true_positives": label}.get(name, ones)

    def over(worth: Floats, among: Flags) -> Floats:
        outermost = np.maximum.reduceat(np.where(among, _OUTWARD * worth, -np.inf), choices.starts, axis=-1)
        return _OUTWARD * outermost

    found = np.zeros((len(names), 2, 2, len(choices.starts)))
    for number, name in enumerate(names):
        worth = of_options(name) * (options.kind != STAYS)
        unaided = over(worth, ~choices.is_paid)
        if name == "surplus":  # whoever declines the offer does as they would without it
            worth = (worth - unaided[[HIGH, LOW]][..., person]) * choices.is_paid
        found[number] = aware * over(worth, ~choices.is_passed) + (1 - aware) * (name != "surplus") * unaided
    return found, np.maximum.reduceat(bend, choices.starts)


def _labels(
    game: PeopleGame, quality: Floats, gain: Floats, low: float, high: float
) -> tuple[Floats, Floats]:
    """Of options whose gains lie between two values, for a factor on quality between two."""
    curve, tie = game.on_average.likelihood, game.on_average.quality_tie
    ends = quality + gain[:, None] * np.unique([low, high])[:, None]
    label = curve.extremes(ends[0], ends[1], tie)
    if low == high:
        return label, np.zeros(len(quality))
    least, most = ends.min(axis=(0, 1)), ends.max(axis=(0, 1))
    off = curve.off_chord(least, most, tie) * (gain != 0).any(axis=0)
    # Across a step, level lines are nearer than the chord with its error.
    lines, level = label + _OUTWARD * off[:, None], curve.extremes(least, most, tie)[:, None]
    return np.where(_OUTWARD * (lines.mean(axis=1, keepdims=True) - level) > 0, level, lines), off.sum(axis=0)


def with_steps(doubts: Doubts, game: PeopleGame, agents: Agents, choices: Choices) -> Doubts:
    """Also each factor on quality, within the box, at which an option reaches a step of the likelihood."""
    steps, box, options = game.on_average.likelihood.steps[0], choices.box, choices.options
    if not (len(steps) and box.half[QUALITY]):
        return doubts
    gain, start = options.gain[:, 0], agents.quality[options.person] + game.on_average.quality_tie / 2
    ends = np.sort([start + gain * end[QUALITY] for end in (box.low, box.high)], axis=0)
    first, last = np.searchsorted(steps, ends + game.on_average.quality_tie / 4, "right")
    crosses = np.flatnonzero((first < last) & (gain == options.gain[:, 1]))
    form = np.zeros((len(crosses), len(box.low) + 1))
    form[:, QUALITY - 1], form[:, -1] = gain[crosses], start[crosses] - steps[first[crosses]]
    more = options.person[crosses], form, np.ones(len(crosses), dtype=bool)
    return Doubts._make(map(np.concatenate, zip(doubts, more, strict=True)))
