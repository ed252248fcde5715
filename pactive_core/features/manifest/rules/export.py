"""Writes the state as the tables of `pactive.toml`, for an export and for a plan's steps."""

import shlex
from collections.abc import Callable, Container
from typing import Any

import msgspec
from msgspec.structs import asdict

from pactive_core.features.inbox.events import sources_of
from pactive_core.features.manifest.rules.schema import (
    TASK_OPTIONS,
    TRAITS,
    TargetEntry,
    TargetTable,
    TaskTable,
)
from pactive_core.model import config
from pactive_core.model.events.assistants import Assistant, Binding, ConfigValue
from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.state import State
from pactive_core.model.tasks.options import BINDING_SETTINGS, commands_of
from pactive_core.model.time.durations import typed
from pactive_core.model.time.recurrence import Once
from pactive_core.model.time.when import restated
from pactive_core.model.time.zones import unambiguous_zone, zone_named

Table = dict[str, Any]
_InPane = Callable[[Binding], bool]


def document_of(state: State, hosts: Container[str], in_pane: _InPane) -> tuple[Table, list[str]]:
    """Return the whole set-up as TOML tables, and a line for each thing that is left out."""
    zone, left_out = unambiguous_zone(config.TIMEZONE.of(state)), []
    tables = {}
    for name, key in sorted(state.assistant_ids.items()):
        assistant = state.assistants[key]
        tables[name] = assistant_table(assistant) | _nested(assistant.config)
        if assistant.target and not _target_left_out(name, assistant.target, in_pane):
            tables[name]["target"] = target_table(assistant.target, hosts)
    for task in state.tasks.values():
        if why := _why_left_out(task):
            left_out.append(f"the task {task.id} is left out, since {why}")
            continue
        table = task_table(task.spec)
        table["when"] = restated(table["when"], task.spec.rule)
        table["tz"] = unambiguous_zone(table["tz"])
        if table["tz"] == zone:
            del table["tz"]
        tasks = tables[state.name_of(task.assistant_id)].setdefault("tasks", {})
        tasks[task.spec.name or task.id] = table
    for assistant in state.assistants.values():
        target = assistant.target
        if target and (why := _target_left_out(assistant.name, target, in_pane)):
            left_out.append(why)
    left_out += (
        f"the source {source.name} is left out, since a file declares no sources"
        for source in sources_of(state).values()
    )
    return {**_nested({**state.config, config.TIMEZONE.name: zone}), "assistants": tables}, left_out


def assistant_table(assistant: Assistant) -> Table:
    return {name: value for name in TRAITS if (value := getattr(assistant, name))}


def target_table(target: Binding, hosts: Container[str]) -> Table:
    options, command = dict(target.options), target.command
    entry = TargetEntry(continue_=bool(options.pop("continue", False)), options=options)
    if command:
        entry.cwd, entry.env_file = command.cwd, command.env_file
    if command and target.adapter in hosts:
        entry.host, entry.args = target.adapter, list(command.argv[1:])
    elif command and target.adapter == "acp":
        entry.acp = shlex.join(command.argv)
    else:
        entry.command = shlex.join(command.argv) if command else None
        entry.adapter = None if target.adapter == "command" else target.adapter
    settings = {
        option.name: shlex.join(value.argv) if option.type == "command" else value
        for option in BINDING_SETTINGS
        if (value := option.setting_in(target.settings))
    }
    table: Table = msgspec.to_builtins(TargetTable(**asdict(entry), **settings))
    return table


def task_table(spec: TaskSpec) -> Table:
    def instant(once: Once) -> str:
        return once.at.astimezone(zone_named(spec.timezone)).isoformat()

    writers: dict[str, Callable[[Any], object]] = {
        "time": instant,
        "duration": typed,
        "command": lambda command: shlex.join(command.argv),
    }
    values: Table = {"when": instant(spec.rule) if isinstance(spec.rule, Once) else spec.when}
    for option in TASK_OPTIONS:
        if value := option.value_in(spec):
            values[option.name] = writers[option.type](value) if option.type in writers else value
    if values.get("cwd") == spec.settings.workdir:
        values.pop("cwd", None)
    table: Table = msgspec.to_builtins(TaskTable(prompt=spec.prompt, **values))
    return table


def _nested(values: dict[str, ConfigValue]) -> Table:
    tables: Table = {}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        table = tables.setdefault(section, {}) if section else tables
        table[name] = "none" if value is None else value
    return tables


def _target_left_out(name: str, target: Binding, in_pane: _InPane) -> str | None:
    if in_pane(target):
        return f"the pane of {name} is left out; `pactive fleet up` makes it"
    if _has_null(target.options):
        return f"the target of {name} is left out, since TOML cannot hold the null in its options"
    return None


def _has_null(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_null, value.values() if isinstance(value, dict) else value))
    return value is None


def _why_left_out(task: Task) -> str | None:
    spec = task.spec
    if spec.proposed or spec.chain or spec.room:
        return "no person asked for it"
    if len({(each.cwd, each.env_file) for each in commands_of(spec).values()}) > 1:
        return "its commands differ in folder or env file"
    if spec.origin:
        return "it belongs to a session"
    return "it has had its last run" if task.spent else None
