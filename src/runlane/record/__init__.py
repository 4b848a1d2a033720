"""The recorder. It imports only `runlane.model` and msgspec, so an agent pays nothing for the readers."""
