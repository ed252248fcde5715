"""The plugin's monitor, `monitor VARIANT HOST_PID`, which runs the rounds of its host's session.

Each line on its stdout starts a turn, and so does its end. It exits only when the host has gone.
"""

import os
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
import psutil

from pactive_adapters.hooks import missed, usage, wake_up
from pactive_adapters.hooks.background import Background, unfinished
from pactive_adapters.hooks.variants import VARIANTS, Variant
from pactive_core import Pactive, PactiveError
from pactive_core.adapter import HookSession, Presence, show_commands

_ACTIVE_POLL_SECONDS = 0.5
_POLL_SECONDS = 5.0
# A turn's Stop hook has come by the time that its host has shown itself idle for this long.
_ESC_SECONDS = 2.0
_RECEIPT_SECONDS = 60.0
# A round that closes a run at its deadline knows nothing of what the model has said.
_BEFORE_DEADLINE_SECONDS = 2.0
# With no status from the host, a person's turn that has not settled by then was stopped.
_LONGEST_TURN_SECONDS = 1800.0
# Linux moves a terminal's access time only when a key falls into a new span of this length.
_KEY_SPAN_SECONDS = 8
_TYPING_SECONDS = 2


class _StatusFile(msgspec.Struct):
    status: str


class Monitor:
    """Wakes a session, and sees what no hook tells: a stopped turn, a dialog, a person typing."""

    def __init__(self, variant: Variant, pid: int) -> None:
        self._pid, self._host = pid, variant.name
        self._pactive = Pactive()
        self._state_dir = self._pactive.state_dir
        self._status_file = os.path.join(variant.home(), "sessions", f"{pid}.json")
        self._process = psutil.Process(pid)
        self._terminal = self._process.terminal()
        self._monitor = self._pactive.sessions.monitor(pid)
        self._seen: object = None
        self._seen_since = time.monotonic()

    def run(self) -> None:
        watch = self._pactive.sessions.watch()
        while self._monitor.host_is_alive:
            watch.mark()
            try:
                pause = self._step()
            except (PactiveError, OSError):  # The hooks tell the person, and this tries again.
                pause = _POLL_SECONDS
            watch.wait(pause)
        with suppress(PactiveError, OSError):
            self._pactive.sessions.close_finished()
            wake_up.tidy(self._pactive)
            usage.record(self._pactive, self._pid)

    def _step(self) -> float:
        if not self._pactive.prepare(wait=False):
            return _ACTIVE_POLL_SECONDS
        missed.record(self._pactive, self._pid, self._host)
        session = self._pactive.sessions.of_process(self._pid)
        if session is None:
            return _POLL_SECONDS
        status = self._status()
        presence = self._presence(status)
        self._monitor.show(session, presence)
        self._end_unreported_turn(session, status)
        if not session.claim and status not in ("busy", "waiting"):
            usage.record(self._pactive, self._pid)  # First, so that a spent budget holds a run.
        if delivery := wake_up.take(self._state_dir, session):
            if missed.any_wait(self._state_dir, self._pid):  # A hook came while `take` waited.
                session.refused(delivery.id)
                return 0
            line = wake_up.line_for(delivery.id, may_be_silent=delivery.may_be_silent)
            os.write(1, f"{line}\n".encode())
        active = session.in_turn or session.claim or presence.busy or presence.input_pending
        return min(session.seconds_to_wake(), _ACTIVE_POLL_SECONDS if active else _POLL_SECONDS)

    def _status(self) -> str | None:
        """Return `busy`, `waiting` (at a dialog), a word for idle, or None if that is unknown."""
        try:
            if self._process.status() == psutil.STATUS_STOPPED:
                return "busy"  # After Ctrl+Z its file still says idle, and it starts no turn.
            with open(self._status_file, "rb") as file:
                return msgspec.json.decode(file.read(), type=_StatusFile).status
        except (OSError, msgspec.DecodeError, psutil.Error):
            return None

    def _presence(self, status: str | None) -> Presence:
        """Return the presence. Typing is seen as `w` sees it, by the terminal's access time."""
        try:
            read_at = os.stat(self._terminal or "").st_atime
        except OSError:
            return Presence(status == "busy", status == "waiting")
        last_key_by = (read_at // _KEY_SPAN_SECONDS + 1) * _KEY_SPAN_SECONDS
        typing = read_at - _KEY_SPAN_SECONDS < time.time() < last_key_by + _TYPING_SECONDS
        active_at = datetime.fromtimestamp(min(read_at, time.time()), UTC)
        return Presence(status == "busy", status == "waiting" or typing, active_at)

    def _end_unreported_turn(self, session: HookSession, status: str | None) -> None:
        """End a turn for which no hook will come, such as one that was stopped with Esc."""
        background = session.claim and Background(self._state_dir, session.claim.run_id)
        said = background.answer if background else None
        now_seen = status, session.epoch, session.in_turn, session.claim, session.has_our_turn, said
        if now_seen != self._seen:
            self._seen, self._seen_since = now_seen, time.monotonic()
        is_idle = status not in ("busy", "waiting")
        unchanged_for = time.monotonic() - self._seen_since if is_idle else 0
        if background and said is not None:
            if not background.running and unchanged_for > _ESC_SECONDS:
                session.replied(said)  # No report came, as for work that the model has stopped.
                session.settled()
            elif session.times_out_within(_BEFORE_DEADLINE_SECONDS):
                session.give_up("deadline", unfinished(said))
        elif session.in_turn or session.has_our_turn:
            timeout = _ESC_SECONDS if status else _LONGEST_TURN_SECONDS
            if unchanged_for > timeout and (status or session.in_turn):
                session.settled("aborted")
        elif session.claim and unchanged_for > _RECEIPT_SECONDS:
            session.give_up("no-receipt", "the host started no turn for the wake-up")
        if background and not session.claim:
            wake_up.tidy(self._pactive)


if __name__ == "__main__":
    show_commands()
    Monitor(VARIANTS[sys.argv[1]], int(sys.argv[2])).run()
