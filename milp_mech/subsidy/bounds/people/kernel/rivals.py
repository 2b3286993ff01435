"""Striking out the options that a person would not take anywhere in a box."""

import numpy as np

from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.bounds.people.kernel.conditions import note_blur, reconsidered, status
from milp_mech.subsidy.bounds.people.kernel.records import FAILS, HOLDS, UNSURE, Record, compiled

# Each option is set against at most this many rivals, the cheapest first.
_MOST_RIVALS = 8


@compiled
def _wins_ties(box: Record, rival: Record, option: Record) -> bool:
    """To act beats staying. Unless there is advice, so does more quality, and then less subsidy."""
    if option.stays or rival.stays or box.advice:
        return option.stays > rival.stays
    lead, tie = rival.gain.low - option.gain.high, TIE * max(abs(rival.gain.low), abs(option.gain.high))
    return lead > tie or (lead >= -tie and rival.paid.high < option.paid.low * (1 - TIE))


@compiled
def _beats(box: Record, entry: Record, rival: Record, option: Record) -> bool:
    theirs, ours = rival.cost, option.cost
    vague, tolerance = rival.blur + option.blur, TIE * theirs.high
    if ours.low - theirs.high - vague > tolerance:
        return True
    if ours.high - theirs.low + vague < -tolerance:
        return False
    # The condition is that whichever wins ties is no dearer.
    sign = 1.0 if _wins_ties(box, rival, option) else -1.0
    radius = error = theirs.error + ours.error + vague
    for j in range(box.actions):
        box.plane[j] = sign * (ours.by_saved * option.units[j] - theirs.by_saved * rival.units[j])
    box.plane[box.actions] = box.plane[box.actions + 1] = 0.0
    box.plane[option.level] += sign * ours.by_level
    box.plane[rival.level] -= sign * theirs.by_level
    for d in range(box.actions + 2):
        radius += abs(box.plane[d]) * box.half[d]
    middle = sign * (ours.middle - theirs.middle)
    found = status(middle - radius, middle + radius, tolerance)
    if found == UNSURE:
        note_blur(box, vague, radius)
        found = reconsidered(box, entry, middle - radius, middle + radius, tolerance, 1 - error / radius)
    return found == (HOLDS if sign > 0 else FAILS)


@compiled
def strike_out(box: Record, entries: Record, options: Record, count: int, outside: float) -> int:
    """Leave live only the options that no rival is known to beat. Returns how many are left."""
    left = 0
    for o in range(count):
        option = options[o]
        if option.live and option.cost.low - option.blur > outside * (1 + TIE):
            option.live = 0
        left += option.live
    for _ in range(_MOST_RIVALS):
        cheapest, least = -1, np.inf
        for o in range(count if left > 1 else 0):
            option = options[o]
            if (
                option.live
                and option.sure
                and not option.tried
                and option.cost.middle + option.cost.error < least
            ):
                cheapest, least = o, option.cost.middle + option.cost.error
        if cheapest < 0:
            break
        rival = options[cheapest]
        rival.tried = 1
        for o in range(count):
            option = options[o]
            entry = entries[option.entry]
            is_beaten = option.live and o != cheapest and _beats(box, entry, rival, option)
            if is_beaten and (rival.fallback < 0 or _beats(box, entry, options[rival.fallback], option)):
                option.live, left = 0, left - 1
    return left
