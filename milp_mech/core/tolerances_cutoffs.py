"""Allowances for floating point in the classification game, and in its bound by cutoffs."""

# Arithmetic

# What one operation may lose, and what a few may, as a share of the numbers in them.
LAST_DIGIT, LAST_DIGITS = 1e-15, 1e-14
# Stands in for a divisor of 0 whose quotient is then squared.
TINY_ROOT = 1e-100
# Stands in for infinity where it may be multiplied by 0.
HUGE = 1e30
# Values that differ by less than this share of their size are not told apart.
INDISTINCT = 1e-10
# A step of this share of its scale is clear of the game's tolerance for ties.
CLEAR_OF_TIES = 1e-7
# A range that must hold a value, or must not, has its end moved by this share.
PADDING = 1e-6

# The linear programs of cells

# A cell's condition may be missed by this much. It is far below the game's tolerance for ties.
CELL_ROUNDING = 2e-13
# A scaled row that is missed by less counts as met.
ROW_VIOLATION = 1e-9
# The least coefficients by which the simplex method, and bound tightening, will divide.
LEAST_PIVOT, LEAST_COEFFICIENT = 1e-11, 1e-6
# Added to dual weights, so that among weights of 0 the largest pivot wins.
PIVOT_BIAS = 1e-30
# A support point of advice may miss a cut by the first. Those whose worth or angle is within the second tie.
OFF_SUPPORT, SAME_SUPPORT = 1e-5, 1e-7

# Turning cells into mechanisms

# A cell's edge can belong to its neighbour, so points are tried this far inside it, in turn.
CLEARANCES = (0.0, 3e-8, 2e-7, 2e-6)
# Corrections aim this far inside the budget, so that rounding cannot break it.
BUDGET_RESERVE = 3e-10
# Newton's method reads slopes off this share of a box, and stops at this residual.
NEWTON_BOX, NEWTON_RESIDUAL = 1e-4, 1e-13
