"""What a result claims."""

from enum import StrEnum


class Status(StrEnum):
    OPTIMAL = "optimal"  # the bound is within the gap
    GRID_OPTIMAL = "grid-optimal"  # best of the solutions in the model; only `bound` speaks of others
    TIME_LIMIT = "time-limit"
    INTERRUPTED = "interrupted"
    INFEASIBLE = "infeasible"
    EVALUATED = "evaluated"  # a heuristic's or a given solution


UNPROVED = (Status.GRID_OPTIMAL, Status.TIME_LIMIT, Status.INTERRUPTED)
