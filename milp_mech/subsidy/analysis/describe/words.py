"""Numbers, lists and tables as people say them."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from milp_mech.core.text import Cell, TextTable, show, show_bound
from milp_mech.core.tolerances import LEAST_SHOWN, ROUNDING, TIE
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.game.limits import BALANCE

IN_JSON = "The surplus needs the full advice, which is in the JSON."
# Beside a number of people, a smaller share than this says nothing.
_LEAST_SHARE = 1e-3


def percent(share: float) -> str:
    """Three digits, though never rounded to none or all."""
    if 0.9995 <= share < 1 - TIE:
        return "over 99.9%"
    return "under 0.001%" if ROUNDING < share < LEAST_SHOWN else f"{show(round(100 * share, 10), 3)}%"


def listed(items: Sequence[str], most: int | None = None) -> str:
    if most is not None and len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def limits_named(keys: Sequence[str]) -> str:
    return listed([{BALANCE: "budget balance", "budget": "the budget"}.get(key, key) for key in keys])


def amounts(
    units: Mapping[str, float], most: int | None = None, number: Callable[[float], str] = show
) -> str:
    """A purchase, such as "2 of study and 1 of cheat"."""
    return listed([f"{number(amount)} of {name}" for name, amount in units.items()] or ["nothing"], most)


def capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def rows_table(rows: Sequence[Mapping[str, Cell]], columns: Sequence[str] = ()) -> TextTable:
    """These columns of the rows, or else all of them, headed by their keys in words."""
    columns = columns or list(rows[0])
    header = [key.replace("_", " ") for key in columns]
    return TextTable(header, [[row.get(key) for key in columns] for row in rows])


def money(instance: SubsidyInstance, amount: float, number: Callable[[float], str] = show) -> str:
    """A mean over applicants, with its currency and its total where the instance gives them."""
    currency, applicants = instance.payoffs.currency, instance.payoffs.applicants
    unit = f" {currency}" if currency else ""
    in_all = f" ({number(amount * applicants)}{unit} in all)" if applicants else ""
    return f"{number(amount)}{unit}{in_all}"


def at_least(value: float) -> str:
    return show_bound(value, upper=False, digits=4)


def at_most(value: float) -> str:
    return show_bound(value, upper=True, digits=4)


def headcount(instance: SubsidyInstance) -> float | None:
    """How many people there are: the applicants, or else the rows if each of them weighs the same."""
    if instance.payoffs.applicants:
        return instance.payoffs.applicants
    masses = []
    for group in instance.groups:
        if group.point_weights is None:
            return None
        masses.append(group.share * group.point_weights / group.point_weights.sum())
    mass = np.concatenate(masses)
    return len(mass) if np.ptp(mass) <= TIE * mass.max() else None


def how_many(instance: SubsidyInstance, share: float) -> str:
    """A share of all agents, and their number where that is known."""
    if (everyone := headcount(instance)) is None:
        return f"{percent(share)} of all applicants"
    count = max(round(share * everyone), 1)
    people = f"{count:,} {'people' if count > 1 else 'person'}"
    return people if share < _LEAST_SHARE else f"{people} ({percent(share)} of all)"


def difference(instance: SubsidyInstance, after: float, before: float) -> float:
    """after - before in money, or 0 where that is only rounding. A constant in the payoffs hides nothing."""
    amount = max(after, before, key=abs)
    varying = min(abs(amount), abs(amount - instance.without_constant().constant))
    return 0.0 if abs(after - before) <= 16 * math.ulp(amount) else tidy(after - before, varying)


def tidy(value: float, scale: float = 1.0) -> float:
    return 0.0 if abs(value) <= TIE * scale else value
