"""Rows that sum up a table, and would otherwise count as one more person."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal

import numpy as np

from milp_mech.tables.figures import Floats

TOTALS = ("total", "totals", "grandtotal", "sum")
_WORDS = {*TOTALS, "subtotal", "average", "avg", "mean", "overall", "all"}
_LAST_ROWS = 5  # a total may be followed by a mean, a spread and so on
_FEWEST_OTHERS = 3
_LONG = 10_000  # rows
# A person's score is often the mean of the others', so a match counts only where chance hardly explains it.
_UNLIKELY = 1e-4
_LEAST_CHANCE = 1e-5  # of one column, which alone must not outweigh the columns that do not match
_MISMATCH = 100.0

# A column's values, or None if its cell in that row is not a number.
Numbers = Callable[[str, int], Floats | None]


def summary_rows(
    size: int, used: Sequence[str], names: Sequence[str], numbers: Numbers, labels: Callable[[], list[str]]
) -> list[int]:
    """The last rows whose numbers are the sum or the mean of those above, and the first if of those below."""
    if size <= _FEWEST_OTHERS:
        return []
    candidates = [(row, slice(row)) for row in range(max(_FEWEST_OTHERS, size - _LAST_ROWS), size)]
    found = []
    for row, others in [(0, slice(1, None)), *candidates]:
        # The columns in use are parsed anyway. In a long table they must agree before the others are parsed.
        first = _chances(used, numbers, row, others)
        if min(first, default=1) < 1 and (size < _LONG or np.prod(first) < 1):
            cells, chances = labels(), _chances(names, numbers, row, others)
            if np.prod(chances) * _chance_of_label(cells[row], cells[others]) < _UNLIKELY:
                found.append(row)
    return found


def _chances(names: Sequence[str], numbers: Numbers, row: int, others: slice) -> list[float]:
    columns = (numbers(name, row) for name in names)
    return [_chance(float(values[row]), values[others]) for values in columns if values is not None]


def _chance(value: float, others: Floats) -> float:
    """Roughly how likely a person is to match the others' sum or mean as closely as `value` does."""
    others = others[np.isfinite(others)]
    if len(others) < _FEWEST_OTHERS or not abs(value) + np.abs(others).max() < 1e100:
        return 1.0
    decimals = min(12, max(0, -int(Decimal(f"{value:.12g}").as_tuple().exponent)))
    step, total, largest = 10.0**-decimals, float(others.sum()), float(np.abs(others).max())
    to_sum, to_mean = abs(value - total), abs(value - total / len(others))
    if min(to_sum, to_mean) > 0.501 * step + 1e-12 * abs(value):
        return _MISMATCH
    chance = step / max(float(others.std()), step)
    if to_sum < to_mean and abs(total) > largest:
        chance = step / abs(total) * 0.1 ** (abs(total) / largest - 1)
    # Digits that no other row has, and a match with no rounding, are rarer still.
    chance *= 0.1 ** sum(np.array_equal(others.round(fewer), others) for fewer in range(min(decimals, 3)))
    chance *= 0.1 if min(to_sum, to_mean) < 1e-6 * step else 1
    return max(min(chance, 1.0), float(np.mean(others == value)), _LEAST_CHANCE)


def _chance_of_label(label: str, others: list[str]) -> float:
    """How like a person's the row's first cell is."""
    if label in others:
        return 1.0
    if _WORDS.intersection(re.findall(r"\w+", label.casefold())):
        return 1e-6
    has_digit = re.compile(r"\d").search
    lacks_digits = not has_digit(label) and all(map(has_digit, others))
    return 1e-3 if lacks_digits or not label or len(label) > 2 * max(map(len, others)) + 1 else 1.0
