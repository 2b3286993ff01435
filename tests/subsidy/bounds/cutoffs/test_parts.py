"""The pieces that the bound rests on, each against something independent."""

import numpy as np
import pytest
from scipy.optimize import linprog

import milp_mech as mm
from milp_mech.search import simplex
from milp_mech.search.affine import Form, ratio
from milp_mech.subsidy.bounds.cutoffs.cells import Cells
from milp_mech.subsidy.bounds.cutoffs.enclosure import batches, conditions, enclose
from milp_mech.subsidy.bounds.cutoffs.likelihood import Likelihood
from milp_mech.subsidy.bounds.cutoffs.outline import Boxes
from milp_mech.subsidy.bounds.cutoffs.setup import blocks_for
from milp_mech.subsidy.bounds.cutoffs.splitting import curable, split
from milp_mech.subsidy.data.piecewise import Curve
from milp_mech.subsidy.game.classification.game import Game
from milp_mech.subsidy.game.classification.scoring import play
from milp_mech.subsidy.proof.goal import Goal
from tests.subsidy.bounds.cutoffs.awkward import spec


def test_the_batched_simplex_agrees_with_scipy():
    rng = np.random.default_rng(0)
    gain, rows, slack = rng.normal(size=(120, 4)), rng.normal(size=(120, 6, 4)), rng.normal(size=(120, 6))
    gain[::5, 1] = 0
    optima = simplex.maximise(gain, rows, slack)
    peers = [linprog(-c, -a, b, bounds=(-1, 1)) for c, a, b in zip(gain, rows, slack, strict=True)]
    expected = [-peer.fun if peer.success else -np.inf for peer in peers]
    assert 10 < np.isinf(expected).sum() < 110
    assert optima.bound == pytest.approx(expected, abs=1e-8)


CURVE = Curve(np.array([0, 0.5, 1, 1, 1.4, 2]), np.array([0.2, 0.1, 0.4, 0.8, 0.6, 0.9]))


@pytest.mark.parametrize(
    ("on_forms", "on_numbers"),
    [
        (lambda x, y: x * y * (1 - x), lambda x, y: x * y * (1 - x)),
        (lambda x, y: ratio(x**2, x + y), lambda x, y: x**2 / (x + y)),
        (lambda x, y: (x * y + 0.1) ** 0.5 - y, lambda x, y: np.sqrt(x * y + 0.1) - y),
        (lambda x, y: Likelihood(CURVE, 0)(x * y, *(x * y).range), lambda x, y: CURVE(x * y)),
    ],
)
def test_a_form_holds_the_function_that_it_stands_for(on_forms, on_numbers):
    rng = np.random.default_rng(1)
    center = 0.2 + 1.5 * rng.random((2, 4000))
    radius, at = center * rng.random((2, 4000)) ** 3, np.clip(rng.uniform(-1.3, 1.3, (2, 4000)), -1, 1)
    form = on_forms(*(Form.coordinate(center[k], radius[k], k, 2) for k in range(2)))
    miss = np.abs(on_numbers(*(center + radius * at)) - form.center - (form.slope * at).sum(axis=0))
    assert (miss <= form.error.sum(axis=0) + 1e-12).all()
    assert np.median(form.error.sum(axis=0)[(radius < 0.01).all(axis=0)]) < 1e-4


def refined_cells(block, rng, rounds):
    """Cells of every size: some are chosen at random each round, and split as the search would."""
    cells = Cells.roots(block)
    for _ in range(rounds):
        cells = Cells.merged([enclose(block, batch) for batch in batches(block, cells)])
        yield cells
        cells = cells.take(rng.permutation(len(cells))[:25])
        blame = curable(
            block,
            cells,
            cells.error.sum(axis=1)
            + 1e-9 * (cells.half.sum(axis=1)[:, None] > 0) * (np.arange(block.data + 1) < block.offer_width),
        )
        cells = split(block, cells, blame, np.zeros(len(cells)), np.full(len(cells), 2))


@pytest.mark.parametrize(
    ("seed", "improvements", "groups"),
    [*((s, 1, 1) for s in range(16)), *((s, 2, 1) for s in range(8)), *((s, 1, 2) for s in range(4))],
)
def test_every_cell_holds_the_figures_of_the_game(seed, improvements, groups):
    written = spec(
        seed, improvements, groups, offers="uniform", objective="efficiency", max_subsidy=1, max_gap={"dp": 1}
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
                    own.form.center[0] for own in conditions(block, Boxes(block, regime, point, point), cell)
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
