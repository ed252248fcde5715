"""Makes the due jobs besides deliveries, and runs them for a caller that has no dispatcher."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from pactive_core.errors import PactiveError
from pactive_core.ledger.store import Commit
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Reserved
from pactive_core.model.events.tasks import Checks
from pactive_core.model.runs import checks
from pactive_core.model.state import State
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch.workers import Job, JobScope, Workers, pending_jobs


def due(
    context: Context,
    change: Change,
    reserved: Iterable[tuple[Reserved, Checks]] = (),
    assistant_id: str | None = None,
    *,
    is_one_run: bool = False,
    commit: Commit | None = None,
) -> Iterator[Job]:
    """Make the jobs for the checks that the round has `reserved`, and for all else that is due.

    Each holds a lock from now on, so add them to `pending_jobs`.
    """
    store = context.store
    scope = JobScope(context, commit or store.change, assistant_id, is_one_run)
    with store.writing():
        for reservation, tests in (*reserved, *checks.reserve_done_tests(change, assistant_id)):
            yield _job_for(scope, reservation, tests, change.state)
        if change.state.worktrees:
            from pactive_core.runtime.worktrees.jobs import closing_jobs  # It loads subprocess.

            yield from closing_jobs(scope, change.state)
        for source in context.job_sources:
            yield from source(scope, change)


def _job_for(scope: JobScope, reserved: Reserved, tests: Checks, state: State) -> Job:
    if reserved.in_worktree:
        from pactive_core.runtime.worktrees.jobs import job_for

        return job_for(scope, reserved, tests, state)
    from pactive_core.runtime.dispatch.command_job import CheckJob  # It loads subprocess.

    return CheckJob(scope, reserved, tests, state)


def run_chain(context: Context, jobs: Iterable[Job], assistant_id: str | None = None) -> None:
    """Run the jobs in order on this thread, and then all that they lead to."""
    with pending_jobs() as pending:
        pending += jobs
        while pending:
            pending.pop(0).run()
            if not pending:
                context.store.change(lambda c: pending.extend(due(context, c, (), assistant_id)))


@contextmanager
def in_background(context: Context) -> Iterator[list[Job]]:
    """Yield `pending_jobs`, then start a chain from each. Its reports wake whoever watches."""
    with pending_jobs() as pending:
        yield pending
    for job in pending:
        Workers(daemon=False, keep_faults=False).start(_ChainJob(context, job))


class _ChainJob(Job):
    def __init__(self, context: Context, first: Job) -> None:
        self._context, self._first = context, first

    def run(self) -> None:
        with suppress(PactiveError):  # The caller's next call meets the same fault.
            run_chain(self._context, [self._first])
