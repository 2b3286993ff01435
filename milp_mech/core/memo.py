"""A report for those who decide: a recommendation, and then the grounds for it in order of weight."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from milp_mech.core.text import Block
from milp_mech.core.types import Figure


class Tone(StrEnum):
    """Each is a class in the stylesheet."""

    GO = "go"
    NEUTRAL = "neutral"
    CAUTION = "caution"
    STOP = "stop"


@dataclass(frozen=True)
class Recommendation:
    tone: Tone
    label: str  # a few words that say what the tone does, for a page without colour
    sentence: str
    details: Sequence[str] = ()
    warnings: Sequence[str] = ()

    def warned(self, *warnings: str) -> Self:
        """A recommendation with a warning never looks like a plain yes."""
        tone = Tone.CAUTION if warnings and self.tone != Tone.STOP else self.tone
        return replace(self, tone=tone, warnings=(*self.warnings, *warnings))


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: Sequence[Block]
    draw: Callable[[Figure], None] | None = None  # a picture, below the blocks


@dataclass(frozen=True)
class Memo:
    title: str
    recommendation: Recommendation
    sections: Sequence[Section]
    method: Section  # always the last

    def adding(self, *sections: Section) -> Self:
        return replace(self, sections=(*self.sections, *sections))
