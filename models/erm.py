"""Build the strategic classification model, limit its false positives, and solve it."""

import pyomo.environ as pyo

import milp_mech as mm

instance = mm.load("erm-loans")
print("fewest errors:", mm.solve(instance).objective)

model = mm.build_model(instance)
model.few_bad_loans = pyo.Constraint(expr=model.false_positives <= 3)
model.income_never_hurts = pyo.Constraint(expr=model.weight[0] >= 0)
result = mm.solve_model(model)
print(result)
