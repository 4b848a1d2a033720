"""What resume raises."""

from runlane.model.errors import RunlaneError


class ResumeError(RunlaneError):
    """A step may have finished before, but runlane cannot show that its recorded result is right for this call."""


class NotRestorable(Exception):
    """Its message says why the log cannot give a result back exactly."""
