"""The errors that users see."""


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
