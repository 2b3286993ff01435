"""The default formulation for classification: a search over all offers, and a menu model to hand to users."""

from dataclasses import replace
from functools import partial

import numpy as np
from pyomo.core import ConcreteModel

from milp_mech.core.settings import Settings
from milp_mech.search import edits
from milp_mech.subsidy.bounds.cutoffs.bounding import Cutoffs
from milp_mech.subsidy.bounds.cutoffs.regimes import TooManyRegimes
from milp_mech.subsidy.data.instance import SubsidyInstance, Ties
from milp_mech.subsidy.data.offers import Mechanism
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.game.thresholds import best_threshold
from milp_mech.subsidy.models.extended import Extended
from milp_mech.subsidy.models.found import Found
from milp_mech.subsidy.proof.conclusion import conclude
from milp_mech.subsidy.proof.goal import Goal
from milp_mech.subsidy.proof.prover import Prover

# How many thresholds are tried where nobody can act.
_THRESHOLDS = 200
_ROUGH_GAP = 1e-4


def optimise(instance: SubsidyInstance, settings: Settings) -> Found:
    chooses = instance.threshold == "optimal"
    fixed = replace(instance, threshold=best_threshold(instance, "strategic")) if chooses else instance
    added = None if settings.extend is None else _extended(fixed, settings)
    if added and not added.keeps_proof:
        return _best_listed(fixed, chooses, added, settings)
    try:
        return _prove(fixed, chooses, added, settings)
    except TooManyRegimes:
        listed = _best_listed(fixed, chooses, added or _extended(fixed, settings), settings)
    # Separate offers do at least as well as a shared one, so they bound it.
    separate = replace(fixed, design=replace(fixed.design, offers="per-group"))
    proved = _prove(separate, chooses, added, settings)
    note = "The groups have too many different costs for a full search. The bound is that of separate offers."
    return replace(listed, bound=proved.bound, infeasible=proved.infeasible, notes=(*listed.notes, note))


def build(instance: SubsidyInstance, settings: Settings) -> ConcreteModel:
    from milp_mech.subsidy.models import menu

    try:
        known = _prove(instance, False, None, settings).mechanism
    except TooManyRegimes:
        known = None
    return menu.build(instance, [] if known is None else [known])


def read(instance: SubsidyInstance, solved: Extended) -> Mechanism:
    from milp_mech.subsidy.models import menu

    return menu.read(instance, solved.model)


def _extended(instance: SubsidyInstance, settings: Settings) -> Extended:
    model = build(instance, settings)
    return Extended(model, edits.extend(model, settings.extend))


def _best_listed(instance: SubsidyInstance, chooses: bool, menu: Extended, settings: Settings) -> Found:
    """The menu's best mechanism. A menu that has none rules nothing out."""
    found = menu.solve(instance, settings, partial(read, instance))
    notes = ("Only the strategic threshold was tried.",) if chooses else ()
    return replace(found, threshold=instance.fixed_threshold, notes=notes)


def _prove(instance: SubsidyInstance, chooses: bool, added: Extended | None, settings: Settings) -> Found:
    games = [Game(instance, group, instance.fixed_threshold) for group in instance.groups]
    goal = Goal(instance, [game.baseline for game in games], added, chooses)
    if not instance.score_effects.any():
        return _nobody_acts(goal)
    prover = Prover(goal, partial(Cutoffs.of, games), settings)
    if (start := _easier_answer(goal, settings)).mechanism is not None:
        prover.consider(unaided(replace(instance, threshold=start.threshold)).under(start.mechanism))
    return conclude(prover)


def _easier_answer(goal: Goal, settings: Settings) -> Found:
    """A mechanism to start from, where the search may be slow to find any."""
    instance = goal.instance
    early = Settings(settings.gap, clock=settings.clock.share(1 / 2))
    if "take_up" in goal.names and instance.takes_advice:
        # Cells say little about take-up under advice.
        return _prove(replace(instance, ties=Ties.MOST_IMPROVING), goal.chooses_threshold, goal.added, early)
    if goal.chooses_threshold:
        return _prove(instance, False, goal.added, replace(early, gap=max(settings.gap or 0.0, _ROUGH_GAP)))
    return Found(None)


def _nobody_acts(goal: Goal) -> Found:
    """No action raises the score, so no offer changes anything. Only the threshold can meet a limit."""
    instance, best = goal.instance, goal.unaided
    if not goal.allows(best) and goal.chooses_threshold:
        scores = np.concatenate([group.population.score.ravel() for group in instance.groups])
        tried = np.unique(np.quantile(scores, np.linspace(0, 1, _THRESHOLDS), method="nearest")).tolist()
        tried.append(tried[-1] + (abs(tried[-1]) or 1.0))
        best = max((unaided(replace(instance, threshold=threshold)) for threshold in tried), key=goal.value)
    if not goal.allows(best):
        return Found(None, infeasible=not goal.chooses_threshold)
    return Found(best.mechanism, goal.unaided.objective, threshold=best.instance.fixed_threshold)
