"""The default formulation: the search of `proof` to optimise, and the model of `menu` to hand to users."""

from dataclasses import replace
from typing import cast

from pyomo.core import ConcreteModel

from milp_mech.highs import Answer
from milp_mech.settings import Settings
from milp_mech.subsidy import designer, outcome
from milp_mech.subsidy.classification.game import Game
from milp_mech.subsidy.classification.proof.blocks import TooManyRegimes
from milp_mech.subsidy.classification.proof.goal import Candidate, Goal
from milp_mech.subsidy.classification.proof.prover import Prover
from milp_mech.subsidy.classification.thresholds import best_threshold
from milp_mech.subsidy.instance import SubsidyInstance
from milp_mech.subsidy.optimum import Found, solve_extended


def optimise(instance: SubsidyInstance, settings: Settings) -> Found:
    chooses = instance.threshold == "optimal"
    fixed = replace(instance, threshold=best_threshold(instance, "strategic")) if chooses else instance
    if settings.extend is not None:
        model = build(fixed, replace(settings, extend=None))
        settings.extend(model)
        if not designer.only_limits_figures(model):
            return replace(
                solve_extended(fixed, model, settings, read), threshold=cast(float, fixed.threshold)
            )
    try:
        return _prove(fixed, chooses, settings)
    except TooManyRegimes:
        return _from_menu(fixed, chooses, settings)


def build(instance: SubsidyInstance, settings: Settings) -> ConcreteModel:
    from milp_mech.subsidy.classification import menu

    try:
        known = _prove(instance, False, settings).mechanism
    except TooManyRegimes:
        known = None
    return menu.build(instance, [] if known is None else [known])


def read(instance: SubsidyInstance, model: ConcreteModel, answer: Answer) -> Found:
    from milp_mech.subsidy.classification import menu

    return Found(None if answer.values is None else menu.read(instance, model))


def _prove(instance: SubsidyInstance, chooses_threshold: bool, settings: Settings) -> Found:
    threshold = cast(float, instance.threshold)
    games = [Game(instance, group, threshold) for group in instance.groups]
    goal = Goal(instance, [game.baseline for game in games], settings.extend, chooses_threshold)
    if not instance.score_effects.any():
        return _nobody_acts(goal)
    prover = Prover(goal, games, settings)
    prover.run()
    notes = (
        []
        if prover.complete
        else ["Only some combinations of discounts were searched, so there is no bound."]
    )
    known = all(group.population.error is not None for group in instance.groups)
    if not known:
        notes.append(
            "The population is approximated with an error that is not bounded, so there is no bound."
        )
    return Found(
        mechanism=prover.best and prover.best.mechanism,
        bound=goal.sign * prover.bound
        if prover.bound is not None and known and not prover.infeasible
        else None,
        infeasible=prover.infeasible and known,
        threshold=prover.best.threshold if prover.best else threshold,
        notes=tuple(notes),
    )


def _nobody_acts(goal: Goal) -> Found:
    """No action raises the score, so no offer changes anything."""
    candidate = Candidate(
        outcome.no_offers(goal.instance), cast(float, goal.instance.threshold), goal.baseline, goal.baseline
    )
    feasible = goal.value(candidate) > goal.worst
    return Found(
        candidate.mechanism if feasible else None,
        goal.sign * goal.first(candidate) if feasible else None,
        not feasible,
        candidate.threshold,
    )


def _from_menu(instance: SubsidyInstance, chooses_threshold: bool, settings: Settings) -> Found:
    """Too many different costs share an offer. Separate offers do at least as well, so they bound it."""
    model = build(instance, replace(settings, extend=None))
    if settings.extend is not None:
        settings.extend(model)
    found = solve_extended(instance, model, settings, read)
    separate = _prove(
        replace(instance, design=replace(instance.design, offers="per-group")), chooses_threshold, settings
    )
    note = "The groups have too many different costs for a full search. The bound is that of separate offers."
    return replace(
        found,
        bound=separate.bound,
        infeasible=separate.infeasible,
        threshold=cast(float, instance.threshold),
        notes=(note,),
    )
