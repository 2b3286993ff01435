"""What an answer under uncertainty may claim: with a wide gap, at a range, or when its time runs out."""

import milp_mech as mm
from milp_mech.core.settings import Clock, Settings
from milp_mech.subsidy import solving
from milp_mech.subsidy.game.guarantee.worst_case import Guarantee
from milp_mech.subsidy.game.play import unaided
from milp_mech.subsidy.optimum import robust
from milp_mech.subsidy.weights import choice
from tests.builders.uncertain import studying
from tests.subsidy.analysis.describe.typing_back import said


def student(error, **design):
    """A discount of 3 is safe up to an error of 7%, and earns 1."""
    terms = {"discount": {"step": 1}, "floor": False}
    return studying([(10, 7.7, 4)], {"costs": error}, terms=terms, **design)


def test_a_wide_gap_does_not_show_that_nothing_is_safe():
    result = mm.solve(student(0.05), gap=2)
    assert (result.status, result.mechanism.group0.discount) == ("optimal", {})
    assert "largest_safe" not in result.details["worst_case"]
    assert "No offer is safe" not in said(result) and "gap is so wide" in said(result)


def test_the_report_keeps_a_plainer_reason_than_the_errors():
    page = mm.solve(student(0.05, max_subsidy=0)).to_html()
    assert "Make no offer: the limit on spending for each applicant is 0" in page


def test_a_third_partys_worst_factors_are_named_as_its_objectives():
    result = mm.evaluate(student(0.05, objective="welfare"), mm.Offer({"study": 3}))
    assert "The worst case found for the mean welfare is that the cost of study is 5% higher" in said(result)


def test_a_range_holds_for_a_discount_that_only_the_estimates_allow():
    # The second owes 1.4 and needs 1.42. At a cost of 9, less 2, that is within the reward.
    rows = {"points": [[1.4, 2.0], [1.4, -0.02]]}
    spec = {
        "problem": "classification",
        "attributes": ["arrears", "skill"],
        "quality": [-1, 1],
        "rule": {"threshold": 0},
        "agents": {"reward": 10},
        "ranges": {"arrears": {"min": 0}},
        "actions": {"pay": {"kind": "improvement", "effect": [-1, 0]}},
        "groups": {"all": {"costs": [10], "population": rows, "likelihood": {"x": [-1, 0], "y": [0, 1]}}},
        "design": {"max_discount": 0.2},
        "uncertainty": {"costs": 0.1},
    }
    assert mm.evaluate(spec, mm.Offer({"pay": 2})).worst_case.subsidy == 0


def test_a_proof_outlasts_the_deadline_but_not_ctrl_c():
    play = unaided(mm.load("regression", {"uncertainty.costs": 0.05}))
    play = play.under((mm.Offer({"study": 0.313}, cap=0.676),))
    late, stopped = Guarantee(play, clock=Clock.lasting(1e-9)), Guarantee(play, clock=Clock(interrupted=True))
    assert late.objective == Guarantee(play).objective
    assert stopped.is_out_of_time and stopped.objective.bound < late.objective.bound


def test_a_search_for_smaller_errors_says_if_it_was_stopped(monkeypatch):
    clock, run = Clock(), robust.RobustSearch.run

    def stopped_in_trials(search):
        clock.interrupted = search.enough is not None
        run(search)

    monkeypatch.setattr(robust.RobustSearch, "run", stopped_in_trials)
    result = solving.solve(student(0.2), Settings(clock=clock))
    assert result.details["worst_case"]["largest_safe"] is None
    assert any("search of smaller errors was stopped" in note for note in result.notes)


def test_a_price_of_safety_says_if_it_is_not_proved():
    result = solving.solve(student(0.05), Settings(clock=Clock(interrupted=True)))
    assert any("safety may cost more" in note for note in result.notes)


def test_weights_that_were_chosen_in_time_add_no_time_limit(monkeypatch):
    clocks, choose, ruled = [], choice.choose, choice._ruled

    def noting_its_clock(instance, settings):
        clocks.append(settings.clock)
        return choose(instance, settings)

    def once_that_has_run_out(instance, chosen):
        clocks[0].stop()
        return ruled(instance, chosen)

    monkeypatch.setattr(choice, "choose", noting_its_clock)
    monkeypatch.setattr(choice, "_ruled", once_that_has_run_out)
    assert mm.solve(mm.load(student(0.05), {"rule": {"weights": "strategic"}})).status == "grid-optimal"
