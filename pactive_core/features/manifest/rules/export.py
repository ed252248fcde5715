"""Writes the state as the tables of `pactive.toml`, for an export and for a plan's steps."""

import shlex
from collections.abc import Callable, Container, Iterable
from operator import attrgetter
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from pactive_core.features.inbox.events import RoomRules, Source, SourceSpec, sources_of
from pactive_core.features.inbox.rules import sources
from pactive_core.features.manifest.rules.schema import (
    TASK_OPTIONS,
    TRAITS,
    CommandTable,
    TargetEntry,
    TargetTable,
    TaskTable,
)
from pactive_core.features.notices.rules.commands import setting_of
from pactive_core.model import config
from pactive_core.model.assistants import traits_of
from pactive_core.model.events.assistants import Assistant, Binding, ConfigValue
from pactive_core.model.events.following import After
from pactive_core.model.events.provenance import Room
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.records import loaded
from pactive_core.model.state import State
from pactive_core.model.tasks.options import BINDING_SETTINGS, commands_of
from pactive_core.model.tasks.restate import typed_options
from pactive_core.model.tasks.rooms import typed_room
from pactive_core.model.tasks.wording import portable_when
from pactive_core.model.text.limits import command_line
from pactive_core.model.text.mask import Mask
from pactive_core.model.time.recurrence import Once
from pactive_core.model.time.zones import unambiguous_zone, zone_named

Table = dict[str, Any]
_InPane = Callable[[Binding], bool]


def document_of(
    state: State, hosts: Container[str], in_pane: _InPane, mask: Mask
) -> tuple[Table, list[str]]:
    """Return the whole set-up as TOML tables, and a line for each thing that is left out."""
    writer = _Writer(state, hosts, in_pane, mask)
    return writer.document(), writer.left_out


class _Writer:
    """Writes one export, and notes what a file cannot hold."""

    def __init__(self, state: State, hosts: Container[str], in_pane: _InPane, mask: Mask) -> None:
        self.left_out: list[str] = []
        self._state, self._hosts, self._in_pane, self._mask = state, hosts, in_pane, mask
        self._zone = unambiguous_zone(config.TIMEZONE.of(state))

    def document(self) -> Table:
        state = self._state
        document = _nested({**state.config, config.TIMEZONE.name: self._zone})
        document |= self._pause("everything") | self._notify("", "the notify command")
        named = sorted(state.assistant_ids.items())
        document["assistants"] = {name: self._assistant(state.assistants[i]) for name, i in named}
        for task in state.tasks.values():
            if table := self._task(task):
                owner = document["assistants"][state.name_of(task.assistant_id)]
                owner.setdefault("tasks", {})[task.spec.name or task.id] = table
        for source in sorted(sources_of(state).values(), key=attrgetter("name")):
            if self._keeps_source(source):
                document.setdefault("sources", {})[source.name] = source_table(state, source.spec)
        return document

    def _assistant(self, assistant: Assistant) -> Table:
        name, target = assistant.name, assistant.target
        table = (
            assistant_table(assistant) | self._pause(name, assistant.id) | _nested(assistant.config)
        )
        self._drop_odd_metadata(table, name)
        if target and self._in_pane(target):
            self.left_out.append(f"the pane of {name} is left out; `pactive fleet up` makes it")
        elif target:
            why = None if _fits_toml(target.options) else "TOML cannot hold the null in its options"
            if self._keeps(f"the target of {name}", (target.command, target.settings.setup), why):
                table["target"] = target_table(target, self._hosts)
        return table | self._notify(assistant.id, f"the notify command of {name}")

    def _notify(self, owner_id: str, label: str) -> Table:
        command, room = setting_of(self._state, owner_id)
        command = command if self._keeps(label, [command]) else None
        room = room if self._keeps_room(label.replace(" command", " setting", 1), room) else None
        return {"notify": notify_table(self._state, command, room)} if command or room else {}

    def _keeps_source(self, source: Source) -> bool:
        label = f"the source {source.name}"
        if not self._keeps(label, (), self._why_source_is_secret(source)):
            return False
        if source.spec.paired:
            pair = command_line("source", "pair", source.name, "--confirm")
            self.left_out.append(f"the pairing of {label} is left out. On a new machine: {pair}")
        return True

    def _why_source_is_secret(self, source: Source) -> str | None:
        options = source.spec.channel.options if source.spec.channel else {}
        if secret := self._mask.sure_secret_in(" ".join(options.values())):
            return f"an option of its channel holds a secret ({secret})"
        return self._why_secret(getattr(source.spec, key) for key in sources.COMMANDS)

    def _keeps_room(self, label: str, room: Room | None) -> bool:
        if room is None:
            return True
        source = sources_of(self._state).get(room.source_id)
        is_there = source and source.spec.posts_replies and not self._why_source_is_secret(source)
        why = None if is_there else "its source has gone, cannot post or is left out"
        return self._keeps(f"the room of {label}", (), why)

    def _task(self, task: Task) -> Table | None:
        spec = task.spec
        why = _why_left_out(task) or self._why_stranded(task)
        if not self._keeps(f"the task {task.id}", commands_of(spec).values(), why):
            return None
        table = task_table(self._state, spec)
        if not self._keeps_room(f"the task {task.id}", spec.to):
            del table["to"]
        self._drop_odd_metadata(table, f"the task {task.id}")
        if spec.recurs:
            table["when"] = portable_when(self._state, task)
        table["tz"] = unambiguous_zone(table["tz"])
        owner = self._state.assistants[task.assistant_id]
        if table["tz"] == unambiguous_zone(config.TIMEZONE.of(self._state, owner)):
            del table["tz"]
        return table | self._pause(spec.name or task.id, task.assistant_id, task.id)

    def _drop_odd_metadata(self, table: Table, label: str) -> None:
        if not _fits_toml(table.get("metadata", {})):
            self._keeps(f"the metadata of {label}", (), "TOML has no null or number over 64 bits")
            del table["metadata"]

    def _pause(
        self, label: str, assistant_id: str | None = None, task_id: str | None = None
    ) -> Table:
        if self._state.is_paused_for_good(assistant_id, task_id):
            return {"paused": True}
        if self._state.pausable(assistant_id, task_id).paused:
            self.left_out.append(f"the pause of {label} is left out, since it has an end")
        return {}

    def _keeps(
        self, label: str, commands: Iterable[StoredCommand | None], why: str | None = None
    ) -> bool:
        """Say whether a thing is exported, and if not, note why."""
        if why := why or self._why_secret(commands):
            self.left_out.append(f"{label} is left out, since {why}")
        return not why

    def _why_secret(self, commands: Iterable[StoredCommand | None]) -> str | None:
        """Say which secret a command holds. It may have become known since that was stored."""
        for command in filter(None, commands):
            if secret := self._mask.sure_secret_in(" ".join(command.argv)):
                return f"its command holds a secret ({secret})"
        return None

    def _why_stranded(self, task: Task) -> str | None:
        """Say why a follower is left out, if a task anywhere up its pipeline is."""
        while isinstance(rule := task.spec.rule, After):
            first = self._state.tasks.get(rule.task_id)
            if (
                not first
                or _why_left_out(first)
                or self._why_secret(commands_of(first.spec).values())
            ):
                return "it runs after a task that has gone or is left out"
            task = first
        return None


