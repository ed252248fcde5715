"""The job interface, and the executor that gives each job a thread of its own."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from math import inf
from threading import Lock, Thread
from typing import TypeVar

from msgspec import Struct

from pactive_core.ledger.store import Commit, Store
from pactive_core.model.change import Change
from pactive_core.runtime.context import Context

# A signal that comes just before a wait begins does not end it, and is handled only after it.
_LONGEST_WAIT_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 6 * 3600


class Job(ABC):
    """Work that is done outside the ledger's lock, such as a delivery or a check."""

    timeout = inf
    """How many seconds the job is waited for."""

    @property
    def key(self) -> Hashable:
        """What tells this job from others. Jobs with equal keys make the same call."""
        return self

    @abstractmethod
    def run(self) -> None:
        """Do the work, and record its result."""

    def on_timeout(self) -> None:  # noqa: B027
        """Record that `run` has not returned in time. It may still return later."""

    def stop(self) -> None:  # noqa: B027
        """End what `run` has started, because this process is about to exit."""

    def discard(self) -> None:  # noqa: B027
        """Release what the job holds, in place of `run`."""


J = TypeVar("J", bound=Job)


class JobScope(Struct, frozen=True):
    """Which jobs a caller runs, and how they record their results."""

    context: Context
    commit: Commit
    assistant_id: str | None
    """A caller that serves one assistant neither pays for another's commands nor waits for them."""
    is_one_run: bool

    @property
    def store(self) -> Store:
        return self.context.store


JobSource = Callable[[JobScope, Change], Iterable[Job]]
"""Makes a feature's due jobs, under the ledger's lock."""


@contextmanager
def pending_jobs() -> Iterator[list[Job]]:
    """Yield a list for the jobs that a change makes. A fault discards those still in it."""
    pending: list[Job] = []
    try:
        yield pending
    except BaseException:
        discard_all(pending)
        raise


def discard_all(pending: list[Job]) -> None:
    while pending:
        pending.pop().discard()


class _Worker(Struct, frozen=True):
    job: Job
    started: float
    thread: Thread

    @property
    def deadline(self) -> float:
        return self.started + self.job.timeout


class Workers:
    """Runs jobs side by side, so that one that hangs holds up no other. For use by one thread.

    `on_end` is called on a job's thread as it ends. With `daemon`, jobs do not delay the exit.
    Without `keep_faults`, Python prints what a job raises, as for any thread.
    """

    def __init__(
        self,
        on_end: Callable[[], object] = lambda: None,
        *,
        daemon: bool = True,
        keep_faults: bool = True,
    ) -> None:
        self.faults: list[BaseException] = []
        """What jobs raised: a fault of the ledger, or of the caller's `on_event`."""
        self._on_end, self._daemon, self._keep_faults = on_end, daemon, keep_faults
        self._running: dict[Hashable, _Worker] = {}
        self._hung: list[_Worker] = []
        self._ended: list[Hashable] = []
        self._wakeup = Lock()  # Unlike a wait for an Event, a signal cannot leave this half done.

    def __contains__(self, job: Job) -> bool:
        return job.key in self._running

    @property
    def jobs(self) -> list[Job]:
        """The jobs that `wait` has not yet seen end or time out."""
        return [each.job for each in self._running.values()]

    def running(self, *kinds: type[J]) -> list[J]:
        """Return the `jobs` of these kinds."""
        return [job for job in self.jobs if isinstance(job, kinds)]

    def start(self, job: Job) -> None:
        """Run the job on a new thread.

        A thread cannot be stopped. So while calls with this key hang, the wait for another doubles
        with each, or a daemon would run out of threads. A job in between just times out.
        """
        now, key = time.monotonic(), job.key
        self._hung = [each for each in self._hung if each.thread.is_alive()]
        hung = [each for each in self._hung if each.job.key == key]
        backoff = min(job.timeout * 2 ** min(len(hung), 20), _LONGEST_BACKOFF_SECONDS)
        thread = Thread(target=self._run, args=(job,), name="pactive-job", daemon=self._daemon)
        self._running[key] = _Worker(job, now, thread)
        if not hung or now >= hung[-1].started + backoff:
            thread.start()

    def wait(self, at_most: float = inf) -> bool:
        """Wait until at least one job has ended or timed out, and return whether one has."""
        before = len(self._running)
        soonest = min((each.deadline for each in self._running.values()), default=0)
        until = min(time.monotonic() + at_most, soonest)
        while not self._ended and (left := until - time.monotonic()) > 0:
            self._wakeup.acquire(timeout=min(left, _LONGEST_WAIT_SECONDS))
        while self._ended:
            self._running.pop(self._ended.pop(), None)
        now = time.monotonic()
        for key in [key for key, each in self._running.items() if each.deadline <= now]:
            self._hung.append(worker := self._running.pop(key))
            self.attempt(worker.job.on_timeout)
        return len(self._running) < before

    def wait_for(self, *kinds: type[Job], until: float = inf) -> None:
        """Wait until no job of these kinds is running, or until that time by `time.monotonic`."""
        while self.running(*kinds) and (left := until - time.monotonic()) > 0:
            self.wait(left)

    def attempt(self, work: Callable[[], object]) -> None:
        """Call `work` on this thread, and keep its fault with those of the jobs."""
        try:
            work()
        except Exception as fault:  # noqa: BLE001 - raised once the jobs have ended
            self.faults.append(fault)

    def take_faults(self) -> list[BaseException]:
        """Remove and return the faults so far. A job may be adding one meanwhile."""
        return [self.faults.pop(0) for _ in range(len(self.faults))]

    def _run(self, job: Job) -> None:
        try:
            job.run()
        except BaseException as fault:
            if not self._keep_faults:
                raise
            self.faults.append(fault)
        finally:
            self._ended.append(job.key)
            with suppress(RuntimeError):  # Another job has released it already.
                self._wakeup.release()
            self._on_end()
