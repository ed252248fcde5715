"""Runs an async target on the caller's loop, for the threads that deliver prompts."""

import asyncio
import copy
import inspect
import threading
import time
from collections import deque
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from typing import Any, Generic, TypeVar

from msgspec.structs import replace

from pactive_core.aio.threads import CallThreads, call_soon, resolve
from pactive_core.errors import InvalidValue, LedgerError
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Binding
from pactive_core.model.events.runs import Claimed, Run
from pactive_core.model.runs import outcome
from pactive_core.model.runs.receipts import Answer, Arrived, Ended, Limited, NotSent, Receipt
from pactive_core.model.state import State
from pactive_core.runtime.adapters.target import Handover, NotReady
from pactive_core.runtime.adapters.targets import FAULTS, is_async
from pactive_core.runtime.dispatch.asking import ANSWER_SECONDS
from pactive_core.runtime.waiting import Waiter

T = TypeVar("T")

_LOOK_SECONDS = 0.5
"""How often a thread looks whether the loop has closed, since a loop tells no one."""
_NO_LOOP = "its event loop has ended"


class LoopTarget:
    """An async target, with the blocking methods of a `Target`."""

    def __init__(self, target: Any, threads: CallThreads, store: Callable[[], Store]) -> None:
        self._target, self._threads, self._store = target, threads, store

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)

    def ready(self, binding: Binding) -> NotReady | None:
        if self._threads.loop is None:
            return NotReady(_NO_LOOP)
        not_ready: NotReady | None = self._ask("ready", binding)
        return not_ready

    def poll(self, binding: Binding, run_id: str, memo: str | None) -> list[Receipt]:
        return [*self._ask("poll", binding, run_id, memo)]

    def deliver(self, handover: Handover) -> Iterable[Receipt]:
        if is_async(self._target, "deliver"):
            return _Turn(self._target.deliver, handover, self._threads, self._store()).receipts()
        receipts: Iterable[Receipt] = self._target.deliver(handover)
        return receipts

    def _ask(self, name: str, *args: object) -> Any:
        method = getattr(self._target, name)
        if not is_async(self._target, name):
            return method(*args)

        async def ask() -> Any:
            async with asyncio.timeout(ANSWER_SECONDS):
                given = await _awaited(method(*args))
                return [each async for each in given] if isinstance(given, AsyncIterable) else given

        has_ended = threading.Event()
        task = _Task(ask, self._threads, has_ended.set)
        while not task.is_over:
            has_ended.wait(_LOOK_SECONDS)
        if not task.has_finished:
            raise InvalidValue(task.why_unfinished)
        return task.result()


class _Task(Generic[T]):
    """A task on the loop, as the thread that started it sees it."""

    def __init__(
        self, work: Callable[[], Awaitable[T]], threads: CallThreads, on_end: Callable[[], object]
    ) -> None:
        self.has_begun = self.has_finished = self._has_ended = False
        self._work, self._threads, self._on_end = work, threads, on_end
        self._fault: BaseException | None = None
        self._loop = threads.loop
        call_soon(self._loop, _Task._start, self)

    @property
    def is_over(self) -> bool:
        loop = self._loop
        return self._has_ended or not (loop and self._threads.loop) or loop.is_closed()

    @property
    def why_unfinished(self) -> str:
        return "its task was cancelled" if self._has_ended else _NO_LOOP

    def result(self) -> T:
        if self._fault:
            raise self._fault
        return self._result

    def cancel(self) -> None:
        call_soon(self._loop, lambda task: task._task.cancel(), self)

    def _start(self) -> None:
        self._task = asyncio.create_task(self._run(), name="pactive-target")
        self._task.add_done_callback(self._end)

    async def _run(self) -> None:
        self.has_begun = True
        try:
            self._result = await self._work()
        except FAULTS as fault:  # A task that raises `SystemExit` would end its loop.
            self._fault = fault
        self.has_finished = True

    def _end(self, task: object) -> None:
        self._has_ended = True
        self._on_end()


