"""Figures in the instance's own terms: its currency, totals where it counts its applicants, and its words."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal

from milp_mech.core.source import parts_of
from milp_mech.core.text import SOUND_DIGITS, Numeral, exact, rounded, show, show_bound
from milp_mech.subsidy.analysis.describe.words import percent, tidy
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.reading.attributes import is_fit

_CENT = Decimal("0.01")
_WAYS = {None: ROUND_HALF_EVEN, True: ROUND_CEILING, False: ROUND_FLOOR}


@dataclass(frozen=True)
class Units:
    """Give `upper` for a bound, which is then rounded outwards."""

    instance: SubsidyInstance

    @property
    def applicants(self) -> float | None:
        return self.instance.payoffs.applicants

    @property
    def each(self) -> str:
        """What follows `money` in a sentence."""
        return "" if self.applicants else " an applicant"

    @property
    def earnings(self) -> str:
        """The name of the utility. It is a profit only where a lender counts money, and pays for itself."""
        if self.instance.design.objective.third_party or not self.instance.payoffs.currency:
            return "net payoff"
        return "profit" if self.instance.classifies else "net payoff"

    @property
    def good_outcome(self) -> str:
        """A positive label, by the column that holds it if there is one."""
        spec = self.instance.source.spec
        curves = [parts_of(group).get("likelihood") for group in parts_of(spec.get("groups")).values()]
        for fit in filter(is_fit, [spec.get("quality"), *curves]):
            return f"{fit['fit']} = {1 if fit.get('positive') is None else fit['positive']}"
        return "a good outcome"

    def term(self, amount: float) -> str:
        """A term of an offer, with every digit."""
        return self._in_currency(exact(amount))

    def price(self, amount: float, upper: bool | None = None) -> Numeral:
        """An amount as it is, such as one person's."""
        if self.instance.payoffs.currency and 1 <= abs(amount) < 1000:
            cents = Decimal(repr(rounded(amount, SOUND_DIGITS))).quantize(_CENT, _WAYS[upper])
            return self._in_currency(f"{cents:,}".removesuffix(".00"))
        return self._in_currency(figure(amount, upper))

    def money(self, mean: float, upper: bool | None = None) -> Numeral:
        """A mean over all applicants, as their total where they are counted."""
        return self.price(mean * (self.applicants or 1), upper)

    def gain(self, mean: float, upper: bool | None = None) -> Numeral:
        return signed(self.money(mean, upper), mean)

    def effect(self, surplus: float) -> str:
        """What an offer with this surplus does, such as "adds 5 USD to profit"."""
        amount = f"{self.money(abs(surplus))}{self.each}"
        if not self.instance.classifies:
            return f"{'saves' if surplus >= 0 else 'loses'} {amount}"
        return f"adds {amount} to {self.earnings}" if surplus >= 0 else f"lowers {self.earnings} by {amount}"

    def people(self, share: float) -> Numeral:
        """A share of all applicants, as their number where they are counted."""
        return Numeral(f"{round(share * self.applicants):,}" if self.applicants else percent(tidy(share)))

    def more_people(self, before: float, after: float) -> Numeral:
        """The change between two cells of `people`."""
        if not self.applicants:
            return points(after - before)
        change = round(after * self.applicants) - round(before * self.applicants)
        return signed(f"{change:,}", change)

    def quality(self, gain: float) -> Numeral:
        """In classification it is a share of all applicants."""
        return self.people(gain) if self.instance.classifies else figure(tidy(gain))

    def gap(self, size: float | None, upper: bool | None = None) -> Numeral:
        """Between groups. In classification it is between shares."""
        if size is None:
            return Numeral("undefined")
        if not self.instance.classifies:
            return figure(size, upper)
        return Numeral(f"{show(rounded(rounded(100 * size, SOUND_DIGITS), 3, _WAYS[upper]))} points")

    def _in_currency(self, number: str) -> Numeral:
        return Numeral(f"{number} {self.instance.payoffs.currency or ''}".strip())


def figure(value: float, upper: bool | None = None) -> Numeral:
    return Numeral(show(value) if upper is None else show_bound(value, upper=upper, digits=4))


def signed(text: str, change: float) -> Numeral:
    return Numeral(f"+{text}" if change > 0 else text)


def points(change: float) -> Numeral:
    """A change in a share, in percentage points."""
    change = round(100 * change, 2)
    return signed(f"{show(change, 3)} points", change) if change else Numeral("0")
