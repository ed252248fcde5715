"""`AsyncPactive.outbox` and `AsyncPactive.deliveries()`."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Self

from pactive_core.aio.facade import Facade, call, slow_call
from pactive_core.aio.threads import CallThreads, when_dropped
from pactive_core.model.runs.delivery import Delivery
from pactive_core.runtime.api.arguments import AssistantRef
from pactive_core.runtime.api.outbox import Outbox
from pactive_core.runtime.outbox.worker import OutboxWorker, Take


class AsyncOutbox(Facade[Outbox]):
    """The runs of assistants that have neither a target nor a session."""

    list = call(Outbox.list)
    # Reports that come at once share a write. Each then runs its own done test or notify command.
    answer = slow_call(Outbox.answer)
    fail = slow_call(Outbox.fail)
    unknown = slow_call(Outbox.unknown)
    limited = slow_call(Outbox.limited)
    release = slow_call(Outbox.release)

    async def take(self, assistant: AssistantRef | None = None) -> Delivery | None:
        """Run a round, and claim the first run that the guards let pass.

        The caller must now send it, and `answer` or `fail` it by its deadline. A cancelled `take`
        gives back what it has claimed.
        """
        take = partial(self._blocking.take, assistant)
        return await self._threads.call(take, is_long=True, undo=self._give_back)

    def _give_back(self, delivery: Delivery | None) -> None:
        if delivery:
            self._blocking.release(delivery)


class AsyncDeliveries(AsyncIterator[Delivery]):
    """Yields each run of the outbox as it falls due, until it is stopped. Tasks may share it.

    A cancelled step gives back what it has claimed, and the next step goes on.
    """

    def __init__(self, worker: OutboxWorker, threads: CallThreads) -> None:
        self._worker, self._threads = worker, threads
        when_dropped(self, worker.close)

    async def __anext__(self) -> Delivery:
        for delivery in await self.next_batch(1):
            return delivery
        raise StopAsyncIteration

    async def next_batch(self, most: int) -> list[Delivery]:
        """Wait for a run, and return up to `most`, claimed in one write, or none once stopped."""
        worker, take = self._worker, Take(most)
        batch = await self._threads.call(
            partial(worker.run, take),
            is_long=True,
            interrupt=partial(worker.interrupt, take),
            undo=lambda _: worker.give_back(take),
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
        await self._threads.call(self._worker.announce)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
