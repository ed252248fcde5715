"""Runs the calls of an asyncio SDK from a channel's blocking methods."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, contextmanager, suppress
from typing import ClassVar, Generic, TypeVar

from pactive_core.adapter import Channel

Client = TypeVar("Client")
T = TypeVar("T")


class Stop:
    """Ends a `Connection`'s current call and all its later ones. Any thread may call `set`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_set = False
        self._task: asyncio.Task[object] | None = None

    def set(self) -> None:
        with self._lock:
            self._is_set = True
            if self._task:
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Let `set` cancel the current task."""
        with self._lock:
            if self._is_set:
                raise asyncio.CancelledError
            self._task = asyncio.current_task()
        try:
            yield
        finally:
            with self._lock:
                self._task = None


class PollingChannel(Channel):
    """A channel whose `listen` makes one long request after another, until `stop` is set."""

    poll_seconds: ClassVar[float] = 50
    """How long the service may hold a request. Telegram allows no more, and proxies often 60 s."""
    request_seconds: ClassVar[float] = 30
    """How long an answer may take, beyond that, before the connection counts as silent."""

    def __init__(self, options: Mapping[str, str], env: Mapping[str, str]) -> None:
        super().__init__(options, env)
        self.stop = Stop()

    def close(self) -> None:
        self.stop.set()


class Connection(Generic[Client]):
    """An SDK's client. Its loop runs only during a call, so code between calls may block."""

    def __init__(self, runner: asyncio.Runner, client: Client, stop: Stop) -> None:
        self._runner, self._client, self._stop = runner, client, stop

    def call(self, request: Callable[[Client], Awaitable[T]], seconds: float) -> T:
        """Return the request's result, or raise `TimeoutError` after so many seconds."""

        async def limited() -> T:
            with self._stop.watching():
                return await asyncio.wait_for(request(self._client), seconds)

        try:
            return self._runner.run(limited())
        except TimeoutError:
            raise TimeoutError(f"the service did not answer within {seconds:.0f} s") from None


@contextmanager
def connect(
    client: AbstractAsyncContextManager[Client], stop: Stop | None = None
) -> Iterator[Connection[Client]]:
    """Open the client on a loop of its own. Once `stop` is set, the block is left quietly."""
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        try:
            opened = runner.run(stack.enter_async_context(client))
            with suppress(*([asyncio.CancelledError] if stop else [])):
                yield Connection(runner, opened, stop or Stop())
        finally:
            runner.run(stack.aclose())


def transfer_seconds(size: int) -> float:
    """Return the time that a file may take on a slow line, beyond that of any request."""
    return size / 250_000
