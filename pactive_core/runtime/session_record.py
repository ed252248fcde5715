"""Keeps a session's record in the ledger open, and the lock that shows its process to be alive."""

import os
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import TypeVar

import msgspec

from pactive_core import audience
from pactive_core.ledger.liveness import LivenessLock
from pactive_core.ledger.reader import random_text
from pactive_core.model import sessions
from pactive_core.model.change import Change
from pactive_core.model.events.logins import LoginSeen
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.idle import Presence, drop_idle_runs
from pactive_core.runtime.context import Context

T = TypeVar("T")


class SessionRecord:
    """The half of a `Session` that opens and closes its record, and makes changes as its holder."""

    def __init__(
        self, context: Context, id: str, host: str, folder: str, assistant: str | None
    ) -> None:
        self.id = id
        self.variables: Mapping[str, str] = os.environ
        """The host's environment, which tells its login. Set it if this process has another."""
        self._context, self._store = context, context.store
        self._host, self._folder, self._assistant = host, folder, assistant
        self._holder: LivenessLock | None = None
        self._holder_name: str | None = None
        self._presence = Presence()
        self._closed = False
        self._pane = context.variable("PACTIVE_PANE")
        self._host_pid = os.getppid()  # A host starts a new bridge for each conversation.

    def _change(
        self,
        step: Callable[[Change, SessionState], T],
        *,
        take_over: bool = False,
        needs_assistant: bool = False,
    ) -> T | None:
        """Run `step` in a change, unless another process now serves this conversation.

        One that is open twice is served where the person last was. One that this process holds and
        the ledger has lost, to a repair or to the other's closing, is opened again. Once its
        assistant is removed, `step` is skipped, or with `needs_assistant` refused.
        """

        def decide(change: Change) -> tuple[str, T] | None:
            session = self._own(change)
            lost = self._holder and self.id not in change.state.sessions
            is_removed = self._assistant and self._assistant not in change.state.assistants
            if session is None and (take_over or (lost and (needs_assistant or not is_removed))):
                session = self._open(change)
            return (session.assistant_id, step(change, session)) if session else None

        if self._closed or (served := self._store.change(decide)) is None:
            return None
        assistant_id, result = served
        if self._assistant or not audience.is_command_line:
            self._assistant = assistant_id  # It may be renamed, or its id go to another user.
        return result

    def _own(self, change: Change) -> SessionState | None:
        session = change.state.sessions.get(self.id)
        is_ours = session and session.holder == self._holder_name
        return session if is_ours and change.state.machines.is_ours(session) else None

    def _open(self, change: Change) -> SessionState:
        name = random_text(10)
        session = self._record_opening(change, name)
        self._release_holder()
        with self._store.writing():
            self._holder = self._store.liveness.hold(("session", name))
        self._holder_name = name
        self._note_presence()
        return session

    def _record_opening(self, change: Change, holder: str) -> SessionState:
        return sessions.open_session(
            change,
            session_id=self.id,
            host=self._host,
            folder=self._folder,
            holder=holder,
            assistant=self._assistant,
            pane=self._pane,
            repository=_repository_of(self._folder),
            host_pid=self._host_pid,
            may_change_owner=audience.is_command_line,
        )

    def _note_presence(self) -> None:
        if self._holder:
            with self._store.writing():
                self._holder.write(msgspec.json.encode(self._presence))

    def _presence_in(self, session: SessionState, now: datetime) -> Presence:
        # Presence is not in the ledger, so a clock that was set back has not moved it.
        if self._presence.active_at and self._presence.active_at > now:
            self._presence = msgspec.structs.replace(self._presence, active_at=now)
            self._note_presence()
        return Presence(busy=True) if session.in_turn else self._presence

    def _note_login(self, change: Change, session: SessionState) -> None:
        from pactive_core.runtime.adapters import targets

        if session.login_id is None:
            found = targets.login_of_host(
                self._context, session.host, session.folder, self.variables
            )
            ids = {"session_id": session.id, "assistant_id": session.assistant_id}
            change.record(LoginSeen, login_id=found, **ids)

    def _close(self, change: Change) -> None:
        if session := self._own(change):
            drop_idle_runs(change, session.id, "session-closed")
            change.close_sessions([session], "closed")

    def _release_holder(self) -> None:
        if self._holder:
            self._holder.release()


def _repository_of(folder: str) -> str | None:
    """Return the top folder of the checkout that has `folder`, if any. It starts no git.

    A repository of dotfiles in the home folder does not count: it would join all projects.
    """
    home = os.path.realpath(os.path.expanduser("~"))
    while folder not in (home, os.path.dirname(folder)):
        if os.path.lexists(os.path.join(folder, ".git")):
            return folder
        folder = os.path.dirname(folder)
    return None
