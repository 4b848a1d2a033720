"""Keeps answers that took long to find."""
