"""Counts and lists in messages, which stay short however long the table is."""

from collections.abc import Sequence

from milp_mech.core.errors import InputError
from milp_mech.core.privacy import Personal

SHOWN = 5
SHOWN_PROBLEMS = 20


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[str], separator: str = ", ") -> str:
    shown = separator.join(names[:SHOWN])
    return f"{shown} and {len(names) - SHOWN:,} more" if len(names) > SHOWN else shown


def note(what: str, cases: Sequence[str]) -> tuple[str, ...]:
    """One note on how some cases were handled, or none if there are no cases."""
    summary = f"{what} ({len(cases):,})"
    return (Personal(f"{summary}: {listed(cases, '; ')}", summary),) if cases else ()


def noted(notes: Sequence[str]) -> list[str]:
    """The paragraph that holds `notes`, if there are any."""
    return ["\n".join(f"Note: {text}" for text in notes)] if notes else []


def more(count: int, noun: str, file: str) -> list[str]:
    """The line under a table that was cut short by `count` rows."""
    return [f"and {counted(count, f'more {noun}')}; --output {file} saves them all."] if count > 0 else []


def refuse(problems: Sequence[str]) -> None:
    """Raise an InputError if there is any problem."""
    if (rest := len(problems) - SHOWN_PROBLEMS) > 0:
        raise InputError(*problems[:SHOWN_PROBLEMS], f"and {counted(rest, 'more problem')}")
    if problems:
        raise InputError(*problems)
