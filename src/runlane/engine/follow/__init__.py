"""Reads logs that are still being written."""
