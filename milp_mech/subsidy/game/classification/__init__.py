"""Classification: agents pay to reach a threshold."""
