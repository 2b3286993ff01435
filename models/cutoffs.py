"""Limit the subsidy and keep the positive rate up: first on a menu of offers, then with a proof."""

import pyomo.environ as pyo

import milp_mech as mm


def add_limits(model: pyo.ConcreteModel) -> None:
    model.small_budget = pyo.Constraint(expr=model.subsidy <= 0.01)
    model.wide_access = pyo.Constraint(expr=model.positive_rate["white"] >= 0.72)


model = mm.build_model("fico")
add_limits(model)
listed = mm.solve_model(model)
print(f"The best of {len(model.offers[0])} offers on the menu gains {listed.outcome.surplus:.6f}.\n")

# These rows use only named figures, so the search over all offers can keep its bound.
print(mm.solve("fico", extend=add_limits))
