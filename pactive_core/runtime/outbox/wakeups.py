"""Lets any number of threads sleep until the ledger changes, on one `Waiter`."""

import os
import time
import weakref
from collections.abc import Callable
from threading import Condition

from pactive_core.errors import LedgerError
from pactive_core.ledger.store import Store
from pactive_core.runtime.outbox.shared import Shared
from pactive_core.runtime.waiting import Waiter

# A timeout does not count the time that the machine is suspended.
_LONGEST_SLEEP_SECONDS = 5.0


class Wakeups(Shared):
    """Counts the times that the waiter has woken. One sleeping thread waits on it, for them all."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._condition = Condition()
        self._count = 0
        self._is_watched = self._is_marked = False
        self._waiter = Waiter(store)
        self.wake = self._waiter.wake
        """Ends every `sleep`. Safe in any thread, and in a signal handler."""
        weakref.finalize(self, _close, self._waiter, os.getpid())

    def mark(self) -> int:
        """Return the count. Call this before reading the ledger, and give the result to `sleep`."""
        with self._condition:
            if not self._is_marked:
                self._waiter.mark()
                self._is_marked = True
            return self._count

    def sleep(self, mark: int, seconds: float, is_over: Callable[[], bool]) -> None:
        """Sleep until a change after `mark`, or that long. Who makes `is_over` true must `wake`."""
        until = time.time() + seconds
        with self._condition:
            while mark == self._count and not is_over():
                if not 0 < (left := until - time.time()) <= seconds + 1:
                    return
                if self._is_watched:
                    self._condition.wait(min(left, _LONGEST_SLEEP_SECONDS))
                else:
                    self._watch_for_all(left)

    def _watch_for_all(self, seconds: float) -> None:
        """Wait without the condition's lock, which the caller has, and then wake the others."""
        try:
            self._is_watched = True
            self._condition.release()
            self._waiter.wait(seconds)
        except LedgerError:
            pass  # The next `mark` connects anew, or raises the fault.
        finally:
            self._condition.acquire()
            self._is_watched = self._is_marked = False
            self._count += 1
            self._condition.notify_all()


def _close(waiter: Waiter, pid: int) -> None:
    if pid == os.getpid():  # A forked child must not end its parent's connection.
        waiter.close()
