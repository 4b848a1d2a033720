"""Gives a resumed job the results that an earlier attempt recorded."""
