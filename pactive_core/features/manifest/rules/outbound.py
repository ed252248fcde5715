"""The rules for outbound tasks: each has a done test, and no two fire at the same instant."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice

from pactive_core.features.manifest.rules.collisions import MOST_REPORTED, Collision, collisions
from pactive_core.model.access.reach import reach_of
from pactive_core.model.change import Change
from pactive_core.model.events.tasks import Task
from pactive_core.model.records import View
from pactive_core.model.state import State


class Problem(View, frozen=True):
    """A reason not to apply a manifest, such as two outbound tasks that collide."""

    reason: str
    detail: str
    tasks: tuple[str, ...]
    at: datetime | None = None


def problems_in(state: State, now: datetime) -> Iterator[Problem]:
    """Yield the problems of all outbound tasks."""
    outbound = [task for task in state.tasks.values() if task.spec.outbound]
    return _problems(state, outbound, collisions(outbound, now))


def task_warnings(change: Change, task: Task) -> Iterator[str]:
    """Yield a warning for each problem of one outbound task, as far as the caller may see it."""
    state, reach = change.state, reach_of(change.state, change.actor)
    # Pair by pair, since the collisions among the others could fill the report.
    found = (
        collision
        for other in state.tasks.values()
        if other.spec.outbound and other.id != task.id and reach.reads(other.assistant_id)
        for collision in collisions([other, task], change.now)
    )
    for problem in _problems(state, [task], islice(found, MOST_REPORTED)):
        yield f"{problem.detail}, so `pactive plan` and `apply` will refuse"


def _problems(state: State, tasks: list[Task], found: Iterable[Collision]) -> Iterator[Problem]:
    def label(task: Task) -> str:
        return f"{state.name_of(task.assistant_id)}/{task.spec.name or task.id}"

    for task in tasks:
        if not (task.spec.tests and task.spec.tests.done):
            detail = f"{label(task)} is outbound, and has no done test"
            yield Problem("no-done-test", detail, (label(task),))
    for at, first, second in found:
        instant = at.isoformat().replace("+00:00", "Z")
        detail = f"{label(first)} and {label(second)} are both outbound, and both fire at {instant}"
        yield Problem("collision", detail, (label(first), label(second)), at)
