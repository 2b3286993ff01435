"""Results and instances for people: words, plots, and what a rule alone does."""
