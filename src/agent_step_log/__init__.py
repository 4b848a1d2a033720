"""The names of agent-step-log, over runlane."""

from typing import TYPE_CHECKING, Any

import runlane

if TYPE_CHECKING:
    from runlane import StepLogger, read_log, summarize_log

__all__ = ["StepLogger", "read_log", "summarize_log"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'agent_step_log' has no attribute {name!r}")
    return getattr(runlane, name)
