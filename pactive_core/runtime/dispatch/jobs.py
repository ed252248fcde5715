"""Finds the jobs that are due besides deliveries: a task's checks, and those of the features."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from pactive_core.errors import PactiveError
from pactive_core.ledger.store import Commit, Store
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Reserved
from pactive_core.model.events.tasks import Tests
from pactive_core.model.runs import checks
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch.workers import Job, Workers, pending_jobs


class JobScope(NamedTuple):
    """Which jobs a caller runs, and how they record their results."""

    store: Store
    commit: Commit
    assistant_id: str | None
    """A caller that serves one assistant neither pays for another's commands nor waits for them."""
    is_one_run: bool


JobSource = Callable[[JobScope, Change], Iterable[Job]]
"""Makes a feature's due jobs, under the ledger's lock."""


def due(
    context: Context,
    change: Change,
    reserved: Iterable[tuple[Reserved, Tests]] = (),
    assistant_id: str | None = None,
    *,
    is_one_run: bool = False,
    commit: Commit | None = None,
) -> Iterator[Job]:
    """Make the jobs for the checks that the round has `reserved`, and for all else that is due.

    Each holds a lock from now on, so add them to `pending_jobs`.
    """
    store = context.store
    scope = JobScope(store, commit or store.change, assistant_id, is_one_run)
    with store.writing():
        for reservation, tests in (*reserved, *checks.reserve_done_tests(change, assistant_id)):
            from pactive_core.runtime.dispatch.command_job import CheckJob  # It loads subprocess.

            yield CheckJob(scope, reservation, tests, change.state)
        for source in context.job_sources:
            yield from source(scope, change)


class JobChain(Job):
    """Jobs in order, and then all that they lead to, for a caller that has no dispatcher."""

    def __init__(self, context: Context, jobs: list[Job], assistant_id: str | None = None) -> None:
        self._context, self._jobs, self._assistant_id = context, jobs, assistant_id

    def run(self) -> None:
        def add_due(change: Change) -> None:
            pending.extend(due(self._context, change, (), self._assistant_id))

        with pending_jobs() as pending:
            pending += self._jobs
            while pending:
                pending.pop(0).run()
                if not pending:
                    self._context.store.change(add_due)


class _BackgroundChain(JobChain):
    def run(self) -> None:
        with suppress(PactiveError):  # The caller's next call meets the same fault.
            super().run()


def start_in_background(context: Context, jobs: Iterable[Job]) -> None:
    """Start a chain from each job. Its reports wake whoever watches the ledger."""
    for job in jobs:
        Workers(daemon=False, keep_faults=False).start(_BackgroundChain(context, [job]))
