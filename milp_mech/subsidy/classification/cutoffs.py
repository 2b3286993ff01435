"""The default formulation's optimiser."""

from dataclasses import replace

import numpy as np

from milp_mech.settings import Settings
from milp_mech.subsidy import outcome
from milp_mech.subsidy.classification.game import Game
from milp_mech.subsidy.classification.proof.goal import Candidate, Goal
from milp_mech.subsidy.classification.proof.search import Search
from milp_mech.subsidy.classification.proof.setup import blocks_for
from milp_mech.subsidy.classification.thresholds import best_threshold
from milp_mech.subsidy.figures import default_gap
from milp_mech.subsidy.instance import SubsidyInstance
from milp_mech.subsidy.optimum import Found


def optimise(instance: SubsidyInstance, settings: Settings) -> Found:
    chooses = instance.threshold == "optimal"
    fixed = replace(instance, threshold=best_threshold(instance, "strategic")) if chooses else instance
    games = [Game(fixed, group, fixed.threshold) for group in fixed.groups]
    baseline = [game.baseline for game in games]
    goal = Goal(fixed, baseline, settings.extend, chooses)
    blocks, complete = blocks_for(goal, games)
    search = Search(goal, blocks, lambda value: 0.95 * settings.tolerance(value, default_gap(instance)), settings.clock)
    search.offer(Candidate(outcome.no_offers(fixed), fixed.threshold, baseline, baseline))
    search.run(report=lambda: settings.progress(search, search))
    best = search.best
    return Found(best and best.mechanism, goal.sign * search.bound, threshold=best.threshold if best else fixed.threshold)
