"""The options of one way over a box: which can be had, and the forms of their cost, payment and gain."""

import numpy as np

from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.bounds.people.kernel.conditions import (
    amount,
    blur,
    meets,
    note_doubt,
    past_level,
    raised,
    saving_range,
    uphill,
)
from milp_mech.subsidy.bounds.people.kernel.records import (
    ALONG,
    AT_CAP,
    AT_FLOOR,
    CAPPED,
    FAILS,
    HOLDS,
    IN_FULL,
    UNPAID,
    UNSURE,
    Record,
    compiled,
)

# What an edge says of its ends, as bits of `entry.uphill`.
STRIKES_FIRST, STRIKES_LAST, MAY_STRIKE_FIRST, MAY_STRIKE_LAST = 1, 2, 4, 8


@compiled
def set_form(form: Record, middle: float, by_saved: float, by_level: float, error: float) -> None:
    form.middle, form.by_saved, form.by_level, form.error = middle, by_saved, by_level, error


@compiled
def set_range(form: Record, one: float, other: float) -> None:
    form.low, form.high = min(one, other), max(one, other)


@compiled
def _begin(box: Record, way: Record, entry: Record, option: Record, t: float, level: int) -> float:
    """Make a live option whose forms are taken about `t` along the way. Returns the discount there."""
    saved = radius = 0.0
    for j in range(box.actions):
        option.units[j] = entry.units[j] + t * entry.rates[j]
        saved += option.units[j] * box.middle[j]
        radius += abs(option.units[j]) * box.half[j]
    option.saved_radius, option.level, option.stays = radius, level, way.stays
    option.from_floor = option.from_cap = option.to_cap = 0.0
    option.least_saving, option.most_saving = -np.inf, np.inf
    option.is_ghost = 0
    option.live, option.fallback, option.tried, option.is_edge, option.is_mix = 1, -1, 0, 0, 0
    return saved


@compiled
def _point(box: Record, way: Record, entry: Record, option: Record, t: float, payment: int) -> None:
    """The bundle at `t` along a way, under one rule of payment."""
    cap, gross, paid = box.actions + 1, way.gross + t * way.gross_rate, option.paid
    saved = _begin(box, way, entry, option, t, cap)
    radius = option.saved_radius
    extent, bend = option.extent, 0.0 if box.power == 1 else radius * radius / 2
    option.blur, by_saved = blur(box, way, gross), 1.0 if box.power == 1 else 2 * (gross - saved)
    set_form(extent, amount(box, gross, saved) - bend, by_saved, 0.0, bend + option.blur)
    if payment == IN_FULL:
        set_form(paid, extent.middle, by_saved, 0.0, bend)
        least, most = entry.saved_low + t * entry.rate_low, entry.saved_high + t * entry.rate_high
        set_range(paid, amount(box, gross, least), amount(box, gross, most))
        extent.low, extent.high = (
            box.middle[cap - 1] - TIE * box.high[cap - 1],
            box.middle[cap] + TIE * box.high[cap],
        )
        option.from_floor = option.to_cap = 1.0
    else:
        share = option.from_cap = 1.0 if payment == CAPPED else 0.0
        set_form(paid, share * box.middle[cap], 0.0, share, 0.0)
        set_range(paid, share * box.low[cap], share * box.high[cap])
        set_range(extent, box.middle[cap] if payment == CAPPED else -np.inf, np.inf)
    if way.length == 0:
        moved = (entry.drift_low, entry.drift_high) if payment == IN_FULL else (0.0, 0.0)
        outlay = max(abs(way.gross_drift - moved[0]), abs(way.gross_drift - moved[1]))
        option.blur = outlay if box.power == 1 else outlay * (2 * gross + outlay)
    full, gain = raised(box, gross) + way.fixed, way.gain + t * way.gain_rate
    set_form(option.cost, full - paid.middle, -paid.by_saved, -paid.by_level, paid.error)
    set_range(option.cost, full - paid.high, full - paid.low)
    set_form(option.gain, gain, 0.0, 0.0, 0.0)
    set_range(option.gain, gain, gain)


