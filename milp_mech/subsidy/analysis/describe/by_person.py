"""Who takes an offer that is played by person, and what they do, against what they would do with none."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from milp_mech.core.text import Cell, TextTable, show
from milp_mech.core.tolerances import LEAST_SHOWN, TIE
from milp_mech.core.types import Flags, Floats, Indices
from milp_mech.subsidy.analysis.describe.takers import Conduct, Takers
from milp_mech.subsidy.analysis.describe.words import amounts, headcount, how_many, listed, percent
from milp_mech.subsidy.data.instance import Group, SubsidyInstance
from milp_mech.subsidy.data.offers import Offer
from milp_mech.subsidy.game.outcome import SubsidyResult
from milp_mech.subsidy.game.people.scoring import game_of

# Indexed by `_deeds`.
DEEDS = ("stay rejected", "game", "improve", "game and improve")
# A report gives no mean over fewer rows than this.
FEWEST_SHOWN = 5
_MOST_ACTIONS = 3
# An action that a smaller share of a row buys is only named, since its mean is nobody's purchase.
_FEW = 0.05


class Actors(NamedTuple):
    """Those of one group who act. A person is listed once for each thing that they may hear."""

    mass: Floats  # within the group
    source: Indices
    score: Floats  # before acting
    quality: Floats  # after acting
    units: Floats  # by action
    paid: Floats
    deed: Indices  # for those who are paid, what they would do with no offer; for the rest, what they do

    def take(self, chosen: Flags) -> "Actors":
        return Actors._make(part[..., chosen] for part in self)

    @staticmethod
    def joined(several: Sequence["Actors"]) -> "Actors":
        return Actors(*(np.concatenate(parts, axis=-1) for parts in zip(*several, strict=True)))


def actors(instance: SubsidyInstance, group: Group, offer: Offer) -> Actors:
    game, parts = game_of(instance, group), []
    for share, people, (person, units, _, paid, gain) in game.conduct(offer):
        deed, takers = _deeds(instance, units), np.flatnonzero(paid > 0)
        before = game.respond(people.take(person[takers]), Offer())
        deed[takers] = 0
        deed[takers[before.person]] = _deeds(instance, before.units)
        start = share * people.mass[person], people.source[person], people.score[person]
        parts.append(Actors(*start, people.quality[person] + gain, units, paid, deed))
    return Actors.joined(parts)


def _deeds(instance: SubsidyInstance, units: Floats) -> Indices:
    bought = units > TIE * units.max(axis=0, initial=0)
    return bought[~instance.improves].any(axis=0) + 2 * bought[instance.improves].any(axis=0)


def who_does_what(instance: SubsidyInstance, group: Group, offer: Offer) -> list[Takers]:
    everyone, found = actors(instance, group, offer), []
    for paid in (True, False):
        for deed, words in enumerate(DEEDS):
            some = everyone.take(((everyone.paid > 0) == paid) & (everyone.deed == deed))
            if some.mass.sum() > LEAST_SHOWN:
                label = f"paid; with no offer they {words}" if paid else f"{words}, unpaid"
                ends = np.column_stack([some.score, some.score])
                found.append(Takers(label, paid, ends, some.mass, some.quality, np.nan * some.mass))
    return found


def conduct(result: SubsidyResult, groups: Sequence[Group], offer: Offer) -> tuple[Conduct, Floats]:
    """For groups with the same offer. Also the qualities at which responses end."""
    instance, parts, rows_before = result.instance, [], 0
    for group in groups:
        own = actors(instance, group, offer)
        parts.append(own._replace(mass=group.share * own.mass, source=rows_before + own.source))
        rows_before += own.source.max(initial=0) + 1
    everyone = Actors.joined(parts)
    takers, unpaid = everyone.take(everyone.paid > 0), everyone.mass[everyone.paid == 0].sum()
    taking = takers.mass.sum()
    taken = f"It is taken by {how_many(instance, taking)}" if taking else "Nobody takes it"
    rest = f", and {how_many(instance, unpaid)} will act unpaid" if unpaid > LEAST_SHOWN else ""
    private = not result.shows_people and any(group.points is not None for group in groups)
    table = _table(instance, takers, private) if taking else None
    return Conduct([f"{taken}{rest}."], table), everyone.quality


def _table(instance: SubsidyInstance, takers: Actors, private: bool) -> TextTable:
    """Where it is `private`, no cell gives one person's purchase or payment."""
    people, rows = headcount(instance), []
    for deed in np.unique(takers.deed):
        some = takers.take(takers.deed == deed)
        mass = float(some.mass.sum())
        row: dict[str, Cell] = {"with no offer they": DEEDS[deed]}
        row |= {"people": max(round(mass * people), 1)} if people else {"share": percent(mass)}
        hidden = private and len(np.unique(some.source)) < FEWEST_SHOWN
        row["with it they buy, on average"] = "too few to show" if hidden else _bought(instance, some)
        row["mean payment"] = None if hidden else float(some.paid @ some.mass) / mass
        rows.append(row if private else row | {"largest": some.paid.max()})
    return TextTable(list(rows[0]), [list(row.values()) for row in rows])


def _bought(instance: SubsidyInstance, some: Actors) -> str:
    mean = some.units @ some.mass / some.mass.sum()
    buyers = (some.units > TIE * some.units.max(axis=0)) @ some.mass / some.mass.sum()
    is_common, names = buyers >= min(_FEW, buyers.max()), instance.action_names
    units = {names[j]: mean[j] for j in np.argsort(-mean) if is_common[j]}
    common = amounts(units, _MOST_ACTIONS, lambda amount: show(amount, 2))
    rare = [names[j] for j in np.flatnonzero(~is_common & (buyers > 0))]
    return f"{common} (rarely {listed(rare, 2)})" if rare else common
