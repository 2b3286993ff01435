"""Many solves at once: sweeps over the keys of an instance, and benchmarks over instances."""
