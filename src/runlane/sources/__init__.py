"""Finding logs, and turning their bytes into lines of JSON."""
