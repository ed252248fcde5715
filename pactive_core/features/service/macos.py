"""Finds what a service on macOS may be unable to read, although the terminal can."""

import os
import sys
from collections.abc import Iterator

from pactive_core.model.events.assistants import StoredCommand
from pactive_core.model.explain.views import Finding
from pactive_core.model.state import State

# macOS grants access to each of these by program, and a service has none of the terminal's.
_PROTECTED = ("~/Desktop", "~/Documents", "~/Downloads", "~/Library/Mobile Documents")


def paths_in_use(state: State, state_dir: str) -> list[tuple[str, str]]:
    """Each path that the service must reach, with a description of what needs it."""
    paths = [("the state root", state_dir), ("pactive itself", sys.prefix)]
    for what, command in _commands(state):
        if command:
            used = (command.cwd, command.env_file, *filter(os.path.isabs, command.argv))
            paths += ((what, path) for path in used if path)
    return paths


def protected_folder_findings(paths: list[tuple[str, str]]) -> Iterator[Finding]:
    """Notes, since no program can ask whether another one has been given access."""
    for folder in _PROTECTED:
        inside = _comparable(os.path.expanduser(folder))
        users = {what: None for what, path in paths if _comparable(path).startswith(inside)}
        if users:
            detail = (
                f"{folder} is used by {', '.join(users)}. On macOS a service lacks your "
                "terminal's access to that folder, and perhaps to the Keychain. Use another "
                f"folder, or give Full Disk Access to {os.path.realpath(sys.executable)}"
            )
            yield Finding("note", "protected-folder", detail)


def _commands(state: State) -> Iterator[tuple[str, StoredCommand | None]]:
    for assistant in state.assistants.values():
        if assistant.target:
            yield f"the target of {assistant.name}", assistant.target.command
    for source in state.sources.values():
        for command in (source.spec.listen, source.spec.decider, source.spec.reply):
            yield f"the source {source.name}", command


def _comparable(path: str) -> str:
    """A Mac's disk ignores case, by default."""
    return os.path.join(os.path.realpath(path), "").casefold()
