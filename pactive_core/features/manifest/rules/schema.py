"""The schema of `pactive.toml`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from msgspec import Struct, defstruct, field
from msgspec.structs import asdict

from pactive_core.errors import InvalidValue, UnknownKey
from pactive_core.features.inbox.events import RoomRules
from pactive_core.features.inbox.rules import sources
from pactive_core.features.manifest.rules.tables import (
    T,
    at_key,
    camel,
    key_path,
    mapping_at,
    named_tables,
    require_known,
    require_storable,
    table_as,
)
from pactive_core.model import config
from pactive_core.model.events.assistants import ConfigValue
from pactive_core.model.tasks.options import BINDING_SETTINGS, OPTIONS, Option
from pactive_core.model.text.limits import checked_label

Command = str | list[str]
_Labels = str | list[str | int]  # Chat services number their rooms and users.
TaskEntry = dict[str, Any]
"""A task's `prompt`, `when`, `paused` and options, each under its name in `OPTIONS`."""

TRAITS = ("title", "role", "scope", "metadata", "enabled")


class _Table(Struct, rename="camel", omit_defaults=True):
    pass


_TOML_TYPES: dict[str, Any] = {
    **dict.fromkeys(("count", "integer"), int),
    **dict.fromkeys(("switch", "place"), bool),
    **dict.fromkeys(("tokens", "dollars"), int | float | str),
    "command": Command,
    "json": dict[str, Any],
}


def _fields(options: Iterable[Option]) -> list[tuple[str, Any, Any]]:
    return [(o.name, _TOML_TYPES.get(o.type, str) | None, o.default) for o in options]


TASK_OPTIONS = [option for option in OPTIONS if option.name != "name"]  # The name is its key.
TaskTable = defstruct(
    "TaskTable",
    [("prompt", str | None, None), ("when", str), *_fields(TASK_OPTIONS), ("paused", bool, False)],
    bases=(_Table,),
    kw_only=True,
)


class TargetEntry(_Table):
    command: Command | None = None
    host: str | None = None
    acp: Command | None = None
    adapter: str | None = None
    args: list[str] = []
    continue_: bool = field(default=False, name="continue")
    cwd: str | None = None
    env_file: str | None = None
    options: dict[str, Any] = {}


TargetTable = defstruct("TargetTable", _fields(BINDING_SETTINGS), bases=(TargetEntry,))


class CommandTable(_Table):
    """A command with a folder and an env file of its own."""

    command: Command
    cwd: str | None = None
    env_file: str | None = None


class NotifyTable(_Table):
    command: Command | None = None
    cwd: str | None = None
    env_file: str | None = None
    to: str | None = None


class NotifyEntry(Struct):
    command: CommandTable | None
    to: str | None


class ChannelEntry(Struct):
    adapter: str
    env_file: str
    options: dict[str, str | int]


class RoomTable(_Table, kw_only=True):
    capture: str | None = None
    route: str | None = None
    policy: str | None = None


class SourceTable(RoomTable, kw_only=True):
    assistant: str | None = None
    senders: _Labels | None = None
    only_rooms: _Labels | None = None
    owner_rooms: _Labels | None = None
    allow: str | list[str] | None = None
    max_waiting: int | str | None = None
    to_session: bool | None = None
    listen: Command | dict[str, Any] | None = None
    decider: Command | dict[str, Any] | None = None
    reply: Command | dict[str, Any] | None = None
    channel: str | None = None
    options: dict[str, str | int] = {}
    cwd: str | None = None
    env_file: str | None = None
    paused: bool = False
    rooms: dict[str, Any] = {}


class SourceEntry(Struct):
    assistant: str | None
    paused: bool
    settings: dict[str, Any]
    """The fields of `SourceSpec` that the file gives, but for its commands and its channel."""
    commands: dict[str, CommandTable]
    channel: ChannelEntry | None


class _AssistantTable(_Table):
    title: str | None = None
    role: str | None = None
    scope: str | None = None
    metadata: dict[str, Any] | None = None
    enabled: bool | None = None
    paused: bool = False
    target: dict[str, Any] | None = None
    notify: Any = None
    timezone: str | None = None
    calendar: str | None = None
    policy: dict[str, Any] = {}
    tasks: dict[str, Any] = {}


class AssistantEntry(Struct):
    traits: dict[str, Any]
    """Those of `TRAITS` that the file gives. The others are not its to change."""
    target: TargetEntry | None
    config: dict[str, ConfigValue]
    tasks: dict[str, TaskEntry]
    notify: NotifyEntry | None
    paused: bool


class Declaration(Struct):
    """A manifest, parsed and checked."""

    config: dict[str, ConfigValue]
    assistants: dict[str, AssistantEntry]
    sources: dict[str, SourceEntry]
    notify: NotifyEntry | None
    paused: bool


