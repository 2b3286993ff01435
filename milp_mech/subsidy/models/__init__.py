"""The Pyomo formulations. They state as rows the incentives that the game computes."""
