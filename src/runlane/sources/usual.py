"""Where logs lie when the user names none."""

import os
from glob import escape, glob

from runlane.model.errors import RunlaneError

DEMO_FOLDER = "runlane-demo"
#: For each agent: the variable that moves its folder, that folder under the home folder, and its logs within it.
_AGENTS = (
    ("CLAUDE_CONFIG_DIR", ".claude", "projects"),
    ("CODEX_HOME", ".codex", "sessions"),
    (None, ".copilot", "session-state"),
    (None, ".cursor", "projects/*/agent-transcripts"),
    (None, ".gemini", "tmp/*/chats"),
    ("HERMES_HOME", ".hermes", "state.db"),
    ("XDG_DATA_HOME", ".local/share", "opencode/opencode.db"),
    (None, ".pi", "agent/sessions"),
    (None, ".qwen", "projects"),
)


def usual_paths() -> list[str]:
    """Those of `./runs` and the known agents' own folders and databases that exist, as paths or globs for `load`."""
    found = ["runs"] if os.path.isdir("runs") else []
    for variable, usual, inside in _AGENTS:
        folder = (variable and os.environ.get(variable)) or os.path.join(os.path.expanduser("~"), usual)
        if glob(pattern := os.path.join(escape(folder), inside)):
            found.append(pattern if "*" in inside else os.path.join(folder, inside))
    if not found and os.path.isdir(DEMO_FOLDER):  # beside real runs, its scripted costs would spoil their totals
        return [DEMO_FOLDER]
    if not found:
        hint = "name a file, a folder or a glob; `runlane demo` writes some logs to try"
        raise RunlaneError("no logs were given, and there is no ./runs nor any known agent's folder", hint=hint)
    return found
