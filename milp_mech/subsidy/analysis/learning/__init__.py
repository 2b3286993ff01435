"""Learning theta and P from rounds of discounts (Appendix A.1)."""
