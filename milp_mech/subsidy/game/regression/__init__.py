"""Subsidies under a regression rule."""
