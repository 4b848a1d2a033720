"""Pure functions over events: how they nest, what went wrong, what changed."""
