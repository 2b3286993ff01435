"""Cells of every size, against the game."""

import numpy as np
import pytest

import milp_mech as mm
from milp_mech.subsidy.bounds.cutoffs.blocks import blocks_for
from milp_mech.subsidy.bounds.cutoffs.cells import OfferCells
from milp_mech.subsidy.bounds.cutoffs.conditions import conditions
from milp_mech.subsidy.bounds.cutoffs.enclosure import batches, enclose
from milp_mech.subsidy.bounds.cutoffs.forms import OfferForms
from milp_mech.subsidy.bounds.cutoffs.splitting import curable, split
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.scoring import play
from milp_mech.subsidy.proof.goal import Goal
from tests.builders.subsidy import random_spec


def refined_cells(block, rng, rounds):
    """Cells of every size: some are chosen at random each round, and split as the search would."""
    cells = OfferCells.roots(block)
    for _ in range(rounds):
        cells = OfferCells.joined([enclose(block, batch) for batch in batches(block, cells)])
        yield cells
        cells = cells.take(rng.permutation(len(cells))[:25])
        by_source = cells.error.sum(axis=1)
        by_source[cells.half.any(axis=1), : block.offer_width] += 1e-9
        cells = split(
            block, cells, curable(block, cells, by_source), np.zeros(len(cells)), np.full(len(cells), 2)
        )


@pytest.mark.parametrize(
    ("seed", "improvements", "groups"),
    [*((s, 1, 1) for s in range(16)), *((s, 2, 1) for s in range(8)), *((s, 1, 2) for s in range(4))],
)
def test_every_cell_holds_the_figures_of_the_game(seed, improvements, groups):
    # These limits bind nothing, and bring in the figures that the objective does not read.
    limits = {"max_subsidy": 1, "max_gap": {"dp": 1, "quality": 1}}
    written = random_spec(
        seed, improvements=improvements, groups=groups, offers="uniform", objective="welfare", **limits
    )
    instance = mm.load(written, {"agents.ties": "most-improving"})
    games = [Game(instance, group, instance.threshold) for group in instance.groups]
    goal = Goal(instance, [game.baseline for game in games])
    (block,), complete = blocks_for(goal, games)
    rng, checked = np.random.default_rng(seed), 0
    for cells in refined_cells(block, rng, 7):
        for c in rng.permutation(len(cells))[:12]:
            cell, across = cells.take([c]), rng.uniform(-1, 1, (1, block.width))
            point, regime = cell.at(across), block.regimes[cell.regime[0]]
            with np.errstate(all="ignore"):
                room = [
                    form.center[0] for _, form, _ in conditions(OfferForms(block, regime, point, point), cell)
                ]
            if min(room, default=1) < 1e-7 or not complete:
                continue
            played = [vars(play(game, block.offer(regime, point[0]))) for game in games]
            true = np.array([played[g][name] for g, name, _ in block.keys])
            assert (
                np.abs(true - cell.center[0] - cell.slope[0] @ across[0]) <= cell.error[0].sum(axis=1) + 1e-8
            ).all()
            assert (cell.extent[0, :, 0] - 1e-8 <= true).all() and (true <= cell.extent[0, :, 1] + 1e-8).all()
            checked += 1
    assert checked or not complete
