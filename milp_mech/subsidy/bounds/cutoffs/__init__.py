"""The search that finds the optimal offers and bounds all others. docs/proof.md gives the argument.

regimes -> outline -> integrals (on slabs, in forms; ties for advice) -> cells -> master, polish -> search
"""
