"""`AsyncPactive.outbox` and `AsyncPactive.deliveries()`."""

import builtins
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from functools import partial
from typing import Self

from pactive_core.aio.facade import Facade, call
from pactive_core.aio.threads import Threads, when_dropped
from pactive_core.model.events.usage import UsageLike
from pactive_core.model.explain.views import RunView
from pactive_core.model.runs.delivery import Delivery
from pactive_core.runtime.api.arguments import AssistantRef, RunRef, checked
from pactive_core.runtime.api.outbox import Outbox
from pactive_core.runtime.outbox.reports import Report, record_all
from pactive_core.runtime.outbox.worker import Worker

Results = list[RunView | Exception]


class AsyncOutbox(Facade[Outbox]):
    """The runs of assistants that have neither a target nor a session."""

    list = call(Outbox.list)
    limited = call(Outbox.limited)
    release = call(Outbox.release)

    def __init__(self, blocking: Outbox, threads: Threads) -> None:
        super().__init__(blocking, threads)
        self._mutex = threading.Lock()
        self._batch: tuple[builtins.list[Report], Future[Results]] | None = None
        """The reports whose job has not begun, and which others may still join."""

    async def take(self, assistant: AssistantRef | None = None) -> Delivery | None:
        """Run a round, and claim the first run that the guards let pass.

        The caller must now send it, and `answer` or `fail` it by its deadline. A cancelled `take`
        gives back what it has claimed.
        """
        take = partial(self._blocking.take, assistant)
        return await self._threads.call(take, is_long=True, undo=self._give_back)

    async def answer(self, run: RunRef, text: str, *, usage: UsageLike | None = None) -> RunView:
        """Close a taken run with its answer. After its outcome, the answer is kept as `late`."""
        return await self._record(Report.answer, run, text, usage)

    async def fail(self, run: RunRef, text: str, *, usage: UsageLike | None = None) -> RunView:
        """Close a taken run as `failed`, with what went wrong."""
        return await self._record(Report.fail, run, text, usage)

    def _give_back(self, delivery: Delivery | None) -> None:
        if delivery:
            self._blocking.release(delivery)

    @checked
    async def _record(
        self, make: Callable[..., Report], run: RunRef, text: str, usage: UsageLike | None
    ) -> RunView:
        """Record a report with the others of this moment, on one thread and in one change."""
        report = make(run, text, usage=usage)
        with self._mutex:
            self._batch = self._batch or ([], self._threads.start(self._write, is_long=True))
            reports, job = self._batch
            place = len(reports)
            reports.append(report)

        def own(results: Results) -> RunView:
            if isinstance(result := results[place], Exception):
                raise result
            return result

        return own(await self._threads.result(job, undo=own))

    def _write(self) -> Results:
        with self._mutex:
            assert self._batch
            (reports, _), self._batch = self._batch, None
        return record_all(self._blocking._context, reports)


class AsyncDeliveries(AsyncIterator[Delivery]):
    """Yields each run of the outbox as it falls due, until it is stopped. Tasks may share it.

    A cancelled step gives back what it has claimed, and the next step goes on.
    """

    def __init__(self, worker: Worker, threads: Threads) -> None:
        self._worker, self._threads = worker, threads
        when_dropped(self, worker.close)

    async def __anext__(self) -> Delivery:
        for delivery in await self.next_batch(1):
            return delivery
        raise StopAsyncIteration

    async def next_batch(self, most: int) -> list[Delivery]:
        """Wait for a run, and return up to `most`, claimed in one write, or none once stopped."""
        take = self._worker.take(most)
        batch = await self._threads.call(
            take.run, is_long=True, interrupt=take.interrupt, undo=lambda _: take.give_back()
        )
        if not batch:
            await self.aclose()
        return batch

    def stop(self) -> None:
        """End the loop, even while it waits. Safe in any thread, and in a signal handler."""
        self._worker.stop()

    async def aclose(self) -> None:
        """Stop, and let go of what was kept open. Turns under way can still be answered."""
        self.stop()
        await self._threads.close(self._worker.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
