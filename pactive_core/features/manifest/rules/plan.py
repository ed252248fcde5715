"""Brings the state in line with a manifest, and lists the steps. A plan is a dry run of this."""

from collections.abc import Callable, Mapping
from functools import partial
from hashlib import sha256
from typing import Any

import msgspec

from pactive_core.features.manifest.events import Declared, Item, Kind, manifests_of
from pactive_core.features.manifest.rules import channels, export, pauses
from pactive_core.features.manifest.rules.belongings import belongings
from pactive_core.features.manifest.rules.export import Table
from pactive_core.features.manifest.rules.order import Followers
from pactive_core.features.manifest.rules.outbound import Problem, problems_in
from pactive_core.features.manifest.rules.schema import (
    TRAITS,
    AssistantEntry,
    Declaration,
    NotifyEntry,
)
from pactive_core.features.manifest.rules.steps import Commands, Step, Steps
from pactive_core.features.manifest.rules.tables import at_key, key_path
from pactive_core.features.manifest.rules.tasks import DeclaredTasks
from pactive_core.features.memory.events import memory_of
from pactive_core.model import assistants, config
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant, Binding, ConfigValue
from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.explain.warnings import about_cancelling
from pactive_core.model.lookup import find_assistant
from pactive_core.model.records import View
from pactive_core.model.state import State
from pactive_core.model.tasks import define
from pactive_core.model.tasks.following import when_of
from pactive_core.model.text.limits import command_line
from pactive_core.model.time.zones import unambiguous_zone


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
    steps = _Reconciler(change, file, declaration, commands).run()
    # The file stands for what comes after, since a time such as `10m` differs at each reading.
    before = [(s.action, s.kind, s.assistant, s.name, s.before) for s in steps.taken]
    basis = file, declaration, before, steps.losses
    plan_id = sha256(msgspec.json.encode(basis)).hexdigest()[:12]
    problems = tuple(problems_in(change.state, change.now))
    warnings = *steps.warnings, *change.warnings
    return FilePlan(plan_id, file, tuple(steps.taken), problems, warnings)


