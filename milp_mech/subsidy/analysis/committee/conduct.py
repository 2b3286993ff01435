"""What people are advised to do, and what they do."""

from functools import partial
from typing import NamedTuple

from milp_mech.core.memo import Section
from milp_mech.core.text import Aside, Block, Cell, Numeral, TextTable
from milp_mech.subsidy.analysis.describe import offers_in_words
from milp_mech.subsidy.analysis.describe.accounts import makes_offer
from milp_mech.subsidy.analysis.describe.units import Units
from milp_mech.subsidy.analysis.describe.words import capitalised
from milp_mech.subsidy.analysis.plots import draw_responses
from milp_mech.subsidy.game.outcome import SubsidyResult

_HEADINGS = {"agents": "share of the group", "largest": "largest payment"}
_PAYMENTS = ("mean payment", "largest")


class Responses(NamedTuple):
    blocks: list[Block]
    beyond_data: list[str]  # where they end outside the range of quality that the data have


def responses(result: SubsidyResult) -> Responses:
    return Responses(*offers_in_words(result)) if makes_offer(result) else Responses([], [])


def section(result: SubsidyResult, found: Responses) -> Section | None:
    if result.details["mechanism"] is None:
        return None
    units = Units(result.instance)
    blocks = [_in_units(block, units) if isinstance(block, TextTable) else block for block in found.blocks]
    meaning = (
        "To improve is to raise one's score and one's true quality. To game is to raise the score alone."
    )
    return Section("What people do", [*blocks, Aside(meaning)], partial(draw_responses, result))


def _in_units(table: TextTable, units: Units) -> TextTable:
    def cell(title: str, value: Cell) -> Cell:
        if title in _PAYMENTS and isinstance(value, float):
            return units.price(value)
        return Numeral(value) if title in ("agents", "share") else value

    header = [capitalised(_HEADINGS.get(title, title)) for title in table.header]
    return TextTable(header, [list(map(cell, table.header, row)) for row in table.rows])
