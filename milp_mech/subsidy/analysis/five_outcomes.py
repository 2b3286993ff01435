"""The paper's five outcomes side by side, with the best uniform offer and the groups' disadvantages."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.errors import SolverError
from milp_mech.core.family import Appendix
from milp_mech.core.settings import Settings, Status
from milp_mech.core.text import SOUND_DIGITS, Block, Cell, TextTable, count_digits, exact
from milp_mech.subsidy import solving
from milp_mech.subsidy.analysis.describe.accounts import gaps_of, tidy_gap, tidy_objective
from milp_mech.subsidy.analysis.describe.stating import stated
from milp_mech.subsidy.analysis.describe.words import listed, rows_table
from milp_mech.subsidy.data.figures import GAP_FIGURES
from milp_mech.subsidy.data.instance import Design, SubsidyInstance
from milp_mech.subsidy.data.objectives import EFFICIENCY, FAIRNESS, UTILITY
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.disadvantage import Disadvantage, disadvantages
from milp_mech.subsidy.game.outcome import SubsidyResult, play_of
from milp_mech.subsidy.game.play import no_offers
from milp_mech.subsidy.game.thresholds import best_threshold

# The solves beside the one that was asked for get at most this long each, and this gap.
EXTRA_SECONDS = 5.0
EXTRA_GAP = 1e-4
# The share of a comparison's time that is kept for them.
EXTRA_SHARE = 0.2

_KINDS = {"attributes": "attributes", "positives": "the attributes of its positives", "cost": "costs"}
_DESIGNERS = {"AS-dm": UTILITY, "AS-eff": EFFICIENCY, "AS-fair": FAIRNESS}

# An outcome's result; or only its status, where no time was left to start or the solver failed.
_Row = SubsidyResult | str


@dataclass(frozen=True)
class _Words:
    """Made only when they are read, because stating a threshold plays the game."""

    instance: SubsidyInstance
    outcomes: Mapping[str, _Row]
    behind: list[Disadvantage]

    def __iter__(self) -> Iterator[Block]:
        yield _legend(self.instance)
        yield _totals(self.instance, self.outcomes)
        for gap in gaps_of(self.instance):
            yield _by_group(self.outcomes, GAP_FIGURES[gap])
        yield disadvantages_in_words(self.instance, self.behind)


def appendix_share(instance: SubsidyInstance) -> float:
    return EXTRA_SHARE if len(instance.groups) > 1 else 0.0


def appendix(instance: SubsidyInstance, results: Mapping[str, SubsidyResult], settings: Settings) -> Appendix:
    if len(instance.groups) == 1:
        return Appendix({}, ())
    # A guarantee for each designer would take far longer than these solves are given.
    fixed = results[OPTIMAL].instance
    certain = fixed if fixed.uncertainty is None else replace(fixed, uncertainty=None)
    outcomes = _without_mechanism(certain) | _with_mechanism(certain, results[OPTIMAL], settings)
    behind = disadvantages(instance)
    data = {
        "outcomes": {
            name: {"status": row, "outcome": None} if isinstance(row, str) else row.to_dict()
            for name, row in outcomes.items()
        },
        "disadvantages": [disadvantage._asdict() for disadvantage in behind],
    }
    return Appendix(data, _Words(fixed, outcomes, behind))


def _without_mechanism(fixed: SubsidyInstance) -> dict[str, _Row]:
    free = replace(fixed, design=Design(), strategic_utility=None)
    if not fixed.classifies:
        rules = {"LS": replace(free, weights=free.quality), "CS": free}
    else:
        naive, strategic = best_threshold(free, "naive"), best_threshold(free, "strategic")
        rules = {"LS": replace(free, threshold=naive), "CS": replace(free, threshold=strategic)}
        if fixed.threshold not in (naive, strategic):
            rules["baseline"] = free
    return {name: outcome.score(ruled, no_offers(ruled)) for name, ruled in rules.items()}


def _with_mechanism(fixed: SubsidyInstance, best: SubsidyResult, settings: Settings) -> dict[str, _Row]:
    """Each designer at the optimum's rule, under the instance's limits."""
    asked = fixed.design
    designs = {name: replace(asked, objective=objective) for name, objective in _DESIGNERS.items()}
    designs["AS-fair"] = replace(designs["AS-fair"], fairness=_fairness(fixed))
    if _beyond_paper(fixed):
        designs[OPTIMAL] = asked
    designs["uniform"] = replace(asked, offers="uniform")
    found: dict[str, _Row] = dict.fromkeys(designs, best)
    waiting = [name for name, design in designs.items() if design != asked or fixed is not best.instance]
    gap = max(EXTRA_GAP, settings.gap or 0.0)
    for done, name in enumerate(waiting):
        clock = settings.clock.at_most(min(EXTRA_SECONDS, settings.clock.remaining / (len(waiting) - done)))
        found[name] = _solved(replace(fixed, design=designs[name]), Settings(gap, clock=clock))
    return found


def _solved(instance: SubsidyInstance, settings: Settings) -> _Row:
    if settings.clock.expired:
        return settings.clock.stop_status.value
    try:
        return solving.solve(instance, settings)
    except SolverError as error:  # it must not cost the user the optimum that was asked for
        return f"failed: {error}"


def _beyond_paper(instance: SubsidyInstance) -> bool:
    """Whether none of the paper's designers has the objective. It then gets a row and a column."""
    return instance.design.objective not in _DESIGNERS.values()


