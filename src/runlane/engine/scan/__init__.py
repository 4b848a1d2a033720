"""Cuts logs into blocks, and runs a job on each."""
