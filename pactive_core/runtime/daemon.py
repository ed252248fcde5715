"""The tick's round in a loop."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Protocol

from pactive_core.errors import LedgerError, PactiveError
from pactive_core.ledger import posix
from pactive_core.ledger.storage import Watch
from pactive_core.model.next_wake import next_wake
from pactive_core.model.scopes import TargetScope
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch import orphans
from pactive_core.runtime.dispatch.dispatcher import Dispatcher

NETWORK_SECONDS = 30.0
"""How long after a suspend nothing is handed over."""
STOP_SECONDS = 10.0
"""How long running turns have to end by themselves, once the daemon is told to stop."""

_QUIET_SECONDS = 60.0
_WATCHING_SECONDS = 10.0
_LEAST_SUSPEND_SECONDS = 5.0
# After a round, appends wait this many times its length for the next, so rounds never hog a core.
_REST_FACTOR = 4


class Supervisor(Protocol):
    """Keeps a feature's long-lived commands running while the daemon does."""

    def reconcile(self) -> None:
        """Start and stop commands to match the state. It is called before each round."""

    def stop(self) -> None:
        """Stop them all, and wait for that."""


class Daemon:
    """One for each state root, safe beside ticks and sessions."""

    def __init__(
        self,
        context: Context,
        on_fault: Callable[[PactiveError], object],
        supervisors: Sequence[Supervisor],
    ) -> None:
        self._context = context
        self._store = context.store
        self._on_fault = on_fault
        self._fault: str | None = None
        self._stopping = False
        self._bell: tuple[int, int] | None = None
        self._suspended = posix.suspended_seconds()
        self._offline_until = 0.0
        self._supervisors = supervisors

    def run(self) -> None:
        """Until `stop`. A fault of the ledger goes to `on_fault`, once, and is waited out."""
        with ExitStack() as on_exit:
            with self._store.writing():
                on_exit.enter_context(self._store.storage.lock_daemon())
            self._bell = reader, writer = os.pipe()
            os.set_blocking(writer, False)
            on_exit.callback(self._close_bell)
            watch = self._store.storage.watch()
            on_exit.callback(watch.close)
            dispatcher = Dispatcher(self._context, TargetScope(), self._ring, self._is_paused)
            orphans.stop_strays(self._store)  # A killed daemon leaves its listeners.
            for supervisor in self._supervisors:
                on_exit.callback(supervisor.stop)
            try:
                self._loop(dispatcher, watch, reader)
            finally:
                try:
                    dispatcher.shut_down(STOP_SECONDS)
                except LedgerError as fault:
                    self._report(fault)

    def stop(self) -> None:
        """Hand nothing more over. It may be called from any thread, or from a signal handler."""
        self._stopping = True
        self._ring()

    def _loop(self, dispatcher: Dispatcher, watch: Watch, bell: int) -> None:
        rested_at = due_at = 0.0
        while not self._stopping:
            watch.mark()
            started = time.monotonic()
            try:
                dispatcher.collect()
                if started >= rested_at or time.time() >= due_at:
                    pause = self._round(dispatcher)
                    due_at = time.time() + pause
                    rested_at = time.monotonic() + _REST_FACTOR * (time.monotonic() - started)
                    rested_at = min(rested_at, time.monotonic() + 1)
                else:
                    dispatcher.dispatch()
                    pause = min(rested_at - started, due_at - time.time())
                if not dispatcher.is_asking:  # Else the write that fails may be still to come.
                    self._fault = None
            except LedgerError as fault:
                self._report(fault)
                pause, due_at = _WATCHING_SECONDS, 0
                watch.mark()  # A write that failed changed the file, and must not wake us at once.
            if watch.wait(max(0, pause), readable=[bell]):
                os.read(bell, 65536)

    def _report(self, fault: LedgerError) -> None:
        if fault.code != self._fault:
            self._fault = fault.code
            self._on_fault(fault)

    def _round(self, dispatcher: Dispatcher) -> float:
        """Returns how long it is until the next, unless something happens."""
        store, started = self._store, time.monotonic()
        for supervisor in self._supervisors:
            supervisor.reconcile()
        dispatcher.poll(interval=_WATCHING_SECONDS / 2)
        at = dispatcher.round(orphans.observe(store), probes_last=_WATCHING_SECONDS / 2)
        with store.read() as (state, now):
            wake = next_wake(state, min(at, now), store.hooks, after_round=True)
        pauses = [_WATCHING_SECONDS if wake.watching else _QUIET_SECONDS]
        pauses += [(wake.at - store.now()).total_seconds()] if wake.at else []
        offline = self._offline_seconds()  # It may have ended since the round was held back.
        pauses += [offline] if self._offline_until > started else []
        return min(pauses)

    def _is_paused(self) -> bool:
        return self._stopping or self._offline_seconds() > 0

    def _offline_seconds(self) -> float:
        suspended = posix.suspended_seconds()
        if suspended - self._suspended > _LEAST_SUSPEND_SECONDS:
            self._offline_until = time.monotonic() + NETWORK_SECONDS
        self._suspended = suspended
        return self._offline_until - time.monotonic()

    def _ring(self) -> None:
        if bell := self._bell:
            with suppress(OSError):  # If it is full, it has been rung.
                os.write(bell[1], b".")

    def _close_bell(self) -> None:
        bell, self._bell = self._bell, None
        for fd in bell or ():
            os.close(fd)
