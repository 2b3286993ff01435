"""The default formulation: the search of `proof` to optimise, and the model of `menu` to hand to users."""

from dataclasses import replace
from typing import cast

import numpy as np
from pyomo.core import ConcreteModel

from milp_mech import edits
from milp_mech.edits import Changes
from milp_mech.highs import Answer
from milp_mech.settings import Settings, share_of
from milp_mech.subsidy import designer, outcome
from milp_mech.subsidy.classification.game import Game
from milp_mech.subsidy.classification.proof.blocks import TooManyRegimes
from milp_mech.subsidy.classification.proof.goal import Candidate, Goal
from milp_mech.subsidy.classification.proof.prover import Prover
from milp_mech.subsidy.classification.thresholds import best_threshold
from milp_mech.subsidy.found import Found
from milp_mech.subsidy.instance import SubsidyInstance
from milp_mech.subsidy.offers import Mechanism
from milp_mech.subsidy.optimum import solve_extended

# How many thresholds are tried where nobody can act.
_THRESHOLDS = 200
_ROUGH_GAP = 1e-4


def optimise(instance: SubsidyInstance, settings: Settings) -> Found:
    chooses = instance.threshold == "optimal"
    fixed = replace(instance, threshold=best_threshold(instance, "strategic")) if chooses else instance
    if settings.extend is not None:
        model = build(fixed, replace(settings, extend=None))
        changes = edits.extend(model, settings.extend)
        if not designer.keeps_proof(model, changes):
            return _best_listed(fixed, chooses, model, changes, settings)
        settings = replace(settings, extend=changes.copy_rows)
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


def read(instance: SubsidyInstance, model: ConcreteModel, answer: Answer, changes: Changes) -> Found:
    from milp_mech.subsidy.classification import menu

    return Found(None if answer.values is None else menu.read(instance, model))


def _prove(instance: SubsidyInstance, chooses_threshold: bool, settings: Settings) -> Found:
    threshold = cast(float, instance.threshold)
    games = [Game(instance, group, threshold) for group in instance.groups]
    goal = Goal(instance, [game.baseline for game in games], settings.extend, chooses_threshold)
    if not instance.score_effects.any():
        return _nobody_acts(goal)
    prover = Prover(goal, games, settings)
    if (start := _easier_answer(goal, settings)).mechanism is not None:
        prover.consider(_scored(instance, start.mechanism, cast(float, start.threshold)))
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
        allowance=prover.accuracy.claimed(goal.sign * prover.value),
    )


def _easier_answer(goal: Goal, settings: Settings) -> Found:
    """A mechanism to start from, where the search may be slow to find any."""
    instance = goal.instance
    early = Settings(settings.gap, extend=settings.extend, clock=share_of(settings.clock, 1 / 2))
    if "take_up" in goal.names and instance.ties == "recommended":
        # Cells say little about take-up under advice.
        return _prove(replace(instance, ties="most-improving"), goal.chooses_threshold, early)
    if goal.chooses_threshold:
        return _prove(instance, False, replace(early, gap=max(settings.gap or 0.0, _ROUGH_GAP)))
    return Found(None)


def _scored(instance: SubsidyInstance, mechanism: Mechanism, threshold: float) -> Candidate:
    fixed = replace(instance, threshold=threshold)
    groups, baseline = outcome.score_groups(fixed, mechanism), outcome.baseline_figures(fixed)
    return Candidate(mechanism, threshold, groups, baseline)


def _nobody_acts(goal: Goal) -> Found:
    """No action raises the score, so no offer changes anything. Only the threshold can meet a limit."""
    instance, nothing = goal.instance, outcome.no_offers(goal.instance)
    best = Candidate(nothing, cast(float, instance.threshold), goal.baseline, goal.baseline)
    bound = goal.sign * goal.first(best)
    if goal.value(best) <= goal.worst and goal.chooses_threshold:
        scores = np.concatenate([group.population.score.ravel() for group in instance.groups])
        tried = np.unique(np.quantile(scores, np.linspace(0, 1, _THRESHOLDS), method="nearest")).tolist()
        tried.append(tried[-1] + (abs(tried[-1]) or 1.0))
        best = max((_scored(instance, nothing, threshold) for threshold in tried), key=goal.value)
    if goal.value(best) <= goal.worst:
        return Found(None, infeasible=not goal.chooses_threshold)
    return Found(nothing, bound, threshold=best.threshold)


def _best_listed(
    instance: SubsidyInstance,
    chooses_threshold: bool,
    model: ConcreteModel,
    changes: Changes,
    settings: Settings,
) -> Found:
    """The menu's best mechanism. A menu that has none rules nothing out."""
    found = solve_extended(instance, model, changes, settings, read)
    return replace(
        found,
        threshold=cast(float, instance.threshold),
        notes=("Only the strategic threshold was tried.",) if chooses_threshold else (),
    )


def _from_menu(instance: SubsidyInstance, chooses_threshold: bool, settings: Settings) -> Found:
    """Too many different costs share an offer. Separate offers do at least as well, so they bound it."""
    model = build(instance, replace(settings, extend=None))
    found = _best_listed(instance, chooses_threshold, model, edits.extend(model, settings.extend), settings)
    separate = _prove(
        replace(instance, design=replace(instance.design, offers="per-group")), chooses_threshold, settings
    )
    note = "The groups have too many different costs for a full search. The bound is that of separate offers."
    return replace(found, bound=separate.bound, infeasible=separate.infeasible, notes=(*found.notes, note))
