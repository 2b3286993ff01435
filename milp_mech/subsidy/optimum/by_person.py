"""The default formulation where the game is played by person."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from milp_mech.core.errors import InputError
from milp_mech.core.settings import Settings
from milp_mech.search import edits
from milp_mech.subsidy.bounds.people.bounding import Census
from milp_mech.subsidy.bounds.people.kernel.cells import prepare
from milp_mech.subsidy.bounds.people.ways import OutOfTime
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism
from milp_mech.subsidy.game.classification.responses import Market
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.game.thresholds import best_threshold
from milp_mech.subsidy.models import designer
from milp_mech.subsidy.models.extended import Extended
from milp_mech.subsidy.models.found import Found
from milp_mech.subsidy.optimum.robust import Watch
from milp_mech.subsidy.proof.conclusion import conclude
from milp_mech.subsidy.proof.goal import Goal
from milp_mech.subsidy.proof.prover import Prover

# A chosen threshold is first tried at these many mean manipulation margins above the strategic one.
_SHIFTS = (0.0, 0.25, -0.25, 0.5, -0.5, 1.0, -1.0)
# Then the step is halved this many times, around the best so far.
_HALVINGS = 4


def optimise(instance: SubsidyInstance, settings: Settings) -> Found:
    with settings.clock.paused():
        prepare()
    return _best_tried(instance, settings) if instance.threshold == "optimal" else _prove(instance, settings)


def _prove(instance: SubsidyInstance, settings: Settings) -> Found:
    goal = Goal(instance, unaided(instance).baseline)
    if settings.extend is not None:
        model = edits.seal(designer.new_model(instance, goal.baseline))
        goal = replace(goal, added=Extended(model, edits.extend(model, settings.extend)))
    if goal.added and not goal.added.keeps_proof:
        raise InputError(
            "extend: where the game is played by person, it may only add rows on the named figures"
        )
    return _concluded(_prover(goal, Census(instance), settings))


class InScenarios:
    """Any classification, for the worst of its scenarios. The ways of each are listed once for all calls."""

    def __init__(self, instance: SubsidyInstance) -> None:
        self._census = Census(instance.as_people())

    def __call__(
        self, instance: SubsidyInstance, settings: Settings, known: Iterable[Mechanism], watch: Watch
    ) -> Found:
        with settings.clock.paused():
            prepare()
        if instance.design.offers == "voluntary":  # its probes are people
            instance = replace(instance, groups=self._census.instance.groups)
        prover = _prover(Goal(instance, unaided(instance).baseline), self._census, settings)
        for mechanism in known:
            prover.consider(prover.goal.unaided.under(mechanism))
        prover.watch = watch
        return _concluded(prover)


def _prover(goal: Goal, census: Census, settings: Settings) -> Prover:
    prover: Prover = Prover(
        goal, lambda aim: census.bounding(aim, lambda: prover.incumbent.gap, settings.clock), settings
    )
    return prover


def _concluded(prover: Prover) -> Found:
    goal = prover.goal
    try:
        return conclude(prover)
    except OutOfTime:
        return Found(goal.unaided.mechanism if goal.allows(goal.unaided) else None)


def _best_tried(instance: SubsidyInstance, settings: Settings) -> Found:
    """The bound holds one threshold fixed, so it says nothing of the others."""
    step = max(Market.of(instance, group).margin for group in instance.groups)
    tried: dict[float, tuple[float, Found]] = {}

    def attempt(thresholds: list[float]) -> float:
        for threshold in sorted(set(thresholds) - tried.keys(), key=thresholds.index):
            if tried and settings.clock.expired:
                break
            fixed, left = replace(instance, threshold=threshold), len(_SHIFTS) + 2 * _HALVINGS - len(tried)
            found = _prove(
                fixed, Settings(settings.gap, extend=settings.extend, clock=settings.clock.share(1 / left))
            )
            value = unaided(fixed).under(found.mechanism).value if found.mechanism else -math.inf
            tried[threshold] = value, found
        return max(tried, key=lambda threshold: tried[threshold][0])

    best = attempt((best_threshold(instance, "strategic") + step * np.array(_SHIFTS)).tolist())
    for shift in step * _SHIFTS[1] / 2 ** np.arange(1, _HALVINGS + 1):
        best = attempt([best - float(shift), best + float(shift)])
    note = f"The threshold is the best of {len(tried)} tried, so there is no bound. Fix it to get one."
    return Found(tried[best][1].mechanism, threshold=best, notes=(note,))
