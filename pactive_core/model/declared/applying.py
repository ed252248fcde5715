"""Brings the state in line with a file. A plan is this, done to a copy."""

from collections.abc import Container, Mapping
from typing import Any, Literal, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from pactive_core.model import assistants, config, scheduling
from pactive_core.model.change import Change
from pactive_core.model.declared import export
from pactive_core.model.declared.file import (
    AssistantEntry,
    Declaration,
    TaskEntry,
    at_key,
    key_path,
)
from pactive_core.model.record import View
from pactive_core.model.rules import Once
from pactive_core.model.slices.assistants import (
    Assistant,
    Binding,
    ConfigValue,
    Declarer,
    StoredCommand,
)
from pactive_core.model.slices.root import Declared, Item, Kind
from pactive_core.model.slices.tasks import Task, Tests
from pactive_core.model.task_options import Options
from pactive_core.model.walltime import checked_zone
from pactive_core.model.when import parse_once, parse_when, written


class Step(View, frozen=True):
    action: Literal["create", "change", "remove"]
    kind: Kind
    assistant: str | None
    name: str | None
    before: dict[str, Any]
    after: dict[str, Any]
    """Of a change, these two have only the keys that differ."""


class Commands(NamedTuple):
    """The file's commands, stored as from its folder. The model cannot make these."""

    targets: Mapping[str, Binding]
    tests: Mapping[tuple[str, str], Tests]
    hosts: Container[str]


