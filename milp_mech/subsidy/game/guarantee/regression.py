"""Bounds on a group's figures in a box of factors, in regression."""

from collections.abc import Callable

from milp_mech.core.errors import InputError
from milp_mech.subsidy.game.guarantee.enclosure import Enclosure
from milp_mech.subsidy.game.play import Play


def enclosing(play: Play) -> tuple[Callable[[int, tuple[str, ...], float], Enclosure], bool]:
    raise InputError("uncertainty: regression does not take it")
