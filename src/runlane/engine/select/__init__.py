"""Decides which rows a question is about."""
