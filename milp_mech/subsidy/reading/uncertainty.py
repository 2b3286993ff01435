"""`uncertainty`: by what share each estimate may be off."""

from collections.abc import Mapping, Sequence

from milp_mech.core.errors import InputError
from milp_mech.subsidy.data.uncertainty import Uncertainty
from milp_mech.subsidy.reading.context import Context
from milp_mech.subsidy.reading.schemas import UncertaintySpec
from milp_mech.subsidy.reading.values import number, vector

KEY = "uncertainty"


def read_uncertainty(actions: Sequence[str], context: Context) -> Uncertainty | None:
    if context.spec.uncertainty is None:
        return None
    spec = context.section(UncertaintySpec, context.spec.uncertainty, KEY)
    if spec.reward and not context.classifies:
        context.problems.add(f"{KEY}.reward", "does not apply to regression, whose agents have no reward")
    costs = context.attempt(_costs, spec.costs, actions) or [0.0] * len(actions)
    reward, quality = (
        context.attempt(_share, given, f"{KEY}.{name}") or 0.0
        for name, given in (("reward", spec.reward), ("quality", spec.quality))
    )
    return Uncertainty((*costs, reward, quality))


def _costs(data: object, actions: Sequence[str]) -> list[float]:
    key = f"{KEY}.costs"
    if not isinstance(data, Mapping | list | tuple):
        return [_share(data, key)] * len(actions)
    shares = vector(data, key, actions, "action", 0.0)
    return [_share(share, f"{key}.{name}") for name, share in zip(actions, shares, strict=True)]


def _share(data: object, key: str) -> float:
    share = 0.0 if data is None else number(data, key)
    if not 0 <= share < 1:
        hint = f"; for {share:g}%, write {share / 100:g}" if 1 <= share < 100 else ""
        raise InputError(f"{key}: should be a share, at least 0 and below 1, not {share:g}{hint}")
    return share
