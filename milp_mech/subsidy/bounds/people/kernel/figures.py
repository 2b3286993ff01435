"""What one person adds to each sum, from the options that are left.

A sum's `rates` are what an option adds: outright, and for each unit of label, payment, take-up and cost.
"""

import numpy as np

from milp_mech.core.tolerances import TIE, TINY
from milp_mech.subsidy.bounds.people.kernel.conditions import note_blur
from milp_mech.subsidy.bounds.people.kernel.curves import peak, set_label
from milp_mech.subsidy.bounds.people.kernel.options import set_form, set_range
from milp_mech.subsidy.bounds.people.kernel.records import WAY_SHIFT, Record, compiled

Rates = tuple[float, float, float, float, float]
# In place of a person's error: smaller boxes need not look at them again, or they need a range.
SETTLED, NO_FORM = -1.0, -2.0
# The grid leaves about one part in this many of how far a person's worth moves over the cell.
_GRID_GAIN = 8


@compiled
def _extremes(rate: float, form: Record) -> tuple[float, float]:
    return min(rate * form.low, rate * form.high), max(rate * form.low, rate * form.high)


@compiled
def form_of(option: Record, rates: Rates) -> tuple[float, float, float, float]:
    """The middle, the two slopes and the error of what an option adds."""
    if option.stays:
        return 0.0, 0.0, 0.0, 0.0
    outright, of_label, of_paid, of_take_up, of_cost = rates
    label, paid, cost = option.label, option.paid, option.cost
    surely, maybe = paid.low > TINY, paid.high > TINY
    middle = outright + of_label * label.middle + of_paid * paid.middle + of_cost * cost.middle
    error = abs(of_label) * label.error + abs(of_paid) * paid.error + abs(of_cost) * cost.error
    return (
        middle + of_take_up * (surely + maybe) / 2,
        of_label * label.by_saved + of_paid * paid.by_saved + of_cost * cost.by_saved,
        of_label * label.by_level + of_paid * paid.by_level + of_cost * cost.by_level,
        error + (abs(of_take_up) / 2 if surely != maybe else 0.0),
    )


@compiled
def paid_at(option: Record, gained: float) -> float:
    """How much more a mix is paid than at its lowest quality."""
    return gained * (option.paid_rate + gained * option.paid_bend)


@compiled
def range_of(box: Record, option: Record, rates: Rates) -> tuple[float, float]:
    if option.stays:
        return 0.0, 0.0
    outright, of_label, of_paid, of_take_up, of_cost = rates
    label, paid, cost = (
        _extremes(of_label, option.label),
        _extremes(of_paid, option.paid),
        _extremes(of_cost, option.cost),
    )
    more = paid_at(option, option.gain.high - option.gain.low) if option.is_mix else 0.0
    taken = (
        of_take_up * (option.paid.low + min(more, 0.0) > TINY),
        of_take_up * (option.paid.high + max(more, 0.0) > TINY),
    )
    low = outright + label[0] + paid[0] + cost[0] + min(taken) + min(of_paid * more, 0.0)
    high = outright + label[1] + paid[1] + cost[1] + max(taken) + max(of_paid * more, 0.0)
    if option.is_mix:
        return low, high
    middle, by_saved, by_level, error = form_of(option, rates)
    radius = abs(by_saved) * option.saved_radius + abs(by_level) * box.half[option.level] + error
    return max(low, middle - radius), min(high, middle + radius)


@compiled
def narrow_to_peak(knots: Record, person: Record, option: Record, rates: Rates) -> None:
    """Advice picks the mix that is worth most at these rates, so the mix becomes that one bundle."""
    _, of_label, of_paid, _, _ = rates
    low = person.quality + option.gain.low - person.quality_drift
    high = person.quality + option.gain.high + person.quality_drift
    rate, bend = of_paid * option.paid_rate, of_paid * option.paid_bend
    _, gained, label = peak(knots, person, low, high, of_label, rate, bend)
    more = paid_at(option, gained)
    option.paid.low, option.paid.high = option.paid.low + more, option.paid.high + more
    option.label.low = option.label.high = label
    option.gain.high = option.gain.low


@compiled
def pool_equals(options: Record, count: int) -> None:
    """Advice can also mix options that are paid alike. That matters only where the likelihood dips."""
    for o in range(count):
        option = options[o]
        for other in range(o + 1, count if option.live and not (option.is_mix or option.stays) else 0):
            twin = options[other]
            alike = abs(twin.paid.low - option.paid.low) + abs(twin.paid.high - option.paid.high)
            if twin.live and not (twin.is_mix or twin.stays) and alike <= TIE * option.paid.high:
                option.gain.low = min(option.gain.low, twin.gain.low)
                option.gain.high = max(option.gain.high, twin.gain.high)
                option.cost.low = min(option.cost.low, twin.cost.low)
                option.paid_rate = option.paid_bend = 0.0
                option.is_mix = option.is_edge = 1


