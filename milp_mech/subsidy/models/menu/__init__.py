"""The self-contained MILP for classification: the designer picks real offers from a menu."""

from milp_mech.subsidy.models.menu.model import build, read

__all__ = ["build", "read"]
