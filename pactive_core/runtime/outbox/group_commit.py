"""Group commit: the decisions that threads bring at the same time are made in one change.

A change costs a lock and a sync, however many events it has. The first caller to come is the
*leader*, and makes the change for all that are waiting once it has the ledger's lock.
"""

from collections.abc import Callable
from threading import Lock, get_ident
from typing import Any, Generic, TypeVar

from pactive_core.errors import LedgerError, PactiveError
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.runtime.context import Context
from pactive_core.runtime.outbox.shared import Shared

T = TypeVar("T")


def commit(context: Context, decide: Callable[[Change], T]) -> T:
    """Make a change as the caller, with those of other threads, and return once it is durable.

    `decide` is called again if another caller spoils the change, which may have been recorded.
    """
    request = _Request(context, decide)
    _Group.of(context.store).commit(request)
    if request.error:
        raise request.error
    return request.result


class _Request(Generic[T]):
    result: T

    def __init__(self, context: Context, decide: Callable[[Change], T]) -> None:
        self._context, self._decide = context, decide
        self.error: Exception | None = None
        self.is_done = self.has_left = False
        self.goes_alone = False
        """Whether a change that it shared has failed, for a fault that may be its own."""
        self.wakeup = Lock()
        self.wakeup.acquire()

    def decide(self, change: Change) -> None:
        """Call the decision. A refusal that has recorded nothing leaves the change as it was."""
        seq, self.error = change.state.seq, None
        try:
            change.actor = self._context.actor_in(change.state)
            self.result = self._decide(change)
        except PactiveError as error:
            if isinstance(error, LedgerError) or change.state.seq != seq:
                raise
            self.error = error


class _Group(Shared):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._lock = Lock()
        self._waiting: list[_Request[Any]] = []
        self._leader: _Request[Any] | None = None
        self._leader_thread: int | None = None

    def commit(self, request: _Request[Any]) -> None:
        if self._leader_thread == get_ident():  # It is called from `on_event`.
            _Group(self._store).commit(request)
            return
        try:
            with self._lock:
                self._waiting.append(request)
                self._hand_on()
            while not request.is_done:
                if self._leader is request:
                    self._lead(request)
                else:
                    request.wakeup.acquire()
        finally:
            if not request.is_done:
                self._leave(request)

    def _lead(self, own: _Request[Any]) -> None:
        batch: list[_Request[Any]] = []
        is_durable = False

        def decide(change: Change) -> None:
            self._fill(batch, own)
            for request in batch:
                request.decide(change)

        def note_durable() -> None:
            nonlocal is_durable
            is_durable = True

        try:
            self._leader_thread = get_ident()
            self._store.change(decide, note_durable)
            note_durable()
        except Exception as fault:  # noqa: BLE001 - each caller raises its own
            if is_durable:
                own.error = fault  # It is from `on_event`, which ran on this thread.
            elif isinstance(fault, LedgerError) or len(batch) <= 1:
                if isinstance(fault, LedgerError) or not batch:
                    self._fill(batch, own)  # Each would wait as long, to meet the same fault.
                for request in batch:
                    request.error, request.is_done = fault, True
            else:
                for request in batch:
                    request.goes_alone = True
        finally:
            self._leader_thread = None
            self._finish(batch, is_durable)

    def _fill(self, batch: list[_Request[Any]], own: _Request[Any]) -> None:
        """Move the waiting requests that may share the leader's change into the batch."""
        with self._lock:
            left: list[_Request[Any]] = []
            for request in self._waiting:
                joins = request is own or not (own.goes_alone or request.goes_alone)
                (batch if joins else left).append(request)
            self._waiting = left

    def _finish(self, batch: list[_Request[Any]], is_durable: bool) -> None:
        """Wake the callers whose change is over, and let the others wait for another."""
        with self._lock:
            for request in batch:
                request.is_done = request.is_done or is_durable
                if request.is_done:
                    _wake(request)
            self._waiting[:0] = [each for each in batch if not (each.is_done or each.has_left)]
            self._leader = None
            self._hand_on()

    def _leave(self, request: _Request[Any]) -> None:
        """Take out the request of a caller that was interrupted."""
        with self._lock:
            request.has_left = True
            self._waiting = [each for each in self._waiting if each is not request]
            if self._leader is request:
                self._leader = None
            self._hand_on()

    def _hand_on(self) -> None:
        if self._leader is None and self._waiting:
            self._leader = self._waiting[0]
            _wake(self._leader)


def _wake(request: _Request[Any]) -> None:
    if request.wakeup.locked():
        request.wakeup.release()
