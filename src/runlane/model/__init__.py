"""What a row means. Nothing here reads or writes a file."""
