"""Takes back what a failed change may have recorded, such as a claim whose prompt no one has."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress

from pactive_core.errors import LedgerError
from pactive_core.ledger.outage import for_seconds, is_busy_or_lost, when_back
from pactive_core.model.change import Change

Undo = Callable[[Change], None]
"""A decision that records nothing if the failed change was not stored, or was undone before."""

_LINGER_SECONDS = 30.0
"""How long a process that is done stays, to make its undos."""


class Undos:
    """A store's undos, which are made before its next change, or as soon as the ledger allows.

    After a fault that lasts they are dropped, and a round finds their work as after a crash.
    """

    def __init__(self, change: Callable[[Undo, Callable[[], None]], None]) -> None:
        self._change = change
        self._left: dict[Undo, Callable[[], None]] = {}
        self._pid = os.getpid()

    def add(
        self, undo: Undo, then: Callable[[], None] = lambda: None, *, now: bool = False
    ) -> None:
        """Have `undo` made, and `then` called once it is made or dropped.

        With `now`, this thread has the first try, so it must not be inside a change.
        """
        is_first = not self._own()
        self._left[undo] = then
        try:
            if now and is_first:  # A try may take a connection's whole timeout.
                with suppress(Exception):  # The caller is already raising the first fault.
                    self.flush()
        finally:
            if undo in self._left:
                threading.Thread(target=self._flush_when_able, name="pactive-job").start()

    def flush(self) -> None:
        """Make them now. Raise if the ledger is busy or lost, and keep them."""
        if not (self._left and (undos := [*self._own()])):
            return

        def decide(change: Change) -> None:
            for undo in undos:
                if undo in self._left:  # Else another thread has made it.
                    undo(change)

        try:
            self._change(decide, lambda: self._drop(undos))
        except Exception as fault:
            if not (isinstance(fault, LedgerError) and is_busy_or_lost(fault)):
                self._drop(undos)
            raise

    def _own(self) -> dict[Undo, Callable[[], None]]:
        if self._pid != os.getpid():  # A fork leaves them to the parent.
            self._pid, self._left = os.getpid(), {}
        return self._left

    def _drop(self, undos: list[Undo]) -> None:
        for undo in undos:
            if then := self._left.pop(undo, None):
                then()

    def _flush_when_able(self) -> None:
        lingers = for_seconds(_LINGER_SECONDS)

        def may_wait() -> bool:
            return threading.main_thread().is_alive() or lingers()

        with suppress(LedgerError):
            when_back(self.flush, may_wait, is_busy_or_lost)
