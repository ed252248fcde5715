"""Brings the state in line with a manifest, and lists the steps. A plan is a dry run of this."""

from collections.abc import Callable, Container, Iterator, Mapping
from datetime import datetime
from hashlib import sha256
from itertools import chain
from typing import Any, Literal, NamedTuple

import msgspec

from pactive_core.features.inbox.events import sources_of
from pactive_core.features.manifest.events import Declared, Item, Kind, manifests_of
from pactive_core.features.manifest.rules import export, schema
from pactive_core.features.manifest.rules.collisions import collisions
from pactive_core.features.manifest.rules.export import Table
from pactive_core.features.manifest.rules.schema import TRAITS, AssistantEntry, Declaration
from pactive_core.features.manifest.rules.tasks import DeclaredTasks
from pactive_core.features.memory.events import memories_of, memory_of
from pactive_core.features.notices.events import notices_of
from pactive_core.model import assistants, config
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant, Binding, ConfigValue
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.lookup import find_assistant
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.model.tasks import define
from pactive_core.model.text.limits import command_line
from pactive_core.model.time.zones import unambiguous_zone

Action = Literal["create", "change", "remove"]


class Step(View, frozen=True):
    """One thing that a plan creates, changes or removes."""

    action: Action
    kind: Kind
    assistant: str | None
    name: str | None
    before: dict[str, Any]
    after: dict[str, Any]
    """For a change, `before` and `after` have only the keys that differ."""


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


class Commands(NamedTuple):
    """The manifest's stored commands, and lookups for what only the disk can tell."""

    targets: Mapping[str, Binding]
    of_tasks: Mapping[tuple[str, str], Mapping[str, StoredCommand]]
    """By the names of the assistant and the task, and then by option."""
    hosts: Container[str]
    file_exists: Callable[[str], bool]
    warnings: Callable[[StoredCommand | Binding], list[str]]


def reconcile(change: Change, file: str, declaration: Declaration, commands: Commands) -> FilePlan:
    """Bring the state in line with a manifest, and return what that took."""
    reconciler = _Reconciler(change, file, declaration, commands)
    reconciler.run()
    # The file stands for what comes after, since a time such as `10m` differs at each reading.
    steps = [(s.action, s.kind, s.assistant, s.name, s.before) for s in reconciler.steps]
    plan_id = sha256(msgspec.json.encode((file, declaration, steps))).hexdigest()[:12]
    problems = tuple(_problems(change.state, change.now))
    warnings = *reconciler.warnings, *change.warnings
    return FilePlan(plan_id, file, tuple(reconciler.steps), problems, warnings)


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


