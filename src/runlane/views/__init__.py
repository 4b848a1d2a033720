"""Results, drawn as text or as a page."""
