"""Bounds in regression, from the bilinear model."""
