"""A subsidy's report as a memo that a lender's committee can decide from."""

from collections.abc import Sequence
from typing import cast

from milp_mech.core.comparison import Comparison
from milp_mech.core.memo import Memo
from milp_mech.core.result import Result
from milp_mech.subsidy.analysis.committee import conduct, effects, grounds, risk, rivals
from milp_mech.subsidy.analysis.committee.recommendation import recommendation
from milp_mech.subsidy.analysis.describe.accounts import makes_offer
from milp_mech.subsidy.analysis.describe.stating import stated
from milp_mech.subsidy.game.outcome import SubsidyResult


def memo(result: SubsidyResult, *, cautious: bool = False, doubts: Sequence[str] = ()) -> Memo:
    """Its terms are those of the text, where `cautious` means the same. `doubts` join its instance's."""
    result = stated(result, cautious or result.extended)
    responses = conduct.responses(result)
    sections = [
        effects.overall(result),
        risk.section(result),
        effects.by_group(result),
        grounds.assumptions(result, responses.beyond_data),
        conduct.section(result, responses),
    ]
    question = "should this offer be made?" if makes_offer(result) else "should an offer be made?"
    title = f"{result.instance.name}: {question}"
    shown = [section for section in sections if section is not None]
    return Memo(title, recommendation(result, doubts), shown, grounds.method(result))


def comparison_memo(comparison: Comparison) -> Memo:
    results = {name: as_subsidy(result) for name, result in comparison.methods.items()}
    return memo(as_subsidy(comparison.optimum)).adding(*rivals.sections(comparison, results))


def as_subsidy(result: Result) -> SubsidyResult:
    return cast(SubsidyResult, result)
