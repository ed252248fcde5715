"""The schema of `pactive.toml`, and the limits on its size. An error names the key at fault."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, defstruct, field
from msgspec.structs import asdict

from pactive_core.errors import InvalidValue, LimitExceeded, UnknownKey
from pactive_core.model import config
from pactive_core.model.events.assistants import ConfigValue
from pactive_core.model.tasks.options import BINDING_SETTINGS, OPTIONS, Option
from pactive_core.model.text.limits import checked_name, did_you_mean

T = TypeVar("T", bound=Struct)
Command = str | list[str]
TaskEntry = dict[str, Any]
"""A task's `prompt`, `when` and options, each under its name in `OPTIONS`."""

TRAITS = ("title", "role", "scope", "enabled")

_LONGEST_KEY_SHOWN = 100
_DEEPEST = 32
_LONGEST_WORD = 10_000
_MOST_TABLES = 250_000
_MOST_VALUES = 1_000_000

# No closing quote is required, so that no attempt fails and the text is scanned only once.
_STRING_OR_COMMENT = "|".join(
    (
        r'"""(?:[^"\\]++|\\[\s\S]|""?(?!"))*+"{0,5}',
        r"'''[\s\S]*?(?:'{3,5}|\Z)",
        r'"(?:[^"\\\n]++|\\.)*+"?',
        r"'[^'\n]*+'?",
        r"#.*+",
    )
)
_TOO_LONG = {
    rf"(?:\.[^.=,\n]*+){{{_DEEPEST}}}": f"a key is nested over {_DEEPEST} deep",
    rf"\b\w{{{_LONGEST_WORD + 1}}}": f"a key or number has over {_LONGEST_WORD:,} characters",
}


class _Table(Struct, rename="camel", omit_defaults=True):
    pass


_TOML_TYPES: dict[str, Any] = {
    **dict.fromkeys(("count", "integer"), int),
    **dict.fromkeys(("switch", "place"), bool),
    **dict.fromkeys(("tokens", "dollars"), int | float | str),
    "command": Command,
}


def _fields(options: Iterable[Option]) -> list[tuple[str, Any, Any]]:
    return [(o.name, _TOML_TYPES.get(o.type, str) | None, o.default) for o in options]


