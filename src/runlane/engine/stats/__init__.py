"""Adds rows up as they stream past."""
