"""The family of each problem. It is imported when it is first asked for, so a command loads only its own."""

from milp_mech.core.family import Family
from milp_mech.core.source import Problem


def family_of(problem: Problem) -> Family:
    match problem:
        case Problem.CLASSIFICATION | Problem.REGRESSION:
            from milp_mech.subsidy.family import FAMILY
        case Problem.EUCLIDEAN_CLASSIFICATION | Problem.EUCLIDEAN_REGRESSION:
            from milp_mech.subsidy.variants.euclidean.family import FAMILY
        case Problem.TRANSFER:
            from milp_mech.subsidy.variants.transfers.family import FAMILY
        case Problem.PARTITION:
            from milp_mech.review.family import FAMILY
        case Problem.ERM:
            from milp_mech.erm.family import FAMILY
    return FAMILY
