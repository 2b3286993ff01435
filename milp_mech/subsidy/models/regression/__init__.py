"""The Pyomo formulations for regression."""