@compiled
def of_vertex(box: Record, way: Record, entry: Record, options: Record, count: int) -> int:
    """Append a vertex's options. Returns how many there then are."""
    floor, cap, bits = box.actions, box.actions + 1, entry.bits
    reaches = within = FAILS
    if entry.saved_high > 0:
        reaches = meets(box, way, entry, 0.0, floor)
        within = meets(box, way, entry, 0.0, cap) if reaches != FAILS else HOLDS
        in_full, capped = min(reaches, within), -within if box.pays_cap else FAILS
        unpaid = FAILS if reaches == HOLDS and (within == HOLDS or box.pays_cap) else HOLDS
    else:
        # With no discount on this bundle, to be paid in full is to be paid nothing.
        in_full, capped, unpaid = FAILS if bits & ~entry.ghosts & UNPAID else HOLDS, FAILS, HOLDS
    for payment, found in ((UNPAID, unpaid), (IN_FULL, in_full), (CAPPED, capped)):
        if bits & payment and found != FAILS:
            option = options[count]
            _point(box, way, entry, option, 0.0, payment)
            option.bit, option.sure = payment, found == HOLDS
            count += 1
            if found == UNSURE and reaches == HOLDS and box.pays_cap:
                count = _fall_back(box, way, entry, options, count, 0.0, IN_FULL + CAPPED - payment)
    return count


@compiled
def _fall_back(
    box: Record, way: Record, entry: Record, options: Record, count: int, t: float, payment: int
) -> int:
    """Say that wherever the last option cannot be had, this point can."""
    _point(box, way, entry, options[count], t, payment)
    options[count].live, options[count].bit = 0, 0
    options[count - 1].sure, options[count - 1].fallback = 1, count
    return count + 1


@compiled
def _slope_range(box: Record, way: Record, entry: Record, start: float, stop: float) -> tuple[float, float]:
    """Of the amount along part of an edge."""
    least, most = saving_range(box, entry)
    if box.power == 1:
        return least, most
    low, high = np.inf, -np.inf
    for t in (start, stop):
        for saved in (entry.saved_low + t * entry.rate_low, entry.saved_high + t * entry.rate_high):
            for saving in (least, most):
                slope = 2 * (saved * way.gross_rate + (way.gross + t * way.gross_rate - saved) * saving)
                low, high = min(low, slope), max(high, slope)
    return low, high


@compiled
def _crossing(box: Record, way: Record, saved: float, rate: float, level: float) -> float:
    """Where the amount rises through a level: inf if it stays below from here on, and -inf if above."""
    short = level - amount(box, way.gross, saved)
    bend, half = 0.0, rate / 2
    if box.power == 2:
        bend, half = rate * (2 * way.gross_rate - rate), saved * way.gross_rate + (way.gross - saved) * rate
    radical = np.sqrt(half * half + bend * short)
    t = short / (half + radical) if half > 0 else (radical - half) / bend
    if short > 0:
        return t if t >= 0 else np.inf
    return t if np.isfinite(t) else -np.inf


@compiled
def _extent(box: Record, way: Record, entry: Record, least: float, most: float) -> tuple[float, float]:
    """The part of an edge on which the amount can rise through a level between these two."""
    is_convex = is_concave = box.power == 1
    if box.power == 2:
        low, high = saving_range(box, entry)
        twice = 2 * way.gross_rate
        is_convex = min(0.0, twice) <= low and high <= max(0.0, twice)
        is_concave = low >= max(0.0, twice) or high <= min(0.0, twice)
    start, stop, end = 0.0, way.length, way.gross + way.length * way.gross_rate
    if is_convex or amount(box, way.gross, entry.saved_high) < least:
        start = max(start, _crossing(box, way, entry.saved_high, entry.rate_high, least))
    if is_concave or amount(box, end, entry.saved_low + stop * entry.rate_low) > most:
        stop = min(stop, _crossing(box, way, entry.saved_low, entry.rate_low, most))
    return start, stop