def declaration_in(document: Mapping[str, Any]) -> Declaration:
    """Check a parsed TOML document against the schema."""
    require_storable(document, ())
    sections = {name.partition(".")[0] for name in config.KEYS}
    require_known(document, [*sorted(sections), "assistants", "sources", "notify", "paused"], "")
    if not isinstance(paused := document.get("paused", False), bool):
        raise InvalidValue("paused: expected `bool`", "Write true or false, without quotes.")

    def entries(section: str, read: Callable[[object, str], T]) -> dict[str, T]:
        named = named_tables(document.get(section, {}), section)
        return {name: read(table, key_path(section, name)) for name, table in named.items()}

    return Declaration(
        _config({key: value for key, value in document.items() if key in sections}, ""),
        entries("assistants", _assistant),
        entries("sources", _source),
        _notify(document.get("notify"), "notify"),
        paused,
    )


def _assistant(given: object, path: str) -> AssistantEntry:
    table = table_as(given, _AssistantTable, path)
    target: Any = None
    if table.target is not None:
        target = table_as(table.target, TargetTable, f"{path}.target")
    if target and "continue" in target.options:
        raise UnknownKey(f"unknown key {path}.target.options.continue", "It is the target's own.")
    tasks = named_tables(table.tasks, f"{path}.tasks")
    own = {"timezone": table.timezone, "calendar": table.calendar, "policy": table.policy}
    return AssistantEntry(
        {key: value for key in TRAITS if (value := getattr(table, key)) is not None},
        target,
        _config({key: value for key, value in own.items() if value is not None}, path),
        {name: _task(task, key_path(path, "tasks", name)) for name, task in tasks.items()},
        _notify(table.notify, f"{path}.notify"),
        table.paused,
    )


def _task(given: object, path: str) -> TaskEntry:
    entry = asdict(table_as(given, TaskTable, path))
    if sum(entry[key] is not None for key in ("prompt", "prompt_file", "script")) != 1:
        raise InvalidValue(f"{path}: it takes exactly one of `prompt`, `promptFile` and `script`")
    return entry


def _notify(given: object, path: str) -> NotifyEntry | None:
    if isinstance(given, str | list):
        raise InvalidValue(f"{path} must be a table", "Write: notify.command = ...")
    if given is None:
        return None
    table = table_as(given, NotifyTable, path)
    if table.command is not None:
        return NotifyEntry(CommandTable(table.command, table.cwd, table.env_file), table.to)
    if table.to is None or table.cwd or table.env_file:
        raise InvalidValue(f"{path}: it lacks `command`" + " or `to`" * (table.to is None))
    return NotifyEntry(None, table.to)


def _channel(table: SourceTable, path: str) -> ChannelEntry | None:
    if table.channel is None:
        if table.options:
            raise InvalidValue(f"{path}.options: they are for a channel, and it has none")
        return None
    if not table.env_file:
        raise InvalidValue(f"{path}: a channel needs an envFile, with its token")
    return ChannelEntry(table.channel, table.env_file, table.options)


def _source(given: object, path: str) -> SourceEntry:
    table = table_as(given, SourceTable, path)
    settings, commands, channel = asdict(table), {}, _channel(table, path)
    env_file = None if channel else table.env_file  # A decider has no need of the channel's token.
    for key in sources.COMMANDS:
        if (command := settings.pop(key)) is not None:
            own = command if isinstance(command, dict) else {"command": command}
            shared = {"cwd": table.cwd, "envFile": env_file}
            commands[key] = table_as(shared | own, CommandTable, f"{path}.{key}")
    if (table.cwd or env_file) and not commands:
        raise InvalidValue(f"{path}: cwd and envFile are for listen, decider or reply")
    for key in "assistant", "paused", "cwd", "env_file", "rooms", "channel", "options":
        del settings[key]
    rooms = {}
    for room, rules in table.rooms.items():
        with at_key(at := key_path(path, "rooms", room)):
            checked_label(room, "room")
        if own_rules := _source_options(asdict(table_as(rules, RoomTable, at)), at):
            rooms[room] = RoomRules(**own_rules)
    settings = _source_options(settings, path) | {"rooms": rooms}
    return SourceEntry(table.assistant, table.paused, settings, commands, channel)


def _source_options(given: Mapping[str, Any], path: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, value in given.items():
        if value is not None:
            with at_key(key_path(path, camel(name))):
                options |= sources.checked({name: value})
    return options


def _config(tables: Mapping[str, Any], path: str) -> dict[str, ConfigValue]:
    values: dict[str, ConfigValue] = {}
    for section, given in tables.items():
        flat = {section: given}
        if section not in config.KEYS:
            inner = [key.partition(".")[2] for key in config.KEYS if key.startswith(f"{section}.")]
            require_known(
                mapping_at(given, key_path(path, section)), inner, key_path(path, section)
            )
            flat = {f"{section}.{key}": value for key, value in given.items()}
        for key, value in flat.items():
            with at_key(key_path(path, *key.split("."))):
                values[key] = config.KEYS[key].parse(value)
    return values
