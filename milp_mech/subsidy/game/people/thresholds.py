"""What each person does with no offer, at every distance from the threshold.

Their bundle runs along edges of their polyhedron without the threshold's row, or rests at a vertex whose
whole units overshoot. Each such way has a cost at each distance, and a sweep follows the cheapest.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyder

from milp_mech.core.tolerances import HUGE, INDISTINCT, TIE
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.data.people import People, of_each
from milp_mech.subsidy.game.classification.responses import root
from milp_mech.subsidy.game.classification.thresholds import Stages, UnaidedPieces
from milp_mech.subsidy.game.people import slices
from milp_mech.subsidy.game.people.bundles import Bundles, taken
from milp_mech.subsidy.game.people.game import PeopleGame
from milp_mech.subsidy.game.people.responses import is_best, total

# Where a range changes along a density, it starts as this many slices. Those whose stages are not linear
# along them are cut into this many parts, up to this many times.
_SLICES, _PARTS, _ROUNDS = 64, 4, 11


class _Ways(NamedTuple):
    """Ways to cover the distances from `start` to `stop`. Cost and gain are polynomials in the distance."""

    person: Indices
    start: Floats
    stop: Floats
    cost: Floats  # by power
    gain: Floats

    def take(self, chosen: Indices | Flags) -> "_Ways":
        return _Ways._make(taken(self, chosen))


def unaided_pieces(game: PeopleGame, *, acting: bool) -> UnaidedPieces:
    people = game.people
    if not acting:
        stages = Stages.steady(len(people))
    elif people.span is None or not people.span[2:].any():
        stages = _stages(game, people)
    else:
        people, stages = _along_density(game, slices.thinly(people, _SLICES))
    reach = np.zeros((2, 1, 1)) if people.span is None else people.span[:2, None]
    score, quality = np.array([people.score, people.quality])[:, None] + reach * [[-1], [1]]
    pieces = UnaidedPieces.staged(game.on_average, score, quality, people.payoffs * people.mass, stages)
    for side in (pieces.start, pieces.stop):  # a range can stop a whole piece at one threshold
        side[:] = np.where(np.abs(side[1] - side[0]) <= game.on_average.score_tie, side.mean(axis=0), side)
    return pieces


def _along_density(game: PeopleGame, people: People) -> tuple[People, Stages]:
    """Slices, and stages that are linear along each. What is left at last has next to no mass."""
    done: list[People] = []
    found = []
    for is_last in np.arange(_ROUNDS) == _ROUNDS - 1:
        left, middle, right = (_stages(game, people.at(x)) for x in (-slices.INSIDE, 0, slices.INSIDE))
        counts = np.array([np.bincount(each.piece, minlength=len(people)) for each in (left, middle, right)])
        linear = (counts == counts[1]).all(axis=0)
        shared = linear[middle.piece]
        centre = np.array(middle[:3])
        ends = np.repeat(centre, 2, axis=1)
        for end, each in enumerate((left, right)):
            ends[:, end, shared] = np.array(each[:3])[:, 0, linear[each.piece]]
        size = np.array([middle.stop[0], middle.stop[0], np.abs(middle.gain + middle.rise * middle.stop)[0]])
        mean = ends.mean(axis=1, keepdims=True)
        bent = (np.abs(mean - centre)[:, 0] > 10 * TIE * size.max(axis=1, keepdims=True)).any(axis=0)
        linear[middle.piece[bent]] = False
        ends = np.where(linear[middle.piece], mean + (ends - mean) / slices.INSIDE, centre)
        kept = linear | is_last
        number = sum(map(len, done)) + np.cumsum(kept) - 1
        parts = *ends, middle.rise, middle.closed, number[middle.piece]
        found.append([part[..., kept[middle.piece]] for part in parts])
        done.append(people.take(kept))
        if kept.all():
            break
        people = slices.cut(people.take(~kept), np.full(np.count_nonzero(~kept), _PARTS))
    return slices.joined(done), Stages(*(np.concatenate(part, axis=-1) for part in zip(*found, strict=True)))


def _stages(game: PeopleGame, people: People) -> Stages:
    """In order of person, and then of distance."""
    found = []
    for batch in game.batches(people):
        some = people.take(batch)
        found += [
            part._replace(piece=part.piece + batch.start) for part in _sweep(_ways(game, some), len(some))
        ]
    stages = Stages(*(np.concatenate(part, axis=-1) for part in zip(*found, strict=True)))
    order = np.argsort(stages.piece, kind="stable")
    return Stages._make(taken(stages, order))


def _ways(game: PeopleGame, people: People) -> _Ways:
    """All that cost at most the reward."""
    whole, power = game.instance.whole, game.instance.cost_power
    bundles = Bundles.of(replace(people, score_effect=np.zeros((len(whole), 1))), whole, -HUGE)
    vertices = bundles.vertices(people.cost, people.reward ** (1 / power) * (1 + TIE))
    edges = bundles.edges(vertices)
    rests = vertices.take(np.flatnonzero(vertices.units[whole].any(axis=0)))

    def rate(each: Floats) -> Floats:
        value = total(each, edges.person, edges.direction)
        return value * (
            np.abs(value) > INDISTINCT * total(np.abs(each), edges.person, np.abs(edges.direction))
        )

    speed, price = rate(people.score_effect), rate(people.cost)
    onward = (speed > 0) & (price >= 0)
    still = np.zeros(len(rests.person))
    price, rise = (np.r_[x[onward] / speed[onward], still] for x in (price, rate(people.quality_effect)))
    edges = edges.take(onward)
    person, units = np.r_[edges.person, rests.person], np.hstack([edges.start, rests.units])
    bought = np.hstack([(edges.start > 0) | (edges.direction > 0), rests.units > 0])
    score, fixed = total(people.score_effect, person, units), total(people.fixed_cost, person, bought)
    start = np.r_[score[: len(edges.person)], still]
    gross, left = total(people.cost, person, units), of_each(people.reward, person) - fixed
    with np.errstate(divide="ignore", invalid="ignore"):
        affordable = np.where(price > 0, np.maximum(np.abs(left) ** (1 / power) - gross, 0) / price, np.inf)
    stop = score + np.minimum(np.r_[edges.length * speed[onward], still], affordable)
    outlay = gross - price * start
    costs = [outlay + fixed, price] if power == 1 else [outlay**2 + fixed, 2 * outlay * price, price**2]
    gain = [total(people.quality_effect, person, units) - rise * start, rise]
    ways = _Ways(person, start, stop, np.array(costs), np.array(gain))
    return ways.take(gross**power + fixed <= (left + fixed) * (1 + TIE))


def _sweep(ways: _Ways, count: int) -> list[Stages]:
    """Each round takes every person to the next distance at which their way may change."""
    person, distance, found = np.arange(count), np.zeros(count), []
    # The stage that each person is in. At first they are accepted as they are.
    start, line, has_start = np.full(count, -HUGE), np.zeros((2, count)), np.zeros(count, dtype=bool)
    while len(person):
        here, at = ways.take(ways.start <= distance[ways.person] * (1 + TIE)), distance[person]
        there = _cheapest(here, distance, [0])
        best = np.full(count, -np.inf)
        np.maximum.at(best, there.person, _value(there.gain, distance[there.person]))
        chosen = _onward(here.take(here.stop > distance[here.person] * (1 + TIE)), distance)
        coming = np.full((2, count), np.nan)
        coming[:, chosen.person] = chosen.gain
        # At a tie the most improving way is taken, which may be neither the last nor the next.
        gain, old, new = np.where(at > 0, best[person], 0), line[:, person], coming[:, person]
        as_before, as_after = (
            np.abs(_value(x, at) - gain) <= TIE * _value(np.abs(x), at) for x in (old, new)
        )
        ends = ~(as_before & as_after & np.isclose(old[1], new[1], TIE, 0))
        closed = np.array([has_start[person], as_before])
        stage = Stages(
            start[None, person], at[None], _value(old, start[person])[None], old[1], closed, person
        )
        alone = Stages(at[None], at[None], gain[None], 0 * at, np.ones_like(closed), person)
        for stages, kept in ((stage, ends), (alone, ~as_before & ~as_after)):
            found.append(Stages._make(taken(stages, kept)))
        moved = person[ends]
        start[moved], line[:, moved], has_start[moved] = at[ends], new[:, ends], (~as_before & as_after)[ends]
        ways, distance = _advance(ways, chosen, distance)
        person = chosen.person
    return found


def _value(polynomial: Floats, distance: Floats) -> Floats:
    value = polynomial[-1]
    for coefficient in polynomial[-2::-1]:
        value = value * distance + coefficient
    return value


def _cheapest(ways: _Ways, distance: Floats, orders: list[int]) -> _Ways:
    """Each person's ways with the least of each of these derivatives of the cost, in turn."""
    for order in orders:
        cost = _value(np.asarray(polyder(ways.cost, order), float), distance[ways.person])
        least = np.full(len(distance), np.inf)
        np.minimum.at(least, ways.person, cost)
        ways = ways.take(cost <= (least + TIE * np.abs(least))[ways.person])
    return ways


