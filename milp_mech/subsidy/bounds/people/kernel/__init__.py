"""The inner loop of the bound by person, compiled by Numba. Only `cells.enclose` is called from Python."""
