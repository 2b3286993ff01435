"""The paper's polynomial methods. Each maps an instance to a Proposal, or raises NotApplicable."""

from functools import partial

from milp_mech.core.family import Heuristic
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.heuristics.at_estimates import at_estimates
from milp_mech.subsidy.heuristics.by_group import algorithm_1, algorithm_2, algorithm_3, theorem_4_4
from milp_mech.subsidy.heuristics.grid import algorithm_4
from milp_mech.subsidy.heuristics.on_means import on_means
from milp_mech.subsidy.heuristics.third_party import theorem_6_1, theorem_6_4


def heuristics(instance: SubsidyInstance) -> dict[str, Heuristic]:
    """The methods that are meant for the instance's problem and designer."""
    methods: dict[str, Heuristic]
    if instance.classifies:
        methods = {"algorithm-1": algorithm_1, "algorithm-2": algorithm_2, "algorithm-4": algorithm_4}
    else:
        methods = {"algorithm-3": algorithm_3, "theorem-4.4": theorem_4_4}
    if instance.design.objective.third_party:
        methods["theorem-6.1"] = theorem_6_1
        if len(instance.groups) > 1:
            methods["theorem-6.4"] = theorem_6_4
    if instance.by_person:
        methods = {name: partial(on_means, method) for name, method in methods.items()}
    if instance.uncertainty is not None:
        methods = {name: partial(at_estimates, method) for name, method in methods.items()}
    return methods
