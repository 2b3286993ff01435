"""The words on wrong estimates: the warning, the guarantee, and the commands that they give."""

import json
import re
import shlex
from pathlib import Path

import pytest

import milp_mech as mm
from milp_mech.core.result import Result
from milp_mech.core.settings import Clock
from milp_mech.subsidy.family import FAMILY
from milp_mech.subsidy.game import outcome
from tests.builders.subsidy import LINEAR, simple
from tests.command import run
from tests.subsidy.analysis.describe.typing_back import number, said, typed_back

BRITTLE, FLOOR = mm.Offer({"study": 0.5}), mm.Offer({"study": 1.3009}, 0.3799)


def command_in(text):
    return re.search(r"(?m)^  ((?:milp-mech|mm\.solve).*)$", text)[1]


def uncertain(name="fico", **changes):
    return mm.load(name, {"uncertainty.costs": 0.05, **changes})


def test_a_loss_is_told_first_and_in_the_currency():
    result = mm.solve("fico-money")
    opening = "Risk: if costs are 1% off, the surplus of 147,647 USD can become a loss of "
    assert said(result).startswith(opening)
    assert number("a loss of #", said(result)) == round(-30_000 * result.sensitivity[0]["surplus"])
    assert command_in(str(result)) == "milp-mech solve fico-money --uncertainty 0.05"


def test_an_offer_that_survives_has_no_warning():
    text = said(mm.evaluate("fico", mm.Offer({"study": 1.7}, 0.62)))
    assert text.startswith("Accept scores") and "costs off by least surplus most subsidy" in text


def test_a_wider_error_asks_for_a_wider_guarantee():
    text = str(mm.evaluate("fico", FLOOR))
    assert text.startswith("Risk: if costs are 10% off") and command_in(text).endswith("--uncertainty 0.1")


def test_a_limit_that_an_error_breaks_is_named():
    most = 1.01 * mm.evaluate("fico", FLOOR).outcome.subsidy
    text = said(mm.evaluate(mm.load("fico", {"design.max_subsidy": most}), FLOOR))
    assert re.match(
        r"Risk: if costs are 1% off, the subsidy can reach \S+ an applicant, above max_subsidy", text
    )


def test_the_command_keeps_the_users_changes_and_a_report_hides_its_folder(tmp_path):
    path = tmp_path / "private" / "my case.json"
    path.parent.mkdir()
    path.write_text(json.dumps(simple(costs=(4.5, 4), likelihood=LINEAR).source.spec))
    changes = {"payoffs.currency": "it's " + "long " * 20, "groups.*.costs.cheat": 4.001}
    result = mm.evaluate(mm.load(path, changes), BRITTLE)
    _, _, *words = shlex.split(command_in(str(result)))
    (saved := tmp_path / "offer.json").write_text(result.to_json())
    again = json.loads(run("evaluate", *words, saved, "--json").stdout)
    assert again["outcome"] == result.to_dict()["outcome"] and Path(words[0]) == path
    assert set(again["worst_case"]["uncertainty"]["costs"].values()) == {0.05}
    assert command_in(str(result.anonymous())).startswith("milp-mech solve 'my case.json' --set")
    assert str(tmp_path) not in result.to_html(figures=[], show_people=True)


def test_an_instance_with_no_file_gets_a_call():
    instance = simple(costs=(4.5, 4), likelihood=LINEAR)
    call = command_in(str(mm.evaluate(instance, BRITTLE)))
    loaded = eval(call.removeprefix("mm.solve"), {"mm": mm, "instance": instance})
    assert loaded.uncertainty.shares == (0.05, 0.05, 0, 0)


