"""Allowances for floating point in the subsidy's models and variants."""

# A strict inequality in the `agents` model holds by this share: far above HiGHS's tolerance and the game's.
STRICT_ROW = 1e-6
# Sampled envy below this share of the reward is left to the game to judge.
DOUBTFUL_ENVY = 1e-5
# A coefficient or a purchase below this share of its scale is left out.
NEGLIGIBLE_TERM = 1e-13
# What is left of a difference that should be 0, as a share of the largest entry.
CANCELLED = 1e-14
# A gain below this share of the stakes is in the last digit.
LAST_DIGIT = 1e-15
# How far inside or outside the end of a range a point is put, as a share of its width.
END_OFFSET = 1e-6
# Stands in for 0 under a square root that is divided by and squared again.
TINY_RADICAND = 1e-100
# A matrix with a unit diagonal is positive definite if its least eigenvalue reaches this.
LEAST_EIGENVALUE = 1e-8
# Under Euclidean costs each agent's optimum is found to within this share of the stakes.
AGENT_OPTIMUM = 1e-10
# Sets of actions that are best over a smaller angle of prices change a Euclidean cost by about its square.
FINEST_ANGLE = 1e-7
