"""Every allowance for floating point, by name. Unless it says otherwise, each is a share of some scale."""

# Arithmetic

# What is lost by one operation, by a few, by a sum, by a formula, and by a long computation.
LAST_DIGIT, LAST_DIGITS, SUM_ROUNDING, ROUNDING, LONG_ROUNDING = 1e-15, 1e-14, 1e-13, 1e-12, 1e-11
# Values that differ by less are not told apart, and an iteration that moves by less has ended.
INDISTINCT = 1e-10
# A range that must hold a value, or must not, has its end moved by this.
PADDING = 1e-6
# These stand in for a divisor of 0: where the quotient is kept, multiplied once more, or squared.
TINY, ROOT_OF_TINY, TINY_ROOT = 1e-300, 1e-150, 1e-100
# Stands in for infinity where it may be multiplied by 0.
HUGE = 1e30
# Squares and sums of larger numbers may overflow.
OVERFLOW = 1e100

# The games, and what is claimed of them

# Payoffs, scores or limits that differ by less are tied.
TIE = 1e-9
# A step this long is clear of ties. A smaller share of agents is what rounding leaves between two cutoffs.
CLEAR_OF_TIES = 1e-7
# A solution may pass its bound by this through rounding alone.
PAST_THE_BOUND = 1e-7
# A user's rows may be missed by this when they are checked again on the re-scored figures.
ADDED_ROW = 1e-8
# A solver's figure is the game's, and a result's rule is the instance's, if they differ by less.
SAME_FIGURE, SAME_RULE = 1e-5, 1e-7
# Under squared costs in regression, tied responses whose costs differ by less are on one peak of payoff.
ONE_PEAK = 1e-3
# Distributions that differ by at most this share of a group are alike.
SAME_DISTRIBUTION = 1e-3
# Terms that are rounded for print leave shares of agents up to this, which are not worth a row or a colour.
LEAST_SHOWN = 1e-5
# The paper's curves are equal where they differ by less, which is what the proofs resolve.
SAME_CURVE = 2e-5

# HiGHS and its models

# Its feasibility tolerances: where prices rest on an LP, in relaxations, and in MILPs or with penalties.
LP_TIGHT, LP_FEASIBILITY, LOOSE_FEASIBILITY = 1e-10, 1e-9, 1e-8
# What it adds to the diagonal of a QP.
QP_REGULARISATION = 1e-10
# It cannot tell apart numbers that differ by less than this share of the largest.
HIGHS_RESOLUTION = 1e-6
# A row may be missed by this once a MILP's solution is rounded.
ROUNDED_ROW = 1e-5
# A bound this close below a multiple of the objective's step, in steps, rounds up to it.
STEP_SLACK = 1e-4
# A strict inequality in the `agents` model holds by this: far above HiGHS's tolerance and the game's.
STRICT_ROW = 1e-6
# Sampled envy below this share of the reward is left to the game to judge.
DOUBTFUL_ENVY = 1e-5

# Branching

# A column with less weight is not in a mixture, and figures that differ by less are not branched on.
UNMIXED = 1e-9
# Nor is an integer variable this near a whole number, or a factor with this share of its first range.
FRACTIONAL, NARROWEST_FACTOR = 1e-9, 1e-9
# A projected solution misses no row by more, which is well inside TIE.
PROJECTED = 2e-12
# Sets of actions that are best over a smaller angle of prices change a Euclidean cost by about its square.
FINEST_ANGLE = 1e-7

# The bound by cutoffs

# A cell's condition may be missed by this much, which is far below TIE.
CELL_ROUNDING = 2e-13
# In the simplex method, a scaled row that is missed by less counts as met.
ROW_VIOLATION = 1e-9
# The least coefficients by which the simplex method, and bound tightening, will divide.
LEAST_PIVOT, LEAST_COEFFICIENT = 1e-11, 1e-6
# Added to dual weights, so that among weights of 0 the largest pivot wins.
PIVOT_BIAS = 1e-30
# A support point of advice may miss a cut by the first. Those whose worth or angle is within the second tie.
OFF_SUPPORT, SAME_SUPPORT = 1e-5, 1e-7
# A cell's edge can belong to its neighbour, so points are tried this far inside it, in turn.
CLEARANCES = (0.0, 3e-8, 2e-7, 2e-6)
# Corrections aim this far inside the budget, so that rounding cannot break it.
BUDGET_RESERVE = 3e-10
# Newton's method reads slopes off this share of a box.
NEWTON_BOX = 1e-4

# Reading and fitting

# The least mass that the discretizer resolves, and so the least tolerance that an instance may ask for.
LEAST_MASS = 1e-10
# Attributes are collinear below this eigenvalue of their correlations, and involved above this loading.
DEPENDENT, LEAST_LOADING = 1e-10, 1e-4
# A matrix with a unit diagonal is positive definite if its least eigenvalue reaches this.
LEAST_EIGENVALUE = 1e-8
# A logistic fit ends at a step below this.
NEWTON_STEP = 1e-7
# Condition numbers above which a logistic fit fails, and the columns of a linear one determine each other.
SINGULAR, COLLINEAR = 1e13, 1e10
# A cell equals a total without rounding if they differ by less than this share of its last decimal.
UNROUNDED = 1e-6

# Risk minimisation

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
