"""Makes blocking calls for coroutines, so that a cancelled one loses nothing."""

import asyncio
import logging
import os
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

from pactive_core.runtime.waiting import CANCELLATION, Cancellation

T = TypeVar("T")

PATIENCE_SECONDS = 1.0
"""How long a cancelled coroutine waits for its call to end, which goes on in any case."""

_SHORT_CALLS_AT_ONCE = 16
_AWAITED: dict[Callable[[], object], bool] = {}
"""For each job that a coroutine waits for, the function that abandons it. Who pops it calls it."""
_is_exiting = threading.Event()


class CallThreads:
    """The threads of one `AsyncPactive`, and their way back to its event loop."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._abandoned: set[Future[Any]] = set()

    @property
    def loop(self) -> asyncio.AbstractEventLoop | None:
        """The caller's loop, unless that will never run again."""
        loop = self._loop
        return None if loop is None or loop.is_closed() or _is_exiting.is_set() else loop

    def tell_loop(self, callback: Callable[[T], object]) -> Callable[[T], None]:
        """Return a function by which any thread has the loop call `callback`."""
        return lambda value: call_soon(self.loop, callback, value)

    async def call(
        self,
        work: Callable[[], T],
        *,
        is_long: bool = False,
        interrupt: Callable[[], object] = lambda: None,
        undo: Callable[[T], object] | None = None,
        patience: float | None = PATIENCE_SECONDS,
    ) -> T:
        """Call `work` on a thread, which a long call has to itself.

        If the coroutine is cancelled, `work` still runs, but only until its end or its next wait.
        """
        context, cancellation = copy_context(), Cancellation()
        context.run(CANCELLATION.set, cancellation)

        def cancel() -> None:
            cancellation.set()
            interrupt()

        job = self.start(lambda: context.run(work), is_long=is_long)
        return await self.result(job, cancel, undo, patience)

    def start(self, work: Callable[[], T], *, is_long: bool) -> Future[T]:
        """Start work for the running loop. It takes no thread of the loop's default executor."""
        if not (self._loop and self._loop.is_running()):
            self._loop = asyncio.get_running_loop()
        return _executor(os.getpid(), is_long).submit(work)

    async def result(
        self,
        job: Future[T],
        cancel: Callable[[], object] = lambda: None,
        undo: Callable[[T], object] | None = None,
        patience: float | None = PATIENCE_SECONDS,
    ) -> T:
        """Wait for a job. If this is cancelled, call `cancel`, and give its result to `undo`."""

        def abandon() -> Future[Any]:
            cancel()
            rest = _executor(os.getpid(), True).submit(lambda: undo(job.result())) if undo else job
            rest.add_done_callback(_log_fault)
            if patience != 0:
                self._abandoned.add(rest)
                rest.add_done_callback(self._abandoned.discard)
            return rest

        _AWAITED[abandon] = True
        try:
            await _ended(job)
        except BaseException as cause:
            if _AWAITED.pop(abandon, False):
                rest = abandon()
                if isinstance(cause, asyncio.CancelledError):  # Else its loop has gone.
                    await asyncio.wait([_ended(rest)], timeout=patience)
            raise
        if not _AWAITED.pop(abandon, False):  # Python is exiting, and has abandoned it.
            raise asyncio.CancelledError
        return job.result()

    async def close(self, release: Callable[[], object]) -> None:
        """Call `release` once cancelled calls have ended, so that it cannot overtake a report."""
        earlier = self._abandoned.copy()

        def work() -> None:
            for job in earlier:
                job.exception()
            release()

        await self.call(work, is_long=True)


def when_dropped(owner: object, close: Callable[[], object]) -> None:
    """Call `close` on a thread once `owner` is collected, as after a `break`, on the loop."""
    weakref.finalize(owner, threading.Thread(target=close, name="pactive").start).atexit = False


def _ended(job: Future[Any]) -> asyncio.Future[None]:
    """Return a future for the job's end. Cancelling it does not touch the job."""
    loop = asyncio.get_running_loop()
    future = loop.create_future()
    job.add_done_callback(lambda _: call_soon(loop, resolve, future))
    return future


def resolve(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


def call_soon(
    loop: asyncio.AbstractEventLoop | None, callback: Callable[[T], object], value: T
) -> None:
    """Have a loop call `callback`, from any thread. A closed loop calls nothing."""
    if loop:
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(callback, value)


def _log_fault(job: Future[Any]) -> None:
    """Log the fault of a job that has no caller left to raise it to."""
    if isinstance(fault := job.exception(), Exception):
        logging.getLogger("pactive").error("a cancelled call failed", exc_info=fault)


@cache
def _executor(pid: int, is_long: bool) -> ThreadPoolExecutor:
    """Return this process's executor, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(sys.maxsize if is_long else _SHORT_CALLS_AT_ONCE, "pactive")


def _abandon_all() -> None:
    _is_exiting.set()
    while _AWAITED:
        with suppress(KeyError):
            _AWAITED.popitem()[0]()


os.register_at_fork(after_in_child=_AWAITED.clear)
# A loop that was left with its tasks cancels none. Python joins an executor's threads before it
# calls what `atexit` has, so only this hook, which the executors use too, can end their waits.
threading._register_atexit(_abandon_all)  # type: ignore[attr-defined]
