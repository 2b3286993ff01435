"""Optima that several tests need, each found once in a process."""

import json

import milp_mech as mm

_FOUND = {}


def optimum_of(source, overrides=None, **options):
    """`mm.solve` of a bundled name or a plain spec. Not for a test that patches, times or repeats a solve."""
    key = json.dumps([source, overrides or {}, options])
    if key not in _FOUND:
        _FOUND[key] = mm.solve(mm.load(source, overrides), **options)
    return _FOUND[key]
