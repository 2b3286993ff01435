"""Find the best scheme that pays at most two different bonuses, none above 0.4."""

import pyomo.environ as pyo

import milp_mech as mm

free = mm.solve("bonus")

model = mm.build_model("bonus")
targets = list(model.targets.values())
model.offered = pyo.Var(targets, domain=pyo.Binary)
model.capped = pyo.Constraint(targets, rule=lambda m, k: m.bonus[0, k] <= 0.4 * m.offered[k])
model.few = pyo.Constraint(expr=sum(model.offered.values()) <= 2)

simple = mm.solve_model(model)
print(simple)
print(
    f"\nThe two rules cost {free.objective - simple.objective:.4g} of the surplus {free.outcome.surplus:.4g}."
)
