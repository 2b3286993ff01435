"""The subsidy family, as core.family describes it."""

from milp_mech.core.family import Family
from milp_mech.subsidy.analysis.describe import describe
from milp_mech.subsidy.analysis.describe.accounts import headline, tabulate
from milp_mech.subsidy.analysis.describe.stating import stated
from milp_mech.subsidy.analysis.five_outcomes import appendix, appendix_share
from milp_mech.subsidy.analysis.plots import draw
from milp_mech.subsidy.given import evaluate
from milp_mech.subsidy.heuristics import heuristics
from milp_mech.subsidy.optimum.certify import solve_model
from milp_mech.subsidy.reading import load
from milp_mech.subsidy.reading.generate import random_spec
from milp_mech.subsidy.solving import build_model, solve

FAMILY = Family(
    load=load,
    random_spec=random_spec,
    solve=solve,
    build_model=build_model,
    solve_model=solve_model,
    evaluate=evaluate,
    heuristics=heuristics,
    appendix=appendix,
    appendix_share=appendix_share,
    stated=stated,
    describe=describe,
    headline=headline,
    tabulate=tabulate,
    draw=draw,
)
