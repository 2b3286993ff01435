import random
import time
from itertools import combinations

import pandas as pd
import pytest

import milp_mech as mm
from milp_mech.core.settings import Clock, Settings
from milp_mech.review.data.candidates import reduce_candidates
from milp_mech.review.game import gain_of, score
from milp_mech.review.heuristics import improved, largest_first
from milp_mech.review.models.levels import build_levels, read_levels
from milp_mech.review.optimum import search
from milp_mech.review.optimum.prices import falling_bounds
from milp_mech.search import highs
from tests.review.oracles import ICLR, brute_force, is_block, random_case, random_items, spec


@pytest.mark.parametrize("seed", range(150))
def test_the_optimum_is_that_of_brute_force_and_greedy_keeps_its_guarantee(seed):
    instance, worth = random_case(seed)
    best, comparison = brute_force(instance, worth), mm.compare(instance)
    result = comparison.optimum
    assert (result.status, result.objective) == ("optimal", pytest.approx(best))
    assert result.bound >= best - 1e-9
    blocks = [block["items"] for block in result.details["blocks"]]
    assert all(is_block(instance, block) for block in blocks)
    assert sorted(sum(blocks, result.alone)) == list(instance["ownership"]["items"])
    guarantee = comparison.to_dict()["greedy"]["guarantee"]
    assert (guarantee is None) == (worth(1) < 0)
    assert guarantee is None or comparison["greedy"].objective >= guarantee * best - 1e-9


@pytest.mark.parametrize("seed", range(40))
def test_the_levels_model_alone_is_exact(seed):
    """Small instances rarely get past the reductions and local moves, so this goes without them."""
    written, worth = random_case(seed)
    instance, best = mm.load(written), brute_force(written, worth)
    model = build_levels(instance.candidates, instance.wellness.bends, instance.reference)
    assert highs.solve(model, Clock()).objective == pytest.approx(best)
    assert score(instance, read_levels(model)).objective == pytest.approx(best)


@pytest.mark.parametrize("formulation", ["levels", "assignment"])
@pytest.mark.parametrize("seed", [145, 151, 301, 437, 613])
def test_small_blocks_count_beside_large_ones_under_a_steep_wellness(seed, formulation):
    rng = random.Random(seed)
    power = rng.choice([7, 12, 15, 20])
    instance = spec(random_items(seed, rng.randint(8, 10), rng.randint(7, 12), (2, 3)), power)
    result = mm.solve(instance, gap=1e-9, formulation=formulation)
    best = brute_force(instance, lambda size: size**power)
    assert (result.objective, result.bound) == pytest.approx((best, best), rel=1e-8)


@pytest.mark.parametrize("seed", range(40))
def test_candidates_are_the_maximal_blocks(seed):
    instance, _ = random_case(seed)
    papers = list(instance["ownership"]["items"])
    subsets = (s for size in range(2, len(papers) + 1) for s in combinations(range(len(papers)), size))
    blocks = [set(subset) for subset in subsets if is_block(instance, [papers[i] for i in subset])]
    maximal = [tuple(sorted(block)) for block in blocks if not any(block < other for other in blocks)]
    assert mm.load(instance).candidates == sorted(maximal)


@pytest.mark.parametrize("seed", range(12))
def test_the_formulations_agree_where_brute_force_cannot_go(seed):
    instance = spec(random_items(seed, 36, 22, (1, 3)), ["square", "excess", 1.5, 6][seed % 4])
    plain = mm.solve(instance, formulation="assignment")
    assert plain.status == "optimal"
    assert mm.solve(instance).objective == pytest.approx(plain.objective, rel=1e-6)


@pytest.mark.parametrize("seed", range(25))
def test_prices_bound_the_optimum_and_local_moves_stay_feasible(seed):
    written, worth = random_case(seed)
    instance = mm.load(written)
    best, gains = brute_force(written, worth) - instance.reference, instance.wellness.gains
    start = largest_first(instance.candidates)
    assert (
        min(bound for bound, _ in falling_bounds(instance.candidates, gains, gain_of(start, gains)))
        >= best - 1e-9
    )
    moved = improved(start, instance.candidates, gains, Clock())
    assert gain_of(start, gains) <= gain_of(moved, gains) <= best + 1e-9
    assert all(is_block(written, [instance.ownership.items[i] for i in block]) for block in moved)


def test_the_reduction_needs_enough_private_items():
    assert reduce_candidates([(0, 1, 2, 3), (2, 3, 4, 5)], Clock()) == [(0, 1, 2, 3), (4, 5)]
    triangle = [(0, 1, 2), (2, 3, 4), (0, 4, 5)]
    assert reduce_candidates(triangle, Clock()) == sorted(triangle)


