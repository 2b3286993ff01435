"""Rows that sum up a table, and would otherwise count as one more person."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal

import numpy as np

from milp_mech.core.tolerances import OVERFLOW, ROUNDING, UNROUNDED
from milp_mech.core.types import Floats
from milp_mech.tables.notation import MISSING, is_number

END_ROWS = 100  # at each end of a table; they show the pattern of its labels
_SUMMARY = re.compile(
    r"(grand|sub|weighted)?[\W_]*(totals?|sum|average|avg|mean|median|overall|all|count)(\W*\(.*\))?[\W\d]*"
)
_LAST_ROWS = 5  # a total may be followed by a mean, a spread and so on
_FEWEST_OTHERS = 3
_FEWEST_IDS = 10  # that make a pattern, which a person would not break
_LONG = 10_000  # rows
# A person's score is often the mean of the others', so a match counts only where chance hardly explains it.
_UNLIKELY = 1e-4
_LEAST_CHANCE = 1e-5  # of one column, which alone must not outweigh the columns that do not match
_MISMATCH = 100.0
_ODD_LABEL = 1e-3  # too likely to decide without the numbers


def summary_rows(
    size: int, used: Sequence[str], ends: Mapping[str, list[str]], numbers: Callable[[str], Floats]
) -> list[int]:
    """The first row or the last ones, counted from the end, if label and numbers are unlike a person's."""

    def chances(names: Iterable[str], row: int, others: slice) -> list[float]:
        columns = (numbers(name) for name in names if is_number(ends[name][row]))  # names are slow to parse
        return [_chance(float(values[row]), values[others]) for values in columns]

    found, leftmost = [], next(iter(ends.values()), [])
    last = range(-max(1, min(_LAST_ROWS, size - 2)), 0)  # the second row is a safe place for data
    for row in [*last, 0] if len(leftmost) > 1 else []:
        others = slice(row) if row else slice(1, None)
        # The label is the row's first cell that is filled, unless that is a number.
        filled = next((cells for cells in ends.values() if cells[row]), leftmost)
        labels = leftmost if is_number(filled[row]) else filled
        chance = _chance_of_label(labels[row], labels[others])
        # The columns in use are parsed anyway. In a long table they must agree before the others are parsed.
        first = chances(used, row, others) if 0 < chance < math.inf else []
        if chance >= _UNLIKELY and min(first, default=1) < 1 and (size < _LONG or math.prod(first) < 1):
            chance *= math.prod(chances(ends, row, others))
        if chance == 0 or (first and chance < _UNLIKELY):
            found.append(row)
    return found


def _chance(value: float, others: Floats) -> float:
    """Roughly how likely a person is to match the others' sum or mean as closely as `value` does."""
    others = others[np.isfinite(others)]
    if len(others) < _FEWEST_OTHERS or not abs(value) + np.abs(others).max() < OVERFLOW:
        return 1.0
    decimals = min(12, max(0, -int(Decimal(f"{value:.12g}").as_tuple().exponent)))
    step = 10.0**-decimals
    total, largest = float(others.sum()), float(np.abs(others).max())
    to_sum, to_mean = abs(value - total), abs(value - total / len(others))
    if min(to_sum, to_mean) > 0.501 * step + ROUNDING * abs(value):
        return _MISMATCH
    if set(np.diff([*others[-END_ROWS:], value])) == {others[1] - others[0]} != {0}:  # 0, 1, 2, 3 only counts
        return _MISMATCH
    chance = step / max(float(others.std()), step)
    if to_sum < to_mean and abs(total) > largest:
        chance = step / abs(total) * 0.1 ** (abs(total) / largest - 1)
    # Digits that no other row has, and a match with no rounding, are rarer still.
    finer = sum(np.array_equal(others.round(fewer), others) for fewer in range(min(decimals, 3)))
    chance /= max(10, len(others)) ** finer
    chance *= 0.1 if min(to_sum, to_mean) < UNROUNDED * step else 1
    return max(min(chance, 1.0), float(np.mean(others == value)), _LEAST_CHANCE)


def _chance_of_label(label: str, others: list[str]) -> float:
    """How like a person's the label is: 0 if it names a summary, and infinite if it is one more id."""
    if is_number(label):
        return 1.0
    if label in others:
        return _MISMATCH if label else 1.0
    if "0" in _stem(label) and _stem(label) in map(_stem, others):
        return math.inf
    if _SUMMARY.fullmatch(label.casefold()):
        return 0.0
    if label.lower() in MISSING:
        return _ODD_LABEL
    ids = others[_LAST_ROWS:-_LAST_ROWS] if len(others) >= 2 * _FEWEST_IDS else others  # past other summaries
    shapes, lengths = set(map(_shape, ids)), set(map(len, ids))
    lacks_digits = "0" not in _shape(label) and all("0" in shape for shape in shapes)
    if lacks_digits and (len(shapes) == 1 or (len(lengths) == 1 and len(label) not in lengths)):
        return _LEAST_CHANCE if len(ids) >= _FEWEST_IDS else _ODD_LABEL
    if lengths == {len(label)} and (len(shapes) > 1 or _shape(label) in shapes):
        return math.inf
    # The fewer forms the others take, the less a new one is to be expected.
    forms = [len(seen) for seen, form in ((shapes, _shape(label)), (lengths, len(label))) if form not in seen]
    return max(_ODD_LABEL, (min(forms, default=len(ids)) / len(ids)) ** 3)


def _stem(label: str) -> str:
    return re.sub(r"\d+", "0", label)


def _shape(label: str) -> str:
    return re.sub(r"[^\W\d]+", "a", _stem(label))
