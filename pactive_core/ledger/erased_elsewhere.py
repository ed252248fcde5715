"""Clears what this machine keeps of a database's text, once another machine has erased from it.

The ledger does not say which text went, so no file can be searched for it, and each goes whole.
"""

import os
from contextlib import suppress
from datetime import datetime

from msgspec import json

from pactive_core.ledger import posix
from pactive_core.ledger.root import Root
from pactive_core.model.state import State

CLEARED = "cleared"
"""The file with the time of the last erasure for which this machine has cleared its folder."""

_FOLDERS = ("cache", "transcripts", "prompts")
_ATTACHMENTS, _LOGS = "attachments", ("daemon.log", "daemon.log.1")


def follow(root: Root, state: State) -> None:
    """Clear the local folder, unless that was done. After a fault, the next call tries again."""
    machines = state.machines
    others = [at for machine, at in machines.erasures.items() if machine != machines.here]
    if not others:
        return
    last = max(others)
    with suppress(OSError), open(root.file(CLEARED), "rb") as file:
        if file.read() == last.isoformat().encode():
            return
    with suppress(OSError):
        _clear(root, state, last)
        posix.write_durably(root, CLEARED, last.isoformat().encode())


def _clear(root: Root, state: State, erased_at: datetime) -> None:
    # The names of a turn's files in `prompts/` begin so. One may have its unreported answer.
    spared = tuple(f"{run.id}." for run in state.runs_in_flight() if not run.is_erased)
    for top in _FOLDERS:
        for folder, _, names in os.walk(root.file(top)):
            for name in names:
                if not (name.endswith(".lock") or (top == "prompts" and name.startswith(spared))):
                    with suppress(FileNotFoundError):
                        os.unlink(os.path.join(folder, name))
            posix.sync_folder(folder)
    for log in _LOGS:
        with suppress(FileNotFoundError):
            os.truncate(root.file(log), 0)  # A daemon has it open.
    if os.path.isdir(root.file(_ATTACHMENTS)):
        _clear_attachments(root, json.encode(state), erased_at)


def _clear_attachments(root: Root, live: bytes, erased_at: datetime) -> None:
    """Spare the files of the messages that have come since, or have yet to be answered."""
    import shutil  # Every command loads this module.

    for name in os.listdir(root.file(_ATTACHMENTS)):
        folder = f"{_ATTACHMENTS}/{name}"
        is_older = os.path.getmtime(root.file(folder)) <= erased_at.timestamp()
        if is_older and os.fsencode(folder) not in live:
            shutil.rmtree(root.file(folder))
    posix.sync_folder(root.file(_ATTACHMENTS))
