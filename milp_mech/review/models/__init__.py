"""Two MILPs of the partition: `levels` proves the optimum fast, and `assignment` takes added rows."""
