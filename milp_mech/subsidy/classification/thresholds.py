"""The thresholds that need no mechanism."""

from dataclasses import replace

from milp_mech.subsidy.instance import SubsidyInstance


def with_threshold(instance: SubsidyInstance, chosen: float | None = None) -> SubsidyInstance:
    """The instance with a number for its threshold: `chosen`, or else the best without a mechanism."""
    if not isinstance(instance.threshold, str):
        return instance
    assert chosen is not None
    return replace(instance, threshold=chosen)
