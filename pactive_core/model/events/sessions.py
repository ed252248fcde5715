"""Sessions: live conversations with a person. What the person types is never recorded."""

from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct

from pactive_core.model.events.base import Event
from pactive_core.model.records import Record

if TYPE_CHECKING:
    from pactive_core.model.state import State


class Origin(Record, frozen=True):
    """The session to which a task or a run belongs, and its folder, which outlasts it."""

    session_id: str
    folder: str
    host: str
    pane: str | None = None
    repository: str | None = None
    """The top folder of the git repository that has `folder`."""
    host_pid: int | None = None
    """The host's process, whose next conversation inherits the work, as after `/clear`."""

    @property
    def project(self) -> str:
        return self.repository or self.folder

    def shares_project(self, session: "SessionState") -> bool:
        """Whether the session is in the same folder, or anywhere in the same repository."""
        return session.folder == self.folder or session.project == self.project


class SessionState(Struct, array_like=True, gc=False):
    id: str
    assistant_id: str
    host: str
    folder: str
    holder: str
    """Names the process that serves it. The session is open while that process is alive."""
    used: int
    """The `seq` at which a person last opened it or prompted in it."""
    active_at: datetime
    pane: str | None
    epoch: int = 0
    in_turn: bool = False
    idle_runs: int = 0
    """How many idle runs it has had in this epoch."""
    run_id: str | None = None
    """The last run that was sent to it in this epoch."""
    login_id: str | None = None
    repository: str | None = None
    context_since: int = 0
    """The `seq` from which its model still has the conversation word for word."""
    recalled: dict[str, int] = {}
    """The `seq` up to which the conversation has been given the assistant's memory, by thread."""
    machine_id: str | None = None
    host_pid: int | None = None
    away_since: dict[str, int] = {}
    """The entries of `Assistant.unattended` for its project. The first prompt clears them."""

    @property
    def origin(self) -> Origin:
        return Origin(self.id, self.folder, self.host, self.pane, self.repository, self.host_pid)

    @property
    def project(self) -> str:
        return self.repository or self.folder


class SessionEvent(Event, frozen=True, kw_only=True):
    session_id: str
    assistant_id: str


class SessionOpened(SessionEvent, frozen=True, kw_only=True):
    """A session was opened, or another process took over one that is open."""

    host: str
    folder: str
    holder: str
    reports_usage: bool = True
    """Only older ledgers have it."""
    pane: str | None = None
    repository: str | None = None
    machine_id: str | None = None
    host_pid: int | None = None

    def apply(self, state: "State") -> None:
        claims = (run.claim for run in state.runs.values() if run.claim)
        state.sessions[self.session_id] = session = SessionState(
            self.session_id,
            self.assistant_id,
            self.host,
            self.folder,
            self.holder,
            self.seq,
            self.at,
            self.pane,
            run_id=next((c.run_id for c in claims if c.session_id == self.session_id), None),
            repository=self.repository,
            context_since=self.seq,
            machine_id=self.machine_id,
            host_pid=self.host_pid,
        )
        if assistant := state.assistants.get(self.assistant_id):
            assistant.session_at = self.at
            for task_id, (origin, _) in list(assistant.unattended.items()):
                if origin.shares_project(session):
                    _, session.away_since[task_id] = assistant.unattended.pop(task_id)
                    if task_id in state.tasks:
                        assistant.unattended[task_id] = origin, self.seq


class Prompted(SessionEvent, frozen=True, kw_only=True):
    """A person prompted, which begins an epoch."""

    def apply(self, state: "State") -> None:
        session = state.sessions[self.session_id]
        session.epoch += 1
        session.used, session.active_at, session.in_turn = self.seq, self.at, True
        session.idle_runs, session.run_id, session.away_since = 0, None, {}


class Settled(SessionEvent, frozen=True, kw_only=True):
    """A turn ended, and control went back to the person."""

    def apply(self, state: "State") -> None:
        session = state.sessions[self.session_id]
        session.active_at, session.in_turn = self.at, False


class Compacted(SessionEvent, frozen=True, kw_only=True):
    """The host replaced the conversation so far by a summary."""

    def apply(self, state: "State") -> None:
        session = state.sessions[self.session_id]
        session.context_since, session.recalled = self.seq, {}


class SessionClosed(SessionEvent, frozen=True, kw_only=True):
    reason: str

    def apply(self, state: "State") -> None:
        session = state.sessions.pop(self.session_id)
        if assistant := state.assistants.get(self.assistant_id):
            for task in state.tasks_of(assistant.id):
                if (origin := task.spec.origin) and origin.shares_project(session):
                    assistant.unattended.setdefault(task.id, (origin, self.seq))


EVENTS = SessionOpened | Prompted | Settled | Compacted | SessionClosed
