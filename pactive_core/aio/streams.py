"""The async forms of `ledger.events` and `runs.watch`."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Self, TypeVar

from pactive_core.admin.events import After, Cursor, E, Events
from pactive_core.aio.threads import CallThreads, call_soon, when_dropped
from pactive_core.model.events.base import Event

T = TypeVar("T")


class AsyncEvents(AsyncIterator[E]):
    """The ledger's events, oldest first. After a cancelled wait it goes on where it was."""

    def __init__(
        self, begin: Callable[[], Events[E]], threads: CallThreads, after: After | None
    ) -> None:
        self._begin, self._threads, self._after = begin, threads, after
        self._events: Events[E] | None = None
        self._is_stopped = False

    @property
    def cursor(self) -> str | None:
        """What to give as `after=` to go on from here. It is None until an event has passed."""
        if self._events:
            return self._events.cursor
        after = self._after
        if isinstance(after, Event):
            return str(Cursor.of(after))
        return after if isinstance(after, str) else None

    def stop(self) -> None:
        """End the iteration, also while a task waits in it. Any thread may call this."""
        self._is_stopped = True
        if self._events:
            self._events._interrupt()

    async def aclose(self) -> None:
        """Stop, and let go of what was kept open."""
        self.stop()
        if self._events:
            await self._threads.call(self._events.stop)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def __anext__(self) -> E:
        if self._events is None:
            self._events = await self._threads.call(self._begin)
            when_dropped(self, self._events.stop)
        events = self._events
        while (event := None if self._is_stopped else events._next_read()) is None:
            if self._is_stopped or not await self._threads.call(events._read_more, is_long=True):
                raise StopAsyncIteration
        return event


class AsyncSteps(AsyncIterator[T]):
    """A blocking generator. A step whose wait is cancelled goes on, and is kept for the next."""

    def __init__(self, begin: Callable[[], Iterator[T]], threads: CallThreads) -> None:
        def steps() -> Iterator[T]:
            yield from begin()

        self._steps, self._threads = steps(), threads
        self._step: asyncio.Task[T | None] | None = None

    async def __anext__(self) -> T:
        if self._step is None:
            step = self._threads.call(partial(next, self._steps, None), is_long=True)
            self._step = asyncio.create_task(step)
        await asyncio.wait([self._step])
        done, self._step = self._step, None
        if (item := done.result()) is None:
            raise StopAsyncIteration
        return item

    def __del__(self) -> None:
        if self._step:
            call_soon(self._step.get_loop(), asyncio.Task.cancel, self._step)
