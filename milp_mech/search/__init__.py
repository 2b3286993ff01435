"""Optimisation that knows no game: the HiGHS adapter, the best-first loop, and affine and bilinear bounds."""
