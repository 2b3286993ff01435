"""The errors that users see, and input problems reported together, each under its key."""

from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. Holds every problem found, each starting with the key or file at fault."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class SolverError(RuntimeError):
    """The solver failed, or its answer did not survive re-scoring."""


class NotApplicable(Exception):
    """A heuristic does not apply to an instance. The message says why."""


class Problems:
    """Collects input problems, so that one run reports them all."""

    def __init__(self) -> None:
        self.found: list[str] = []

    def add(self, key: str, message: str) -> None:
        self.found.append(f"{key}: {message}")

    @contextmanager
    def under(self, key: str = "") -> Iterator[None]:
        """Record an InputError from the block, under `key` if one is given, and carry on."""
        try:
            yield
        except InputError as error:
            self.found += [f"{key}: {problem}" if key else problem for problem in error.problems]

    def raise_any(self) -> None:
        if self.found:
            raise InputError(*dict.fromkeys(self.found))


@contextmanager
def prefixed(key: str) -> Iterator[None]:
    """Pass on an InputError from the block, with its problems under `key`."""
    try:
        yield
    except InputError as error:
        raise InputError(*(f"{key}: {problem}" for problem in error.problems)) from None


def suggestion(word: str, known: list[str]) -> str:
    """The end of an error message that names the nearest known word, if one is near."""
    return "".join(f"; did you mean {match!r}?" for match in get_close_matches(word, known, n=1))
