"""Partition a conference so that nobody ranks more than 10 papers at once, and two papers stay apart."""

import pyomo.environ as pyo

import milp_mech as mm

instance = mm.load("conference", {"ownership.generate": 300})
free = mm.solve(instance)

model = mm.build_model(instance)
model.short_lists = pyo.Constraint(model.blocks, rule=lambda m, b: m.size[b] <= 10)

first, second = (model.number[paper] for paper in free.details["blocks"][0]["items"][:2])
shared = sorted(set(model.blocks_of[first]) & set(model.blocks_of[second]))
model.apart = pyo.Constraint(shared, rule=lambda m, b: m.assign[b, first] + m.assign[b, second] <= 1)

limited = mm.solve_model(model)
print(limited)
print(f"\nThe two rules cost {free.objective - limited.objective:g} of the wellness {free.objective:g}.")
