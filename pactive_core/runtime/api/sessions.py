"""`Pactive.sessions`: opens and lists live conversations."""

from __future__ import annotations

import builtins
import os
from datetime import datetime
from typing import TYPE_CHECKING

import msgspec

from pactive_core.errors import InvalidValue, PersonRequired
from pactive_core.ledger.codec import decode_or_none
from pactive_core.ledger.liveness import foreign_holder
from pactive_core.ledger.reader import random_text
from pactive_core.ledger.store import Store
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.idle import Presence, why_not_idle
from pactive_core.model.literals import Reason
from pactive_core.model.lookup import find_assistant, readable_filter
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.model.text.limits import checked_text
from pactive_core.runtime.api.arguments import AssistantRef, SessionRef, id_of
from pactive_core.runtime.context import Api

if TYPE_CHECKING:
    from pactive_core.ledger.storage import Watch
    from pactive_core.runtime.hook_session import HookSession, SessionMonitor
    from pactive_core.runtime.session import Session


class Idleness(View, frozen=True):
    """Whether a session is idle, and if not, the first reason why."""

    idle: bool
    reason: Reason | None
    idle_at: datetime | None
    """When it will be idle, if time is all that is lacking."""

    @property
    def line(self) -> str:
        """What a host's `/pactive status` prints."""
        return "[pactive] idle=true" if self.idle else f"[pactive] idle=false reason={self.reason}"


class SessionView(Idleness, frozen=True):
    """An open session, as `sessions.list` shows it."""

    id: str
    assistant_id: str
    assistant: str
    host: str
    folder: str
    epoch: int
    pane: str | None


class Sessions(Api):
    """Opens and lists live conversations."""

    def open(
        self,
        id: str | None = None,
        *,
        host: str = "python",
        cwd: str | os.PathLike[str] | None = None,
        assistant: AssistantRef | None = None,
    ) -> Session:
        """Serve a conversation with a person, until it is closed or this process ends.

        Give the `id` by which the host knows it, so that its tasks find it when it is resumed.
        It belongs to `assistant`, else to `$PACTIVE_ASSISTANT`, else to the assistant whose scope
        best matches `cwd`, else to `default`.
        """
        from pactive_core.runtime.session import Session

        about = self._about(id, host, cwd, id_of(assistant))
        return Session(self._context.with_folder(cwd), *about).open()

    def open_for_process(self, pid: int, id: str, *, host: str, cwd: str) -> HookSession:
        """Open a session, for hooks, that lasts while the host's process `pid` lives."""
        from pactive_core.runtime.hook_session import HookSession

        known = self.of_process(pid)
        if known and known.id == id:
            return known
        return HookSession(self._context, *self._about(id, host, cwd, None), pid).open()

    def of_process(self, pid: int) -> HookSession | None:
        """Return the open session of the host's process `pid`, if it has one."""
        from pactive_core.runtime.hook_session import HookSession

        holder = foreign_holder(pid)
        with self._store.read() as (state, _):
            for each in state.sessions.values():
                if each.holder == holder and state.machines.is_ours(each):
                    about = each.id, each.host, each.folder, each.assistant_id
                    session = HookSession(self._context, *about, pid)
                    session.pick_up(state, each)
                    return session
        return None

    def monitor(self, pid: int) -> SessionMonitor:
        """Make this process the monitor of the sessions of the host's process `pid`."""
        from pactive_core.runtime.hook_session import SessionMonitor

        return SessionMonitor(self._store, pid)

    def watch(self) -> Watch:
        """Return a watch on the ledger, for a loop that sleeps between calls of `take`."""
        from pactive_core.runtime.waiting import Waiter

        return Waiter(self._store)

    def masked(self, text: str) -> str:
        """Return the text without the secrets that are known, for keeping it outside the ledger."""
        return self._store.secrets.mask()(text)

    def run_ids(self) -> frozenset[str]:
        """Return the ids of the runs in flight, whichever assistant's they are."""
        with self._store.read() as (state, _):
            return frozenset(state.in_flight)

    def close_finished(self) -> None:
        """Record now, and not at the next round, which sessions and their runs have ended."""
        from pactive_core.model.round import Observations, close_finished

        self._store.change(lambda change: close_finished(change, Observations()))

    def _about(
        self, id: str | None, host: str, cwd: str | os.PathLike[str] | None, assistant: str | None
    ) -> tuple[str, str, str, str | None]:
        if self._context.actor.run_id:
            raise PersonRequired("a host that was started for a run is no session", None, False)
        if "\0" in (folder := os.fspath(cwd or ".")):
            raise InvalidValue(f"{folder!r:.200} cannot be a folder")
        return (
            f"s-{random_text(10)}" if id is None else checked_text(id, "session's id"),
            checked_text(host, "host's name"),
            checked_text(os.path.realpath(folder), "session's folder"),
            assistant or self._context.variable("PACTIVE_ASSISTANT"),
        )

    def list(self, assistant: AssistantRef | None = None) -> builtins.list[SessionView]:
        """Return the open sessions, the most recently used first."""
        self._context.require_unconfined("list the sessions")
        with self._store.read() as (state, now):
            reach = self._context.reach(state)
            wanted = readable_filter(state, id_of(assistant), reach)
            return [
                SessionView(
                    **msgspec.structs.asdict(self._idleness(state, now, each)),
                    id=each.id,
                    assistant_id=each.assistant_id,
                    assistant=state.name_of(each.assistant_id),
                    host=each.host,
                    folder=each.folder,
                    epoch=each.epoch,
                    pane=each.pane,
                )
                for each in sorted(state.sessions.values(), key=lambda each: -each.used)
                if wanted in (None, each.assistant_id) and reach.reads(each.assistant_id)
            ]

    def idleness(self, session: SessionRef | None = None) -> Idleness:
        """Return whether that session is idle."""
        with self._store.read() as (state, now):
            return self._idleness(state, now, state.sessions.get(id_of(session) or ""))

    def _idleness(self, state: State, now: datetime, session: SessionState | None) -> Idleness:
        ref = session.assistant_id if session else self._context.usual_assistant
        assistant = find_assistant(state, ref)
        host = presence_of(self._store, session) if session else Presence()
        wait = why_not_idle(state, assistant, session, host, now)
        return Idleness(False, wait.reason, wait.retry_at) if wait else Idleness(True, None, None)


def presence_of(store: Store, session: SessionState) -> Presence:
    """Return the presence that the session's process last wrote."""
    return decode_or_none(store.liveness.read(("session", session.holder)), Presence) or Presence()
