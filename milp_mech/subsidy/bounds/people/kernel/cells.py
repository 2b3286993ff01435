"""Enclosing the sums of many cells, one person at a time."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

from milp_mech.subsidy.bounds.people.kernel import records
from milp_mech.subsidy.bounds.people.kernel.figures import (
    NO_FORM,
    SETTLED,
    add_form,
    add_ranges,
    pool_equals,
    priced_rates,
    set_labels,
)
from milp_mech.subsidy.bounds.people.kernel.grid import add_person, conclude, lay_out
from milp_mech.subsidy.bounds.people.kernel.options import (
    MAY_STRIKE_FIRST,
    MAY_STRIKE_LAST,
    STRIKES_FIRST,
    STRIKES_LAST,
    of_edge,
    of_vertex,
)
from milp_mech.subsidy.bounds.people.kernel.records import (
    ALL_OPTIONS,
    ALONG,
    BITS,
    CAPPED,
    IN_FULL,
    THICK,
    WAY_SHIFT,
    Record,
    compiled,
)
from milp_mech.subsidy.bounds.people.kernel.rivals import strike_out

# Blame only guides the split, so it is taken from a sample of people with about this many entries.
_NOTED = 3000


@compiled
def _load(box: Record, entry: Record, code: int, units: Record) -> None:
    entry.way, entry.bits = code >> WAY_SHIFT, code & ALL_OPTIONS
    entry.ghosts = code >> BITS & ALL_OPTIONS
    entry.kept = entry.uphill = entry.is_torn = 0
    saved_low = saved_high = rate_low = rate_high = 0.0
    for j in range(box.actions):
        start, rate = units[entry.way, 0, j], units[entry.way, 1, j]
        entry.units[j], entry.rates[j] = start, rate
        saved_low, saved_high = saved_low + start * box.low[j], saved_high + start * box.high[j]
        rate_low, rate_high = rate_low + rate * box.low[j], rate_high + rate * box.high[j]
    entry.saved_low, entry.saved_high, entry.rate_low, entry.rate_high = (
        saved_low,
        saved_high,
        rate_low,
        rate_high,
    )
    entry.drift_low = entry.drift_high = 0.0
    for j in range(box.actions if units.shape[1] > 2 else 0):
        ends = units[entry.way, 2, j] * box.low[j], units[entry.way, 2, j] * box.high[j]
        entry.drift_low, entry.drift_high = entry.drift_low + min(ends), entry.drift_high + max(ends)
    for d in range(box.actions + 2 if box.is_noting else 0):
        entry.blame[d] = 0.0


@compiled
def _judge(
    box: Record, ways: Record, person: Record, entries: Record, size: int, options: Record, struck: Record
) -> tuple[int, int, int]:
    """List a person's options, and strike out what can be. Returns how many are listed, live and ghosts.

    Edges come first, and mark in `struck` the options of their ends that they beat.
    """
    count = 0
    for e in range(size):
        struck[entries[e].way - person.first_way] = 0
    for e in range(size):
        entry, before = entries[e], count
        way = ways[entry.way]
        if way.length > 0:
            count = of_edge(box, way, entry, options, count, person.outside)
            if entry.uphill & STRIKES_FIRST and way.first >= 0:
                struck[way.first - person.first_way] |= ALL_OPTIONS - CAPPED
            if entry.uphill & STRIKES_LAST and way.last >= 0:
                struck[way.last - person.first_way] |= IN_FULL
        else:
            entry.bits &= ~struck[entry.way - person.first_way]
            count = of_vertex(box, way, entry, options, count) if entry.bits else count
        for o in range(before, count):
            options[o].entry = e
    left = strike_out(box, entries, options, count, person.outside)
    # Ties within rounding can strike each other out.
    for o in range(0 if left else count):
        options[o].live = options[o].bit != 0
        left += options[o].live
    ghosts = 0
    for o in range(count):
        option = options[o]
        option.is_ghost = option.live and option.bit & entries[option.entry].ghosts
        if option.is_ghost:
            option.live, ghosts = 0, ghosts + 1
    return count, left - ghosts, ghosts


@compiled
def _keep(
    ways: Record,
    person: Record,
    entries: Record,
    size: int,
    options: Record,
    count: int,
    is_open: bool,
    alive: Record,
) -> None:
    """Mark the options that smaller boxes need. While a choice is open, so are edges that may end it."""
    for o in range(count):
        if options[o].live or options[o].is_ghost:
            entries[options[o].entry].kept |= options[o].bit
    for e in range(size - 1, -1, -1) if is_open else range(0, 0, -1):
        entry = entries[e]
        way = ways[entry.way]
        if way.length == 0:
            alive[entry.way - person.first_way] = -1 if entry.kept else 0
            continue
        first = entry.uphill & MAY_STRIKE_FIRST and way.first >= 0 and alive[way.first - person.first_way] < 0
        last = entry.uphill & MAY_STRIKE_LAST and way.last >= 0 and alive[way.last - person.first_way] < 0
        if first or last:
            entry.kept |= entry.bits & ALONG
    for e in range(size if is_open else 0):
        alive[entries[e].way - person.first_way] = 0


@compiled
def _pass_down(
    box: Record,
    entries: Record,
    size: int,
    codes: Record,
    kept: int,
    found: Record,
    copy: Record,
    error: float,
    every: int,
) -> int:
    """Append the entries that are kept to the cell's list, and blame their doubts for the person's error."""
    doubts, is_thick = 0.0, box.is_blurred and error > box.least_error
    found.thickness += error * is_thick
    for e in range(size):
        for d in range(box.actions + 2 if entries[e].kept and box.is_noting else 0):
            doubts += entries[e].blame[d]
    for e in range(size):
        entry = entries[e]
        if entry.kept:
            codes[kept] = entry.way << WAY_SHIFT | THICK * is_thick | entry.ghosts << BITS | entry.kept
            kept += 1
            for d in range(box.actions + 2 if doubts > 0 else 0):
                copy.blame[d] += every * error * entry.blame[d] / doubts
    return kept


def _enclosing(sources: bytes) -> Callable[..., int]:
    """Numba's cache follows only this file, and what the function closes over. Hence the others' digest."""

    def enclose(
        tables: Any, scratch: Any, lists: Any, boxes: Record, copies: Record, sums: Record, found: Record
    ) -> int:
        """Add each box's people to its `sums` and to what is `found`. Its list is narrowed in place."""
        ways, units, persons, own_rates, knots = tables
        entries, options, marks, grids, rows = scratch
        codes, starts, stops = lists
        for c in range(len(boxes)):
            box, at, kept = boxes[c], starts[c], starts[c]
            seen, every = 0, 1 + (stops[c] - at) // _NOTED
            lay_out(box, grids[0])
            while at < stops[c]:
                number, size = ways[codes[at] >> WAY_SHIFT].person, 0
                person, box.is_noting, seen = persons[number], seen % every == 0, seen + 1
                box.person, box.mass, box.is_blurred = number, person.mass * every, 0
                while at < stops[c] and ways[codes[at] >> WAY_SHIFT].person == number:
                    _load(box, entries[size], codes[at], units)
                    at, size = at + 1, size + 1
                count, left, ghosts = _judge(box, ways, person, entries, size, options, marks)
                if not left:  # every option is ruled out, so the cell holds no offer
                    found[c].is_empty = 1
                    continue
                if left > 1 and box.advice and person.dips:
                    pool_equals(options, count)
                ours, rates = sums[c, person.part], own_rates[number]
                copy = copies[c, person.part * copies.shape[1] // sums.shape[1]]
                priced = priced_rates(person, rates, ours)
                last = set_labels(box, ways, knots, person, entries, options, count, priced)
                error = add_form(box, person, options[last], rates, ours) if left + ghosts == 1 else NO_FORM
                if error == NO_FORM:
                    error = add_ranges(
                        box, knots, person, entries, options, count, rates, ours, priced, found[c], copy
                    )
                    add_person(
                        box, grids[0], copy, rows, ways, entries, options, count, person.outside, priced
                    )
                if error != SETTLED:
                    found[c].mass += person.mass
                    _keep(ways, person, entries, size, options, count, left + ghosts > 1, marks)
                    kept = _pass_down(box, entries, size, codes, kept, found[c], copy, error, every)
            stops[c] = kept
            conclude(box, grids[0], copies[c], sums[c], found[c])
        return len(sources)

    return njit(cache=True, nogil=True, error_model="numpy")(enclose)


_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
enclose = _enclosing(hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).digest())


def scratch(ways: int) -> tuple[np.ndarray, ...]:
    """Room for a person with this many ways."""
    sizes = (ways, records.ENTRY), (6 * ways, records.OPTION), (ways, np.int32), (1, records.GRID)
    return tuple(np.zeros(*each) for each in (*sizes, (3 * ways, records.ROW)))


def prepare() -> None:
    """Compile the kernel, or read it from Numba's cache, by calling it on no cells."""
    shapes = (
        (0, records.WAY),
        ((0, 0, 0), float),
        (0, records.PERSON),
        ((0, 0), records.OWN_RATES),
        (0, records.KNOT),
    )
    lists = np.zeros(0, np.int32), np.zeros(0, np.intp), np.zeros(0, np.intp)
    results = (0, records.BOX), ((0, 0), records.COPY), ((0, 0, 0), records.SUM), (0, records.FOUND)
    enclose(
        tuple(np.zeros(*shape) for shape in shapes),
        scratch(0),
        lists,
        *(np.zeros(*shape) for shape in results),
    )
