"""The CI gate: limits, and whether a run keeps to them."""
