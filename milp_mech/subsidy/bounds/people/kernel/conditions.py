"""Whether a condition `f >= 0` holds over a cell. One that is unsure is a doubt, and guides the split."""

from milp_mech.core.tolerances import CLEAR_OF_TIES, TIE
from milp_mech.subsidy.bounds.people.kernel.records import FAILS, HOLDS, UNSURE, Record, compiled


@compiled
def amount(box: Record, gross: float, saved: float) -> float:
    """It rises with every discount, so the corners of a box give its range."""
    return saved if box.power == 1 else saved * (2 * gross - saved)


@compiled
def raised(box: Record, outlay: float) -> float:
    return outlay if box.power == 1 else outlay * outlay


@compiled
def blur(box: Record, way: Record, gross: float) -> float:
    """How far an amount or a cost at this outlay moves within a slice of a density."""
    return way.drift if box.power == 1 else 4 * way.drift * (gross + way.drift)


@compiled
def note_blur(box: Record, vague: float, radius: float) -> None:
    """Note it if a slice's own thickness makes up much of a doubt."""
    if 4 * vague > radius:
        box.is_blurred = 1


@compiled
def status(low: float, high: float, tolerance: float) -> int:
    return HOLDS if low >= -tolerance else FAILS if high < -tolerance else UNSURE


@compiled
def reconsidered(box: Record, entry: Record, low: float, high: float, tolerance: float, linear: float) -> int:
    """For an unsure condition whose slopes are in `box.plane`, and explain the share `linear` of its range.

    The cell's cuts may decide one that is wholly linear.
    """
    width, middle, is_linear = box.actions + 2, (low + high) / 2, linear == 1
    for c in range(box.cut_count if is_linear else 0):
        overlap, size, level = 0.0, 0.0, box.cuts[c, width]
        for d in range(width):
            overlap += box.plane[d] * box.cuts[c, d] * box.half[d] ** 2
            size += (box.cuts[c, d] * box.half[d]) ** 2
            level += box.cuts[c, d] * box.middle[d]
        multiple, rest = overlap / size, 0.0
        for d in range(width):
            rest += abs(box.plane[d] - multiple * box.cuts[c, d]) * box.half[d]
        if multiple > 0:
            low = max(low, middle - multiple * level - rest)
        else:
            high = min(high, middle - multiple * level + rest)
    found = status(low, high, tolerance)
    if found == UNSURE and box.is_noting:
        note_doubt(box, entry, linear)
        if is_linear:
            _vote(box, middle, tolerance)
    return found


@compiled
def _vote(box: Record, margin: float, tolerance: float) -> None:
    """Count a person's mass, once, towards `box.plane`."""
    key, radius, lightest, votes = margin, 0.0, 0, box.votes
    for d in range(box.actions + 2):
        key += box.plane[d] * box.half[d] * (1 + 0.318 * d * d)
        radius += abs(box.plane[d]) * box.half[d]
    for v in range(len(votes)):
        vote = votes[v]
        if vote.count and abs(vote.key * radius - key) <= CLEAR_OF_TIES * radius:
            if vote.person != box.person:
                vote.weight, vote.count, vote.person = vote.weight + box.mass, vote.count + 1, box.person
            return
        lightest = (
            v if (vote.weight, vote.person) < (votes[lightest].weight, votes[lightest].person) else lightest
        )
    # A new plane takes the place of the lightest and oldest, so one that many share soon stays for good.
    vote = votes[lightest]
    if radius > 0:
        vote.key, vote.weight, vote.count, vote.person = key / radius, box.mass, 1, box.person
        vote.margin, vote.tolerance = margin, tolerance
        for d in range(box.actions + 2):
            vote.plane[d] = box.plane[d]


@compiled
def note_doubt(box: Record, entry: Record, weight: float) -> None:
    """Blame each coordinate for its share of how far `box.plane` moves."""
    radius = 0.0
    for d in range(box.actions + 2):
        radius += abs(box.plane[d]) * box.half[d]
    for d in range(box.actions + 2 if radius > 0 else 0):
        entry.blame[d] += weight * abs(box.plane[d]) * box.half[d] / radius


@compiled
def past_level(box: Record, way: Record, entry: Record, t: float, level: int) -> tuple[float, float]:
    """The range of the amount, at `t` along a way, less the floor or the cap."""
    gross = way.gross + t * way.gross_rate
    least = amount(box, gross, entry.saved_low + t * entry.rate_low) - box.high[level]
    most = amount(box, gross, entry.saved_high + t * entry.rate_high) - box.low[level]
    vague = blur(box, way, gross) if t > 0 or entry.saved_high > 0 else 0.0
    return least - vague, most + vague


@compiled
def meets(box: Record, way: Record, entry: Record, t: float, level: int) -> int:
    """Whether the amount at `t` along a way reaches the floor, or stays within the cap."""
    if box.high[level] == 0 and level == box.actions:
        return HOLDS
    low, high = past_level(box, way, entry, t, level)
    sign = 1.0 if level == box.actions else -1.0
    low, high, tolerance = min(sign * low, sign * high), max(sign * low, sign * high), TIE * box.low[level]
    found = status(low, high, tolerance)
    if found == UNSURE:
        note_blur(box, blur(box, way, way.gross + t * way.gross_rate), (high - low) / 2)
    if found != UNSURE or not (box.is_noting or box.cut_count):
        return found
    net = way.gross - entry.saved_low + t * (way.gross_rate - entry.rate_low)
    for j in range(box.actions):
        box.plane[j] = sign * (1.0 if box.power == 1 else 2 * net) * (entry.units[j] + t * entry.rates[j])
    box.plane[box.actions] = box.plane[box.actions + 1] = 0.0
    box.plane[level] = -sign
    return reconsidered(box, entry, low, high, tolerance, 1.0 if box.power == 1 and way.drift == 0 else 0.9)


@compiled
def saving_range(box: Record, entry: Record) -> tuple[float, float]:
    """Of the discount on one step along an edge, on which some units may fall."""
    low = high = 0.0
    for j in range(box.actions):
        ends = entry.rates[j] * box.low[j], entry.rates[j] * box.high[j]
        low, high = low + min(ends), high + max(ends)
    return low, high


@compiled
def no_dearer(box: Record, way: Record, entry: Record, sign: float) -> int:
    """Whether a step up an edge, or with a negative sign down it, costs someone who is paid nothing more."""
    least, most = saving_range(box, entry)
    ends = sign * (least - way.gross_rate), sign * (most - way.gross_rate)
    tolerance = TIE / 100 * abs(way.gross_rate)
    found = status(min(ends), max(ends), tolerance)
    if found != UNSURE or not (box.is_noting or box.cut_count):
        return found
    for j in range(box.actions):
        box.plane[j] = sign * entry.rates[j]
    box.plane[box.actions] = box.plane[box.actions + 1] = 0.0
    return reconsidered(box, entry, min(ends), max(ends), tolerance, 1.0)


@compiled
def uphill(box: Record, way: Record, entry: Record) -> int:
    """Whether someone who is paid moves up an edge, to a higher amount. If that fails they move down."""
    if box.advice:
        if no_dearer(box, way, entry, -1.0) == FAILS:
            return HOLDS
        return FAILS if no_dearer(box, way, entry, 1.0) == FAILS else UNSURE
    if way.gain_rate > 0:
        return no_dearer(box, way, entry, 1.0)
    # With no more quality a tie goes to the lower subsidy, but both ends may be paid nothing.
    if way.gain_rate == 0 and way.gross_rate == 0 and saving_range(box, entry)[1] == 0:
        return UNSURE
    return -no_dearer(box, way, entry, -1.0)
