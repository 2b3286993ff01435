"""Transfer mechanisms: a bonus for meeting a target on the observed features (Appendix A.3)."""
