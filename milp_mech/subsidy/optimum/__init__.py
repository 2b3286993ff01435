"""From an instance with given weights to its certified result."""
