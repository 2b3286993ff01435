"""A second look at the undecided, on a grid of small boxes within a cell, at the cell's prices.

Over a whole cell, each of them counts for their best option, wherever in the cell that is theirs. On the grid
an option counts only where its forms say that it may be chosen. These loops are plain enough to be
vectorised, so hundreds of small boxes cost about as much as the first look.
"""

import numpy as np

from milp_mech.core.tolerances import TIE, TINY
from milp_mech.subsidy.bounds.people.kernel.figures import Rates
from milp_mech.subsidy.bounds.people.kernel.records import Record, compiled


@compiled
def lay_out(box: Record, grid: Record) -> None:
    """Where the middle of each small box is, from the middle of the cell."""
    size = 1
    for d in range(box.actions + 2):
        size *= int(box.parts[d])
    grid.size, run = size, 1
    for d in range(box.actions + 2):
        farthest = box.half[d] - box.radius[d]
        for s in range(size):
            grid.offset[d, s] = min((s // run) % int(box.parts[d]) * box.stride[d] - farthest, farthest)
        run *= int(box.parts[d])


@compiled
def _discount(box: Record, grid: Record, units: Record, saved: Record) -> float:
    """Fill in how much more is saved on these units than at the middle of the cell. Returns its radius."""
    radius = 0.0
    for s in range(grid.size):
        saved[s] = 0.0
    for j in range(box.actions):
        each = units[j]
        radius += abs(each) * box.radius[j]
        for s in range(grid.size if each else 0):
            saved[s] += each * grid.offset[j, s]
    return radius


@compiled
def _row_of_forms(box: Record, grid: Record, entry: Record, option: Record, row: Record) -> None:
    """An option's least cost where it can be had, and its worth. Where it surely can, it caps the cost."""
    floor, cap, radius = box.actions, box.actions + 1, _discount(box, grid, option.units, grid.saved)
    level, cost, worth, extent = option.level, option.cost, option.worth, option.extent
    at_level = box.radius[level]
    cost_off = abs(cost.by_saved) * radius + abs(cost.by_level) * at_level + cost.error + option.blur
    worth_off = abs(worth.by_saved) * radius + abs(worth.by_level) * at_level + worth.error
    # The option exists where `extent` is between two ends, each of which may move with the floor or the cap.
    off = abs(extent.by_saved) * radius + abs(extent.by_level) * at_level + extent.error
    from_floor, from_cap, to_cap = option.from_floor, option.from_cap, option.to_cap
    off_low = off + from_floor * box.radius[floor] + from_cap * box.radius[cap]
    off_high = off + to_cap * box.radius[cap]
    # Records are read before the loop, since the compiler cannot know that it leaves them as they are.
    above, below = extent.middle - extent.low, extent.high - extent.middle
    least, most, highest = cost.low - option.blur, cost.high + option.blur, worth.high
    cost_middle, cost_saved, cost_level = cost.middle, cost.by_saved, cost.by_level
    worth_middle, worth_saved, worth_level = worth.middle + worth_off, worth.by_saved, worth.by_level
    by_saved, by_level, is_real = extent.by_saved, extent.by_level, not option.is_mix
    for s in range(grid.size):
        saved, moved = grid.saved[s], grid.offset[level, s]
        place = by_saved * saved + by_level * moved
        over = above + place - from_floor * grid.offset[floor, s] - from_cap * grid.offset[cap, s]
        under = below - place + to_cap * grid.offset[cap, s]
        middle = cost_middle + cost_saved * saved + cost_level * moved
        row.cost[s] = max(middle - cost_off, least) if (over >= -off_low) & (under >= -off_high) else np.inf
        row.worth[s] = min(worth_middle + worth_saved * saved + worth_level * moved, highest)
        is_sure = (over >= off_low) & (under >= off_high) & is_real
        grid.rival[s] = min(grid.rival[s], min(middle + cost_off, most) if is_sure else np.inf)
    if entry.is_torn:
        middle = (entry.rate_low + entry.rate_high) / 2
        off = _discount(box, grid, entry.rates, grid.saving) + TIE * abs(middle)
        least, most = option.least_saving - middle - off, option.most_saving - middle + off
        for s in range(grid.size):
            row.cost[s] = row.cost[s] if (grid.saving[s] >= least) & (grid.saving[s] <= most) else np.inf


@compiled
def _line(way: Record, line: Record, price: float) -> tuple[float, float]:
    """A line in the gain, as a priced line in t."""
    return price * (line[0] + line[1] * way.gain), price * line[1] * way.gain_rate


@compiled
def _row_of_edge(
    box: Record, grid: Record, way: Record, entry: Record, option: Record, rates: Rates, row: Record
) -> None:
    """The same, where an edge meets the floor or the cap under linear costs.

    It needs no form, so it is as sharp in a wide cell. At t, the amount is `saved + t * saving`, and the
    label is on one side of three lines.
    """
    off, saving_off = (
        _discount(box, grid, entry.units, grid.saved),
        _discount(box, grid, entry.rates, grid.saving),
    )
    saved, saving = (entry.saved_low + entry.saved_high) / 2, (entry.rate_low + entry.rate_high) / 2
    level, length, rise, full = option.level, way.length, way.gross_rate, way.gross + way.fixed
    amount, amount_off, vague = box.middle[level], box.radius[level], option.blur
    drift = way.drift
    least_saving, most_saving = option.least_saving - TIE * abs(rise), option.most_saving + TIE * abs(rise)
    outright, of_label, of_paid, of_take_up, of_cost = rates
    outright += of_cost * full + max(of_take_up * (option.paid.low > 0), of_take_up * (option.paid.high > 0))
    of_paid, highest, lines = of_paid - of_cost, option.worth.high, option.lines
    (a0, b0), (a1, b1), (a2, b2) = (
        _line(way, lines[0], of_label),
        _line(way, lines[1], of_label),
        _line(way, lines[2], of_label),
    )
    for s in range(grid.size):
        start, rate, to = saved + grid.saved[s], saving + grid.saving[s], amount + grid.offset[level, s]
        shallow, steep, near, far = (
            rate - saving_off,
            rate + saving_off,
            to - amount_off - start - off,
            to + amount_off - start + off,
        )
        # It is a rival only where its own condition surely holds, so that the same range of t serves.
        is_sure = (
            (near >= drift)
            & (far + drift <= length * shallow)
            & (shallow >= least_saving)
            & (steep <= most_saving)
        )
        shallow, steep = max(shallow, least_saving, TINY), min(steep, most_saving)
        exists = (shallow <= steep) & (far + drift >= 0) & (near - drift <= length * steep)
        first, last = min(max(near / steep, 0.0), length), max(min(far / shallow, length), 0.0)
        dearest = full - start + off + max(first * (rise - shallow), last * (rise - shallow)) + vague
        grid.rival[s] = min(grid.rival[s], dearest if is_sure & (steep >= shallow) else np.inf)
        cost = full - start - off + min(first * (rise - steep), last * (rise - steep)) - vague
        row.cost[s] = cost if exists else np.inf
        paid, more = (
            outright + of_paid * start + abs(of_paid) * off,
            of_cost * rise + max(of_paid * shallow, of_paid * steep),
        )
        worth = min(
            a0 + max((b0 + more) * first, (b0 + more) * last),
            a1 + max((b1 + more) * first, (b1 + more) * last),
            a2 + max((b2 + more) * first, (b2 + more) * last),
        )
        row.worth[s] = min(worth + paid, highest)


@compiled
def add_person(
    box: Record,
    grid: Record,
    copy: Record,
    rows: Record,
    ways: Record,
    entries: Record,
    options: Record,
    count: int,
    outside: float,
    rates: Rates,
) -> None:
    """In each small box, the most that an option is worth which may be the cheapest there."""
    size, live, worst = grid.size, 0, np.inf
    for s in range(size):
        grid.rival[s] = outside
    for o in range(count):
        option = options[o]
        entry = entries[option.entry]
        if option.live or option.is_ghost:
            if option.is_edge and not option.is_mix and box.power == 1:
                _row_of_edge(box, grid, ways[entry.way], entry, option, rates, rows[live])
            else:
                _row_of_forms(box, grid, entry, option, rows[live])
            live, worst = live + option.live, min(worst, option.worth.low if option.live else -np.inf)
    for s in range(size):
        grid.saved[s] = worst
    for r in range(live):
        row = rows[r]
        for s in range(size):
            grid.saved[s] = max(
                grid.saved[s], row.worth[s] if row.cost[s] <= grid.rival[s] * (1 + 2 * TIE) else worst
            )
    for s in range(size):
        copy.total[s] += grid.saved[s]


@compiled
def _add_forms(box: Record, grid: Record, copy: Record, sums: Record) -> None:
    for total in sums.flat:
        copy.base += total.price * (total.settled.middle + total.decided.middle)
        copy.base += abs(total.price) * (total.settled.error + total.decided.error)
        for d in range(box.actions + 2):
            copy.tilt[d] += total.price * (total.settled.slopes[d] + total.decided.slopes[d])
    for s in range(grid.size):
        copy.total[s] += copy.base
        for d in range(box.actions + 2):
            copy.total[s] += copy.tilt[d] * grid.offset[d, s] + abs(copy.tilt[d]) * box.radius[d]


@compiled
def conclude(box: Record, grid: Record, copies: Record, sums: Record, found: Record) -> None:
    """Add those who have a form, and find the best small box: of all, and of each layer."""
    width, each = box.actions + 2, len(sums) // len(copies)
    for number in range(len(copies)):
        _add_forms(box, grid, copies[number], sums[number * each : (number + 1) * each])
    found.top = -np.inf
    for s in range(0 if found.is_empty else grid.size):
        value, least = np.inf, 0
        for number in range(len(copies)):
            if copies[number].total[s] < value:
                value, least = copies[number].total[s], number
        for c in range(box.cut_count):
            slack, size = box.cuts[c, width], 0.0
            for d in range(width):
                slack += (
                    box.cuts[c, d] * (box.middle[d] + grid.offset[d, s]) + abs(box.cuts[c, d]) * box.radius[d]
                )
                size += abs(box.cuts[c, d]) * box.high[d]
            value = value if slack >= -TIE * size else -np.inf
        if value > found.top:
            found.top, found.least = value, least
            for d in range(width):
                found.best[d] = box.middle[d] + grid.offset[d, s]
        rest = s
        for d in range(width):
            rest, layer = divmod(rest, int(box.parts[d]))
            found.layers[d, layer] = max(found.layers[d, layer], value)
