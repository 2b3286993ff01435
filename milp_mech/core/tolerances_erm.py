"""Allowances for floating point in strategic risk minimisation and in studies."""

# Scores that differ by under this share of their terms and of a typical score's are equal, like 0.1 + 0.2
# and 0.3.
SCORE_NOISE = 2.0**-46
# Where a score's terms are all 0: how far a mover passes the boundary, and how far a bound pads the score.
LEAST_OVERSHOOT, LEAST_PADDING = 1e-200, 1e-150
# The weights on a free feature that are tried in place of none, as shares of the largest.
FREE_NUDGES = (1e-3, 1e-6, 1e-9, 1e-11)
# A side of a box of directions this short cannot be split in double precision.
SHORTEST_SIDE = 2.0**-50
# What a MILP's rows and its bound on a count may be off by.
COUNT_SLACK = 1e-6
# Tighter than HiGHS's default for integers, so that M times it stays far below a model's margin.
BIG_M_INTEGRALITY = 1e-7
# The paper's curves are equal where they differ by less, which is what the proofs resolve.
SAME_CURVE = 2e-5
