"""Halve what the best regression subsidy spends: on the menu's MILP, and then exactly, with a proof."""

import pyomo.environ as pyo

import milp_mech as mm

instance = mm.load("regression")
free = mm.solve(instance)


def halve_the_subsidy(model: pyo.ConcreteModel) -> None:
    model.frugal = pyo.Constraint(expr=model.subsidy <= free.outcome.subsidy / 2)


model = mm.build_model(instance)
halve_the_subsidy(model)
results = {
    "no limit": free,
    "menu": mm.solve_model(model),
    "all offers": mm.solve(instance, extend=halve_the_subsidy),
}
for name, result in results.items():
    figures = result.outcome
    print(f"{name:12}subsidy {figures.subsidy:.4f}  surplus {figures.surplus:.4f}  {result.status}")