def _fairness(instance: SubsidyInstance) -> Mapping[str, float]:
    return instance.design.fairness or {"dp" if instance.classifies else "quality": 1.0}


def _legend(instance: SubsidyInstance) -> str:
    if instance.classifies:
        rules = "LS and CS make no offer, at the best threshold if nobody acted and if agents act"
    else:
        rules = "LS and CS make no offer, with weights equal to quality and with the instance's"
    objective = instance.design.objective
    aim = objective.name
    if _beyond_paper(instance):
        aim = f"the {objective.label} (the column {aim}), and {OPTIMAL} is the best mechanism for it"
    certain = ", all designed and scored at the estimates, with no uncertainty" * bool(instance.uncertainty)
    return (
        f"Outcomes by designer{certain}. {rules}. At the instance's rule, AS-dm has the most utility, "
        f"AS-eff the most quality gain, and AS-fair the least gap in {listed(list(_fairness(instance)))}; "
        f"uniform is the best single offer to all groups, for {aim}. The status says whether that is "
        "proved, and the JSON has the offers."
    )


def _totals(instance: SubsidyInstance, outcomes: Mapping[str, _Row]) -> TextTable:
    rule = ["threshold"] if instance.classifies else []
    aim = [instance.design.objective.name] if _beyond_paper(instance) else []
    gaps = [f"{gap}_gap" for gap in gaps_of(instance)]
    rows = [{"outcome": name, **_cells(instance, row)} for name, row in outcomes.items()]
    return rows_table(rows, ["outcome", *rule, "utility", "subsidy", "quality_gain", *aim, *gaps, "status"])


def _cells(instance: SubsidyInstance, row: _Row) -> dict[str, Cell]:
    if isinstance(row, str):
        return {"status": row}
    summary = row.details["outcome"]
    if summary is None:
        return {"status": row.status.value}
    return {
        instance.design.objective.name: tidy_objective(replace(play_of(row), instance=instance)),
        "threshold": _threshold(row) if instance.classifies else None,
        "utility": summary["utility"],
        "subsidy": summary["subsidy"],
        "quality_gain": summary["quality_gain"],
        **{f"{gap}_gap": tidy_gap(summary, gap) for gap in gaps_of(instance)},
        "status": row.status.value,
    }


def _threshold(result: SubsidyResult) -> str:
    """Offers that only the JSON states need their threshold as it is there."""
    printed = stated(result) if result.status == Status.EVALUATED else result
    threshold = printed.instance.fixed_threshold
    return exact(threshold) if count_digits(threshold) <= SOUND_DIGITS else "in the JSON"


def _by_group(outcomes: Mapping[str, _Row], figure: str) -> TextTable:
    """One row a group, and one column an outcome."""
    rows: dict[str, dict[str, Cell]] = {}
    for name, row in outcomes.items():
        summary = None if isinstance(row, str) else row.details["outcome"]
        for group, figures in summary["groups"].items() if summary else ():
            rows.setdefault(group, {figure: group})[name] = figures[figure]
    return rows_table(list(rows.values()), [figure, *outcomes])


def disadvantages_in_words(instance: SubsidyInstance, found: list[Disadvantage]) -> str:
    lines = []
    for group in instance.groups:
        ahead: dict[str, list[str]] = {}
        for kind, words in _KINDS.items():
            if names := [lag.relative_to for lag in found if (lag.group, lag.kind) == (group.name, kind)]:
                ahead.setdefault(listed(names, most=4), []).append(
                    f"mean {words}" if instance.by_person and kind == "cost" else words
                )
        if ahead:
            parts = [f"to {names} in {listed(kinds)}" for names, kinds in ahead.items()]
            lines.append(f"{group.name} is at a disadvantage {'; '.join(parts)}.")
    return "\n".join(lines) or "No group is at a disadvantage throughout, in attributes or in costs."
