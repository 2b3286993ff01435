"""The meaning of the keys that violations, reasons and notes name."""

import re

from milp_mech.subsidy.analysis.describe.words import capitalised
from milp_mech.subsidy.game.limits import BALANCE

GAPS = {
    "dp": "approval rates",
    "eo": "approval rates among those with a good outcome",
    "quality": "gains from improving",
}
_LIMITS = {
    BALANCE: "the rule that an offer pays for itself",
    "budget": "the budget",
    "max_subsidy": "the limit on spending for each applicant",
    "max_discount": "the limit on discounts",
    "eligible": "the rule on who is eligible",
    "offers": "the rule on which groups get the same offer",
    "margin": "the margin by which people must prefer what they do",
    "terms.discount": "the allowed steps of a discount",
    "terms.floor": "the allowed floors",
    "terms.cap": "the allowed caps",
    "uncertainty": "the stated errors in the estimates",
    **{f"max_gap.{gap}": f"the limit on the gap between groups in {words}" for gap, words in GAPS.items()},
}
# The other keys are words too, or only ever open a violation.
_IN_PASSING = re.compile(rf"\b(?:design\.)?(max_gap\.(?:dp|eo|quality)|max_subsidy|max_discount|{BALANCE})\b")


def limit(key: str) -> str:
    return _LIMITS.get(key, key)


def without_keys(text: str) -> str:
    return _IN_PASSING.sub(lambda match: limit(match[1]), text)


def breach(violation: str) -> str:
    """What an offer does wrong, to follow "it"."""
    key, _, how = violation.partition(": ")
    if key == BALANCE and how.startswith("no tax"):
        # The page has the amounts elsewhere. Any errors that do the harm come after them.
        return f"does not pay for itself{how.partition(')')[2].partition(')')[2]}"
    if how.startswith("is not shown to hold"):
        return f"is not shown to keep to {limit(key)}{how.removeprefix('is not shown to hold')}"
    return f"breaks {limit(key)}: {how}"


def note(text: str) -> str:
    """A note or a reason, which may open with its key."""
    key, _, rest = text.partition(": ")
    if key in _LIMITS:
        text = f"{capitalised(limit(key))}: {rest}"
    text = without_keys(re.sub(r"^ranges\.(.+?): stops", r"The allowed range of \1 stops", text))
    return text if text.endswith(".") else f"{text}."
