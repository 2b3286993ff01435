"""Bounds on the errors of every classifier: by boxes of directions, and by points in conflict."""
