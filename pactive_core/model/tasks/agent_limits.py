"""Limits the tasks that agents make: their number, their end, and whose they may change."""

from datetime import datetime
from math import ceil

from msgspec.structs import replace

from pactive_core.errors import DuplicateName, LimitExceeded, WrongState
from pactive_core.model.access import permissions
from pactive_core.model.access.permissions import Chain
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.following import After
from pactive_core.model.events.provenance import outside
from pactive_core.model.events.sessions import Origin
from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.tasks import timing

AGENT_TASKS = 1000


def require_same_room(change: Change, task: Task) -> None:
    """Refuse to reword another room's task, since its answers are posted in that room."""
    room = outside(task.spec.room)
    if room and room != permissions.confined_to(change.actor):
        source = change.state.source_name(room)
        raise WrongState(
            f"{task.id} was made for a room of {source}, and only that room can reword it",
            "Schedule another task under another name, or cancel this one first.",
        )


def origin_after(change: Change, old: Task, new: Origin | None) -> Origin | None:
    """Return the session that owns a redefined task. None may take a task from another."""
    theirs = old.spec.origin
    if theirs is None or new is None or replace(theirs, host_pid=new.host_pid) == new:
        return theirs
    if (
        theirs.folder != new.folder and theirs.project != new.project
    ) or theirs.session_id in change.state.sessions:
        raise DuplicateName(
            f"another session has a task named {old.spec.name!r}", "Choose another name."
        )
    return new


def applied(
    change: Change, assistant: Assistant, old: Task | None, spec: TaskSpec, chain: Chain | None
) -> tuple[TaskSpec, int]:
    """Limit what an agent asked for. Also return its chain's size, if this adds a run to it."""
    if old is None:
        made = sum(task.spec.by_agent for task in change.state.tasks_of(assistant.id))
        if made >= AGENT_TASKS:
            raise LimitExceeded(
                f"agents have made {AGENT_TASKS} live tasks for {assistant.name!r}, the limit",
                "Cancel some first.",
            )
        spec = replace(spec, metadata=chain.metadata) if chain else spec
    else:
        if old.spec.script:
            permissions.require_person(change.actor, "change a task that runs a script")
        if old.spec.to and _words_of(spec) != _words_of(old.spec):
            permissions.require_person(change.actor, "reword a task that posts in a room")
        same_end = (old.spec.until, old.spec.times) == (spec.until, spec.times)
        if same_end and not timing.is_rescheduled(old.spec, spec):
            return spec, 0
    if chain is None:
        if spec.frequent and not (spec.until or spec.times):
            return _ending_in_a_day(spec, change.now), 0
        return spec, 0
    if spec.recurs:
        return replace(spec, proposed=True), 0
    if old and old.spec.chain_id and not timing.has_sent_its_last(change, old):
        return spec, 0
    spec = replace(
        spec,
        chain_id=chain.id,
        person_asked=chain.person_asked,
        after_check_in=chain.after_check_in,
    )
    return spec, chain.with_one_more(change.state, assistant)


def _words_of(spec: TaskSpec) -> tuple[str | None, ...]:
    """Return what decides a task's posts: its prompt, its name, and whose answers it is given."""
    return spec.prompt, spec.name, spec.rule.task_id if isinstance(spec.rule, After) else None


def _ending_in_a_day(spec: TaskSpec, now: datetime) -> TaskSpec:
    """Give a frequent task its default end. One that follows another gets a day's worth of runs."""
    if spec.has_times:
        return replace(spec, until=permissions.default_end(spec, now))
    return replace(spec, times=ceil(24 * spec.rule.per_hour))
