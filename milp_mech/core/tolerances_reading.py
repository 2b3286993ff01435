"""Allowances for floating point in reading and discretizing an instance."""

# What one or two operations may lose, as a share of their result.
LAST_DIGIT = 1e-15
# Qualities that differ by less than this share of their size are one quality, computed in two ways.
SAME_QUALITY = 1e-13
# A result's rule is the instance's if they differ by less than this share.
SAME_RULE = 1e-7
# Squares and sums of larger numbers may overflow, and a piece so much narrower than its range is not split.
OVERFLOW = 1e100
# The least mass that the discretizer resolves, and so the least tolerance that an instance may ask for.
LEAST_MASS = 1e-10
# Attributes are collinear below this eigenvalue of their correlations, and involved above this loading.
DEPENDENT, LEAST_LOADING = 1e-10, 1e-4
# Newton's method ends at a step below this share of the coefficients, and fails above this condition number.
NEWTON_STEP, SINGULAR = 1e-7, 1e13
# A cell equals a total without rounding if they differ by less than this share of its last decimal.
UNROUNDED = 1e-6
