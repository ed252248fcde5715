"""The daemon: the tick's round in a loop, which sleeps until there is something to do."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from typing import Protocol

from pactive_core.errors import LedgerError, LedgerGone, LedgerUnreachable, PactiveError, Upgraded
from pactive_core.ledger import posix
from pactive_core.model.next_wake import next_wake
from pactive_core.model.scopes import TargetScope
from pactive_core.runtime import allocator
from pactive_core.runtime.api.wording import worded, worded_error
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch import orphans
from pactive_core.runtime.dispatch.dispatcher import Dispatcher
from pactive_core.runtime.upgrade import Upgrade
from pactive_core.runtime.waiting import Waiter, seconds_until

NETWORK_SECONDS = 30.0
"""How long after a suspend nothing is sent, since the network may not be back."""
STOP_SECONDS = 10.0
"""How long running turns have to end by themselves, once the daemon is told to stop."""

_QUIET_SECONDS = 60.0
_WATCHING_SECONDS = 10.0
_RECONNECT_SECONDS = 2.0
_LEAST_SUSPEND_SECONDS = 5.0
# After a round, appends wait this many times its length for the next, so rounds never hog a core.
_REST_FACTOR = 4


class Supervisor(Protocol):
    """Keeps a feature's long-lived commands running while the daemon does."""

    def reconcile(self) -> None:
        """Start and stop commands to match the state. It is called before each round."""

    def stop(self, restarting: bool) -> None:
        """Stop them all, and wait for that. `restarting` says that an upgrade is the reason."""


class Daemon:
    """Runs rounds until it is stopped. A state root has at most one, beside ticks and sessions."""

    _upgrade: Upgrade

    def __init__(
        self,
        context: Context,
        on_fault: Callable[[PactiveError], object],
        supervisors: Sequence[Supervisor],
    ) -> None:
        self._store, self._on_fault, self._supervisors = context.store, on_fault, supervisors
        self._context = context
        self._fault: str | None = None
        self._stopping = False
        self._waiter: Waiter | None = None
        self._suspended = posix.suspended_seconds()
        self._offline_until = 0.0

    @worded
    def run(
        self,
        *,
        on_upgrade: Callable[[str], object] = lambda sentence: None,
        restart_check: Sequence[str] = (),
    ) -> None:
        """Run until `stop`. A fault of the ledger goes to `on_fault`, once, and is waited out.

        It raises `LedgerGone` if the state root is moved, deleted or replaced. Once pactive's
        files are replaced it sends no more, and tells `on_upgrade` what it waits for. It raises
        `Upgraded` when its turns have ended, the new code starts, and the command
        `restart_check`, if any, succeeds.
        """
        self._upgrade = Upgrade(on_upgrade, restart_check)
        with ExitStack() as on_exit:
            with self._store.writing():
                on_exit.enter_context(self._store.storage.lock_daemon())
            dispatcher = Dispatcher(self._context, TargetScope(), self._wake_up, self._is_paused)
            on_exit.enter_context(self._store.storage.pin())
            watch = self._waiter = on_exit.enter_context(closing(Waiter(self._store)))
            with suppress(LedgerUnreachable):  # Its first round does the same.
                orphans.stop_strays(self._store)  # A killed daemon leaves its listeners.
            on_exit.callback(self._stop_supervisors)
            try:
                self._loop(dispatcher, watch)
            finally:
                self._shut_down(dispatcher)

    def stop(self) -> None:
        """Make `run` send no more, and return. Safe in any thread, and in a signal handler."""
        self._stopping = True
        self._wake_up()

    def _loop(self, dispatcher: Dispatcher, watch: Waiter) -> None:
        rested_at = due_at = 0.0
        while not self._stopping:
            watch.mark()
            started = time.monotonic()
            try:
                dispatcher.collect()
                if started >= rested_at or time.time() >= due_at:
                    self._upgrade.look(dispatcher.load())
                    pause = self._round(dispatcher)
                    due_at = time.time() + pause
                    rested_at = time.monotonic() + _REST_FACTOR * (time.monotonic() - started)
                    rested_at = min(rested_at, time.monotonic() + 1)
                else:
                    dispatcher.dispatch()
                    pause = min(rested_at - started, due_at - time.time())
                if not dispatcher.has_side_jobs:  # Else the write that fails may be still to come.
                    self._fault = None
            except LedgerError as fault:
                pause, due_at = _WATCHING_SECONDS, 0
                watch.mark()  # A write that failed changed the file, and must not wake us at once.
                if isinstance(fault, LedgerUnreachable):
                    pause = _RECONNECT_SECONDS
                self._store.storage.require_present()
                self._report(fault, dispatcher)
            if self._upgrade.has_begun and not dispatcher.load():
                if self._upgrade.is_ready() and not self._stopping:
                    raise Upgraded("pactive was upgraded", "Start this program again.")
                pause = min(pause, self._upgrade.seconds_to_next_try())
            if not dispatcher.load():
                allocator.give_back()
            watch.wait(pause)

    def _shut_down(self, dispatcher: Dispatcher) -> None:
        """Let running turns end, or stop them. Answers that were not recorded go with the fault."""
        try:
            dispatcher.shut_down(STOP_SECONDS)
            self._store.storage.require_present()
        except LedgerGone as fault:
            dispatcher.add_unrecorded(fault)
            raise fault from None
        except LedgerError as fault:
            self._report(fault, dispatcher)

    def _stop_supervisors(self) -> None:
        for supervisor in self._supervisors:
            supervisor.stop(restarting=self._upgrade.has_begun)

    def _report(self, fault: LedgerError, dispatcher: Dispatcher) -> None:
        if self._stopping or not isinstance(fault, LedgerUnreachable):  # Else the answers wait.
            dispatcher.add_unrecorded(fault)
        if fault.code != self._fault or fault.unrecorded:
            self._fault = fault.code
            self._on_fault(worded_error(fault))

    def _round(self, dispatcher: Dispatcher) -> float:
        """Run a round. Return the seconds until the next, unless something happens first."""
        store, started = self._store, time.monotonic()
        store.close_if_restored()  # Or it would poll the original's turns.
        for supervisor in self._supervisors:
            supervisor.reconcile()
        dispatcher.poll(interval=_WATCHING_SECONDS / 2)
        at = dispatcher.round(orphans.observe(store), probes_last=_WATCHING_SECONDS / 2)
        with store.read() as (state, now):
            wake = next_wake(state, min(at, now), store.hooks, after_round=True)
        pauses = [_WATCHING_SECONDS if wake.watching else _QUIET_SECONDS]
        pauses += [seconds_until(store, wake.at)]
        offline = self._offline_seconds()  # It may have ended since the round was held back.
        pauses += [offline] if self._offline_until > started else []
        return min(pauses)

    def _is_paused(self) -> bool:
        return self._stopping or self._upgrade.has_begun or self._offline_seconds() > 0

    def _offline_seconds(self) -> float:
        suspended = posix.suspended_seconds()
        if suspended - self._suspended > _LEAST_SUSPEND_SECONDS:
            self._offline_until = time.monotonic() + NETWORK_SECONDS
        self._suspended = suspended
        return self._offline_until - time.monotonic()

    def _wake_up(self) -> None:
        if self._waiter:
            self._waiter.wake()
