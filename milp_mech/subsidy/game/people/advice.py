"""Advice by person: of their cheapest bundles, people take the one that a preference values most."""

from collections.abc import Callable

import numpy as np

from milp_mech.core.tolerances import PADDING, TIE
from milp_mech.core.types import Floats, Indices
from milp_mech.subsidy.data.offers import Preference
from milp_mech.subsidy.data.people import People, of_each
from milp_mech.subsidy.data.piecewise import Curve, spans
from milp_mech.subsidy.game.classification.advice import Mixing, peaks
from milp_mech.subsidy.game.people.responses import Options, Shop, is_best


def preferred(
    shop: Shop, tied: Options, preference: Preference, curve: Curve, label: Callable[[Floats], Floats]
) -> Options:
    """The best of the tied options and of their mixes. Several may remain for one person."""
    people, prices = shop.people, preference.prefer
    tied = tied.take(np.argsort(tied.person, kind="stable"))
    mixes, cost = _best_mixes(shop, tied, preference, curve)
    options = Options.joined(tied, mixes.take(mixes.cost <= cost * (1 + TIE)))
    person = options.person
    of_label = _label_price(people, person, preference)
    paid = prices.get("subsidy", 0.0) * options.paid + prices.get("take_up", 0.0) * (options.paid > 0)
    worth = of_label * label(people.quality[person] + options.gain) + paid
    return options.take(is_best(person, worth, 1e-3 * (np.abs(of_label) + np.abs(paid))))


def _label_price(people: People, person: Indices, preference: Preference) -> Floats:
    """What it is worth that an accepted person's label is positive."""
    if_positive, if_negative, *_ = of_each(people.payoffs, person)
    prices = preference.prefer
    price = prices.get("payoff", 0.0) * (if_positive - if_negative) + prices.get("quality_gain", 0.0)
    return np.broadcast_to(price, person.shape)


def _best_mixes(shop: Shop, tied: Options, preference: Preference, curve: Curve) -> tuple[Options, Floats]:
    """The mixes that may be best inside each pair of a person's options, and what they must cost to tie."""
    after = np.arange(len(tied.person)) + 1
    first, second = spans(after, np.searchsorted(tied.person, tied.person, "right"))
    swap = tied.gain[first] > tied.gain[second]
    low, high = tied.take(np.where(swap, second, first)), tied.take(np.where(swap, first, second))
    same_whole = (low.units == high.units)[shop.instance.whole].all(axis=0)
    low, high = low.take(same_whole), high.take(same_whole)
    places = [_peaks(shop, low, high, preference, curve)]
    if preference.prefer.get("take_up", 0.0) > 0:  # the least payment counts as taking the offer
        places += [np.where(low.paid == 0, PADDING, np.nan), np.where(high.paid == 0, 1 - PADDING, np.nan)]
    along = np.array(places)
    kind, pair = np.nonzero(np.isfinite(along))
    units = low.units[:, pair] + along[kind, pair] * (high.units - low.units)[:, pair]
    return shop.priced(low.person[pair], units), low.cost[pair]


def _peaks(shop: Shop, low: Options, high: Options, preference: Preference, curve: Curve) -> Floats:
    """How far from `low` to `high` the best mix lies, or NaN if an end is best."""
    along, rise = np.full(len(low.person), np.nan), high.gain - low.gain
    rises = rise > TIE * np.abs(high.gain)
    low, high, rise = low.take(rises), high.take(rises), rise[rises]
    person, power = low.person, shop.instance.cost_power
    # The net cost stays the same, so the subsidy follows the outlay, which is linear in quality.
    gross = shop.gross(person, low.units)
    slope = (shop.gross(person, high.units) - gross) / rise
    start = shop.people.quality[person] + low.gain
    scaled = np.divide(gross, slope, out=np.zeros(len(slope)), where=slope != 0)
    pay_price = -preference.prefer.get("subsidy", 0.0) * slope**power
    mixing = Mixing(start, start + rise, start, scaled[None], 1.0, power)
    _, target = peaks(curve, mixing, _label_price(shop.people, person, preference), pay_price)
    along[rises] = (target - start) / rise
    return np.where((along > TIE) & (along < 1 - TIE), along, np.nan)
