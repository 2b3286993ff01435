"""The plain subsidy instance with some keys overridden, for the tests of reading."""

import copy

import pytest

import milp_mech as mm
from milp_mech.core.source import Source
from tests.builders.subsidy import spec

REGRESSION = {
    "problem": "regression",
    "rule": {},
    "agents": {"budget": 1},
    "groups.all": {"costs": [0.8, 0.5], "population": {"points": [0.2, 0.8]}},
}
POPULATION, LIKELIHOOD = "groups.all.population", "groups.all.likelihood"
TWO = {
    "quality": {"income": 1.0, "debt": -0.5},
    "actions.study.effect": {"income": 1},
    "actions.cheat.effect": {"debt": -1},
}


def overridden(*changes):
    source = Source(spec(0.5, likelihood={"x": [0, 1], "y": [0.1, 0.9]}))
    for change in changes:
        source = source.with_overrides(change)
    return copy.copy(source.spec)


def load(*changes):
    return mm.load(overridden(*changes))


def group(*changes):
    return load(*changes).groups[0]


def problems(*changes):
    with pytest.raises(mm.InputError) as caught:
        load(*changes)
    return caught.value.problems


def row_groups(file, **conditions):
    return {
        "groups": {
            name: {
                "costs": [6, 4],
                "population": {
                    "file": file,
                    "attributes": ["income", "debt"],
                    "weight": "count",
                    "where": where,
                },
                "likelihood": {"fit": "repaid"},
            }
            for name, where in conditions.items()
        }
    }
