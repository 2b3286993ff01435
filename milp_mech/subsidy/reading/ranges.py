"""The ranges of the attributes: stated, or read off the columns that hold them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from milp_mech.core.errors import InputError, Problems, suggestion
from milp_mech.core.text import Doubt
from milp_mech.core.tolerances import PADDING, TIE
from milp_mech.core.types import Floats
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.people import People, RangeEnd
from milp_mech.subsidy.data.uncertainty import COST_ERRORS, COSTS, REWARD
from milp_mech.subsidy.reading.context import Context, parse_shallow
from milp_mech.subsidy.reading.populations import Finite, Members
from milp_mech.subsidy.reading.rows import Selection
from milp_mech.subsidy.reading.schemas import EndsSpec
from milp_mech.subsidy.reading.traits import Known, Traits, moves, stacked

NONE = "none"
Ranges = Mapping[str, Sequence[RangeEnd]]  # by attribute

# The share of its cost that an action is taken to keep, at least, when that cost is lowered.
_LEAST_PRICE = 0.01


def read_ranges(data: object, attributes: Sequence[str], context: Context) -> Ranges:
    """Those that are stated. An attribute that is left out keeps its default."""
    if _is_none(data):
        return dict.fromkeys(attributes, ())
    if not isinstance(data, Mapping):
        example = f"{{ {attributes[0]} = {{ min = 0 }} }}"
        raise InputError(f'ranges: should be "none", or a table such as {example}, not {data!r:.60}')
    problems, ranges = Problems(), {}
    for name, stated in data.items():
        with problems.under():
            key = f"ranges.{name}"
            if name not in attributes:
                raise InputError(f"{key}: unknown attribute{suggestion(str(name), list(attributes))}")
            spec = parse_shallow(EndsSpec, {} if _is_none(stated) else stated, key)
            if spec.min is not None and spec.max is not None and spec.min > spec.max:
                raise InputError(f"{key}: min is {spec.min:g}, which is above max, {spec.max:g}")
            ends = (False, spec.min), (True, spec.max)
            ranges[name] = [RangeEnd(name, is_max, at, False) for is_max, at in ends if at is not None]
            if ranges[name]:
                context.depart(key, "a range", always=False)
    problems.raise_any()
    return ranges


def _is_none(data: object) -> bool:
    return isinstance(data, str) and data == NONE


def check_within(members: Members, group: str, attributes: Sequence[str], ranges: Ranges) -> None:
    """Refuse a row or a point outside a stated range, and a range that a density cannot be held to."""
    problems = Problems()
    for end in (end for ends in ranges.values() for end in ends):
        key, index = f"ranges.{end.attribute}", attributes.index(end.attribute)
        if isinstance(members, Finite):
            values = members.points[:, index]
            if (outside := (members.weights > 0) & _is_outside(end, values, abs(end.value))).any():
                first, rows = int(outside.argmax()), members.rows
                place = rows.place(first) if rows else f"groups.{group}.population.points.{first}"
                name = rows.attributes[index] if rows else end.attribute
                problems.add(key, f"{place}: {name} is {values[first]:.10g}, but should be {_words(end)}")
        elif len(attributes) > 1:
            problems.add(
                key,
                f"needs rows, points or a single attribute, but groups.{group}.population is a joint "
                "distribution; give a sample from it",
            )
    problems.raise_any()


def default_ends(index: int, attribute: str, tables: Sequence[Selection]) -> list[RangeEnd]:
    """Rows in no group count too: a filter does not change what a column is."""
    columns = {(rows.table, rows.attributes[index], rows.coded.tobytes()): rows for rows in tables}
    read = (table.readable(name, rows.used)[~rows.coded] for (table, name, _), rows in columns.items())
    values = np.concatenate([column[np.isfinite(column)] for column in read])
    if values.min() < 0:
        return []
    is_flag = ((values == 0) | (values == 1)).all()
    return [RangeEnd(attribute, False, 0.0, True), *[RangeEnd(attribute, True, 1.0, True)] * bool(is_flag)]


def lost_defaults(
    instance: SubsidyInstance,
    traits: Mapping[str, Traits[Known]],
    rows: Mapping[str, Selection],
    stated: Ranges,
) -> Iterator[Doubt]:
    """A range with one end lifts the default at the other, which is easy to miss."""
    for name, ends in stated.items():
        if len(ends) != 1:
            continue
        other = ends[0]._replace(is_max=not ends[0].is_max)
        if not any(any(approached(instance, traits[group], {name: [other]})) for group in rows):
            continue
        for end in default_ends(instance.attributes.index(name), name, list(rows.values())):
            if end.is_max == other.is_max:
                side, beyond = ("max", "above") if end.is_max else ("min", "below")
                yield Doubt(
                    f"ranges.{name}: has no {side}, so actions may take {name} {beyond} {end.value:g}, where "
                    f"no row is. A stated range replaces the default. Add {side} = {end.value:g}, or the "
                    f"{side} that you mean."
                )


def approached(instance: SubsidyInstance, traits: Traits[Known], ranges: Ranges) -> Iterator[RangeEnd]:
    """The ends towards which some action moves."""
    for attribute, ends in ranges.items():
        for end in ends:
            if (_sign(end) * moves(traits, instance.attributes.index(attribute)) > 0).any():
                yield end


def within_ranges(
    instance: SubsidyInstance, group: Group, people: People, traits: Traits[Known], ranges: Ranges
) -> People:
    """The people with those ends that someone might reach."""
    kept, towards = [], list(approached(instance, traits, ranges))
    for end in (end for ends in ranges.values() for end in ends if end in towards or group.points is None):
        index = instance.attributes.index(end.attribute)
        value, half = _attribute(instance, group, people, index)
        if group.points is None:
            _check_density(end, group, np.r_[value - half, value + half])
        room, use = np.maximum(_sign(end) * (end.value - value), 0), _sign(end) * moves(traits, index) + 0.0
        if end in towards and (_reach(instance, people, use) > room - np.abs(half)).any():
            kept.append((end, room, use, np.broadcast_to(-_sign(end) * half, room.shape)))
    if not kept:
        return people
    ends, rooms, uses, halves = zip(*kept, strict=True)
    span = None if people.span is None else np.vstack([people.span, *halves])
    return replace(people, ends=ends, room=np.array(rooms), use=stacked(uses), span=span)


def _attribute(instance: SubsidyInstance, group: Group, people: People, index: int) -> tuple[Floats, Floats]:
    """Each person's, and half of what it changes along their piece."""
    if group.points is not None:
        return group.points[people.source, index], np.zeros(1)
    half = np.zeros(1) if people.span is None else people.span[0]
    return (people.score - instance.intercept) / instance.weights[0], half / instance.weights[0]


