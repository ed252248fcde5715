"""`AsyncPactive.sessions`, and the sessions that it opens."""

from collections.abc import Awaitable, Callable, Generator, Mapping
from datetime import datetime
from functools import cached_property, partial
from typing import Any, Self, cast

from pactive_core.aio.facade import Facade, call, like
from pactive_core.aio.groups import AsyncTools
from pactive_core.model.round import Delivery
from pactive_core.runtime.api.sessions import Sessions
from pactive_core.runtime.session import Session
from pactive_core.tools.calls import Tools


class AsyncSession(Facade[Session]):
    """A live conversation. The host tells it what happens there, and takes prompts from it.

    Tasks may share it. A cancelled `take` or `wait` gives back what it has claimed.
    """

    prompted = call(Session.prompted)
    settled = call(Session.settled)
    compacted = call(Session.compacted)
    show = call(Session.show)
    seconds_to_wake = call(Session.seconds_to_wake)
    answer = call(Session.answer)
    fail = call(Session.fail)
    refused = call(Session.refused)
    release = call(Session.release)
    sent = call(Session.sent)
    arrived = call(Session.arrived)
    replied = call(Session.replied)
    used = call(Session.used)
    limited = call(Session.limited)
    window_used = call(Session.window_used)
    run_to_stop = call(Session.run_to_stop)

    @property
    def id(self) -> str:
        return self._blocking.id

    @property
    def wake_at(self) -> datetime | None:
        """After `take`: when to call it again, unless the ledger changes first."""
        return self._blocking.wake_at

    @property
    def variables(self) -> Mapping[str, str]:
        """The host's environment, which tells its login. Set it if this process has another."""
        return self._blocking.variables

    @variables.setter
    def variables(self, variables: Mapping[str, str]) -> None:
        self._blocking.variables = variables

    @cached_property
    def tools(self) -> AsyncTools:
        """The model's tools, with the rights of an agent in this session."""
        return AsyncTools(cast(Tools, self._blocking.tools), self._threads)

    async def take(self) -> Delivery | None:
        """Run a round, and claim the next prompt if the session is free for it."""
        return await self._threads.call(self._blocking.take, undo=self._give_back)

    async def wait(self, timeout: float | None = None) -> Delivery | None:
        """Wait until `take` has a prompt, and return that. Return None after `timeout` seconds."""
        wait = partial(self._blocking.wait, timeout)
        return await self._threads.call(wait, is_long=True, undo=self._give_back)

    async def close(self) -> None:
        """Close the session. A turn of ours that has not ended is closed as `unknown`."""
        await self._threads.close(self._blocking.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def _give_back(self, delivery: Delivery | None) -> None:
        if delivery:
            self._blocking.release(delivery)


class Opening:
    """A session that opens when it is awaited, or entered with `async with`."""

    def __init__(self, open_session: Callable[[], Awaitable[AsyncSession]]) -> None:
        self._open = open_session

    def __await__(self) -> Generator[Any, None, AsyncSession]:
        return self._open().__await__()

    async def __aenter__(self) -> AsyncSession:
        self._session = await self
        return self._session

    async def __aexit__(self, *exception: object) -> None:
        await self._session.close()


class AsyncSessions(Facade[Sessions]):
    """Opens and lists live conversations."""

    list = call(Sessions.list)
    idleness = call(Sessions.idleness)
    masked = call(Sessions.masked)
    run_ids = call(Sessions.run_ids)
    close_finished = call(Sessions.close_finished)

    # These serve a host's hook processes, which have no event loop. What they return blocks.
    open_for_process = call(Sessions.open_for_process)
    of_process = call(Sessions.of_process)
    monitor = call(Sessions.monitor)
    watch = call(Sessions.watch)

    @like(Sessions.open)
    def open(self, work: Callable[[], Session]) -> Opening:
        async def open_session() -> AsyncSession:
            return AsyncSession(await self._threads.call(work, undo=Session.close), self._threads)

        return Opening(open_session)
