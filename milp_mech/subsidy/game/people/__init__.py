"""The classification game, played by each person with their own costs, limits and ranges."""
