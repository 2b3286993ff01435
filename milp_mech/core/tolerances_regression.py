"""Allowances for floating point in spatial branch and bound, the regression game and choosing weights."""

# HiGHS's tolerances on a relaxation: an LP or QP, and a MILP or an LP with penalties.
LP_FEASIBILITY, LOOSE_FEASIBILITY = 1e-9, 1e-8
# What HiGHS adds to the diagonal of a QP.
QP_REGULARISATION = 1e-10
# One sum may be wrong by this share of the size of its terms.
SUM_ROUNDING = 1e-13
# A cut or a range is violated only if it is missed by more than this share of its size.
LEAST_VIOLATION = 1e-11
# A range that is deduced from a bound is widened by this share, or an integer's by this much.
RANGE_PADDING = 1e-6
# An integer variable further than this from a whole number is branched on.
FRACTIONAL = 1e-9
# A product that is missed by less than this share of its size is not branched on.
EXACT_PRODUCT = 1e-14
# Nor is a factor with less than this share of its first range, or a range of thresholds in standard units.
NARROWEST_FACTOR, NARROWEST_THRESHOLDS = 1e-9, 1e-7
# A projected solution misses no row by more than this share of its terms, which is well inside TIE.
PROJECTED = 2e-12
# Newton's method on one variable has converged at a step of this share of it.
LAST_STEP = 1e-15
# Under squared costs, tied responses whose costs differ by less than this share are on one peak of payoff.
ONE_PEAK = 1e-3
# Stands in for a divisor of 0 where the quotient is multiplied again.
ROOT_OF_TINY = 1e-150