@compiled
def _at_level(box: Record, way: Record, entry: Record, option: Record, level: int, outside: float) -> bool:
    """The bundle at which an edge rises through the floor or the cap. False if it never does."""
    least, most = box.low[level], box.high[level]
    farthest = min(way.gross + way.length * max(way.gross_rate, 0.0), np.sqrt(outside + most))
    vague = blur(box, way, farthest)
    start, stop = _extent(box, way, entry, least - vague, most + vague)
    if not start <= stop:
        return False
    if vague > 0:  # it is enough that some of a slice has the option, which is then valued at the middle
        first, last = _extent(box, way, entry, least, most)
        start, stop = (first, last) if first <= last else (start, stop)
    saved, rate = (entry.saved_low + entry.saved_high) / 2, (entry.rate_low + entry.rate_high) / 2
    t = min(max(_crossing(box, way, saved, rate, box.middle[level]), start), stop)
    saved, gross = _begin(box, way, entry, option, t, level), way.gross + t * way.gross_rate
    # The place moves from t by what the amount there falls short of the level, over the amount's slope.
    short, by_saved = (
        box.middle[level] - amount(box, gross, saved),
        1.0 if box.power == 1 else 2 * (gross - saved),
    )
    bend = 0.0 if box.power == 1 else option.saved_radius**2
    shallow, steep = _slope_range(box, way, entry, start, stop)
    inverse, doubt = (1 / shallow + 1 / steep) / 2, (1 / shallow - 1 / steep) / 2
    error = doubt * (abs(short) + box.half[level] + by_saved * option.saved_radius + bend) + inverse * bend
    place = t + inverse * short
    if not (shallow > 0 and error <= (stop - start) / 2):
        place, inverse, error = (start + stop) / 2, 0.0, (stop - start) / 2
    # With squared costs the form holds only on this part of the edge.
    set_form(
        option.extent, place, -inverse * by_saved, inverse, error + inverse * vague if inverse else np.inf
    )
    set_range(option.extent, 0.0 if box.power == 1 else start, way.length if box.power == 1 else stop)
    rise = way.gain_rate
    set_form(
        option.gain, way.gain + rise * place, -rise * inverse * by_saved, rise * inverse, abs(rise) * error
    )
    # People stop at the cap only if the discount pays for going up, and at the floor only if it does not.
    last, net_rate = stop, way.gross_rate - entry.rate_high
    if net_rate > 0:  # nor do they go past what they would pay
        budget = max(outside * (1 + TIE) + vague - way.fixed, 0.0) ** (1 / box.power)
        last = min(stop, max(start, (budget - way.gross + entry.saved_high) / net_rate))
    if level == box.actions:
        option.most_saving = way.gross_rate
    else:
        option.least_saving = way.gross_rate
        if way.gross_rate > 0:
            last = min(last, max(start, _crossing(box, way, entry.saved_low, way.gross_rate, most + vague)))
    set_range(option.gain, way.gain + rise * start, way.gain + rise * last)
    set_form(option.paid, box.middle[level], 0.0, 1.0, 0.0)
    set_range(option.paid, least, most)
    rise = way.gross_rate * (1.0 if box.power == 1 else 2 * gross)
    bend = 0.0 if box.power == 1 else (way.gross_rate * max(t - start, stop - t)) ** 2 / 2
    middle = raised(box, gross) + rise * (place - t) + bend + way.fixed - box.middle[level]
    set_form(option.cost, middle, -rise * inverse * by_saved, rise * inverse - 1, abs(rise) * error + bend)
    _bound_cost(box, way, entry, option, start, stop)
    option.blur, option.is_edge = vague * (1 + abs(rise) * inverse), 1
    if vague > 0 and shallow > 0:
        option.blur = _cost_drift(box, way, entry, (start, stop), (shallow, steep))
    for j in range(box.actions):
        box.plane[j] = by_saved * option.units[j]
    box.plane[box.actions] = box.plane[box.actions + 1] = 0.0
    box.plane[level] = 1.0
    if box.is_noting:
        note_doubt(box, entry, 0.1)
    return True


@compiled
def _cost_drift(
    box: Record, way: Record, entry: Record, ends: tuple[float, float], slopes: tuple[float, float]
) -> float:
    """How far the cost at a level moves within a slice. All who overshoot, for one, pay the same."""
    most = 0.0
    for t in ends:
        gross = way.gross + t * way.gross_rate
        for saved in (entry.saved_low + t * entry.rate_low, entry.saved_high + t * entry.rate_high):
            for moved in (entry.drift_low, entry.drift_high):
                lost = moved if box.power == 1 else 2 * (saved * way.gross_drift + (gross - saved) * moved)
                for slope in slopes:
                    outlay = way.gross_drift - way.gross_rate * lost / slope
                    most = max(most, abs(outlay) * (1.0 if box.power == 1 else 2 * gross))
    return most if box.power == 1 else most + way.drift**2


