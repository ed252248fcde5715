"""The events that a host's hooks could not record, since the ledger was out of use.

It was being rebuilt, or its database was lost. They wait in a file, without any text.
No prompt is taken until they are in the ledger.
"""

import os
from contextlib import suppress
from typing import Literal

import msgspec

from pactive_adapters.hooks import files, wake_up
from pactive_adapters.hooks.background import Background
from pactive_core import LedgerError, Pactive, PactiveError
from pactive_core.adapter import HookSession, started_at

Kind = Literal["opened", "prompted", "woken", "worked", "settled", "closed"]
KINDS: dict[str, Kind] = {
    "SessionStart": "opened",
    "UserPromptSubmit": "prompted",
    "PostToolUse": "worked",
    "Stop": "settled",
    "StopFailure": "settled",
    "SessionEnd": "closed",
}


def note(state_dir: str, pid: int, kind: Kind, session_id: str, cwd: str) -> None:
    """Keep an event of the host's process `pid`, for `record`."""
    with files.locked(_path(state_dir, pid)) as file:
        file.write(b"\n" + msgspec.json.encode([started_at(pid), kind, session_id, cwd]))


def any_wait(state_dir: str, pid: int) -> bool:
    return os.path.exists(_path(state_dir, pid))


def record(pactive: Pactive, pid: int, host: str) -> None:
    """Record the waiting events in their order."""
    if not any_wait(pactive.state_dir, pid):
        return
    with files.locked(path := _path(pactive.state_dir, pid)) as file:
        file.seek(0)
        for line in file.read().splitlines():
            with suppress(msgspec.DecodeError):  # A full disk may have torn the line.
                started, kind, session_id, cwd = msgspec.json.decode(line)
                if started == started_at(pid):  # An earlier host may have had this pid.
                    _record_one(pactive, pid, host, kind, session_id, cwd)
        os.unlink(path)


def _record_one(pactive: Pactive, pid: int, host: str, kind: Kind, id: str, cwd: str) -> None:
    try:
        if kind in ("opened", "prompted"):
            pactive.sessions.open_for_process(pid, id, host=host, cwd=cwd)
    except LedgerError:
        raise
    except PactiveError:
        return  # The session is refused, as it would have been at the time.
    session = pactive.sessions.of_process(pid)
    if session and session.id == id and kind != "opened":
        if kind == "settled" and (answer := _answer_of(pactive, session)) is not None:
            session.replied(answer)
            session.settled()
            wake_up.tidy(pactive)
        else:
            _tell(session, kind)


def _answer_of(pactive: Pactive, session: HookSession) -> str | None:
    """Return the answer that was kept for our turn, if no background work may add to it."""
    claim = session.claim if session.has_our_turn else None
    if claim is None or Background(pactive.state_dir, claim.run_id).is_open:
        return None
    return wake_up.kept_answer(pactive.state_dir, claim.run_id, session.pid)


def _tell(session: HookSession, kind: Kind) -> None:
    if kind == "woken":
        if session.claim and not session.has_our_turn:
            session.refused(session.claim.run_id)
        return
    if session.has_our_turn or (session.claim and not session.has_monitor):
        session.give_up(
            "lost", "its turn went on while the ledger was being rebuilt, or out of reach"
        )
    if kind == "prompted":
        session.prompted()
    elif kind == "settled":
        session.settled()
    elif kind == "closed":
        session.close()


def _path(state_dir: str, pid: int) -> str:
    return os.path.join(state_dir, "missed", str(pid))
