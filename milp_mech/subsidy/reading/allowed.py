"""`design.terms`: what an offer may say."""

import math
from collections.abc import Mapping, Sequence

from milp_mech.core.errors import InputError, Problems, suggestion
from milp_mech.core.schema import plain
from milp_mech.core.tolerances import TIE
from milp_mech.subsidy.data.instance import AllowedTerms, Steps
from milp_mech.subsidy.reading.context import Context, parse_shallow
from milp_mech.subsidy.reading.schemas import DiscountSpec, StepsSpec, TermsSpec
from milp_mech.subsidy.reading.values import number

KEY = "design.terms"


def read_terms(data: object, improvements: Sequence[str], context: Context) -> AllowedTerms:
    spec = context.section(TermsSpec, data, KEY)
    terms = AllowedTerms(
        context.attempt(_discount_steps, spec.discount, improvements) or {},
        context.attempt(_steps, spec.floor, "floor") or Steps(),
        context.attempt(_steps, spec.cap, "cap") or Steps(),
        spec.over_cap == "cap",
    )
    if terms.floor.least > terms.cap.most:
        context.problems.add(
            f"{KEY}.floor", f"is {terms.floor.least:g}, but no cap may be above {terms.cap.most:g}"
        )
    if terms != AllowedTerms():
        context.depart(KEY, "terms")
    return terms


def _discount_steps(data: object, improvements: Sequence[str]) -> dict[str, float]:
    key = f"{KEY}.discount"
    if not isinstance(data, Mapping):
        raise InputError(f"{key}: should be a table, such as {{ step = 5 }} or {{ ACTION = {{ step = 5 }} }}")
    if set(data) == {"step"} and isinstance(data["step"], Mapping):
        data = {name: {"step": step} for name, step in data["step"].items()}
    elif "step" in data and not isinstance(data["step"], Mapping):
        return dict.fromkeys(improvements, parse_shallow(DiscountSpec, data, key).step)
    problems, steps = Problems(), {}
    for name, stated in data.items():
        with problems.under():
            if name not in improvements:
                hint = suggestion(str(name), [*improvements, "step"])
                raise InputError(f"{key}.{name}: is not an improvement action{hint}")
            if not isinstance(stated, Mapping):
                raise InputError(f"{key}.{name}: should be a table, such as {{ step = 5 }}")
            steps[name] = parse_shallow(DiscountSpec, stated, f"{key}.{name}").step
    problems.raise_any()
    return steps


def _steps(data: object, name: str) -> Steps:
    key, is_cap = f"{KEY}.{name}", name == "cap"
    if plain(data) is False:
        return Steps(0.0, math.inf, math.inf) if is_cap else Steps(0.0, 0.0, 0.0)
    if isinstance(data, str | bool):
        raise InputError(f"{key}: should be false, a number, or a table of step and max, not {data!r:.60}")
    if isinstance(data, Mapping):
        spec = parse_shallow(StepsSpec, data, key)
        step, most = spec.step or 0.0, spec.max or math.inf
        if most * (1 + TIE) < step:
            raise InputError(f"{key}.max: is {most:g}, which is less than one step of {step:g}")
        if step and spec.max:
            most = math.floor(most / step * (1 + TIE)) * step
        return Steps(step, step if is_cap else 0.0, most)
    value = number(data, key)
    if value < 0 or (is_cap and not value):
        least = "greater than 0" if is_cap else "at least 0"
        raise InputError(f"{key}: should be {least}, or false for no {name}, not {value:g}")
    return Steps(0.0, value, value)
