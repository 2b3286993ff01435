"""Mechanisms near one that fits its scenarios too closely. Nothing here bears on the bound."""

from collections.abc import Iterator

from milp_mech.core.text import rounded
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism, Offer
from milp_mech.subsidy.game.limits import broken_terms

# What the discounts, the floor and the cap are multiplied by. The last spends less.
_CHANGES = ((1, 1, 1.05), (1, 1, 1.15), (1, 0.9, 1), (1.05, 1, 1.05), (1.1, 0.95, 1.2), (0.95, 1, 0.9))
_DIGITS = 3


def cushioned(instance: SubsidyInstance, mechanism: Mechanism) -> Iterator[Mechanism]:
    """Those that the terms allow."""
    for change in _CHANGES:
        changed = tuple(_scaled(offer, *change) for offer in mechanism)
        if all(offer.floor <= offer.ceiling for offer in changed) and not any(
            broken_terms(instance, changed)
        ):
            yield changed


def _scaled(offer: Offer, discounts: float, floor: float, cap: float) -> Offer:
    return Offer(
        {name: rounded(rate * discounts, _DIGITS) for name, rate in offer.discount.items()},
        rounded(offer.floor * floor, _DIGITS),
        offer.cap and rounded(offer.cap * cap, _DIGITS),
    )
