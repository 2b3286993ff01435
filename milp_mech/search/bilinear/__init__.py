"""Spatial branch and bound for programs that are linear but for products of two variables."""