@compiled
def set_labels(
    box: Record,
    ways: Record,
    knots: Record,
    person: Record,
    entries: Record,
    options: Record,
    count: int,
    priced: Rates,
) -> int:
    """Of the live options. Returns the last of them."""
    last = 0
    for o in range(count):
        option = options[o]
        if option.live:
            last, label = o, ways[entries[option.entry].way].label
            if option.is_edge or person.quality_drift > 0:
                set_label(knots, person, option, 1.0 if priced[1] > 0 else -1.0)
                note_blur(box, person.quality_drift, (option.gain.high - option.gain.low) / 2)
            else:
                set_form(option.label, label, 0.0, 0.0, 0.0)
                set_range(option.label, label, label)
    return last


@compiled
def _rates(person: Record, own: Record, total: Record) -> Rates:
    mass = person.mass
    return own.outright, own.of_label, mass * total.of_paid, mass * total.of_take_up, mass * total.of_cost


@compiled
def priced_rates(person: Record, own: Record, sums: Record) -> Rates:
    a = b = c = d = e = 0.0
    for k in range(len(sums)):
        rates, price = _rates(person, own[k], sums[k]), sums[k].price
        a, b, c = a + price * rates[0], b + price * rates[1], c + price * rates[2]
        d, e = d + price * rates[3], e + price * rates[4]
    return a, b, c, d, e


@compiled
def add_form(box: Record, person: Record, option: Record, own: Record, sums: Record) -> float:
    """Add a person with one option as a form, unless the grid would do better. Returns their error."""
    error, is_settled = 0.0, True
    if option.is_mix:
        return NO_FORM
    for k in range(len(sums)):
        _, by_saved, by_level, off = form_of(option, _rates(person, own[k], sums[k]))
        if off > sums[k].allowance * person.mass:
            if (
                off
                > (abs(by_saved) * option.saved_radius + abs(by_level) * box.half[option.level]) / _GRID_GAIN
            ):
                return NO_FORM
            is_settled = False
        error += off * (abs(sums[k].price) + sums[k].weight)
    for k in range(len(sums)):
        middle, by_saved, by_level, off = form_of(option, _rates(person, own[k], sums[k]))
        form = sums[k].settled if is_settled else sums[k].decided
        for j in range(box.actions):
            form.slopes[j] += by_saved * option.units[j]
        form.slopes[option.level] += by_level
        form.middle, form.error = form.middle + middle, form.error + off
    return SETTLED if is_settled else error


@compiled
def add_ranges(
    box: Record,
    knots: Record,
    person: Record,
    entries: Record,
    options: Record,
    count: int,
    own: Record,
    sums: Record,
    priced: Rates,
    found: Record,
    copy: Record,
) -> float:
    """Add the range of each sum over a person's options, and the option worth most. Returns the error."""
    error = 0.0
    for k in range(len(sums)):
        total, least, most = sums[k], np.inf, -np.inf
        rates = _rates(person, own[k], total)
        for o in range(count):
            if options[o].live:
                low, high = range_of(box, options[o], rates)
                least, most = min(least, low), max(most, high)
        total.low, total.high = total.low + least, total.high + most
        error += total.weight * (most - least) / 2
    best, least, most, surely, attained = 0, np.inf, -np.inf, -np.inf, -np.inf
    for o in range(count):
        option = options[o]
        if option.live:
            if option.is_mix:
                narrow_to_peak(knots, person, option, priced)
            low, high = range_of(box, option, priced)
            middle, by_saved, by_level, off = (
                (high, 0.0, 0.0, 0.0) if option.is_mix else form_of(option, priced)
            )
            set_form(option.worth, middle, by_saved, by_level, off)
            set_range(option.worth, low, high)
            least = min(least, low)
            if high > most:
                best, most, surely = o, high, low
            # At fixed discounts a mix is a real tie, so advice can have it.
            if box.has_fixed_discounts and option.is_mix:
                attained = max(attained, low)
    for k in range(len(sums)):
        low, high = range_of(box, options[best], _rates(person, own[k], sums[k]))
        sums[k].best += high if sums[k].price > 0 else low if sums[k].price < 0 else (low + high) / 2
    found.doubtful += person.mass
    if surely - least > found.heaviest:
        found.heaviest, found.code = (
            surely - least,
            entries[options[best].entry].way << WAY_SHIFT | options[best].bit,
        )
    copy.doubt += (most - max(least, attained)) / 2
    return error + (most - max(least, attained)) / 2
