"""A second look at the undecided, on a grid of small boxes within a cell, at the cell's prices.

Over a whole cell, each of them counts for their best option, wherever in the cell that is theirs. On the grid
an option counts only where its forms say that it may be chosen. These loops are plain enough for the compiler to
vectorise, so hundreds of small boxes cost about as much as the first look.
"""

import numpy as np

from milp_mech.core.tolerances import TIE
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
    for s in range(size):
        grid.total[s] = 0.0


@compiled
def _discount(box: Record, grid: Record, units: Record) -> float:
    """Put in `grid.saved` how much more is saved on these units than at the middle. Returns its radius."""
    radius = 0.0
    for s in range(grid.size):
        grid.saved[s] = 0.0
    for j in range(box.actions):
        each = units[j]
        radius += abs(each) * box.radius[j]
        for s in range(grid.size if each else 0):
            grid.saved[s] += each * grid.offset[j, s]
    return radius


@compiled
def _row(box: Record, grid: Record, entry: Record, option: Record, row: Record) -> None:
    """An option's least cost where it can be had, and its worth. Where it surely can, it caps the cost."""
    floor, cap, size, radius = box.actions, box.actions + 1, grid.size, _discount(box, grid, option.units)
    # The option exists where `extent` is between two ends, each of which may move with the floor or the cap.
    level, cost, worth, extent = option.level, option.cost, option.worth, option.extent
    at_level = box.radius[level]
    cost_off = abs(cost.by_saved) * radius + abs(cost.by_level) * at_level + cost.error + option.blur
    worth_off = abs(worth.by_saved) * radius + abs(worth.by_level) * at_level + worth.error
    off = abs(extent.by_saved) * radius + abs(extent.by_level) * at_level + extent.error
    from_floor, from_cap, to_cap = option.from_floor, option.from_cap, option.to_cap
    off_low = off + from_floor * box.radius[floor] + from_cap * box.radius[cap]
    off_high = off + to_cap * box.radius[cap]
    above, below = extent.middle - extent.low, extent.high - extent.middle
    least, most, highest = cost.low - option.blur, cost.high + option.blur, worth.high
    cost_middle, cost_saved, cost_level = cost.middle, cost.by_saved, cost.by_level
    worth_middle, worth_saved, worth_level = worth.middle + worth_off, worth.by_saved, worth.by_level
    by_saved, by_level, is_real = extent.by_saved, extent.by_level, not option.is_mix
    for s in range(size):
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
        off = _discount(box, grid, entry.rates) + TIE * abs(middle)
        least, most = option.least_saving - middle - off, option.most_saving - middle + off
        for s in range(size):
            row.cost[s] = row.cost[s] if (grid.saved[s] >= least) & (grid.saved[s] <= most) else np.inf


@compiled
def add_person(box: Record, grid: Record, rows: Record, entries: Record, options: Record, count: int, outside: float) -> None:
    size, live, worst = grid.size, 0, np.inf
    for s in range(size):
        grid.rival[s] = outside
    for o in range(count):
        if options[o].live:
            _row(box, grid, entries[options[o].entry], options[o], rows[live])
            live, worst = live + 1, min(worst, options[o].worth.low)
    for s in range(size):
        grid.saved[s] = worst
    for r in range(live):
        row = rows[r]
        for s in range(size):
            grid.saved[s] = max(
                grid.saved[s], row.worth[s] if row.cost[s] <= grid.rival[s] * (1 + 2 * TIE) else worst
            )
    for s in range(size):
        grid.total[s] += grid.saved[s]


@compiled
def conclude(box: Record, grid: Record, sums: Record, found: Record) -> None:
    """Add those who have a form, and find the best small box: of all, and in each layer of each coordinate."""
    width, base = box.actions + 2, 0.0
    for d in range(width):
        box.plane[d] = box.tilt[d]
    for total in sums.flat:
        base += total.price * (total.settled.middle + total.decided.middle)
        base += abs(total.price) * (total.settled.error + total.decided.error)
        for d in range(width):
            box.plane[d] += total.price * (total.settled.slopes[d] + total.decided.slopes[d])
    found.top = -np.inf
    for s in range(grid.size):
        value = base + grid.total[s]
        for d in range(width):
            value += box.plane[d] * grid.offset[d, s] + abs(box.plane[d]) * box.radius[d]
        for c in range(box.cut_count):
            slack, size = box.cuts[c, width], 0.0
            for d in range(width):
                slack += (
                    box.cuts[c, d] * (box.middle[d] + grid.offset[d, s]) + abs(box.cuts[c, d]) * box.radius[d]
                )
                size += abs(box.cuts[c, d]) * box.high[d]
            value = value if slack >= -TIE * size else -np.inf
        if value > found.top:
            found.top = value
            for d in range(width):
                found.best[d] = box.middle[d] + grid.offset[d, s]
        rest = s
        for d in range(width):
            rest, layer = divmod(rest, int(box.parts[d]))
            found.layers[d, layer] = max(found.layers[d, layer], value)