def command_table(command: StoredCommand) -> Table:
    entry = CommandTable(shlex.join(command.argv), command.cwd, command.env_file)
    table: Table = msgspec.to_builtins(entry)
    return table


def notify_table(state: State, command: StoredCommand | None, room: Room | None) -> Table:
    table = command_table(command) if command else {}
    return table | ({"to": _room_in_table(state, room)} if room else {})


def source_table(state: State, spec: SourceSpec) -> Table:
    """Return a source's table. Commands that differ in folder or env file get a table each."""
    table: Table = {"assistant": state.name_of(spec.assistant_id)} if spec.assistant_id else {}
    plain = replace(spec, assistant_id=None, channel=None, paired={}, name=None)
    table |= msgspec.json.decode(msgspec.json.encode(plain))
    if channel := spec.channel:
        table |= {"channel": channel.adapter, "envFile": channel.env_file}
        table |= {"options": channel.options} if channel.options else {}
    usual = sources.new_spec(None, {"channel": channel})  # A chat has defaults of its own.
    for key in RoomRules.__struct_fields__:
        table.pop(key, None)
        table |= {key: getattr(spec, key)} if getattr(spec, key) != getattr(usual, key) else {}
    commands = {key: command for key in sources.COMMANDS if (command := getattr(spec, key))}
    is_shared = len({(each.cwd, each.env_file) for each in commands.values()}) == 1 and not channel
    for key, command in commands.items():
        own = command_table(command)
        table |= {key: own.pop("command"), **own} if is_shared else {key: own}
    return table


def assistant_table(assistant: Assistant) -> Table:
    traits = traits_of(assistant) | {"enabled": assistant.enabled}
    return {name: traits[name] for name in TRAITS if traits[name]}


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


def task_table(state: State, spec: TaskSpec) -> Table:
    typed = typed_options(state, spec)
    values: Table = {option.name: typed[option] for option in typed if option in TASK_OPTIONS}
    values["when"], values["to"] = spec.when, spec.to and _room_in_table(state, spec.to)
    values["metadata"] = loaded(spec.metadata) or None
    if isinstance(spec.rule, Once):
        values["when"] = spec.rule.at.astimezone(zone_named(spec.timezone)).isoformat()
    table: Table = msgspec.to_builtins(TaskTable(prompt=spec.prompt or None, **values))
    return table


def _room_in_table(state: State, room: Room) -> str:
    """Return `SOURCE/ROOM`, marked if the source has gone, to tell it from a new namesake."""
    return typed_room(state, room) + ("" if state.source_of(room) else " (removed)")


def _nested(values: dict[str, ConfigValue]) -> Table:
    tables: Table = {}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        table = tables.setdefault(section, {}) if section else tables
        table[name] = "none" if value is None else value
    return tables


def _fits_toml(value: object) -> bool:
    if isinstance(value, dict | list):
        return all(map(_fits_toml, value.values() if isinstance(value, dict) else value))
    return abs(value) < 2**63 if isinstance(value, int | float) else value is not None


def _why_left_out(task: Task) -> str | None:
    spec = task.spec
    if spec.proposed or spec.chain or spec.room:
        return "no person asked for it"
    if len({(each.cwd, each.env_file) for each in commands_of(spec).values()}) > 1:
        return "its commands differ in folder or env file"
    if spec.origin:
        return "it belongs to a session"
    return "it has had its last run" if task.spent else None
