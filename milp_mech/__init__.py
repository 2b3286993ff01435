"""Mechanism design as mixed-integer programs: proved optima beside the literature's heuristics."""

import lazy_loader

# __init__.pyi lists the public names. They load on first use, so `milp-mech --help` imports no numpy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
