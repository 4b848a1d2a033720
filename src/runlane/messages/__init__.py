"""What a model was told and what it answered, in one form for every provider. Nothing here reads a file."""
