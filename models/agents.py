"""A rule about single agents in the textbook model: no applicant may be paid more than 0.1."""

import pyomo.environ as pyo

import milp_mech as mm

applicants = {
    "problem": "classification",
    "quality": [1.0],
    "rule": {"threshold": 0.6},
    "actions": {
        "study": {"kind": "improvement", "effect": [1.0]},
        "cheat": {"kind": "gaming", "effect": [1.0]},
    },
    "groups": {
        "all": {
            "costs": {"study": 5, "cheat": 4},
            "population": {"points": [[0.2], [0.38], [0.45], [0.52], [0.7]]},
            "likelihood": {"x": [0.3, 0.45, 0.6], "y": [0.1, 0.2, 0.9]},
        }
    },
}

model = mm.build_model(applicants, formulation="agents")
free = mm.solve_model(model)

model.modest = pyo.Constraint(list(model.way), rule=lambda m, *key: m.way[key].paid <= 0.1)
limited = mm.solve_model(model)

print(limited)
print(f"\nThe rule costs {free.objective - limited.objective:.4f} of utility.")
