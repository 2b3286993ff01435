"""Allowances for floating point in peer review."""

# What taking a mean of equal scores may lose, as a share of them.
AVERAGING = 1e-14
# A bend of the wellness this small, beside the values around it, is the rounding of decimal fractions.
STRAIGHT_BEND = 1e-13
# What a long sum of gains, or a ratio of bends, may lose.
GAIN_ROUNDING = 1e-11
# A bound this close below a multiple of the gains' step, in steps, rounds up to it.
STEP_SLACK = 1e-4
# HiGHS cannot tell apart numbers that differ by less than this share of the largest.
HIGHS_RESOLUTION = 1e-6
# A row may be missed by this share of its size once a MILP's solution is rounded.
ROUNDED_ROW = 1e-5
# A row of a scaled QP binds if its multiplier is above this.
BINDING_MULTIPLIER = 1e-10
# Simulated scores that differ by less than this share of their range are tied.
TIED_SCORES = 1e-7