class _Turn:
    """One call of an async `deliver`. Its job's thread does all that would block the loop."""

    def __init__(
        self,
        deliver: Callable[[Handover], Any],
        handover: Handover,
        threads: CallThreads,
        store: Store,
    ) -> None:
        self._deliver, self._handover = deliver, handover
        self._threads, self._store = threads, store
        self._to_do: deque[Receipt | Callable[[], object]] = deque()
        self._waiter = Waiter(store)
        self._began = self._awake()
        self._claim: Claimed | None = None
        self._has_arrived = self._has_last_receipt = False
        self._stop: Ended | None = None
        """Why the task was cancelled, if this thread did it."""

    def receipts(self) -> Iterator[Receipt]:
        with closing(self._waiter):
            self._look()
            if self._stop:
                return  # Its job closes the run.
            task = _Task(self._run, self._threads, self._waiter.wake)
            try:
                yield from self._follow(task)
            finally:
                task.cancel()
        if task.has_finished:
            task.result()
        elif self._stop:
            # Whoever closed the run has counted its usage, which a late receipt would add again.
            yield from [self._stop] if self._is_open() else []
        elif not task.has_begun:
            yield NotSent(task.why_unfinished)
        elif not self._has_last_receipt:
            why = task.why_unfinished
            yield Ended("interrupted" if self._has_arrived else "unknown", "aborted", why)

    def _follow(self, task: _Task[None]) -> Iterator[Receipt]:
        while True:
            self._waiter.mark()
            is_over = task.is_over
            while self._to_do:
                if isinstance(item := self._to_do.popleft(), Receipt):
                    self._has_arrived |= isinstance(item, Arrived)
                    self._has_last_receipt |= isinstance(item, Answer | Ended | Limited | NotSent)
                if callable(item):
                    item()
                else:
                    yield item
            if is_over:
                return
            if not self._stop:
                self._look()
                if self._stop:
                    task.cancel()
            self._waiter.wait(_LOOK_SECONDS)

    def _look(self) -> None:
        """Set `_stop` if the run was told to stop, or has passed its timeout."""
        with suppress(LedgerError), self._store.read() as (state, _):  # The turn outlasts a fault.
            run = self._run_in(state)
            self._claim = self._claim or (run.claim if run else None)
            if not self._has_last_receipt and (run is None or run.stopping):
                self._stop = Ended("interrupted", "stopped")
                return
        if self._claim and self._awake() - self._began >= self._claim.timeout.total_seconds():
            self._stop = Ended("failed", "timeout")
            with suppress(LedgerError):  # It is stopped all the same, and its receipt says why.
                self._store.change(self._record_timeout)

    def _record_timeout(self, change: Change) -> None:
        """Record the timeout, so that what the task returns as it stops is taken for no answer."""
        if (run := self._run_in(change.state)) and not self._has_last_receipt:
            outcome.begin_stopping(change, run, "failed", "timeout")

    def _is_open(self) -> bool:
        with suppress(LedgerError), self._store.read() as (state, _):
            return not self._has_last_receipt and self._run_in(state) is not None
        return not self._has_last_receipt

    def _run_in(self, state: State) -> Run | None:
        run = state.runs.get(self._handover.id)
        return run if run and run.claim and self._claim in (None, run.claim) else None

    def _awake(self) -> float:
        awake = self._store.uptime().awake
        return time.monotonic() if awake is None else awake

    # On the loop

    async def _run(self) -> None:
        # Only a loop that shuts down cancels this task before the turn's end.
        self._idle_task = asyncio.create_task(asyncio.Event().wait(), name="pactive-shutdown")
        try:
            await self._deliver_on_loop()
        finally:
            self._idle_task.cancel()

    async def _deliver_on_loop(self) -> None:
        own = self._handover
        handover = replace(
            own,
            report=self._hand_to_thread,
            note_usage=lambda m: self._hand_to_thread(partial(own.note_usage, copy.deepcopy(m))),
            transcribe=lambda entry: self._hand_to_thread(partial(own.transcribe, entry)),
            run_command=self._run_command,
        )
        given = await _awaited(self._deliver(handover))
        if not isinstance(given, AsyncIterable):
            self._hand_to_thread(*given)
            return
        loop = asyncio.get_running_loop()
        try:
            async for receipt in given:
                recorded = loop.create_future()
                self._hand_to_thread(receipt, partial(call_soon, loop, resolve, recorded))
                await recorded
        finally:
            if inspect.isasyncgen(given):
                await given.aclose()

    def _hand_to_thread(self, *items: Receipt | Callable[[], object]) -> None:
        for item in items:
            # What a cancelled turn still returns is only what it had so far.
            if isinstance(item, Answer) and self._idle_task.cancelling():
                self._to_do.append(Ended("interrupted", "aborted", item.text, item.usage))
            else:
                self._to_do.append(item)
        self._waiter.wake()

    def _run_command(self, *args: Any, **kwargs: Any) -> Any:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            raise InvalidValue("run_command would block the loop, so call it in asyncio.to_thread")
        return self._handover.run_command(*args, **kwargs)


async def _awaited(given: Any) -> Any:
    return await given if inspect.isawaitable(given) else given