def test_the_guarantee_leads_and_is_rounded_to_the_safe_side():
    result = mm.evaluate(uncertain(), FLOOR)
    text, worst = said(result), result.worst_case
    assert text.startswith("Guaranteed: if each cost is up to 5% off, for each applicant the surplus is at")
    assert 0.999 * worst.surplus < number("the surplus is at least #", text) <= worst.surplus
    assert worst.subsidy <= number("the subsidy costs at most #", text) < 1.001 * worst.subsidy
    assert text.index("At the estimates") < text.index("The worst case found is that the cost of study")


def test_an_offer_that_breaks_a_limit_in_the_box_is_not_called_guaranteed():
    text = said(mm.evaluate(uncertain(**{"design.max_subsidy": 0.04}), FLOOR))
    assert text.startswith("Risk: if each cost is up to 5% off, this offer may break max_subsidy.")
    assert "Guaranteed" not in text and "--set design.max_subsidy=0.04" in text


def test_a_printed_offer_keeps_its_guarantee_for_one_more_proof(monkeypatch):
    instance = uncertain(**{"groups.white.population": {"points": [0.31, 0.34, 0.5, 0.8]}})
    result = mm.evaluate(instance, mm.Offer({"study": 1.3009 + 1e-14}, 0.3799 + 1e-14))
    proofs, score = [], outcome.score
    monkeypatch.setattr(outcome, "score", lambda *args, **keys: proofs.append(1) or score(*args, **keys))
    text = str(result)
    assert len(proofs) == 1 and "by 1.3009 a unit" in text
    typed = mm.evaluate(instance, typed_back(text, result.to_dict()))
    assert typed.worst_case.surplus >= number("the surplus is at least #", " ".join(text.split()))


def test_where_nothing_is_safe_the_largest_safe_error_comes_with_its_command():
    idle = mm.evaluate(uncertain(**{"uncertainty.reward": 0.1}), mm.Offer())
    box = {"costs": {"study": 0.05 * 0.14, "cheat": 0.05 * 0.14}, "reward": 0.1 * 0.14, "quality": 0.0}
    safe = {"uncertainty": box, "objective": idle.objective + 0.002, "surplus": 0.002}
    found = {**idle.details["worst_case"], "largest_safe": safe, "best_at_estimates": idle.objective + 0.01}
    scored = idle.detailing({"worst_case": found}).certified(idle.objective + 1e-4, 1e-3, Clock())
    text = said(Result.of(FAMILY, scored))
    assert text.startswith("No offer is safe if each cost is up to 5% off and the reward is up to 10% off")
    assert "one would improve the surplus by about 0.01." in text and "at least 0.002." in text
    assert "milp-mech solve fico --uncertainty 0.007 --set uncertainty.reward=0.014 Accept" in text
    assert "agents switch" not in text


def test_a_comparison_gives_each_methods_figures():
    comparison = mm.compare("fico")
    frame, text = comparison.to_frame(), str(comparison)
    for method, result in comparison.methods.items():
        row = comparison.to_dict()["methods"][method]["sensitivity"][1]
        assert frame.loc[method, "subsidy_5pct_off"] == row["subsidy"] > result.outcome.subsidy
        assert frame.loc[method, "surplus_5pct_off"] == pytest.approx(row["surplus"], abs=1e-9)
    assert text.index("Risk:") < text.index("share of optimum") < text.index("surplus at 1%")


def test_heuristics_design_at_the_estimates_and_are_scored_by_their_guarantee():
    instance, plain = uncertain(), mm.load("fico")
    for name, method in FAMILY.heuristics(instance).items():
        proposal = method(instance)
        assert proposal.solution == FAMILY.heuristics(plain)[name](plain).solution
        assert not proposal.conditions_hold and "scored by its guarantee" in proposal.guarantee


def test_a_heuristics_discount_is_cut_to_the_lowest_cost_in_the_box():
    instance = uncertain(**{"uncertainty.costs": 0.5, "design.max_discount": 0.3})
    offer = FAMILY.heuristics(instance)["algorithm-4"](instance).solution["white"]
    assert offer.discount["study"] == pytest.approx(0.3 * 0.5 * 4.5)