class Applying:
    def __init__(
        self, change: Change, file: str, declaration: Declaration, commands: Commands
    ) -> None:
        self.steps: list[Step] = []
        self.warnings: list[str] = []
        self._change, self._state = change, change.state
        self._file, self._declaration, self._commands = file, declaration, commands

    def run(self) -> None:
        """What the file has is on record before any of it is made, and until the rest is gone.

        So the next apply finishes one that was cut off at any line.
        """
        items, before = self._items(), self._state.declared.get(self._file, ())
        self._declare((*before, *(item for item in dict.fromkeys(items).keys() - before)))
        self._configure(None, self._declaration.config)
        for name, entry in self._declaration.assistants.items():
            self._assistant(name, entry)
        gone = set(before).difference(items)
        for kind in ("task", "target", "config", "assistant"):
            for item in sorted(each for each in gone if each[0] == kind):
                self._remove(*item)
        self._declare(items)

    def _items(self) -> tuple[Item, ...]:
        items: list[Item] = [("config", "", key) for key in self._declaration.config]
        for name, entry in self._declaration.assistants.items():
            items.append(("assistant", name, ""))
            items += [("target", name, "")] if entry.target else []
            items += (("config", name, key) for key in entry.config)
            items += (("task", name, task) for task in entry.tasks)
        return tuple(items)

    def _declare(self, items: tuple[Item, ...]) -> None:
        if set(items) != set(self._state.declared.get(self._file, ())):
            self._change.record(Declared, file=self._file, items=tuple(sorted(items)))

    def _note(
        self, item: Item, before: dict[str, Any] | None, after: dict[str, Any] | None
    ) -> None:
        kind, assistant, name = item
        if before is None or after is None:
            action: Literal["create", "change", "remove"] = "create" if before is None else "remove"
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
            assistants.set_config(self._change, key, value, assistant.id if assistant else None)
            self._note(
                ("config", assistant.name if assistant else "", key),
                {"value": before},
                {"value": value},
            )

    def _assistant(self, name: str, entry: AssistantEntry) -> None:
        change, known = (
            self._change,
            self._state.assistants.get(self._state.assistant_ids.get(name, "")),
        )
        before = export.assistant_table(known) if known else None
        with at_key(key_path("assistants", name)):
            assistant = known or assistants.add(change, name)
            assistants.describe(change, assistant.id, entry.title, entry.role, entry.scope)
        assistants.switch(change, assistant.id, entry.enabled)
        self._note(("assistant", name, ""), before, export.assistant_table(assistant))
        self._configure(assistant, entry.config)
        if target := self._commands.targets.get(name):
            self._bind(assistant, target)
        for task_name, task in entry.tasks.items():
            with at_key(key_path("assistants", name, "tasks", task_name)):
                self._task(assistant, task_name, task)

    def _bind(self, assistant: Assistant, target: Binding | None) -> None:
        old, hosts = assistant.target, self._commands.hosts
        before, after = (
            export.target_table(each, hosts) if each else None for each in (old, target)
        )
        if before != after:  # Another shell's PATH alone is no change.
            assistants.bind(self._change, assistant.id, target)
            self._note(("target", assistant.name, ""), before, after)

    def _task(self, assistant: Assistant, name: str, entry: TaskEntry) -> None:
        change, now = self._change, self._change.now
        zone = checked_zone(entry.tz) if entry.tz else config.TIMEZONE.of(self._state)
        timing = f"{written(entry.when).lower()}|{zone}|{entry.until}|{entry.times}"
        declarer, live = Declarer(self._file, name, timing), self._live(assistant, name)
        known = assistant.declared.get(name)
        same_timing = bool(known and known.timing == timing)
        if live is None and (same_timing or self._is_over(assistant, name, entry, zone)):
            return  # It has run its course, and must not run again.
        if known and known.file != self._file:
            self.warnings.append(
                f"the task {name} of {assistant.name} is taken over from {known.file}"
            )
        tests, old = (
            self._commands.tests.get((assistant.name, name), Tests()),
            live.spec if live else None,
        )
        kept = (old and old.tests) or Tests()
        options = Options(
            name=UNSET if live else name,
            grace=entry.grace,
            until=UNSET
            if old and old.until and self._keeps_end(old.until, entry, known, zone)
            else entry.until,
            times=entry.times,
            timeout=entry.timeout,
            priority=entry.priority,
            urgent=entry.urgent,
            check=_unless_same(tests.check, kept.check),
            done=_unless_same(tests.done, kept.done),
            retries=entry.retries,
            expect=entry.expect,
            outbound=entry.outbound,
            declarer=declarer,
            confirm=True,
        )
        if live and old:
            rule = parse_when(entry.when, now, zone) if not old.recurs else None
            stays = written(entry.when).lower() == old.when.lower() or (
                isinstance(rule, Once) and isinstance(old.rule, Once) and rule.at == old.rule.at
            )
            when = None if stays else entry.when
            task = scheduling.edit(change, live.id, entry.prompt, when, zone, options, None)
        else:
            task = scheduling.schedule(
                change, assistant.id, entry.prompt, entry.when, zone, options, None
            )
        if task.spec is not old:
            self._note(
                ("task", assistant.name, name),
                export.task_table(old) if old else None,
                export.task_table(task.spec),
            )

    def _keeps_end(self, until: Once, entry: TaskEntry, known: Declarer | None, zone: str) -> bool:
        """An end such as `30d` counts from when it was first applied."""
        if entry.until is None:
            return False
        if known and known.timing.split("|")[2] == entry.until:
            return parse_once(entry.until, until.set_at, zone, "until").at == until.at
        return parse_once(entry.until, self._change.now, zone, "until").at == until.at

    def _is_over(self, assistant: Assistant, name: str, entry: TaskEntry, zone: str) -> bool:
        now = self._change.now
        rule = parse_when(entry.when, now, zone)
        end = (
            rule
            if isinstance(rule, Once)
            else entry.until and parse_once(entry.until, now, zone, "until")
        )
        if over := bool(end and end.at < now):
            self.warnings.append(
                f"the task {name} of {assistant.name} lies in the past, and is not made"
            )
        return over

    def _live(self, assistant: Assistant, name: str) -> Task | None:
        """An export gives a task with no name its id as one."""
        task = self._state.tasks.get(assistant.task_ids.get(name, name))
        return task if task and task.assistant_id == assistant.id else None

    def _remove(self, kind: Kind, owner: str, name: str) -> None:
        change, state = self._change, self._state
        assistant = state.assistants.get(state.assistant_ids.get(owner, ""))
        theirs = any(
            (kind, owner, name) in items for f, items in state.declared.items() if f != self._file
        )
        if theirs or (owner and assistant is None):
            return
        if kind == "config":
            key = config.KEYS[name]
            before = key.of(state, assistant)
            assistants.unset_config(change, name, assistant.id if assistant else None)
            if key.of(state, assistant) != before:
                self._note((kind, owner, name), {"value": before}, None)
            return
        assert assistant
        if kind == "target":
            self._bind(assistant, None)
        elif kind == "task":
            if (task := self._live(assistant, name)) and task.spec.declarer:
                self._note((kind, owner, name), export.task_table(task.spec), None)
                scheduling.cancel(change, task.id)
        elif state.tasks_of(assistant.id) or assistant.target:
            self.warnings.append(f"{owner} stays, since it has tasks or a target from elsewhere")
        else:
            self._note((kind, owner, name), export.assistant_table(assistant), None)
            assistants.remove(change, assistant.id)


def _unless_same(new: StoredCommand | None, old: StoredCommand | None) -> StoredCommand | None:
    """Another shell's PATH alone is no change."""
    return old if new and old and replace(new, env=old.env) == old else new
