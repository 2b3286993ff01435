"""The paper's five outcomes side by side, with the best uniform offer and the groups' disadvantages."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.errors import SolverError
from milp_mech.core.family import Appendix
from milp_mech.core.settings import Settings, Share
from milp_mech.core.status import Status
from milp_mech.core.text import SOUND_DIGITS, Block, Cell, Table, count_digits, exact
from milp_mech.subsidy import solving
from milp_mech.subsidy.analysis.describe.accounts import gaps_of, tidy_gap
from milp_mech.subsidy.analysis.describe.stating import stated
from milp_mech.subsidy.analysis.describe.words import listed
from milp_mech.subsidy.data.figures import GAP_FIGURES
from milp_mech.subsidy.data.instance import Design, SubsidyInstance
from milp_mech.subsidy.data.objectives import EFFICIENCY, FAIRNESS, UTILITY
from milp_mech.subsidy.game import outcome
from milp_mech.subsidy.game.classification.thresholds import best_threshold
from milp_mech.subsidy.game.disadvantage import Disadvantage, disadvantages
from milp_mech.subsidy.game.outcome import SubsidyResult
from milp_mech.subsidy.game.play import no_offers

# The solves beside the one that was asked for get at most this long each, and this gap.
EXTRA_SECONDS = 5.0
EXTRA_GAP = 1e-4
# The share of a comparison's time that is kept for them.
EXTRA_SHARE = 0.2

_KINDS = {"attributes": "attributes", "positives": "the attributes of its positives", "cost": "costs"}


class _Outcome(NamedTuple):
    status: str
    result: SubsidyResult | None  # None where no time was left to start, or the solver failed


@dataclass(frozen=True)
class _Words:
    """Made only when they are read, because stating a threshold plays the game."""

    instance: SubsidyInstance
    outcomes: Mapping[str, _Outcome]
    behind: list[Disadvantage]

    def __iter__(self) -> Iterator[Block]:
        yield _legend(self.instance)
        yield _totals(self.instance, self.outcomes)
        yield from _by_group(self.instance, self.outcomes)
        yield _disadvantages(self.instance, self.behind)


def appendix_share(instance: SubsidyInstance) -> float:
    return EXTRA_SHARE * (len(instance.groups) > 1)


def appendix(instance: SubsidyInstance, results: Mapping[str, SubsidyResult], settings: Settings) -> Appendix:
    if len(instance.groups) == 1:
        return Appendix({}, ())
    fixed = results[OPTIMAL].instance
    outcomes = _without_mechanism(fixed) | _with_mechanism(results[OPTIMAL], settings)
    behind = disadvantages(instance)
    data = {
        "outcomes": {
            name: own.result.to_dict() if own.result else {"status": own.status, "outcome": None}
            for name, own in outcomes.items()
        },
        "disadvantages": [own._asdict() for own in behind],
    }
    return Appendix(data, _Words(fixed, outcomes, behind))


def _without_mechanism(fixed: SubsidyInstance) -> dict[str, _Outcome]:
    free = replace(fixed, design=Design(), strategic_utility=None)
    if not fixed.classifies:
        rules = {"LS": replace(free, weights=free.quality), "CS": free}
    else:
        naive, strategic = best_threshold(free, "naive"), best_threshold(free, "strategic")
        rules = {"LS": replace(free, threshold=naive), "CS": replace(free, threshold=strategic)}
        if fixed.threshold not in (naive, strategic):
            rules["baseline"] = free
    scored = {name: outcome.score(own, no_offers(own)) for name, own in rules.items()}
    return {name: _Outcome(result.status.value, result) for name, result in scored.items()}


def _with_mechanism(best: SubsidyResult, settings: Settings) -> dict[str, _Outcome]:
    """Each designer at the optimum's rule, under the instance's limits."""
    fixed = best.instance
    asked = fixed.design
    designs = {
        "AS-dm": replace(asked, objective=UTILITY),
        "AS-eff": replace(asked, objective=EFFICIENCY),
        "AS-fair": replace(asked, objective=FAIRNESS, fairness=_fairness(fixed)),
        "uniform": replace(asked, offers="uniform"),
    }
    known, found = _Outcome(best.status.value, best), {}
    waiting = [name for name, design in designs.items() if design != asked]
    for done, name in enumerate(waiting):
        clock = Share(settings.clock, min(EXTRA_SECONDS, settings.clock.remaining / (len(waiting) - done)))
        own = Settings(max(EXTRA_GAP, settings.gap or 0.0), clock=clock)
        found[name] = _solved(replace(fixed, design=designs[name]), own)
    return {name: found.get(name, known) for name in designs}


def _solved(instance: SubsidyInstance, settings: Settings) -> _Outcome:
    if settings.clock.expired:
        return _Outcome(settings.clock.stop_status.value, None)
    try:
        result = solving.solve(instance, settings)
    except SolverError as error:  # it must not cost the user the optimum that was asked for
        return _Outcome(f"failed: {error}", None)
    return _Outcome(result.status.value, result)


def _fairness(instance: SubsidyInstance) -> Mapping[str, float]:
    return instance.design.fairness or {"dp" if instance.classifies else "quality": 1.0}


def _legend(instance: SubsidyInstance) -> str:
    if instance.classifies:
        rules = "LS and CS make no offer, at the best threshold if nobody acted and if agents act"
    else:
        rules = "LS and CS make no offer, with weights equal to quality and with the instance's"
    return (
        f"Outcomes by designer. {rules}. At the instance's rule, AS-dm has the most utility, AS-eff the most "
        f"quality gain, and AS-fair the least gap in {listed(list(_fairness(instance)))}; uniform is the "
        f"best single offer to all groups, for {instance.design.objective}. The status says whether that "
        "is proved, and the JSON has the offers."
    )


def _summary(own: _Outcome) -> dict[str, Any] | None:
    return None if own.result is None else own.result.details["outcome"]


def _totals(instance: SubsidyInstance, outcomes: Mapping[str, _Outcome]) -> Table:
    totals, gaps, rows = ("utility", "subsidy", "quality_gain"), gaps_of(instance), []
    rule = ["threshold"] * (instance.classifies)
    for name, own in outcomes.items():
        summary = _summary(own)
        figures: list[Cell] = [None] * (len(rule) + len(totals) + len(gaps))
        if summary is not None and own.result is not None:
            figures = [_threshold(own.result) for _ in rule] + [summary[total] for total in totals]
            figures += [tidy_gap(summary, gap) for gap in gaps]
        rows.append([name, *figures, own.status])
    header = ["outcome", *rule, *totals, *(f"{gap} gap" for gap in gaps), "status"]
    return Table([title.replace("_", " ") for title in header], rows)


def _threshold(result: SubsidyResult) -> str:
    """Offers that only the JSON states need their threshold as it is there."""
    threshold = (
        stated(result, False) if result.status == Status.EVALUATED else result
    ).instance.fixed_threshold
    return exact(threshold) if count_digits(threshold) <= SOUND_DIGITS else "in the JSON"


def _by_group(instance: SubsidyInstance, outcomes: Mapping[str, _Outcome]) -> list[Block]:
    """One table for each figure that has a gap, with one row a group."""
    summaries = [_summary(own) for own in outcomes.values()]
    return [
        Table(
            [GAP_FIGURES[gap].replace("_", " "), *outcomes],
            [
                [
                    group.name,
                    *(own["groups"][group.name][GAP_FIGURES[gap]] if own else None for own in summaries),
                ]
                for group in instance.groups
            ],
        )
        for gap in gaps_of(instance)
    ]


def _disadvantages(instance: SubsidyInstance, found: list[Disadvantage]) -> str:
    lines = []
    for group in instance.groups:
        ahead: dict[str, list[str]] = {}
        for kind, words in _KINDS.items():
            if names := [own.relative_to for own in found if (own.group, own.kind) == (group.name, kind)]:
                ahead.setdefault(listed(names, most=4), []).append(words)
        if ahead:
            parts = [f"to {names} in {listed(kinds)}" for names, kinds in ahead.items()]
            lines.append(f"{group.name} is at a disadvantage {'; '.join(parts)}.")
    return "\n".join(lines) or "No group is at a disadvantage throughout, in attributes or in costs."
