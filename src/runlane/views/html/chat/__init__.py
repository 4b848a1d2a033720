"""The packs of the conversation view."""
