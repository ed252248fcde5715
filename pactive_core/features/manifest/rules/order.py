"""Orders a manifest's `after TASK` entries, so that each comes after the task that it follows."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from pactive_core.features.manifest.rules.schema import Declaration
from pactive_core.features.manifest.rules.tables import at_key, key_path
from pactive_core.model.events.following import After
from pactive_core.model.state import State
from pactive_core.model.tasks.following import circle_of, followed_in
from pactive_core.model.text.limits import name_key
from pactive_core.model.time.when import written

TaskKey = tuple[str, str]
"""The name of an assistant, and that of its task."""


class Followers:
    """The entries that may follow another task. A delay such as `after 10m` is among them."""

    def __init__(self, state: State, declaration: Declaration) -> None:
        self._state = state
        self._tasks = {name: entry.tasks for name, entry in declaration.assistants.items()}
        self._refs = {
            (owner, name): name_key(ref)
            for owner, tasks in self._tasks.items()
            for name, task in tasks.items()
            if (ref := followed_in(written(task["when"])))
        }

    def __contains__(self, key: TaskKey) -> bool:
        return key in self._refs

    def in_order(self) -> list[TaskKey]:
        """Return the entries with each first task before its followers, or refuse a circle."""
        graph: dict[TaskKey, list[TaskKey]] = {}
        waiting = [*reversed(self._refs)]
        while waiting:
            if (key := waiting.pop()) not in graph:
                graph[key] = [*self._followed_by(key)]
                waiting += graph[key]
        try:
            return [key for key in TopologicalSorter(graph).static_order() if key in self]
        except CycleError as error:
            circle: list[TaskKey] = error.args[1][::-1]
            owner, name = next(key for key in circle if key in self)
            with at_key(key_path("assistants", owner, "tasks", name, "when")):
                raise circle_of([name for _, name in circle]) from None

    def follows_an_entry(self, key: TaskKey) -> bool:
        """Say whether the entry follows a task that the same file declares."""
        return any(map(self._is_declared, self._followed_by(key)))

    def _followed_by(self, key: TaskKey) -> Iterator[TaskKey]:
        """Yield what a task may follow once the file is applied. Its own assistant's task wins."""
        state = self._state
        if ref := self._refs.get(key):
            owner, _, name = ref.partition("/")
            named = (key[0], ref), (name_key(owner), name_key(name))
            exact = [each for each in named if self._is_declared(each) or self._live_id(each)]
            others = ((each, ref) for each in self._tasks if self._is_declared((each, ref)))
            yield from exact[:1] or others
        elif not self._is_declared(key) and (task := state.tasks.get(self._live_id(key) or "")):
            rule = task.spec.rule
            if isinstance(rule, After) and rule.name:
                yield state.name_of(rule.assistant_id), rule.name

    def _is_declared(self, key: TaskKey) -> bool:
        return key[1] in self._tasks.get(key[0], ())

    def _live_id(self, key: TaskKey) -> str | None:
        assistant = self._state.assistants.get(self._state.assistant_ids.get(key[0], ""))
        return assistant.task_ids.get(key[1]) if assistant else None