class _Reconciler:
    """Applies one manifest within one change, and collects the steps and warnings."""

    def __init__(
        self, change: Change, file: str, declaration: Declaration, commands: Commands
    ) -> None:
        self._steps = Steps(commands, change.mask)
        self._change, self._state = change, change.state
        self._file, self._declaration, self._commands = file, declaration, commands
        declared = manifests_of(change.state)
        self._before = set(declared.get(file, ()))
        self._source_ids = {name: key for kind, key, name in self._before if kind == "source-id"}
        # A file that was moved or deleted holds nothing in place.
        others = (other for other in declared if other != file and commands.file_exists(other))
        self._theirs = {item for other in others for item in declared[other]}
        self._followers = Followers(change.state, declaration)
        self._tasks = DeclaredTasks(
            change, file, self._before, self._followers, self._steps.warnings
        )
        self._cancelled: list[Task] = []
        self._posting: list[Callable[[], None]] = []
        """The steps for what has a `to`, which wait for the sources."""

    def run(self) -> Steps:
        """Apply the manifest.

        Its items are recorded before any is made, and old ones until they are gone, so the next
        apply finishes one that was cut off at any line.
        """
        items = self._items()
        for name in {name for item in items if item not in self._before for name in item[1:]}:
            self._change.mask.refuse_secret(name, "name of an assistant, a task or a source")
        gone = sorted(self._before.difference(items, self._theirs))
        were_open = channels.open_sources(self._state)
        self._undo_renames()
        self._declare((*self._before.union(items),))
        pauses.put(self._change, self._steps, self._declaration.paused)
        self._remove_all(gone, "config")  # Tasks follow the zone that is left.
        self._configure(None, self._declaration.config)
        self._notify(None, self._declaration.notify)
        for name, entry in self._declaration.assistants.items():
            self._assistant(name, entry)
        self._remove_all(gone, "task")  # First, so that none is followed.
        self._sources(gone)
        for step in self._posting:
            step()
        for key in self._followers.in_order():
            self._task(*key)
        for task in self._cancelled:
            found = about_cancelling(self._state, task)
            self._steps.warnings += (f"{task.spec.name or task.id} goes: {each}" for each in found)
        for kind in ("notify", "target", "assistant"):
            self._remove_all(gone, kind)
        channels.warn_of_closed_rooms(self._state, self._steps, were_open)
        ids = {each.name: each.id for each in self._state.source_policies.values()}
        named: list[Item] = [("source-id", ids[name], name) for name in self._declaration.sources]
        self._declare((*items, *named))
        return self._steps

    def _sources(self, gone: list[Item]) -> None:
        """Remove the sources that have left first, since a new one may have the same channel."""
        change, steps, wanted = self._change, self._steps, self._declaration.sources
        channels.undo_renames(change, steps, {n: self._source_ids.get(n, "") for n in wanted})
        for name in (name for kind, _, name in gone if kind == "source"):
            renamed = self._state.source_policies.get(self._source_ids.get(name, ""))
            present = renamed.name if renamed else name
            if present not in wanted and ("source", "", present) not in self._theirs:
                channels.remove_source(change, steps, present)
        for name, source in wanted.items():
            commands = self._commands.stored.get(("source", "", name), {})
            channel = self._commands.channels.get(name)
            channels.put_source(change, steps, name, source, commands, channel)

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
                self._steps.add(("assistant", name, ""), {"name": assistant.name}, {"name": name})
                assistants.rename(self._change, assistant.id, name)

    def _items(self) -> tuple[Item, ...]:
        items: list[Item] = [("config", "", key) for key in self._declaration.config]
        items += [("notify", "", "")] if self._declaration.notify else []
        items += (("source", "", name) for name in self._declaration.sources)
        for name, entry in self._declaration.assistants.items():
            items += (("assistant", name, trait) for trait in ("", *entry.traits))
            items += [("target", name, "")] if entry.target else []
            items += [("notify", name, "")] if entry.notify else []
            items += (("config", name, key) for key in entry.config)
            items += (("task", name, task) for task in entry.tasks)
        return tuple(items)

    def _declare(self, items: tuple[Item, ...]) -> None:
        if set(items) != set(manifests_of(self._state).get(self._file, ())):
            self._change.record(Declared, file=self._file, items=tuple(sorted(items)))

    def _configure(self, assistant: Assistant | None, values: Mapping[str, ConfigValue]) -> None:
        for key, value in values.items():
            before = config.KEYS[key].of(self._state, assistant)
            if key == config.TIMEZONE.name and before != unambiguous_zone(str(before)) == value:
                continue  # An export's name for the zone that is set.
            assistants.set_config(self._change, key, value, assistant.id if assistant else None)
            item: Item = "config", assistant.name if assistant else "", key
            after = config.KEYS[key].of(self._state, assistant)
            self._steps.add(item, {"value": before}, {"value": after})

    def _assistant(self, name: str, entry: AssistantEntry) -> None:
        change, known = self._change, find_assistant(self._state, name)
        before = export.assistant_table(known) if known else None
        with at_key(key_path("assistants", name)):
            assistant = known or assistants.add(change, name)
            traits = {key: self._trait(assistant, entry, key) for key in TRAITS}
            enabled = traits.pop("enabled")
            assistants.describe(change, assistant.id, traits)
        assistants.switch(change, assistant.id, bool(enabled))
        self._steps.add(("assistant", name, ""), before, export.assistant_table(assistant))
        pauses.put(change, self._steps, entry.paused, assistant)
        self._configure(assistant, entry.config)
        self._notify(assistant, entry.notify)
        if target := self._commands.targets.get(name):
            self._bind(assistant, target)
        for task_name, task in entry.tasks.items():
            if (name, task_name) not in self._followers:
                self._when_sources_exist(task["to"], partial(self._task, name, task_name))

    def _when_sources_exist(self, to: str | None, step: Callable[[], None]) -> None:
        """Take a step now, or if it has a `to`, once the file's sources are in place."""
        if to is None:
            step()
        else:
            self._posting.append(step)

    def _task(self, owner: str, name: str) -> None:
        item: Item = "task", owner, name
        state = self._state
        assistant = state.assistants[state.assistant_ids[owner]]
        entry = self._declaration.assistants[owner].tasks[name]
        commands = self._commands.stored.get(item, {})
        if changed := self._tasks.put(assistant, name, entry, commands):
            self._steps.add(item, *_tables(state, assistant, *changed))
            self._steps.warn_of(f"the task {name} of {owner}", *commands.values())
        if live := self._tasks.live(assistant, name):
            pauses.put(self._change, self._steps, entry["paused"], assistant, live)

    def _notify(self, assistant: Assistant | None, entry: NotifyEntry | None) -> None:
        if entry:
            item: Item = "notify", assistant.name if assistant else "", ""
            setting = assistant, self._commands.stored.get(item, {}).get("command"), entry.to
            put = partial(channels.put_notify, self._change, self._steps, *setting)
            self._when_sources_exist(entry.to, put)

    def _trait(self, assistant: Assistant, entry: AssistantEntry, key: str) -> Any:
        if key in entry.traits:
            return entry.traits[key] or None
        item: Item = "assistant", assistant.name, key
        dropped = item in self._before and item not in self._theirs
        return None if dropped else export.assistant_table(assistant).get(key)

    def _bind(self, assistant: Assistant, target: Binding | None) -> None:
        sides, hosts = (assistant.target, target), self._commands.hosts
        before, after = (export.target_table(each, hosts) if each else None for each in sides)
        moves = not self._state.machines.is_ours(assistant.target)
        if before != after or moves:  # Another shell's PATH alone is no change.
            if assistant.memo or assistant.room_memos:
                self._steps.warnings.append(
                    f"{assistant.name} will not continue its conversation, since its target changes"
                )
            assistants.bind(self._change, assistant.id, target)
            self._steps.add(("target", assistant.name, ""), before, after)
            self._steps.warn_of(f"the target of {assistant.name}", target)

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
                self._steps.add((kind, owner, name), {"value": before}, None)
        elif kind == "notify":
            channels.put_notify(change, self._steps, assistant)
        elif assistant:
            self._remove_of(assistant, kind, name)

    def _remove_of(self, assistant: Assistant, kind: Kind, name: str) -> None:
        change, state, owner = self._change, self._state, assistant.name
        if kind == "target":
            self._bind(assistant, None)
        elif kind == "task":
            if (task := self._tasks.live(assistant, name)) and task.spec.declarer:
                self._steps.add((kind, owner, name), export.task_table(state, task.spec), None)
                if f"task:{task.id}" in memory_of(state, assistant.id).summaries:
                    lost = f"the summary of the task {name} of {owner} goes with it"
                    self._steps.warnings.append(lost)
                self._cancelled.append(define.cancel(change, task.id))
        elif kept := belongings(state, assistant):
            remove = command_line("assistant", "rm", owner, "--confirm")
            self._steps.warnings.append(
                f"{owner} stays, since it has {', '.join(kept)}. To remove it: {remove}"
            )
        else:
            self._steps.add((kind, owner, name), export.assistant_table(assistant), None)
            assistants.remove(change, assistant.id)


def _tables(
    state: State, assistant: Assistant, old: TaskSpec | None, new: TaskSpec
) -> tuple[Table | None, Table]:
    def table(spec: TaskSpec) -> Table:
        when = {} if spec.has_times else {"when": when_of(state, assistant.id, spec)}
        return export.task_table(state, spec) | when | ({"name": spec.name} if old else {})

    return table(old) if old else None, table(new)