class _Reconciler:
    """Applies one manifest within one change, and collects the steps and warnings."""

    def __init__(
        self, change: Change, file: str, declaration: Declaration, commands: Commands
    ) -> None:
        self.steps: list[Step] = []
        self.warnings: list[str] = []
        self._change, self._state = change, change.state
        self._file, self._declaration, self._commands = file, declaration, commands
        declared = manifests_of(change.state)
        self._before = set(declared.get(file, ()))
        # A file that was moved or deleted holds nothing in place.
        others = (other for other in declared if other != file and commands.file_exists(other))
        self._theirs = {item for other in others for item in declared[other]}
        self._tasks = DeclaredTasks(change, file, self._before, self.warnings)

    def run(self) -> None:
        """Apply the manifest.

        Its items are recorded before any is made, and old ones until they are gone, so the next
        apply finishes one that was cut off at any line.
        """
        items = self._items()
        for name in {name for item in items if item not in self._before for name in item[1:]}:
            self._change.mask.refuse_secret(name, "name of an assistant or a task")
        gone = sorted(self._before.difference(items, self._theirs))
        self._undo_renames()
        self._declare((*self._before.union(items),))
        self._remove_all(gone, "config")  # Tasks follow the zone that is left.
        self._configure(None, self._declaration.config)
        for name, entry in self._declaration.assistants.items():
            self._assistant(name, entry)
        for kind in ("task", "target", "assistant"):
            self._remove_all(gone, kind)
        self._declare(items)

    def _undo_renames(self) -> None:
        """Give a renamed assistant its declared name back, or its tasks would be made twice."""
        state, wanted = self._state, self._declaration.assistants
        lost = [name for name in wanted if name not in state.assistant_ids]
        lost = [name for name in lost if ("assistant", name, "") in self._before]
        for assistant in state.assistants.values() if lost else ():
            ours = {d.name for d in assistant.declared.values() if d.file == self._file}
            is_declared = ("assistant", assistant.name, "") in self._before
            if not ours or is_declared or assistant.name in wanted:
                continue
            fits = [n for n in lost if all(("task", n, task) in self._before for task in ours)]
            if name := max(fits, key=lambda n: assistant.id.startswith(f"{n}#"), default=None):
                lost.remove(name)
                self._add_step(("assistant", name, ""), {"name": assistant.name}, {"name": name})
                assistants.rename(self._change, assistant.id, name)

    def _items(self) -> tuple[Item, ...]:
        items: list[Item] = [("config", "", key) for key in self._declaration.config]
        for name, entry in self._declaration.assistants.items():
            items += (("assistant", name, trait) for trait in ("", *entry.traits))
            items += [("target", name, "")] if entry.target else []
            items += (("config", name, key) for key in entry.config)
            items += (("task", name, task) for task in entry.tasks)
        return tuple(items)

    def _declare(self, items: tuple[Item, ...]) -> None:
        if set(items) != set(manifests_of(self._state).get(self._file, ())):
            self._change.record(Declared, file=self._file, items=tuple(sorted(items)))

    def _add_step(self, item: Item, before: Table | None, after: Table | None) -> None:
        kind, assistant, name = item
        if before is None or after is None:
            action: Action = "create" if before is None else "remove"
        else:
            action, keys = "change", [k for k in before | after if before.get(k) != after.get(k)]
            before, after = ({key: side.get(key) for key in keys} for side in (before, after))
        if before != after:
            self.steps.append(
                Step(action, kind, assistant or None, name or None, before or {}, after or {})
            )

    def _configure(self, assistant: Assistant | None, values: Mapping[str, ConfigValue]) -> None:
        for key, value in values.items():
            before = config.KEYS[key].of(self._state, assistant)
            if key == config.TIMEZONE.name and before != unambiguous_zone(str(before)) == value:
                continue  # An export's name for the zone that is set.
            assistants.set_config(self._change, key, value, assistant.id if assistant else None)
            item: Item = "config", assistant.name if assistant else "", key
            after = config.KEYS[key].of(self._state, assistant)
            self._add_step(item, {"value": before}, {"value": after})

    def _assistant(self, name: str, entry: AssistantEntry) -> None:
        change, known = self._change, find_assistant(self._state, name)
        before = export.assistant_table(known) if known else None
        with schema.at_key(schema.key_path("assistants", name)):
            assistant = known or assistants.add(change, name)
            title, role, scope, enabled = (self._trait(assistant, entry, key) for key in TRAITS)
            assistants.describe(change, assistant.id, title, role, scope)
        assistants.switch(change, assistant.id, bool(enabled))
        self._add_step(("assistant", name, ""), before, export.assistant_table(assistant))
        self._configure(assistant, entry.config)
        if target := self._commands.targets.get(name):
            self._bind(assistant, target)
        for task_name, task in entry.tasks.items():
            commands = self._commands.of_tasks.get((name, task_name), {})
            if changed := self._tasks.put(assistant, task_name, task, commands):
                self._add_step(("task", name, task_name), *_tables(*changed))
                self._warn_of(f"the task {task_name} of {name}", *commands.values())

    def _warn_of(self, label: str, *given: StoredCommand | Binding | None) -> None:
        found = chain.from_iterable(map(self._commands.warnings, filter(None, given)))
        self.warnings += (f"{label}: {each}" for each in dict.fromkeys(found))

    def _trait(self, assistant: Assistant, entry: AssistantEntry, key: str) -> Any:
        if key in entry.traits:
            return entry.traits[key] or None
        item: Item = "assistant", assistant.name, key
        dropped = item in self._before and item not in self._theirs
        return None if dropped else getattr(assistant, key)

    def _bind(self, assistant: Assistant, target: Binding | None) -> None:
        sides, hosts = (assistant.target, target), self._commands.hosts
        before, after = (export.target_table(each, hosts) if each else None for each in sides)
        if before != after:  # Another shell's PATH alone is no change.
            if assistant.memo or assistant.room_memos:
                self.warnings.append(
                    f"{assistant.name} will not continue its conversation, since its target changes"
                )
            assistants.bind(self._change, assistant.id, target)
            self._add_step(("target", assistant.name, ""), before, after)
            self._warn_of(f"the target of {assistant.name}", target)

    def _remove_all(self, gone: list[Item], kind: str) -> None:
        for item in gone:
            if item[0] == kind and not (kind == "assistant" and item[2]):
                self._remove(*item)

    def _remove(self, kind: Kind, owner: str, name: str) -> None:
        change, state = self._change, self._state
        assistant = find_assistant(state, owner)
        if owner and assistant is None:
            return
        if kind == "config":
            key = config.KEYS[name]
            before = key.of(state, assistant)
            assistants.unset_config(change, name, assistant.id if assistant else None)
            if key.of(state, assistant) != before:
                self._add_step((kind, owner, name), {"value": before}, None)
            return
        assert assistant
        if kind == "target":
            self._bind(assistant, None)
        elif kind == "task":
            if (task := self._tasks.live(assistant, name)) and task.spec.declarer:
                self._add_step((kind, owner, name), export.task_table(task.spec), None)
                if f"task:{task.id}" in memory_of(state, assistant.id).summaries:
                    self.warnings.append(f"the summary of the task {name} of {owner} goes with it")
                define.cancel(change, task.id)
        elif kept := _belongings(state, assistant):
            remove = command_line("assistant", "rm", owner, "--confirm")
            self.warnings.append(
                f"{owner} stays, since it has {', '.join(kept)}. To remove it: {remove}"
            )
        else:
            self._add_step((kind, owner, name), export.assistant_table(assistant), None)
            assistants.remove(change, assistant.id)


