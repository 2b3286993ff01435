"""A result in words and pictures, and its error on held-out rows."""
