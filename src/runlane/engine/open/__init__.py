"""Brings the paths that a user gave to logs of plain JSON lines."""
