"""Writes rows out, in input order or in time order."""
