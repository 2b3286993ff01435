"""Whether an instance goes beyond the paper's game, and if so its people."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.people import People
from milp_mech.subsidy.game.people.bundles import MOST_TRIALS, Bundles
from milp_mech.subsidy.reading.ranges import Ranges, approached, default_ends, within_ranges
from milp_mech.subsidy.reading.rows import Selection
from milp_mech.subsidy.reading.traits import Known, Traits, check_spreads, moves, people_of
from milp_mech.subsidy.reading.values import listed

MOST_KINDS = 2_000_000  # of people, that spreads may make


def with_people(
    instance: SubsidyInstance,
    traits: Mapping[str, Traits[Known]],
    rows: Mapping[str, Selection],
    stated: Ranges,
    departs: bool,
) -> SubsidyInstance:
    """`departs` says that some key other than a range asks for the game by person."""
    check_spreads(instance.groups, traits, MOST_KINDS)
    defaults = {
        name: default_ends(index, name, list(rows.values()))
        for index, name in enumerate(instance.attributes)
        if name not in stated and any(moves(traits[group], index).any() for group in rows)
    }
    ranges = {name: {**defaults, **stated} if name in rows else stated for name in traits}
    might_stop = any(any(approached(instance, traits[name], ranges[name])) for name in traits)
    if not (departs or might_stop or any(stated.values())):
        return instance
    groups, stops = [], False
    for group in instance.groups:
        own = traits[group.name]
        people = within_ranges(instance, group, people_of(instance, group, own), own, ranges[group.name])
        groups.append(replace(group, people=people))
        if departs or people.ends:
            _check_trials(instance, group, people)
        stops |= bool(people.ends)
    if not (departs or stops):
        return instance
    return replace(instance, groups=tuple(groups))


def _check_trials(instance: SubsidyInstance, group: Group, people: People) -> None:
    bundles = Bundles.of(people, instance.whole, 0.0)
    if bundles.trials <= MOST_TRIALS:
        return
    names = np.array(instance.action_names)
    causes = {
        "whole units of": names[instance.whole].tolist(),
        "limits on": names[np.isfinite(people.limit).any(axis=1) & ~instance.whole].tolist(),
        "ranges of": list(dict.fromkeys(end.attribute for end in people.ends)),
    }
    cause = ", and ".join(f"{words} {listed(each)}" for words, each in causes.items() if each)
    remedies = ["Use fewer actions or limits"]
    remedies += ["drop `whole` where the limit is high"] * bool(instance.whole.any())
    remedies += ['set ranges = "none"'] * bool(people.ends)
    raise InputError(
        f"actions: with {cause}, a person of {group.name} has too many bundles to compare: more than "
        f"{MOST_TRIALS:,}. {', or '.join(remedies)}"
    )
