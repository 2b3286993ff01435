"""The subsidy family, as core.family describes it."""

from milp_mech.core.family import Family
from milp_mech.core.settings import Settings
from milp_mech.core.types import ConcreteModel
from milp_mech.subsidy.analysis.committee import comparison_memo, memo
from milp_mech.subsidy.analysis.describe import describe, lead, risk
from milp_mech.subsidy.analysis.describe.accounts import headline, tabulate
from milp_mech.subsidy.analysis.describe.stating import stated
from milp_mech.subsidy.analysis.five_outcomes import appendix, appendix_share
from milp_mech.subsidy.analysis.people_table import check_people, people_table
from milp_mech.subsidy.analysis.plots import draw
from milp_mech.subsidy.analysis.ranges import noting_ranges
from milp_mech.subsidy.analysis.sensitivity import with_sensitivity
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.game.outcome import SubsidyResult
from milp_mech.subsidy.given import evaluate
from milp_mech.subsidy.heuristics import heuristics
from milp_mech.subsidy.optimum.certify import solve_model
from milp_mech.subsidy.reading import load
from milp_mech.subsidy.reading.generate import random_spec
from milp_mech.subsidy.solving import build_model, solve


def _solve(instance: SubsidyInstance, settings: Settings) -> SubsidyResult:
    return with_sensitivity(noting_ranges(solve(instance, settings)))


def _solve_model(instance: SubsidyInstance, model: ConcreteModel, settings: Settings) -> SubsidyResult:
    return with_sensitivity(solve_model(instance, model, settings))


def _evaluate(instance: SubsidyInstance, solution: object) -> SubsidyResult:
    return with_sensitivity(noting_ranges(evaluate(instance, solution)))


FAMILY = Family(
    load=load,
    random_spec=random_spec,
    solve=_solve,
    build_model=build_model,
    solve_model=_solve_model,
    evaluate=_evaluate,
    heuristics=heuristics,
    appendix=appendix,
    appendix_share=appendix_share,
    risks=risk.by_method,
    stated=stated,
    lead=lead,
    describe=describe,
    risk=risk.table,
    headline=headline,
    tabulate=tabulate,
    check_people=check_people,
    people=people_table,
    draw=draw,
    memo=memo,
    comparison_memo=comparison_memo,
)
