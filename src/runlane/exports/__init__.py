"""A run, written for another tool or for keeping."""
