"""Allowances for the subsidy heuristics, and for the words about a result."""

# A heuristic steps this share past a tie, so that no agent sits on it.
CLEAR_OF_TIE = 1e-6
# A greedy move that gains less than this share of a figure's scale gains only rounding.
LEAST_GREEDY_GAIN = 1e-11
# Distributions that differ by at most this share of a group are alike.
SAME_DISTRIBUTION = 1e-3
# A smaller share of agents is what rounding leaves between two cutoffs.
SLIVER_OF_AGENTS = 1e-7
# Terms that are rounded for print leave shares up to this, which are not worth a row or a colour.
LEAST_SHOWN = 1e-5
# A quality leaves the range of the data once it is outside by this share of that range's size.
BEYOND_DATA = 1e-6
# Above this condition number, the scaled columns of a least-squares fit determine each other.
COLLINEAR = 1e10
