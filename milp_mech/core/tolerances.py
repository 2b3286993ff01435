"""Every allowance for floating point, under one name each."""

# Scoring and claims

# Payoffs, scores or limits that differ by less than this share of their scale are equal.
TIE = 1e-9
# What a few steps of arithmetic may lose, as a share of the numbers in them.
ROUNDING = 1e-12
# A solution may pass its bound by this share of the objective through rounding alone.
PAST_THE_BOUND = 1e-7
# Stands in for a divisor of 0.
TINY = 1e-300
# A user's rows may be missed by this share of their size when checked again on the re-scored figures.
ADDED_ROW = 1e-8
# A solver's figure is the game's if they differ by less than this share of its size.
SAME_FIGURE = 1e-5

# The designer's side of a search

# HiGHS's tolerances where prices or a mechanism rest on an LP, and the looser one if it fails at those.
LP_TIGHT, LP_FALLBACK = 1e-10, 1e-9
# A column with less weight is not in a mixture, and figures that differ by less are not branched on.
UNMIXED = 1e-9
