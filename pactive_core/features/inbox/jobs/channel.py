"""Keeps a source connected to its service. One thread listens, and another posts."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from math import inf
from threading import Thread

from pactive_core.errors import UnknownSource
from pactive_core.features.inbox.api import channels
from pactive_core.features.inbox.events import ChannelSpec, CursorSaved
from pactive_core.features.inbox.jobs import messages
from pactive_core.features.inbox.jobs.attachments import short_id
from pactive_core.features.inbox.jobs.connection import Connection
from pactive_core.features.inbox.jobs.poster import Poster
from pactive_core.features.inbox.rules import owners
from pactive_core.features.inbox.rules.intake import source_named
from pactive_core.model.change import Change
from pactive_core.model.runs import guards
from pactive_core.model.state import State
from pactive_core.runtime.adapters.channel import Channel, Fate, Message, Refused
from pactive_core.runtime.adapters.targets import FAULTS

_LAST_POST_SECONDS = 10
"""How long a post that is under way has to end, before its connection is closed under it."""
_SILENT_SECONDS = 120
"""A connection that has not shown for this long that it works has had a gap, as in a sleep."""
_STEADY_SECONDS = 60
"""How long a connection lasts before a gap is told. A sleeping laptop often wakes for a moment."""
_BETWEEN_GAPS_SECONDS = 600
"""The wait before the owners are told of another gap, so that a bad line floods no room."""


class ChannelJob(Connection):
    """Runs one source's channel, and is its `Receiver`."""

    setting: ChannelSpec
    _channel: Channel | None = None
    _poster: Poster | None = None
    _was_cut = True
    """Whether the connection has ended since the last look for a gap."""

    def stop(self) -> None:
        if not self.stopping.is_set():
            super().stop()
            Thread(target=self._close, name="pactive-channel", daemon=True).start()

    def on_change(self) -> None:
        super().on_change()
        if poster := self._poster:
            poster.wake()

    @property
    def cursor(self) -> str | None:
        with self._store.read() as (state, _):
            return self._cursor_in(state)

    def connected(self) -> None:
        self.note(state="running", detail=None)
        if self._channel and self._channel.keeps_seconds < inf:
            self._look_for_gap(self._channel.keeps_seconds)
        if self._channel and self._poster is None and self.setting.is_chat:
            self._poster = Poster(self._context, self.source_id, self._channel, self.stopping)

    def receive(self, message: Message) -> Fate:
        fate = messages.take(self._context, self.source_id, message)
        if fate == "paused" or fate == "unbound":  # The service may keep it for later.
            raise Refused(f"its source is {fate}")
        if fate == "sender":
            self.note(unheard_sender=message.sender, unheard_room=message.room)
        return fate

    def save_cursor(self, cursor: str) -> None:
        def decide(change: Change) -> None:
            if self._cursor_in(change.state) != cursor:
                change.record(CursorSaved, source_id=self.source_id, cursor=cursor)

        self._store.change(decide)

    def _look_for_gap(self, keeps_seconds: float) -> None:
        """Tell the owners if the service was last heard from longer ago than it keeps messages."""
        now, last = self._store.now().timestamp(), self._store.root.stamp(self._stamp("connected"))
        if last and now - last > max(keeps_seconds, 0 if self._was_cut else _SILENT_SECONDS):
            if not self._may_tell_of_gap():
                return  # The stamp stays, so this gap is told later.
            since, source_id = datetime.fromtimestamp(last, UTC), self.source_id
            self._store.change(
                lambda c: owners.tell_of_gap(c, source_named(c.state, source_id), since)
            )
            self._touch("gap-told", now)
        self._was_cut = False
        self._touch("connected", now)

    def _may_tell_of_gap(self) -> bool:
        """Return whether it is a good time, since nobody has asked for this post."""
        if time.monotonic() - self._up_since < _STEADY_SECONDS:
            return False
        told_at = self._store.root.stamp(self._stamp("gap-told")) or -inf
        with self._store.read() as (state, now):
            spec = source_named(state, self.source_id).spec
            assistant = state.assistants.get(spec.assistant_id or "")
            if assistant is None or abs(now.timestamp() - told_at) < _BETWEEN_GAPS_SECONDS:
                return False
            given = guards.GuardInput(state, assistant, now)
            return not (guards.paused(given) or guards.quiet_hours(given))

    def _stamp(self, of: str) -> str:
        return f"{of}-{short_id(self.source_id, of)}"

    def _touch(self, of: str, now: float) -> None:
        with suppress(OSError):  # At worst, a gap is told that was none.
            self._store.root.touch_stamp(now, self._stamp(of))

    def _cursor_in(self, state: State) -> str | None:
        saved = source_named(state, self.source_id).cursor
        return saved.cursor if saved else None

    def _connect(self) -> str:
        try:
            self._channel = channels.open_channel(self._context, self.setting)
            if not self.stopping.is_set():
                self._channel.listen(self)
            if self._poster and self._poster.fault:
                return channels.fault_in_words(self._context, self._poster.fault)
        except UnknownSource:
            raise
        except FAULTS as error:
            self._least_wait = (error.retry_after or 0) if isinstance(error, Refused) else 0
            return channels.fault_in_words(self._context, error)
        finally:
            self._was_cut = True
            self._close()
            poster, self._poster, self._channel = self._poster, None, None
            if poster:
                poster.stop()  # The next one takes any open post for a dead process's.
        return "its connection was closed"

    def _close(self) -> None:
        if poster := self._poster:
            poster.stop(_LAST_POST_SECONDS)
        if channel := self._channel:
            with suppress(*FAULTS):  # It is given up either way, and `listen` says what it met.
                channel.close()
