"""Resolves the short ways to name a task or a run: `last`, an id's prefix and `ASSISTANT/NAME`.

A task's exact name wins over all three, also once the task has ended. So a name never comes to
mean another task by itself. Only what the caller may read is matched.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct

from pactive_core.errors import AmbiguousName, NotFound
from pactive_core.ledger.index.history import History
from pactive_core.model.access import permissions
from pactive_core.model.access.reach import Reach
from pactive_core.model.events.base import Actor
from pactive_core.model.events.runs import Triggered
from pactive_core.model.events.tasks import Scheduled
from pactive_core.model.lookup import LAST, find_assistant, find_task, is_id_prefix, may_be_short
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line, is_run_id, name_key, visible

_MOST_CANDIDATES = 10


class References(Struct, frozen=True):
    """The tasks and runs that one caller can name. What matches nothing is returned as it is."""

    state: State
    history: History
    actor: Actor
    reach: Reach

    def task(self, ref: str) -> str:
        """Return the id of the task that a short form stands for. `last` is the one made last."""
        key = name_key(ref)
        if not may_be_short(key) or self._exact_task(key):
            return ref
        if key == LAST:
            made = self.history.find(Scheduled, Scheduled.NEW)
            return next((each.task_id for each in made if self._sees_task(each)), ref)
        if "/" in key:
            return _only(ref, self._tasks_at(key))
        found = filter(self._sees_task, self.history.tasks_starting(key))
        return _only(ref, ((e.task_id, self._label(e.assistant_id, e.task.name)) for e in found))

    def run(self, ref: str) -> str:
        """Return the id of a run. `last` is the newest, and a task stands for its newest."""
        key = name_key(ref)
        if is_run_id(key):
            return key
        if self.means_run(key):
            if key == LAST:
                return self._newest_run(self.groups()) or ref
            found = filter(self._sees_run, self.history.runs_starting(key))
            return _only(ref, ((each.run_id, self._label_of_run(each)) for each in found))
        if (task_id := self._exact_task(self.task(ref))) is None:
            return ref
        if run_id := self._newest_run([task_id]) or self._newest_of_namesakes(task_id):
            return run_id
        raise NotFound(f"the task {ref!r} has had no run yet", command_line("why", task_id))

    def means_run(self, ref: str) -> bool:
        """Return whether `ref` stands for a run, where it could also stand for a task."""
        key = name_key(ref)
        is_short = key == LAST or is_id_prefix(key, "r")
        return is_run_id(key) or (is_short and not self._exact_task(key))

    def groups(self, task_id: str | None = None, assistant_id: str | None = None) -> list[str]:
        """Return the narrowest groups that have all the wanted runs that the caller may see."""
        room = permissions.confined_to(self.actor)
        if one := task_id or (room.thread if room else assistant_id):
            return [one]
        readable = self.history.readable_assistants(self.state, self.reach)
        if readable is None:
            return [Triggered.ALL]
        return [*readable, Triggered.sent_by(self.reach.own)]

    def _exact_task(self, ref: str) -> str | None:
        if live := find_task(self.state, ref, self.actor.assistant, self.reach):
            return live.id if self.reach.reads(live.assistant_id) else None
        ended = self.history.last_definition(ref, self.reach)
        return ended.task_id if ended else None

    def _tasks_at(self, path: str) -> Iterator[tuple[str, str]]:
        """Yield the task for each way to split the path, since names may hold slashes too."""
        for at in (at for at, character in enumerate(path) if character == "/"):
            owner, name = find_assistant(self.state, path[:at], self.reach), path[at + 1 :].strip()
            if owner and self.reach.reads(owner.id):
                ended = self._ended_tasks(owner.id, name)
                if task_id := owner.task_ids.get(name) or next(ended, None):
                    yield task_id, f"of {owner.name}"

    def _newest_run(self, groups: list[str]) -> str | None:
        triggers = (trigger for trigger, _ in self.history.runs(groups))
        return next((each.run_id for each in triggers if self._sees_run(each)), None)

    def _newest_of_namesakes(self, task_id: str) -> str | None:
        """Return the last run of an ended task whose name a live one has taken."""
        if not ((task := self.state.tasks.get(task_id)) and task.spec.name):
            return None
        ended = self._ended_tasks(task.assistant_id, task.spec.name)
        return next(filter(None, (self._newest_run([each]) for each in ended)), None)

    def _ended_tasks(self, assistant_id: str, name: str) -> Iterator[str]:
        past = self.history.find(Scheduled, Scheduled.key_of_name(name))
        own = (each.task_id for each in past if each.assistant_id == assistant_id)
        return (each for each in own if each not in self.state.tasks)

    def _sees_task(self, event: Scheduled) -> bool:
        is_readable = self.reach.reads(event.assistant_id)
        return is_readable and permissions.may_see(self.actor, event.task.room)

    def _sees_run(self, trigger: Triggered) -> bool:
        return self.reach.reads_run(trigger) and permissions.may_see(self.actor, trigger.room)

    def _label_of_run(self, trigger: Triggered) -> str:
        names = self.history.task_names(self.state, [trigger.task_id])
        return self._label(trigger.assistant_id, names.get(trigger.task_id))

    def _label(self, assistant_id: str, name: str | None) -> str:
        owner = self.state.name_of(assistant_id)
        return f"{owner}/{name}" if name else owner


def _only(ref: str, candidates: Iterable[tuple[str, str]]) -> str:
    """Return the id of the one candidate, each of which is an id and a label."""
    found = [*islice(candidates, _MOST_CANDIDATES + 1)]
    if len(found) <= 1:
        return found[0][0] if found else ref
    ids = ", ".join(f"{each} ({visible(label)})" for each, label in found[:_MOST_CANDIDATES])
    more = ", and more" if found[_MOST_CANDIDATES:] else ""
    raise AmbiguousName(f"{ref!r} matches several ids", f"Give one of them: {ids}{more}")
