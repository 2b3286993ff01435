"""The kernel's data. Records are passed by pointer, which makes small functions on them free."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numba.extending import register_jitable

Record: TypeAlias = Any
Function = TypeVar("Function", bound=Callable[..., Any])

# An offer's coordinates are its discounts, its floor and its cap.
MOST_COORDINATES = 32
MOST_CUTS = 4
# A cell's grid has at most this many small boxes, and this many along one coordinate.
MOST_BOXES, MOST_PARTS = 256, 16

# An entry of a cell's list is a way's number and seven bits. One marks a density's slice that is too thick.
# Then each option has one that marks a ghost, and one that says that it is left. A ghost can beat other
# options, but the offers at which it is chosen belong to another cell.
BITS, THICK, WAY_SHIFT, ALL_OPTIONS = 3, 64, 7, 7
UNPAID, IN_FULL, CAPPED = 1, 2, 4  # at a vertex
AT_FLOOR, AT_CAP, ALONG = 1, 2, 4  # on an edge. ALONG also keeps an edge that may yet strike out an end
FAILS, UNSURE, HOLDS = -1, 0, 1  # of a condition, over a box


def compiled(function: Function) -> Function:
    return register_jitable(error_model="numpy", no_cfunc_wrapper=True)(function)


def _record(floats: str = "", integers: str = "", vectors: str = "", **others: Any) -> np.dtype[Any]:
    fields: list[Any] = [(name, "f8") for name in floats.split()]
    fields += [(name, "f8", (MOST_COORDINATES,)) for name in vectors.split()]
    fields += [(name, *kind) for name, kind in others.items()]
    return np.dtype(fields + [(name, "i8") for name in integers.split()], align=True)


# An edge runs from its `first` vertex for `length`, and has a rate of each quantity. A vertex has length 0.
# An end is -1 unless it is a way with the edge's fixed cost. `drift` is at most how far an outlay or a
# discount moves within a slice of a density, and `gross_drift` is how the outlay at its start does.
WAY = _record(
    "gross fixed gain label length gross_rate gain_rate drift gross_drift gain_drift",
    "person first last stays is_ray",
)

# `outside` is the lower of the reward and the unaided cost. The knots are a range of those of all the groups.
PERSON = _record("mass quality outside quality_tie quality_drift", "part first_way first_knot end_knot dips")

# The last four add up along a curve: its falls, the heights of its steps, and its two kinds of bend.
KNOT = _record("x y slope falls steps concave convex")

# A plane at which choices turn, its `margin` at the middle of the box, and the mass of those who share it.
VOTE = _record("key weight margin tolerance", "count person", "plane")

# `plane` has the slopes of the condition that is being tested, and a cut has its slopes and a constant.
# The last three vectors describe the grid.
# `mass`, `person`, `is_blurred` and `is_noting` are of the person who is being judged.
BOX = _record(
    floats="mass least_error",
    votes=(VOTE, (24,)),
    integers="person is_blurred actions power pays_cap advice has_fixed_discounts cut_count is_noting",
    vectors="low high middle half plane parts stride radius",
    cuts=("f8", (MOST_CUTS, MOST_COORDINATES + 1)),
)

# One entry while its person is judged. `blame` shares its doubts among the coordinates.
ENTRY = _record(
    "saved_low saved_high rate_low rate_high drift_low drift_high",
    "way bits ghosts kept uphill is_torn",
    "units rates blame",
)

# A quantity is within `error` of `middle + by_saved * (discounts - their middle) @ units + by_level * (the
# floor or cap - its middle)`, and is also between `low` and `high`.
FORM = _record("middle by_saved by_level error low high")

# A `sure` option can be had throughout the box, or else its `fallback` can. `level` is a coordinate.
OPTION = _record(
    "saved_radius blur paid_rate paid_bend from_floor from_cap to_cap least_saving most_saving",
    "entry bit live is_ghost sure fallback tried level stays is_edge is_mix",
    "units",
    lines=("f8", (3, 2)),
    **dict.fromkeys(("cost", "paid", "gain", "label", "worth", "extent"), (FORM,)),
)

# What an option of one person adds to one sum: outright, and for each unit of its label.
OWN_RATES = _record("outright of_label")

# One sum of one group in one cell. Given: what each unit of payment, take-up and cost adds; its `price`; a
# `weight` for its error besides; and the error for each unit of mass with which a person may be settled.
# Found: the forms of those who are `settled`, and of others with one option; the range of the rest, and their
# `best` at the prices.
SUM_FORM = _record("middle error", vectors="slopes")
SUM = _record(
    "of_paid of_take_up of_cost price weight allowance low high best",
    settled=(SUM_FORM,),
    decided=(SUM_FORM,),
)

# Of a cell: the fields of `PeopleCells` with these names, the mass of those who have no form, and the
# copy that is `least` at its best.
FOUND = _record(
    "top mass doubtful heaviest thickness",
    "is_empty code least",
    vectors="best",
    layers=("f8", (MOST_COORDINATES, MOST_PARTS)),
)

_ON_GRID = ("f8", (MOST_BOXES,))
ROW = _record(cost=_ON_GRID, worth=_ON_GRID)
GRID = _record(
    "",
    "size",
    offset=("f8", (MOST_COORDINATES, MOST_BOXES)),
    saved=_ON_GRID,
    saving=_ON_GRID,
    rival=_ON_GRID,
)

# A cell is worth the least of one or more copies, each of which adds up some parts. `tilt` and `base` are the
# priced form of those who were settled before, and `blame` is for the error of the others.
COPY = _record("base doubt", vectors="tilt blame", total=_ON_GRID)
