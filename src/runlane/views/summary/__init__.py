"""The summary of a run, as text and as data."""
