"""The list of runs and their trends, as packs."""
