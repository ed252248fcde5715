"""What a listener and a channel share: a job that is restarted until it is stopped."""

import time
from abc import abstractmethod
from contextlib import suppress
from math import inf
from threading import Event, Lock

from msgspec.structs import replace

from pactive_core.errors import UnknownSource
from pactive_core.features.inbox.api import listener_health
from pactive_core.features.inbox.api.listener_health import ListenerHealth
from pactive_core.features.inbox.events import ConnectionSeen, sources_of
from pactive_core.features.inbox.rules.intake import WhenFull
from pactive_core.model.change import Change
from pactive_core.model.state import State
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch.workers import Job

FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 60.0
"""Before a restart. A connection that has lasted this long starts from the first wait again."""
DOWN_SECONDS = 300.0
"""A source is down once no connection has lasted for this long. A sleep does not count."""


class Connection(Job):
    """Takes in one source's events, by the command or the channel that is its `setting`."""

    def __init__(
        self, context: Context, source_id: str, setting: object, before: "Connection | None"
    ) -> None:
        self.source_id, self.setting = source_id, setting
        self.stopping, self.ended = Event(), Event()
        self.when_full_at_last: WhenFull = "refuse"
        """What becomes of the events that are still held when it stops."""
        self._context, self._store = context, context.store
        self._before_ended = before.ended if before else None
        self._health, self._health_lock = ListenerHealth("starting"), Lock()
        self._least_wait = 0.0
        """What the service has asked for, before the next attempt."""
        self._up_since, self._down_since = inf, time.monotonic()

    def run(self) -> None:
        if self._before_ended:
            self._before_ended.wait()  # It may hold the port that this one needs.
        try:
            self.note(state="starting", since=self._store.now())
            with suppress(UnknownSource):
                self._keep_connected()
            self.note(state="stopped", pid=None)
        finally:
            self.ended.set()

    def stop(self) -> None:
        self.stopping.set()

    def on_change(self) -> None:
        """Learn that the state may have changed, and record a lasting outage or its end."""
        now = time.monotonic()
        if now - self._up_since > LONGEST_WAIT_SECONDS:
            self._down_since, is_down = now, False
        elif now - self._down_since > DOWN_SECONDS and self._up_since == inf:
            is_down = True
        else:
            return

        def is_news(state: State) -> bool:
            source = sources_of(state).get(self.source_id)
            return bool(source and source.spec.should_listen and source.is_down != is_down)

        def decide(change: Change) -> None:
            if is_news(change.state):
                change.record(ConnectionSeen, source_id=self.source_id, is_down=is_down)

        with self._store.read() as (state, _):
            if not is_news(state):
                return
        self._store.change(decide)

    def note(self, **changes: object) -> None:
        """Update the connection's health."""
        mask, root = self._store.secrets.mask(), self._store.root
        changes = {k: mask(v) if isinstance(v, str) else v for k, v in changes.items()}
        with self._health_lock:
            health = replace(self._health, **changes)
            is_up = health.state in ("running", "held")
            self._up_since = min(self._up_since, time.monotonic()) if is_up else inf
            is_old = health.detail and "detail" not in changes
            if is_old and not listener_health.is_noted(root, self.source_id):
                health = replace(health, detail=None)  # An erasure may have deleted it.
            if health != self._health:
                is_new = health.state != self._health.state
                self._health = replace(health, since=self._store.now()) if is_new else health
                listener_health.note(root, self.source_id, self._health)

    @abstractmethod
    def _connect(self) -> str:
        """Take in events for as long as that goes, and return how it ended."""

    def _keep_connected(self) -> None:
        wait = FIRST_WAIT_SECONDS
        while not self.stopping.is_set():
            started, self._least_wait = time.monotonic(), 0.0
            ended = self._connect()
            if time.monotonic() - started > LONGEST_WAIT_SECONDS:
                wait = FIRST_WAIT_SECONDS
            if not self.stopping.is_set():
                restarts = self._health.restarts + 1
                self.note(state="restarting", pid=None, restarts=restarts, detail=ended)
            self.stopping.wait(max(wait, self._least_wait))
            wait = min(2 * wait, LONGEST_WAIT_SECONDS)
