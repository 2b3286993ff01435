"""The best partition, and the bound that proves it."""
