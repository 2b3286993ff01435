"""How much is the choice of weights worth, without a subsidy and with one, as improving gets dearer?"""

import milp_mech as mm

print("cost of study   theta  strategic  optimal")
for cost in (0.5, 0.6, 0.8):
    result = mm.solve(mm.load("weights", {"groups.all.costs.study": cost}))
    compared = result.weight_choice.compared
    utilities = compared.quality.unaided, compared.strategic.unaided, result.objective
    print(f"{cost:13}", *(f"{utility:8.3f}" for utility in utilities), result.status)
