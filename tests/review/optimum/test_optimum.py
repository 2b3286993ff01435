import random
import time

import pandas as pd
import pytest

import milp_mech as mm
from milp_mech.core.settings import Clock, Settings
from milp_mech.review import optimum as search
from tests.builders.people import ICLR
from tests.builders.review import random_case, random_items, spec
from tests.review.oracles import brute_force, is_block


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


@pytest.mark.parametrize("formulation", ["levels", "assignment"])
@pytest.mark.parametrize("seed", [145, 151, 301, 437, 613])
def test_small_blocks_count_beside_large_ones_under_a_steep_wellness(seed, formulation):
    rng = random.Random(seed)
    power = rng.choice([7, 12, 15, 20])
    instance = spec(random_items(seed, rng.randint(8, 10), rng.randint(7, 12), (2, 3)), power)
    result = mm.solve(instance, gap=1e-9, formulation=formulation)
    best = brute_force(instance, lambda size: size**power)
    assert (result.objective, result.bound) == pytest.approx((best, best), rel=1e-8)


@pytest.mark.parametrize("seed", range(12))
def test_the_formulations_agree_where_brute_force_cannot_go(seed):
    instance = spec(random_items(seed, 36, 22, (1, 3)), ["square", "excess", 1.5, 6][seed % 4])
    plain = mm.solve(instance, formulation="assignment")
    assert plain.status == "optimal"
    assert mm.solve(instance).objective == pytest.approx(plain.objective, rel=1e-6)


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
    authors = [f"a{i}" for i in range(500)]
    items = {"big": authors, "twin": authors[:400]} | {f"p{i:03}": authors[i : i + 4] for i in range(497)}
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
