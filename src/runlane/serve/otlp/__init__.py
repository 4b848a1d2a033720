"""Takes spans over OTLP/HTTP, and stores them as logs that `formats/otlp.py` reads."""
