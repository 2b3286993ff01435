"""Results that come back as input, from this release or an earlier one."""

from collections.abc import Mapping
from typing import Any

from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.errors import InputError
from milp_mech.core.scored import FORMAT


def result_in(document: Mapping[str, Any], problem: str) -> Mapping[str, Any]:
    """A result's JSON, or the optimum in a comparison's. A bare solution passes as it is."""
    # Offers are keyed by the names of groups, and a group may be called `format` or `problem`.
    if isinstance(document.get("format", {}), int | float | str | list | None):
        _check_format(document["format"])
        if "methods" in document:
            document = _optimum_in(document["methods"])
    if isinstance(stated := document.get("problem"), str) and stated != problem:
        raise InputError(f"problem: the result is for {stated:.60}, not {problem}")
    return document


def _check_format(number: Any) -> None:
    if type(number) is not int or number < 1:
        raise InputError(f"format: should be a whole number from 1, not {number!r:.60}")
    if number > FORMAT:
        raise InputError(f"format: {number} is newer than this release reads; upgrade milp-mech")


def _optimum_in(methods: Any) -> Mapping[str, Any]:
    if not isinstance(methods, Mapping) or not isinstance(methods.get(OPTIMAL), Mapping):
        raise InputError(f"methods: should hold a result under {OPTIMAL!r}, as a comparison does")
    return methods[OPTIMAL]