def _onward(ways: _Ways, distance: Floats) -> _Ways:
    """The one way that each person takes just beyond their distance."""
    ways = _cheapest(ways, distance, list(range(len(ways.cost))))
    at = distance[ways.person]
    ways = ways.take(is_best(ways.person, _value(ways.gain, at), _value(np.abs(ways.gain), at)))
    ways = ways.take(is_best(ways.person, ways.gain[1], np.abs(ways.gain[1])))
    return ways.take(np.unique(ways.person, return_index=True)[1])


def _advance(ways: _Ways, chosen: _Ways, distance: Floats) -> tuple[_Ways, Floats]:
    """The ways that still matter, and where each chosen way ends or another catches up with it."""
    reached, own = np.full(len(distance), np.inf), np.zeros(len(distance), dtype=np.intp)
    reached[chosen.person], own[chosen.person] = chosen.stop, np.arange(len(chosen.person))
    rivals = ways.take(np.isfinite(reached)[ways.person] & (ways.start <= reached[ways.person]))
    led = chosen.take(own[rivals.person])
    cost, gain, passed = rivals.cost - led.cost, rivals.gain - led.gain, distance[rivals.person] * (1 + TIE)
    with np.errstate(all="ignore"):
        places = [rivals.start, -gain[0] / gain[1], -cost[0] / cost[1]]
        if len(cost) == 3:
            places[2:] = [root(cost[2], cost[1] / 2, cost[0], sign) for sign in (1, -1)]
        for place in places:
            met = (place > passed) & (place >= rivals.start) & (place <= rivals.stop * (1 + TIE))
            met &= _value(cost, place) <= TIE * _value(led.cost, place)
            np.minimum.at(reached, rivals.person[met], place[met])
    return ways.take(ways.stop * (1 + 2 * TIE) >= reached[ways.person]), reached
