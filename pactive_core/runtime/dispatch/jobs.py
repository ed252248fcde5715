"""Which chores are due, and the ways to work them off. Each kind loads when it is needed."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread

from pactive_core.errors import PactiveError
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.events.runs import Reserved
from pactive_core.model.events.tasks import Tests
from pactive_core.model.runs import checks
from pactive_core.runtime.dispatch.job import Job


@contextmanager
def gathering() -> Iterator[list[Job]]:
    """Around the change that makes them: if it fails, they are given up."""
    made: list[Job] = []
    try:
        yield made
    except BaseException:
        for chore in made:
            chore.end()
        raise


def due(
    store: Store,
    change: Change,
    reserved: Iterable[tuple[Reserved, Tests]] = (),
    assistant_id: str | None = None,
    with_sources: bool = True,
) -> Iterator[Job]:
    """The tests that the round reserved or a turn's end asks for, and all else that is due.

    A caller that serves one assistant neither pays for another's commands nor waits for them.
    """
    state = change.state
    with store.writing():
        for reservation, tests in (*reserved, *checks.reserve_done_tests(change, assistant_id)):
            from pactive_core.runtime.dispatch.checks import RunTests

            yield RunTests(store, reservation, tests, state.name_of(reservation.assistant_id))
        if state.notices:
            from pactive_core.features.notices import jobs as notifying

            yield from notifying.due(store, change)
        if with_sources and any(each.undecided or each.replies for each in state.sources.values()):
            from pactive_core.features.inbox import jobs as chores

            yield from chores.due(store, change, assistant_id)


def work_off(store: Store, chores: list[Job], assistant_id: str | None = None) -> None:
    """Do these, and all that they lead to for that assistant or for all, before returning."""
    while chores:
        try:
            while chores:
                chores.pop(0).perform(store.change)
        finally:
            for chore in chores:
                chore.end()
        with gathering() as chores:
            store.change(lambda change: chores.extend(due(store, change, (), assistant_id)))


def start(store: Store, chores: list[Job]) -> None:
    """Do these in the background. Each one's report wakes whoever watches the ledger."""

    def perform(chore: Job) -> None:
        with suppress(PactiveError):  # The caller's next call meets the same fault.
            work_off(store, [chore])

    for chore in chores:
        Thread(target=perform, args=(chore,), name="pactive-chore").start()
