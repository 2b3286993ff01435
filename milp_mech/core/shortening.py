"""The terms of a solution as the text states them: with the fewest digits that the game scores the same.

Optimal terms leave agents indifferent or limits tight, so plain rounding can lose the whole gain.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import Any, Generic, TypeVar

from milp_mech.core.errors import InputError
from milp_mech.core.scored import AnyScored
from milp_mech.core.settings import Status
from milp_mech.core.source import leaves
from milp_mech.core.text import SOUND_DIGITS, count_digits, rounded

# The work for one stage, in plays of a small game: about half a second. A clock would make the text vary.
EFFORT = 300.0
# The digits that are kept of a solution that was given to be scored.
_GIVEN_DIGITS = 4

ScoredT = TypeVar("ScoredT", bound=AnyScored)
Roundings = dict[float, float]


@dataclass(frozen=True)
class Shortener(Generic[ScoredT]):
    """`figures` gives what the text prints of a result. Where it is `cautious`, only noise is rounded off."""

    figures: Callable[[ScoredT], Hashable]
    cautious: bool

    def shorten(self, result: ScoredT, terms: Any, score: Callable[[Any], ScoredT], trials: float) -> ScoredT:
        """The result under the shortest `terms`, which are JSON, that `trials` calls of `score` find."""
        given, best = result.status == Status.EVALUATED, result

        def accepts(shorter: Any) -> bool:
            nonlocal best
            same = self.rescored(result, lambda: score(shorter))
            best = same or best
            return same is not None

        fewest = SOUND_DIGITS if self.cautious else _GIVEN_DIGITS * given
        shortest(terms, accepts, trials, fewest=fewest, kept=SOUND_DIGITS * given)
        return best

    def rescored(self, result: ScoredT, score: Callable[[], ScoredT]) -> ScoredT | None:
        """`result` with the solution that `score` plays, or None if a figure or a claim would change."""
        try:
            scored = score()
        except InputError:
            return None
        # The user's own objective is not the game's.
        objective = result.objective if result.extended else scored.objective
        details = {**result.details, **scored.details}
        other = replace(result, instance=scored.instance, objective=objective, details=details)
        proved = result.status != Status.OPTIMAL or (other.gap or 0) <= max(result.tolerance, result.gap or 0)
        same = scored.violations == result.violations and self.figures(other) == self.figures(result)
        return other if proved and same else None


def shortest(
    terms: Any, accepts: Callable[[Any], bool], trials: float, *, fewest: int = 0, kept: int = 0
) -> Any:
    """The last terms that `accepts` took. Numbers keep `fewest` digits, and those of `kept` digits stay.

    All are rounded together, and then each by itself. Equal numbers stay equal, as a floor and its cap must.
    """
    floats = dict.fromkeys(leaf for leaf in leaves(terms) if isinstance(leaf, float))
    numbers = [number for number in floats if count_digits(number) > kept]
    current = {number: number for number in numbers}

    def adopts(change: Roundings) -> bool:
        nonlocal trials
        if change.items() <= current.items():
            return True
        trials -= 1
        if trials < 0 or not accepts(_replaced(terms, current | change)):
            return False
        current.update(change)
        return True

    for together in [numbers, *([number] for number in numbers)] if numbers else ():
        low, high = fewest, max(count_digits(current[number]) for number in together)
        while low < high:
            digits = (low + high - 1) // 2
            if any(map(adopts, _roundings(together, digits))):
                high = digits
            else:
                low = digits + 1
    return _replaced(terms, current)


def _roundings(numbers: Sequence[float], digits: int) -> Iterator[Roundings]:
    """To the nearest, and a single number also the other way, since a tie often has one safe side."""
    yield {number: rounded(number, digits) for number in numbers}
    if len(numbers) == 1 and digits:
        number = numbers[0]
        away = ROUND_FLOOR if rounded(number, digits) > number else ROUND_CEILING
        yield {number: rounded(number, digits, away)}


def _replaced(terms: Any, roundings: Roundings) -> Any:
    if isinstance(terms, Mapping):
        return {key: _replaced(part, roundings) for key, part in terms.items()}
    if isinstance(terms, list):
        return [_replaced(part, roundings) for part in terms]
    return roundings.get(terms, terms) if isinstance(terms, float) else terms
