"""Recording from, and checking within, other programs."""
