"""The likelihood over a range of quality."""

import numpy as np

from milp_mech.subsidy.bounds.people.kernel.records import Record, compiled


@compiled
def piece_of(knots: Record, person: Record, quality: float) -> int:
    """The last knot at or below a quality. Each curve starts with one that is below all."""
    low, high = person.first_knot, person.end_knot
    while high - low > 1:
        middle = (low + high) >> 1
        if knots[middle].x <= quality:
            low = middle
        else:
            high = middle
    return low


@compiled
def on_piece(knot: Record, quality: float) -> float:
    return knot.y + knot.slope * (quality - knot.x)


@compiled
def off_chord(first: Record, last: Record, width: float) -> tuple[float, float]:
    """How far the curve can be below and above its chord, from one piece to another."""
    steps = last.steps - first.steps
    return steps + (last.convex - first.convex) * width / 4, steps + (
        last.concave - first.concave
    ) * width / 4


@compiled
def set_label(knots: Record, person: Record, option: Record, side: float) -> None:
    """The form of the chance of a positive label, from that of the gain in quality.

    Also three lines in the gain that are above it, or below it if `side` is negative.
    """
    gain, label = option.gain, option.label
    low = person.quality + gain.low - person.quality_drift
    high = person.quality + gain.high + person.quality_drift
    first = knots[piece_of(knots, person, low + person.quality_tie)]
    last = knots[piece_of(knots, person, high + person.quality_tie)] if high > low else first
    start, end = on_piece(first, low), on_piece(last, high)
    slope = (end - start) / (high - low) if high > low else 0.0
    below, above = off_chord(first, last, high - low)
    label.middle = start + slope * (person.quality + gain.middle - low) + (above - below) / 2
    label.by_saved, label.by_level = slope * gain.by_saved, slope * gain.by_level
    label.error = abs(slope) * gain.error + (above + below) / 2
    falls = last.falls - first.falls + (start - first.y if first.slope < 0 else 0.0)
    falls += last.y - end if last.slope < 0 else 0.0
    label.low = max(min(start, end) - below, start - falls, 0.0)
    label.high = min(max(start, end) + above, end + falls, 1.0)
    steps = last.steps - first.steps
    turn, off = (last.convex - first.convex, above) if side > 0 else (first.concave - last.concave, -below)
    for line, (at, value, rise) in enumerate(
        (
            (low, start + side * steps, first.slope + turn),
            (high, end + side * steps, last.slope - turn),
            (low, start + off, slope),
        )
    ):
        option.lines[line, 0], option.lines[line, 1] = value + rise * (person.quality - at), rise


@compiled
def peak(
    knots: Record, person: Record, low: float, high: float, price: float, rate: float, bend: float
) -> tuple[float, float, float]:
    """The most of `price * l(low + x) + rate * x + bend * x^2` up to `high`, with its x and its label.

    A first pass tries the ends of runs of pieces. A second goes through the runs that could beat them.
    """
    first = piece_of(knots, person, low + person.quality_tie)
    last = piece_of(knots, person, high + person.quality_tie)
    run = int(np.sqrt(last - first)) + 1
    best, place, label = -np.inf, 0.0, 0.0
    for thorough in range(2):
        for start in range(first, last + 1, run):
            stop = min(start + run, last + 1) - 1
            left = min(max(knots[start].x, low), high) - low
            right = (max(knots[stop + 1].x, low) if stop < last else high) - low
            ends = max(
                price * on_piece(knots[start], low + left) + left * (rate + bend * left),
                price * on_piece(knots[stop], low + right) + right * (rate + bend * right),
            )
            below, above = off_chord(knots[start], knots[stop], right - left)
            if ends + max(price * above, -price * below) + abs(bend) * (right - left) ** 2 / 4 < best:
                continue
            for piece in range(start, stop + 1 if thorough else start + 1):
                knot = knots[piece]
                left = min(max(knot.x, low), high) - low
                right = (max(knots[piece + 1].x, low) if piece < last else high) - low
                turn = -(price * knot.slope + rate) / (2 * bend) if bend < 0 else left
                for x in (left, min(max(turn, left), right), right):
                    value = price * on_piece(knot, low + x) + x * (rate + bend * x)
                    if value > best:
                        best, place, label = value, x, on_piece(knot, low + x)
    return best, place, label
