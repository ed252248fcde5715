"""A session that is served by a host's short-lived hook processes, and its monitor."""

from datetime import datetime
from typing import Any

import msgspec

from pactive_core.ledger.liveness import LivenessLock, foreign_holder
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.events.endings import Late
from pactive_core.model.events.runs import Claimed
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.events.usage import Usage
from pactive_core.model.idle import Presence
from pactive_core.model.runs.receipts import Ended, Turn
from pactive_core.model.state import State
from pactive_core.runtime.context import Context
from pactive_core.runtime.in_flight import InFlight
from pactive_core.runtime.session import Session


class HookSession(Session):
    """A session that is open while its host's process lives, and is all in the ledger.

    So any process may pick it up, also in the middle of a turn.
    """

    def __init__(
        self, context: Context, id: str, host: str, folder: str, assistant: str | None, pid: int
    ) -> None:
        super().__init__(context, id, host, folder, assistant)
        self.holder = self._holder_name = foreign_holder(pid)
        self.pid = self._host_pid = pid
        self.in_turn = False
        """A person's turn is under way."""
        self.epoch = 0
        self._deadline: datetime | None = None
        self._custody, self._runs_jobs = "deadline", False

    @property
    def claim(self) -> Claimed | None:
        """The claim of our run, if one is in flight here."""
        return self._run.claim if self._run else None

    @property
    def has_our_turn(self) -> bool:
        """Whether our run's prompt has arrived, and its turn has not ended."""
        return bool(self._run and self._run.turn.arrived)

    @property
    def has_monitor(self) -> bool:
        """Whether a live `SessionMonitor` runs this session's rounds."""
        return self._store.liveness.is_held(("session", self.holder))

    def pick_up(self, state: State, session: SessionState) -> None:
        """Take from the ledger what earlier processes knew of this session and its run."""
        self.in_turn, self.epoch = session.in_turn, session.epoch
        for run in state.runs_in_flight():
            is_open_here = run.phase != "answered" and state.machines.is_ours(run.claim)
            if run.claim and run.claim.session_id == self.id and is_open_here:
                self._run = InFlight(run.claim, None, Turn())
                self._run.turn.arrived = run.phase != "claimed"
                self._deadline = run.deadline

    def times_out_within(self, seconds: float) -> bool:
        """Whether our run's deadline is that near. One that has passed is for a round to judge."""
        left = self._deadline and (self._deadline - self._store.now()).total_seconds()
        return bool(left and 0 < left <= seconds)

    def see(self, presence: Presence) -> None:
        """Set the presence, from a long-lived monitor. That process then runs checks and jobs."""
        self._presence, self._runs_jobs = presence, True

    def give_up(self, reason: str, detail: str) -> None:
        """Close our run as `unknown`, since the evidence for it will not come."""
        self._end_run(Ended("unknown", reason, detail))

    def interrupt(self, reason: str, detail: str) -> None:
        """Close our run as `interrupted`."""
        self._end_run(Ended("interrupted", reason, detail))

    def _open(self, change: Change) -> SessionState:
        """Open this session, and close the last one: a host's process has one at a time."""
        earlier = [each for each in change.state.sessions.values() if each.holder == self.holder]
        change.close_sessions(filter(change.state.machines.is_ours, earlier), "closed")
        return self._record_opening(change, self.holder)


class SessionMonitor:
    """This process, running rounds between a host's hooks, through all of that host's sessions."""

    def __init__(self, store: Store, pid: int) -> None:
        self._store, self._liveness = store, store.liveness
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

    def record_usage(
        self, run_id: str, assistant_id: str, task_id: str | None, *, used: Usage
    ) -> None:
        """Count what a run's turn has used, once the run is no longer in flight."""
        ids = {"run_id": run_id, "assistant_id": assistant_id, "task_id": task_id}
        fields: dict[str, Any] = {"evidence": "usage", "usage": used, **ids}
        self._store.change(lambda change: change.record(Late, **fields))
