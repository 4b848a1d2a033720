"""A Hermes Agent plugin that records each model call, tool call and subagent: `hermes plugins enable runlane`."""

import logging
from collections.abc import Callable
from importlib import import_module
from typing import Any

from runlane.formats.values import mapping
from runlane.integrations.hermes.hooks import HOOKS, Hooks
from runlane.integrations.hermes.settings import Settings


def register(context: Any) -> None:
    """Called by Hermes as it loads the plugin."""
    config = import_module("hermes_cli.config").load_config()
    settings = Settings.read(mapping(config, "plugins", "entries", "runlane"))
    hooks = Hooks(settings, import_module("hermes_constants").get_hermes_home)
    for name in HOOKS:
        context.register_hook(name, hooks.callback(name))
    logging.getLogger(__name__).addHandler(_AtShutdown(hooks.close))


class _AtShutdown(logging.NullHandler):
    """`hermes -z` skips exit handlers, and fires no hook after a fatal API error. But it does shut logging down."""

    def __init__(self, action: Callable[[], None]) -> None:
        super().__init__()
        self._action = action

    def close(self) -> None:
        self._action()
        super().close()