@compiled
def _bound_cost(box: Record, way: Record, entry: Record, option: Record, start: float, stop: float) -> None:
    """The cost to someone who is paid is that of their net outlay, and also the full cost less the pay."""
    low, high = np.inf, -np.inf
    least, most = np.inf, -np.inf
    for t in (start, stop):
        gross = way.gross + t * way.gross_rate
        low = min(low, raised(box, gross - entry.saved_high - t * entry.rate_high))
        high = max(high, raised(box, gross - entry.saved_low - t * entry.rate_low))
        least, most = min(least, raised(box, gross)), max(most, raised(box, gross))
    option.cost.low = way.fixed + max(low, least - option.paid.high)
    option.cost.high = way.fixed + min(high, most - option.paid.low)


@compiled
def _mix(box: Record, way: Record, entry: Record, option: Record) -> bool:
    """Any bundle on an edge that costs the same throughout, so that the discount rises as the outlay does."""
    rate, vague = max(way.gross_rate, 0.0), blur(box, way, way.gross + way.length * abs(way.gross_rate))
    least, most = box.low[box.actions] * (1 - TIE) - vague, box.high[box.actions + 1] * (1 + TIE) + vague
    start = max(_crossing(box, way, entry.saved_high, rate, least), 0.0)
    stop = min(_crossing(box, way, entry.saved_low, rate, most), way.length)
    if not start <= stop or way.gain_rate == 0 or way.gross_rate < 0:
        return False
    _point(box, way, entry, option, 0.0, IN_FULL)
    set_range(option.gain, way.gain + start * way.gain_rate, way.gain + stop * way.gain_rate)
    set_form(
        option.gain,
        (option.gain.low + option.gain.high) / 2,
        0.0,
        0.0,
        (option.gain.high - option.gain.low) / 2,
    )
    # For a mix, `paid` has the range at the lowest quality, and then follows a parabola in the quality.
    t, outlay = start if way.gain_rate > 0 else stop, rate / way.gain_rate
    gross = way.gross + t * rate
    set_range(
        option.paid,
        amount(box, gross, entry.saved_low + t * rate),
        amount(box, gross, entry.saved_high + t * rate),
    )
    option.paid_rate = outlay if box.power == 1 else 2 * gross * outlay
    option.paid_bend = 0.0 if box.power == 1 else outlay * outlay
    set_range(option.extent, -np.inf, np.inf)
    option.least_saving = option.most_saving = rate
    option.is_mix, option.is_edge, option.sure = 1, 1, 0
    return True


@compiled
def of_edge(box: Record, way: Record, entry: Record, options: Record, count: int, outside: float) -> int:
    """Append an edge's options, and say what it proves of its ends. Returns how many there then are."""
    floor, cap, bits, end = box.actions, box.actions + 1, entry.bits, way.length
    shallow, steep = _slope_range(box, way, entry, 0.0, end)
    # The ends then tell whether the amount rises through a level.
    is_simple = box.power == 1 or shallow >= 0
    if steep <= 0 and not box.advice:
        return count
    reaches = meets(box, way, entry, end, floor)
    within = meets(box, way, entry, 0.0, cap)
    if is_simple and min(reaches, within) == FAILS:
        return count
    up, from_nothing = uphill(box, way, entry), entry.saved_high == 0
    entry.is_torn = up == UNSURE
    if up == HOLDS and reaches == HOLDS and past_level(box, way, entry, 0.0, cap)[1] < -TIE * box.high[cap]:
        entry.uphill |= STRIKES_FIRST
    has_room = shallow > 0 and past_level(box, way, entry, end, floor)[0] > TIE * box.high[floor]
    if up == FAILS and (from_nothing or has_room):
        entry.uphill |= STRIKES_LAST
    entry.uphill |= (MAY_STRIKE_FIRST if up != FAILS else 0) | (MAY_STRIKE_LAST if up != HOLDS else 0)

    for level in range(floor, cap + 1):
        bit, t = (AT_FLOOR, 0.0) if level == floor else (AT_CAP, end)
        is_beaten = up == FAILS if bit == AT_CAP else up == HOLDS or (up == FAILS and from_nothing)
        if not bits & bit or is_beaten or steep <= 0:
            continue
        spare = meets(box, way, entry, t, level)  # the other end would do
        if (spare == HOLDS and is_simple) or not _at_level(box, way, entry, options[count], level, outside):
            continue
        options[count].bit, options[count].sure = bit, min(reaches, within) == HOLDS and spare == FAILS
        count += 1
        if min(reaches, within) == HOLDS and spare == UNSURE:
            count = _fall_back(box, way, entry, options, count, t, IN_FULL)
    if box.advice and up == UNSURE and bits & ALONG and _mix(box, way, entry, options[count]):
        options[count].bit = ALONG
        count += 1
    return count
