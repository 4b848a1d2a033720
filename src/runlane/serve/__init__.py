"""The local app: every run in the browser, live, and a receiver for OpenTelemetry spans."""

from runlane.serve.server import Server

__all__ = ["Server"]
