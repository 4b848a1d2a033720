"""Many runs as text and as data."""
