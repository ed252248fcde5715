"""`AsyncPactive`, the library's entry point for asyncio."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Self, TypeVar, cast

from pactive_core.aio import groups
from pactive_core.aio.facade import Facade, call, like, long_call
from pactive_core.aio.outbox import AsyncDeliveries, AsyncOutbox
from pactive_core.aio.sessions import AsyncSessions
from pactive_core.aio.targets import LoopTarget
from pactive_core.aio.threads import CallThreads
from pactive_core.errors import InvalidValue, PactiveError
from pactive_core.ledger.reader import Clock
from pactive_core.ledger.store import Listener
from pactive_core.pactive import Pactive
from pactive_core.runtime.adapters.target import AsyncTarget, Target
from pactive_core.runtime.adapters.targets import is_async
from pactive_core.runtime.api.arguments import AssistantRef, checked, id_of
from pactive_core.runtime.daemon import Daemon
from pactive_core.runtime.outbox.worker import OutboxWorker

F = TypeVar("F", bound=Facade[Any])
T = TypeVar("T")


def _group(kind: type[F]) -> cached_property[F]:
    """Return an attribute that holds the async face of `Pactive`'s group of the same name."""
    group: cached_property[F] = cached_property(
        lambda p: kind(getattr(p._blocking, str(group.attrname)), p._threads)
    )
    return group


class AsyncDaemon(Facade[Daemon]):
    """Runs rounds until it is stopped. A state root has at most one, beside ticks and sessions."""

    async def run(
        self,
        *,
        on_upgrade: Callable[[str], object] = lambda sentence: None,
        restart_check: Sequence[str] = (),
    ) -> None:
        """Run as `Daemon.run` does. Cancelling it is like `stop`: its turns get time to end."""
        tell = _on_the_loop(self._threads, on_upgrade)
        run = partial(self._blocking.run, on_upgrade=tell, restart_check=restart_check)
        await self._threads.call(run, is_long=True, patience=None)

    def stop(self) -> None:
        """Make `run` send no more, and return. Safe in any thread, and in a signal handler."""
        self._blocking.stop()


class AsyncPactive(Facade[Pactive]):
    """`Pactive` for asyncio, with the same arguments and calls. It serves one loop at a time.

    A cancelled call is still made, unless it was only waiting, and gives back what it claimed.
    `adapters` may be async. They and `on_event` are called on the loop.
    """

    assistants = _group(groups.AsyncAssistants)
    tasks = _group(groups.AsyncTasks)
    runs = _group(groups.AsyncRuns)
    outbox = _group(AsyncOutbox)
    sessions = _group(AsyncSessions)
    config = _group(groups.AsyncConfig)
    ledger = _group(groups.AsyncLedger)
    tools = _group(groups.AsyncTools)
    slash_commands = _group(groups.AsyncSlashCommands)

    service = _group(groups.AsyncService)
    notify = _group(groups.AsyncNotify)
    sources = _group(groups.AsyncSources)
    inbox = _group(groups.AsyncInbox)
    memory = _group(groups.AsyncMemory)
    summaries = _group(groups.AsyncSummaries)
    focus = _group(groups.AsyncFocus)
    threads = _group(groups.AsyncThreads)
    approvals = _group(groups.AsyncApprovals)
    artifacts = _group(groups.AsyncArtifacts)

    now = call(Pactive.now)
    timezone = call(Pactive.timezone)
    name_of = call(Pactive.name_of)
    require_person = call(Pactive.require_person)
    add_secrets = call(Pactive.add_secrets)
    send = call(Pactive.send)
    tick = long_call(Pactive.tick)
    prepare = long_call(Pactive.prepare)
    next_wake = call(Pactive.next_wake)
    pause = call(Pactive.pause)
    resume = call(Pactive.resume)
    when = call(Pactive.when)
    preview = call(Pactive.preview)
    plan = call(Pactive.plan)
    apply = call(Pactive.apply)
    export = call(Pactive.export)
    forecast = long_call(Pactive.forecast)
    usage = call(Pactive.usage)
    why = long_call(Pactive.why)
    board = long_call(Pactive.board)
    status = long_call(Pactive.status)
    doctor = long_call(Pactive.doctor)

    @checked
    def __init__(
        self,
        state_dir: str | os.PathLike[str] | None = None,
        *,
        database: str | None = None,
        clock: Clock | None = None,
        adapters: Mapping[str, Target | AsyncTarget] | None = None,
        on_event: Listener | None = None,
    ) -> None:
        threads = CallThreads()

        def blocking_form(target: Target | AsyncTarget) -> Target:
            on_loop = LoopTarget(target, threads, lambda: blocking._context.store)
            return cast(Target, on_loop if is_async(target) else target)

        blocking = Pactive(
            state_dir,
            database=database,
            clock=clock,
            adapters={name: blocking_form(each) for name, each in (adapters or {}).items()},
            on_event=None if on_event is None else _on_the_loop(threads, on_event),
        )
        super().__init__(blocking, threads)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Let cancelled calls end, and close any connections. A later call connects again."""
        await self._threads.close(self._blocking.close)

    @property
    def state_dir(self) -> str:
        return self._blocking.state_dir

    @like(Pactive.as_agent)
    def as_agent(self, work: Callable[[], Pactive]) -> "AsyncPactive":
        handle = AsyncPactive.__new__(AsyncPactive)
        Facade.__init__(handle, work(), self._threads)
        return handle

    @checked
    def deliveries(
        self,
        assistant: AssistantRef | None = None,
        *,
        on_fault: Callable[[PactiveError], object] = lambda fault: None,
    ) -> AsyncDeliveries:
        """Return an iterator that waits for each run of the outbox, and claims it.

        A ledger that is busy or out of reach is waited for, and `on_fault` is told once.
        """
        tell = _on_the_loop(self._threads, on_fault)
        worker = OutboxWorker(self._blocking._context, id_of(assistant), tell)
        return AsyncDeliveries(worker, self._threads)

    def daemon(
        self, on_fault: Callable[[PactiveError], object] = lambda fault: None
    ) -> AsyncDaemon:
        """Return a loop that sends each prompt when it is due, from its `run` until its `stop`."""
        daemon = self._blocking.daemon(_on_the_loop(self._threads, on_fault))
        return AsyncDaemon(daemon, self._threads)


def _on_the_loop(threads: CallThreads, callback: Callable[[T], object]) -> Callable[[T], None]:
    if inspect.iscoroutinefunction(callback) or not callable(callback):
        raise InvalidValue(
            f"a callback must be a plain function, and {callback!r:.80} is not",
            "To await each event, iterate over `ledger.events(follow=True)`.",
        )
    return threads.tell_loop(callback)