def test_greedy_takes_the_largest_block_next():
    instance = mm.load(spec(random_items(1, 200, 60, (1, 4))))
    free = set(range(200))
    for block in [*largest_first(instance.candidates), (None,)]:
        assert len(block) >= max(len(free.intersection(items)) for items in instance.ownership.items_of)
        free -= set(block)


@pytest.mark.parametrize("power", [2, 3])
def test_a_family_approaches_the_guarantee(power):
    """A grid's rows are best, but its columns hold blocks just larger than what is left of a row."""
    ratios = []
    for width in (4, 12, 60):
        rows = 8 * width
        items = {
            f"{row} {column}": [f"row {row}", f"column {column} {row % (rows // (column + 2))}"]
            for row in range(rows)
            for column in range(width)
        }
        instance = mm.load(spec(items, power))
        by_rows = mm.evaluate(
            instance, [[f"{row} {column}" for column in range(width)] for row in range(rows)]
        )
        assert not by_rows.violations
        greedy = gain_of(largest_first(instance.candidates), instance.wellness.gains) + instance.reference
        ratios.append(greedy / by_rows.objective)
    assert ratios[0] > ratios[1] > ratios[2] > 1 / power
    assert ratios[2] < 1 / power + 0.06


def test_the_order_of_rows_does_not_change_the_blocks():
    rows = [(item, owner) for item, owners in random_items(3, 80, 60, (1, 3)).items() for owner in owners]
    answers = set()
    for seed in range(4):
        random.Random(seed).shuffle(rows)
        frame = pd.DataFrame(rows, columns=["paper", "author"])
        ownership = {"file": frame, "item": "paper", "owner": "author"}
        answers.add(mm.solve({"problem": "partition", "ownership": ownership}).to_json())
    assert len(answers) == 1


@pytest.mark.parametrize("unit", [1e-12, 0.1, 1e30])
@pytest.mark.parametrize("formulation", ["levels", "assignment"])
def test_the_unit_of_wellness_does_not_matter(unit, formulation):
    items = random_items(4, 60, 45, (1, 3))
    comparison = mm.compare(spec(items))
    assert comparison["greedy"].objective < comparison.optimum.objective
    scaled = mm.solve(spec(items, [unit * size**2 for size in range(30)]), formulation=formulation)
    assert (scaled.status, scaled.objective / unit) == (
        "optimal",
        pytest.approx(comparison.optimum.objective),
    )


def test_a_paper_with_500_authors_and_three_owners_to_a_block():
    crowd = [f"a{i}" for i in range(500)]
    items = {"big": crowd, "twin": crowd[:400]} | {f"p{i:03}": crowd[i : i + 4] for i in range(497)}
    result = mm.solve(spec(items, min_owners=3))
    # Three neighbours own two small papers and both large ones; the other 495 pair off, but for one.
    assert (result.status, result.objective) == ("optimal", 16 + 247 * 4 + 1)


@pytest.mark.parametrize("unit", [1, 1e-12])
def test_a_stopped_search_claims_only_its_bound(unit):
    instance = mm.load(spec(random_items(0, 60, 40, (2, 3)), [unit * size**2 for size in range(30)]))
    best = mm.compare(instance)
    stopped = search.search(instance, Settings(clock=Clock(interrupted=True)))
    assert stopped.status == "interrupted"
    assert best["greedy"].objective <= stopped.objective <= best.optimum.objective < stopped.bound
    assert search.search(instance, Settings(clock=Clock(time.monotonic()))).status == "time-limit"


def test_a_component_too_large_for_the_solver_gets_a_close_bound_from_prices(monkeypatch):
    monkeypatch.setattr(search, "MAX_ENTRIES", 0)
    comparison = mm.compare(spec(random_items(0, 1000, 1000, (4, 4))))
    result = comparison.optimum
    assert result.status == "grid-optimal"
    assert comparison["greedy"].objective < result.objective < result.bound < 1.06 * result.objective
    assert "at least" in str(comparison)


@pytest.mark.skipif(not ICLR.is_dir(), reason="needs the ICLR tables")
@pytest.mark.parametrize(
    ("year", "min_owners", "wellness", "optimum"),
    [("2021", 1, "square", 11601), ("2021", 2, "excess", 655), ("pooled", 1, "square", 103657)],
)
def test_iclr(year, min_owners, wellness, optimum):
    ownership = {"file": ICLR / year / "ownership.csv"}
    result = mm.solve(
        {"problem": "partition", "min_owners": min_owners, "wellness": wellness, "ownership": ownership}
    )
    assert (result.status, result.objective, result.bound) == ("optimal", optimum, optimum)
