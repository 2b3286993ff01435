"""A checked partition instance: who owns what, the wellness, and the candidates for blocks."""
