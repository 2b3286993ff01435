"""The Pyomo formulations, and how they are solved."""