def _tables(old: TaskSpec | None, new: TaskSpec) -> tuple[Table | None, Table]:
    if old is None:
        return None, export.task_table(new)
    before, after = (export.task_table(spec) | {"name": spec.name} for spec in (old, new))
    return before, after


def _belongings(state: State, assistant: Assistant) -> list[str]:
    """Name each kind of thing that removing the assistant would drop, cancel or cut off."""
    own, memory = assistant.id, memory_of(state, assistant.id)
    has = {
        "tasks or a target from elsewhere": state.tasks_of(own) or assistant.target,
        "config keys from elsewhere": assistant.config,
        "memory": any(memory.scopes.values()) or memory.summaries,
        "entries in another assistant's memory": any(
            theirs.scopes.get(f"peer:{own}") or f"peer:{own}" in theirs.summaries
            for theirs in memories_of(state).values()
        ),
        "waiting notes": state.notes.get(own),
        "waiting messages or events": any(run.phase == "waiting" for run in state.runs_of(own)),
        "messages that await an answer": any(
            run.trigger.sender and run.trigger.sender.assistant_id == own
            for run in state.runs.values()
        ),
        "a source": any(source.spec.assistant_id == own for source in sources_of(state).values()),
        "a notify command": own in notices_of(state).commands,
        "an open session": any(each.assistant_id == own for each in state.sessions.values()),
    }
    return [what for what, found in has.items() if found]
