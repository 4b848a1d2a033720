"""Readable lane names, and the ids that tie a subagent to the call that started it."""

import os

_LONGEST_WORD, _LONGEST_NAME = 14, 23
_FILLERS = frozenset({"the", "of", "all", "in", "to", "for", "and", "you", "are", "please"})


def lane_name(about: str | None, tag: str) -> str:
    """The first words of a title or task, then a tag to tell like-named lanes apart: `count-go-files-a315`."""
    from runlane.secrets.search import find_secrets

    name = ""
    about = (about or "")[:200]
    about = about[: min((start for start, _ in find_secrets(about)), default=None)]
    for word in about.lower().replace("-", " ").split():
        word = word.strip(".,:;!?()'\"`*#")
        # Plain words only: a key or a path in a prompt must not turn up in a name, where nothing masks it.
        if word.isalpha() and len(word) <= _LONGEST_WORD and word not in _FILLERS:
            if len(name) + len(word) + len(tag) > _LONGEST_NAME:
                break
            name += f"{word}-"
    return f"{name or 'agent-'}{tag}"


def session_lane(path: str, session: str | None, folder: str | None) -> str | None:
    """A lane named for the working folder, if the file's own name is only the session's id."""
    if not session or not folder or len(session) < 32 or session not in os.path.basename(path):
        return None
    project = folder.replace("\\", "/").rstrip("/").rpartition("/")[2]
    return f"{project or 'session'}-{session[-6:]}"


def spawn_id(agent: str) -> str:
    """The span id of the call that started an agent. The agent's own file can name it, knowing only its own id."""
    return f"agent-{agent}"
