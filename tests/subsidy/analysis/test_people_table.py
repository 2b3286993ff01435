import pickle

import numpy as np
import pandas as pd
import pytest

import milp_mech as mm
from milp_mech.subsidy.data.offers import Preference
from milp_mech.tables import read_table
from tests.builders.applicants import OFFER, ONLY_RANGES, applicants, lender, lender_spec
from tests.builders.subsidy import random_instance, random_offer, spec
from tests.command import refusal, run, saved

TWO = ("old", "young")


def check_sums(result):
    """The table and the figures come from different code, in the paper's game from different algorithms."""
    table = result.people()
    assert table.share.sum() == pytest.approx(1)
    for name, rows in table.groupby("group"):
        mean = rows.drop(columns="group").mul(rows.share / rows.share.sum(), axis=0).sum()
        after, before = result.outcome.groups[name], result.baseline.groups[name]
        found = [mean.paid, mean.take_up, mean.payoff, mean.accepted, mean.baseline_payoff]
        wanted = [after.subsidy, after.take_up, after.payoff, after.positive_rate, before.payoff]
        found += [mean.baseline_accepted, mean.good_outcome - mean.baseline_good_outcome]
        wanted += [before.positive_rate, after.quality_gain - before.quality_gain]
        assert found == pytest.approx(wanted, abs=1e-8)
    return table


def check_purchases(result, table):
    """In the paper's game, units explain the cost, the final score and the welfare."""
    instance = result.instance
    units = table[[f"units_{name}" for name in instance.action_names]].to_numpy()
    assert (table.score + units @ instance.score_effects).to_numpy() == pytest.approx(table.final_score)
    assert table.share @ (instance.reward * table.accepted - table.cost) == pytest.approx(
        result.outcome.welfare
    )
    if instance.cost_power == 1:
        costs = np.array([{g.name: g.costs for g in instance.groups}[name] for name in table.group])
        assert (units * costs).sum(axis=1) == pytest.approx(table.cost + table.paid)


@pytest.mark.parametrize("seed", range(25))
def test_the_papers_game_adds_up(seed):
    instance = random_instance(seed, groups=2, tangled=bool(seed % 2), density=False, types=12, near=True)
    rng = np.random.default_rng(seed)
    result = mm.evaluate(instance, {g.name: random_offer(rng, instance, g) for g in instance.groups})
    check_purchases(result, check_sums(result))


def test_bands_of_advice_are_followed():
    instance = mm.load(spec(0.5, (5, 4), {"points": [0.3, 0.4, 0.45, 0.1, 0.7]}))
    bands = [
        mm.Band((0.3, 0.3), ("cheat",), share=0.25),
        mm.Band((0.35, 0.42), ("study", "cheat"), until_quality=0.46),
        mm.Band((0.45, 0.45), ("study", "cheat"), until_subsidy=0.01),
    ]
    result = mm.evaluate(instance, mm.Offer({"study": 1.0}, recommendation=bands))
    table = check_sums(result)
    check_purchases(result, table)
    assert table.index.name == "point" and table.index.tolist() == [1, 2, 3, 4, 5]
    assert table.units_study.tolist() == pytest.approx([0.15, 0.06, 0.01, 0, 0])
    assert table.take_up.tolist() == [0.75, 1, 1, 0, 0]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"agents.aware": 0.7, "groups.old.eligible": False},
        {"groups.*.costs.dispute": {"values": [60, 100, 200], "weights": [1, 2, 1]}, "agents.cost_power": 1},
        {"actions.pay_off.whole": True, "actions.pay_off.limit": 3, "actions.dispute.fixed_cost": 20},
        {"groups.*.population.weight": "count", "payoffs.true_positive": {"column": "need"}},
        ONLY_RANGES,
    ],
)
def test_the_game_by_person_adds_up(changes):
    offer = mm.Offer({"pay_off": 30.0}, cap=80.0, preferences=[Preference({"subsidy": -1.0}, 0.4)])
    result = mm.evaluate(lender(changes, groups=TWO), offer)
    assert result.outcome.take_up > 0
    pd.testing.assert_frame_equal(check_sums(result), pickle.loads(pickle.dumps(result)).people())


def test_rows_keep_the_order_and_the_ids_of_the_file():
    rows = applicants()
    table = mm.evaluate(lender(groups=TWO), mm.Offer({"pay_off": 40.0})).people()
    assert table.index.name == "account" and table.index.tolist() == rows.account.tolist()
    assert table.group.tolist() == [TWO[young] for young in rows.young]
    # Worked by hand: the cheaper action first, within the limit and the arrears that there are.
    short = np.maximum(0.45 + 0.8 * rows.arrears - 0.3 * rows.savings, 0) / 0.8
    disputed = np.where(rows.price - 40 > 100, np.minimum(short, 2), 0)
    cost = 100 * disputed + (rows.price - 40) * (short - disputed)
    acts = (cost <= rows.need) & (short <= rows.arrears)
    assert table.accepted.tolist() == acts.tolist()
    assert table.paid.to_numpy() == pytest.approx(40 * (short - disputed) * acts)


@pytest.fixture
def files(tmp_path):
    applicants().assign(account=lambda rows: "=" + rows.account).to_csv("rows.csv", index=False)
    return saved(tmp_path / "i.json", lender_spec("rows.csv")), saved(
        tmp_path / "o.json", {"all": OFFER.to_dict()}
    )


def test_the_command_writes_text_as_text(files, tmp_path):
    assert run("evaluate", *files, "--people", "out.csv").exit_code == 0
    assert (tmp_path / "out.csv").read_text().splitlines()[1].startswith("'=A")
    written = read_table(tmp_path / "out.csv", ["account", "paid"])
    assert written.numbers("paid") == pytest.approx(mm.evaluate(*files).people().paid.to_numpy())


def test_a_table_that_cannot_be_made_is_refused_before_the_solve(files, monkeypatch):
    monkeypatch.setattr(mm, "solve", None)
    assert "is an input" in refusal("solve", files[0], "--people", "rows.csv")
    assert "end the name in .csv" in refusal("solve", files[0], "--people", "out.xlsx")
    assert "not with --holdout" in refusal("solve", files[0], "--holdout", "0.3", "--people", "out.csv")
    assert "one instance" in refusal("compare", "fico", "paper", "--people", "out.csv")
    for name, why in {"fico": "a distribution", "regression": "alike", "conference": "only a class"}.items():
        assert why in refusal("solve", name, "--people", "out.csv")
