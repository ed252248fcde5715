"""A long-lived process that runs the rounds of a `HookSession`, between its host's hooks."""

import msgspec

from pactive_core.ledger.liveness import LivenessLock, foreign_holder
from pactive_core.ledger.store import Store
from pactive_core.model.sessions import Presence
from pactive_core.runtime.hook_session import HookSession


class SessionMonitor:
    """This process as the monitor of a host's process, through all of that host's sessions."""

    def __init__(self, store: Store, pid: int) -> None:
        self._liveness = store.liveness
        self._holder = foreign_holder(pid)
        self._heartbeat: LivenessLock | None = None

    @property
    def host_is_alive(self) -> bool:
        return self._liveness.host_is_alive(self._holder)

    def show(self, session: HookSession, presence: Presence) -> None:
        """Tell the session, and other processes, that it has a monitor and what the host shows."""
        # A hook may have sent this run, and it records the arrival only if there is no monitor.
        left_to_a_hook = self._heartbeat is None and session.claim and not session.has_our_turn
        if not left_to_a_hook:
            if self._heartbeat is None or not session.has_monitor:
                self._heartbeat = self._liveness.hold(("session", self._holder))
            self._heartbeat.write(msgspec.json.encode(presence))
        session.see(presence)
