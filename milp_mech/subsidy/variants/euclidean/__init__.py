"""Euclidean costs, and the mechanism that pays the difference in cost (Appendix A.2)."""
