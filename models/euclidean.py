"""The more that study and cheating crowd each other out, the less is lost by ruling out cheating."""

import milp_mech as mm

print("tilt  surplus  share reached by equation 19")
for tilt in (-0.3, 0.0, 0.3, 0.6):
    comparison = mm.compare(mm.load("euclidean", {"agents.cost_matrix": [[1, tilt], [tilt, 1]]}))
    share = comparison.standing("equation-19")["share"]
    print(f"{tilt:4} {comparison.optimum.outcome.surplus:8.4f} {share:6.0%}")
