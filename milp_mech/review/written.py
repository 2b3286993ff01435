"""A ranking as an owner writes it: "12 > 7 = 3"."""

import re
from collections import Counter
from collections.abc import Collection

from milp_mech.core.errors import InputError
from milp_mech.review.names import Roll, paper_key
from milp_mech.tables.notation import MISSING

HOW = "list the papers from the best to the worst, with > between them, or = between equal ones"
_BETTER, _EQUAL = ">\uff1e", "=\uff1d"
_SIGNS = _BETTER + _EQUAL


class Notation:
    """Reads rankings of known papers, whose names may themselves hold a sign."""

    def __init__(self, papers: Collection[str]) -> None:
        self._papers, self._spell = papers, Roll(papers, paper_key)
        signed = sorted((name for name in papers if not set(_SIGNS).isdisjoint(name)), key=len, reverse=True)
        name = "|".join([*(f"'*{re.escape(name)}" for name in signed), f"[^{_SIGNS}]*"])
        self._step = re.compile(rf"\s*({name})\s*([{_SIGNS}]|\Z)")

    def ranks(self, text: str) -> dict[str, float]:
        """Each paper's rank, from 1. An answer such as "n/a" ranks none."""
        if text.lower() in MISSING and text not in self._papers:
            return {}
        ranked, rank = [], 1.0
        for name, sign in self._step.findall(text):
            ranked.append((self._paper(name.strip(), text), rank))
            if not sign:
                break
            rank += sign in _BETTER
        for paper, count in Counter(paper for paper, _ in ranked).items():
            if count > 1:
                raise InputError(f"{text!r:.60} lists the paper {paper!r} {count} times; keep one")
        return dict(ranked)

    def _paper(self, name: str, text: str) -> str:
        for spelt in map(self._spell, (name, name.removeprefix("#"))):
            if spelt in self._papers:
                return spelt
        cause = f"the paper {name!r:.60} is not in the blocks or the scores" if name else "a paper is missing"
        raise InputError(f"in {text!r:.60}, {cause}; {HOW}, as in 12 > 7 = 3")
