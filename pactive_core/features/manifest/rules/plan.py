"""A plan: the steps that applying a manifest takes, and the problems that forbid it."""

from collections.abc import Iterator
from datetime import datetime
from hashlib import sha256

import msgspec

from pactive_core.features.manifest.rules.collisions import collisions
from pactive_core.features.manifest.rules.reconcile import Commands, Reconciler, Step
from pactive_core.features.manifest.rules.schema import Declaration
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


class FilePlan(View, frozen=True):
    """What applying a manifest would change, or has changed."""

    plan_id: str
    file: str
    changes: tuple[Step, ...]
    problems: tuple[Problem, ...]
    """With any of these, the file is not applied."""
    warnings: tuple[str, ...]


def reconcile(change: Change, file: str, declaration: Declaration, commands: Commands) -> FilePlan:
    """Bring the state in line with a manifest, and return what that took."""
    reconciler = Reconciler(change, file, declaration, commands)
    reconciler.run()
    # The file stands for what comes after, since a time such as `10m` differs at each reading.
    steps = [(s.action, s.kind, s.assistant, s.name, s.before) for s in reconciler.steps]
    plan_id = sha256(msgspec.json.encode((file, declaration, steps))).hexdigest()[:12]
    problems = tuple(_problems(change.state, change.now))
    return FilePlan(
        plan_id, file, tuple(reconciler.steps), problems, (*reconciler.warnings, *change.warnings)
    )


def _problems(state: State, now: datetime) -> Iterator[Problem]:
    def label(task: Task) -> str:
        return f"{state.name_of(task.assistant_id)}/{task.spec.name or task.id}"

    outbound = [task for task in state.tasks.values() if task.spec.outbound]
    for task in outbound:
        if not (task.spec.tests and task.spec.tests.done):
            detail = f"{label(task)} is outbound, and has no done test"
            yield Problem("no-done-test", detail, (label(task),))
    for at, first, second in collisions(outbound, now):
        instant = at.isoformat().replace("+00:00", "Z")
        detail = f"{label(first)} and {label(second)} are both outbound, and both fire at {instant}"
        yield Problem("collision", detail, (label(first), label(second)), at)