TASK_OPTIONS = [option for option in OPTIONS if option.name != "name"]  # The name is its key.
TaskTable = defstruct(
    "TaskTable", [("prompt", str), ("when", str), *_fields(TASK_OPTIONS)], bases=(_Table,)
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


class _AssistantTable(_Table):
    title: str | None = None
    role: str | None = None
    scope: str | None = None
    enabled: bool | None = None
    target: dict[str, Any] | None = None
    policy: dict[str, Any] = {}
    tasks: dict[str, Any] = {}


class AssistantEntry(Struct):
    traits: dict[str, Any]
    """Those of `TRAITS` that the file gives. The others are not its to change."""
    target: TargetEntry | None
    config: dict[str, ConfigValue]
    tasks: dict[str, TaskEntry]


class Declaration(Struct):
    """A manifest, parsed and checked."""

    config: dict[str, ConfigValue]
    assistants: dict[str, AssistantEntry]


def require_bounded(toml: str) -> None:
    """Raise `LimitExceeded` for a file that is too costly to parse.

    tomllib's work grows with the square of a key's parts. It takes a kilobyte for each table,
    and a hundred bytes for each digit of a number.
    """
    syntax = re.sub(_STRING_OR_COMMENT, lambda text: '"' + "\n" * text[0].count("\n"), toml)
    for marks, most, what in (".[{", _MOST_TABLES, "tables"), ("=,", _MOST_VALUES, "values"):
        if sum(map(syntax.count, marks)) > most:
            raise LimitExceeded(f"it names over {most:,} {what}", "Split it into several files.")
    for pattern, fault in _TOO_LONG.items():
        if found := re.search(pattern, syntax):
            line = syntax.count("\n", 0, found.start()) + 1
            raise LimitExceeded(f"line {line}: {fault}")


def declaration_in(document: Mapping[str, Any]) -> Declaration:
    """Check a parsed TOML document against the schema."""
    _require_storable(document, ())
    sections = {name.partition(".")[0] for name in config.KEYS}
    _require_known(document, [*sorted(sections), "assistants"], "")
    named = _named(document.get("assistants", {}), "assistants")
    return Declaration(
        _config({key: value for key, value in document.items() if key != "assistants"}, ""),
        {name: _assistant(table, key_path("assistants", name)) for name, table in named.items()},
    )


def key_path(path: str, *keys: str) -> str:
    """Join keys into a dotted TOML path."""
    shown = (key[:_LONGEST_KEY_SHOWN] for key in keys)
    words = (key if re.fullmatch(r"[\w-]+", key, re.ASCII) else f'"{key}"' for key in shown)
    return ".".join(filter(None, (path, *words)))


def key_of_flag(error: InvalidValue) -> str:
    """Return the key of the flag with which an error starts, or nothing."""
    flag = re.match(r"--([\w-]+)", error.cause)
    return re.sub(r"-(\w)", lambda letter: letter[1].upper(), flag[1]) if flag else ""


@contextmanager
def at_key(path: str) -> Iterator[None]:
    """Put a key's path before the cause of any `InvalidValue` that is raised inside."""
    try:
        yield
    except InvalidValue as error:
        raise type(error)(f"{path}: {error.cause}", error.next_step) from None


def _assistant(given: object, path: str) -> AssistantEntry:
    table = _table(given, _AssistantTable, path)
    target: Any = None
    if table.target is not None:
        target = _table(table.target, TargetTable, f"{path}.target")
    if target and "continue" in target.options:
        raise UnknownKey(f"unknown key {path}.target.options.continue", "It is the target's own.")
    tasks = _named(table.tasks, f"{path}.tasks")
    return AssistantEntry(
        {key: value for key in TRAITS if (value := getattr(table, key)) is not None},
        target,
        _config({"policy": table.policy}, path),
        {
            name: asdict(_table(task, TaskTable, key_path(path, "tasks", name)))
            for name, task in tasks.items()
        },
    )


def _config(tables: Mapping[str, Any], path: str) -> dict[str, ConfigValue]:
    values: dict[str, ConfigValue] = {}
    for section, given in tables.items():
        flat = {section: given}
        if section not in config.KEYS:
            inner = [key.partition(".")[2] for key in config.KEYS if key.startswith(f"{section}.")]
            _require_known(_mapping(given, key_path(path, section)), inner, key_path(path, section))
            flat = {f"{section}.{key}": value for key, value in given.items()}
        for key, value in flat.items():
            with at_key(key_path(path, *key.split("."))):
                values[key] = config.KEYS[key].parse(value)
    return values


def _named(given: object, path: str) -> dict[str, Any]:
    tables: dict[str, Any] = {}
    for key, table in _mapping(given, path).items():
        with at_key(key_path(path, key)):
            if (name := checked_name(key)) in tables:
                raise InvalidValue("this name is given twice")
        tables[name] = table
    return tables


def _table(given: object, kind: type[T], path: str) -> T:
    table = _mapping(given, path)
    _require_known(table, kind.__struct_encode_fields__, path)
    # TOML has dates of its own, and people leave them unquoted.
    plain = {
        k: v.isoformat() if isinstance(v, date | datetime | time) else v for k, v in table.items()
    }
    try:
        return msgspec.convert(plain, kind)
    except msgspec.ValidationError as error:
        cause, _, key = str(error).partition(" - at `$.")
        cause = cause.replace("Object missing required field", "it lacks").replace(" | null", "")
        where = f"{path}.{key.rstrip('`')}" if key else path
        raise InvalidValue(f"{where}: {cause[0].lower()}{cause[1:]}") from None


def _mapping(given: object, path: str) -> Mapping[str, Any]:
    if not isinstance(given, dict):
        raise InvalidValue(f"{path} must be a table, with one pair of brackets: [{path}]")
    return given


def _require_storable(value: object, keys: tuple[str, ...]) -> None:
    """Refuse values that TOML allows, but that the ledger or an error message cannot hold."""
    if len(keys) > _DEEPEST:
        raise InvalidValue(f"{key_path('', *keys)}: it is nested over {_DEEPEST} deep")
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            _require_storable(inner, (*keys, str(key)))
    elif isinstance(value, int | float) and not abs(value) < 2**63:  # Also nan.
        raise InvalidValue(f"{key_path('', *keys)}: the number is out of range")


def _require_known(table: Mapping[str, Any], known: Sequence[str], path: str) -> None:
    for key in table:
        if key not in known:
            hint = did_you_mean(key[:_LONGEST_KEY_SHOWN], known)
            if key.startswith("task") and not path:
                hint = "Tasks go under their assistant: [assistants.NAME.tasks.TASK]."
            hint = hint or f"The keys there are: {', '.join(known)}."
            raise UnknownKey(f"unknown key {key_path(path, key)}", hint)
