"""Leaving an instance's rule to be chosen, and scoring the choice again."""

import json

import milp_mech as mm


def chosen(instance, rule, **overrides):
    threshold = {} if instance.threshold is None else {"rule.threshold": rule}
    return mm.load(instance, {"rule.weights": rule, **threshold, **overrides})


def rescored(instance, result):
    return mm.evaluate(mm.load(instance.source.spec), json.loads(result.to_json())).objective
