"""From an instance as written to a checked SubsidyInstance, with all its problems reported at once."""

from milp_mech.subsidy.reading.loader import load

__all__ = ["load"]
