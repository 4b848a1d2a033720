"""The other views for a terminal."""
