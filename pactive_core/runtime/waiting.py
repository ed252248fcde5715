"""How a thread sleeps until the ledger changes, a manual clock moves, or its caller gives up."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from datetime import datetime
from math import inf
from typing import Protocol, runtime_checkable

from pactive_core.ledger.reader import Reader
from pactive_core.ledger.storage import Watch
from pactive_core.ledger.wake_pipe import WakePipe

# A watch takes no endless timeout, and each caller looks again after a wait.
_LONGEST_WAIT_SECONDS = 3600.0


class Cancelled(BaseException):
    """Ends a wait whose caller has given up. No handler of errors may catch it on its way."""


class Cancellation:
    """Lets another thread end the waits of one call, and nothing else that the call does."""

    def __init__(self) -> None:
        self.is_set = False
        self.wake: Callable[[], None] = lambda: None

    def set(self) -> None:
        self.is_set = True
        self.wake()


CANCELLATION: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)
"""The cancellation of the call that this thread is making for a coroutine."""


@runtime_checkable
class _ManualClock(Protocol):
    def subscribe(self, on_move: Callable[[], None]) -> Callable[[], None]: ...


class Waiter(Watch):
    """A watch on the ledger that a manual clock, a cancellation or another thread can wake too.

    Call `mark`, look at the state, and then `wait`. A wait may end early, so look again.
    """

    def __init__(self, store: Reader) -> None:
        with ExitStack() as opened:
            self._watch = store.storage.watch()
            opened.callback(self._watch.close)
            self._pipe = WakePipe()
            opened.callback(self._pipe.close)
            if clock := _manual_clock(store):
                opened.callback(clock.subscribe(self.wake))
            self._opened = opened.pop_all()

    def mark(self) -> None:
        self._watch.mark()

    def wait(self, seconds: float, readable: Sequence[int] = ()) -> list[int]:
        """Sleep as a `Watch` does. Raise `Cancelled` if the caller has given up."""
        cancellation = CANCELLATION.get() or Cancellation()
        cancellation.wake = self.wake
        ready = []
        if not cancellation.is_set:
            seconds = min(max(0, seconds), _LONGEST_WAIT_SECONDS)
            ready = self._watch.wait(seconds, [self._pipe.fd, *readable])
        if cancellation.is_set:
            raise Cancelled
        if self._pipe.fd in ready:
            ready.remove(self._pipe.fd)
            self._pipe.clear()
        return ready

    def wake(self) -> None:
        """End the present wait, or else the next. Safe in any thread, and in a signal handler."""
        self._pipe.wake()

    def close(self) -> None:
        self._opened.close()


def is_cancelled() -> bool:
    """Whether the coroutine for which this thread is making a call has given up."""
    cancellation = CANCELLATION.get()
    return bool(cancellation and cancellation.is_set)


def sleep(seconds: float) -> None:
    """Sleep between two looks at what no watch sees. Raise `Cancelled` as a `Waiter` does."""
    time.sleep(seconds)
    if is_cancelled():
        raise Cancelled


def seconds_until(store: Reader, instant: datetime | None) -> float:
    """Return how long a `Waiter` may sleep for an instant on the store's clock, if any.

    Real time brings no instant of a manual clock nearer. That clock wakes the waiter itself.
    """
    if instant is None:
        return inf
    seconds = (instant - store.now()).total_seconds()
    return inf if seconds > 0 and _manual_clock(store) else max(0, seconds)


def _manual_clock(store: Reader) -> _ManualClock | None:
    return store.clock if store.clock and isinstance(store.clock, _ManualClock) else None
