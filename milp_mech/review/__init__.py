"""Peer review: the partition of papers into blocks, and the isotonic mechanism on each block."""
