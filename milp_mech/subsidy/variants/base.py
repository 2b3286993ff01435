"""Problems that change one part of the subsidy game, and keep its instance and its accounts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

from milp_mech.core.errors import InputError, Problems, suggestion
from milp_mech.core.instance import Instance
from milp_mech.core.scored import Scored
from milp_mech.core.settings import Status
from milp_mech.core.source import Source
from milp_mech.core.text import SOUND_DIGITS, Block, exact, rounded
from milp_mech.core.types import DataFrame, Floats, data_frame
from milp_mech.subsidy import reading
from milp_mech.subsidy.analysis.describe import accounts, no_offer
from milp_mech.subsidy.data.instance import Design, SubsidyInstance
from milp_mech.subsidy.game.outcome import SubsidyDetails, SubsidyResult

Other = TypeVar("Other", bound=Instance)
Details = TypeVar("Details", bound=SubsidyDetails)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Variant(Instance):
    base: SubsidyInstance  # its threshold is a number


VariantResult = Scored[Variant, SubsidyDetails]


def load_base(
    source: Source, problem: str, spec: Mapping[str, object], design_keys: Sequence[str], problems: Problems
) -> SubsidyInstance:
    """Read `spec` as an ordinary `problem`, and record the parts of it that the variant cannot honour."""
    base = reading.load(replace(source, spec={"ranges": "none", **spec, "problem": problem}))
    name, refused = source.spec["problem"], [*base.departures, *["uncertainty"] * bool(base.uncertainty)]
    for key in (field.name for field in fields(Design) if field.name not in design_keys):
        if getattr(base.design, key) != getattr(Design(), key) and key in source.spec["design"]:
            refused.append(f"design.{key}")
    if base.by_person and not refused:  # a table of ranges left the default ones in force
        refused.append("ranges")
    for key in dict.fromkeys(refused):
        problems.add(key, f"does not apply to the problem {name!r}; remove it")
    if base.weight_rule is not None:
        problems.add("rule.weights", f"must be a vector in the problem {name!r}")
    elif base.threshold == "optimal":
        problems.add("rule.threshold", f"must be a number, 'naive' or 'strategic' in the problem {name!r}")
    return base


def shared_fields(source: Source, base: SubsidyInstance) -> dict[str, Any]:
    if "rule" in source.spec:  # it holds numbers in place of a model
        source = replace(source, spec={**source.spec, "rule": base.source.spec["rule"]})
    return {"problem": source.problem, "source": source, "tables": base.tables, "notes": base.notes}


def offers_in(instance: Variant, solution: object) -> list[tuple[str, object]]:
    """Each group's key and offer, from a result or from a table of offers by group name."""
    offers = solution.get("mechanism", solution) if isinstance(solution, Mapping) else None
    if not isinstance(offers, Mapping):
        raise InputError("mechanism: give a result that holds one, or a table of offers keyed by group name")
    names = [group.name for group in instance.base.groups]
    problems = Problems()
    for name in sorted(map(str, offers.keys() - names)):
        problems.add(f"mechanism.{name}", f"the instance has no such group{suggestion(name, names)}")
    problems.raise_any()
    return [(f"mechanism.{name}", offers.get(name) or {}) for name in names]


def by_action(actions: Sequence[str], units: Floats) -> dict[str, float]:
    return {name: amount for name, amount in zip(actions, units.tolist(), strict=True) if amount}


def restated(result: Scored[Any, Any], instance: Other, details: Details) -> Scored[Other, Details]:
    """The same objective and claims, as a result of another family."""
    return replace(result, instance=instance, details=details)


def on_base(result: VariantResult) -> SubsidyResult:
    return restated(result, result.instance.base, result.details)


def group_figures(result: VariantResult) -> dict[str, dict[str, Any]]:
    """Under the mechanism, if there is one."""
    return (result.details["outcome"] or result.details["baseline"])["groups"]


def printed_figures(result: Scored[Any, Any]) -> str:
    return accounts.printed_figures(on_base(result))


def describe_with(result: VariantResult, offers: Sequence[Block], otherwise: str, means: str) -> list[Block]:
    """The rule and the accounts, around the words for the offers; or `otherwise`, if no `means` is used."""
    plain, rule = on_base(result), ""
    if (threshold := result.details["rule"].get("threshold")) is not None:
        rule = f"Accept scores of {exact(rounded(threshold, SOUND_DIGITS))} or more. "
    if result.details["mechanism"] is None:
        return [rule + accounts.without_mechanism(plain), *accounts.by_group(plain, "baseline")]
    why = "" if result.status == Status.EVALUATED else f": {no_offer.verdict(plain, means)}"
    verdict = accounts.gains(plain) if offers else f"{otherwise}{why}. {accounts.without_offers(plain)}"
    assumed = "The model assumes that actions are divisible and unlimited, and that quality is causal."
    return [rule + verdict, *offers, *accounts.by_group(plain, "outcome"), assumed]


def headline(result: VariantResult) -> dict[str, float | None]:
    return accounts.headline(on_base(result))


def tabulate(result: VariantResult) -> DataFrame:
    """One row a group, with its figures."""
    groups = group_figures(result)
    table = data_frame(list(groups.values()), index=list(groups))
    return table.dropna(axis=1, how="all").rename_axis("group")