def _check_density(end: RangeEnd, group: Group, values: Floats) -> None:
    if _is_outside(end, values, np.abs(values).max()).any():
        raise InputError(
            f"ranges.{end.attribute}: groups.{group.name}.population reaches "
            f"{values.max() if end.is_max else values.min():.6g}, but should be {_words(end)}"
        )


def _reach(instance: SubsidyInstance, people: People, use: Floats) -> Floats:
    """No bundle that is worth its price, under any allowed offer, rule and factors, uses more room."""
    # An offer that was made for the estimates is scored in the box too, so its deeper discounts count.
    deepest = instance.design.max_discount * people.cost.min(axis=1) * instance.improves
    if instance.uncertainty is not None:
        people = people.scaled(instance.uncertainty.low[COSTS], instance.uncertainty.high[REWARD], 1.0)
        deepest = np.minimum(deepest, people.cost.min(axis=1) * (1 - TIE))
    use, outlay = np.maximum(use, 0), people.reward ** (1 / instance.cost_power)
    # Every answer is also played with lower costs, wherever they leave something to pay.
    price = people.cost - deepest[:, None]
    price = np.maximum(price - max(COST_ERRORS) * people.cost, np.minimum(price, _LEAST_PRICE * people.cost))
    paid_for = outlay * (use / price).max(axis=0) * (1 + PADDING)
    return np.minimum(paid_for, (use * np.where(use > 0, people.limit, 0)).sum(axis=0))


def _sign(end: RangeEnd) -> int:
    return 1 if end.is_max else -1


def _is_outside(end: RangeEnd, values: Floats, size: float) -> np.ndarray:
    return _sign(end) * (values - end.value) > TIE * size


def _words(end: RangeEnd) -> str:
    return f"at {'most' if end.is_max else 'least'} {end.value:g}"
