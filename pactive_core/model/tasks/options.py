"""The table of a task's options. Flags, manifest keys, parsing and permissions follow from it.

A new option takes a row here, and a field in each of `TaskSpec`, `TaskView` and `TaskOptions`.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.errors import InvalidValue
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.config import LONGEST_WAIT
from pactive_core.model.events.assistants import Declarer
from pactive_core.model.events.tasks import Checks, TaskSpec
from pactive_core.model.text.limits import checked_name, checked_number, shortened
from pactive_core.model.time.durations import typed, whole_seconds
from pactive_core.model.time.when import parse_once

OptionType = Literal[
    "name", "zone", "time", "duration", "count", "integer", "switch", "command", "folder", "file"
]
_PROMPT_CHARACTERS = 200


class Option(Struct, frozen=True):
    """One option of a task."""

    name: str
    type: OptionType
    help: str
    default: int | None = None
    range: tuple[int, int] | None = None
    set_by: Literal["anyone", "person", "confirmation"] = "anyone"
    """`person`: no agent may turn it on. `confirmation`: any change takes a person's --confirm."""
    used_at_send: bool = False
    """Whether changing the option comes too late for a run that has been sent."""

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def field(self) -> str:
        """The name under which the value is stored, and shown in `TaskView`."""
        if self.type == "duration":
            return f"{self.name}_seconds"
        return "timezone" if self.type == "zone" else self.name

    def parse(self, given: Any, now: datetime, zone: str) -> Any:
        """Check a given value, and return it as it is stored."""
        if given is None:
            return self.default
        if self.type == "name":
            return checked_name(given)
        if self.type == "time":
            return parse_once(given, now, zone, self.flag)
        what = self.flag
        if self.type == "duration":
            given, what = whole_seconds(given, what), f"{what}, in seconds,"
        return checked_number(given, what, *self.range) if self.range else given

    def value_in(self, spec: TaskSpec) -> Any:
        """Return the stored value. A folder or a file is stored inside the task's commands."""
        if self.type == "command":
            return getattr(spec.tests, self.field, None)
        if self.type in ("folder", "file"):
            return getattr(spec.tests and (spec.tests.check or spec.tests.done), self.field, None)
        return getattr(spec, self.field)


OPTIONS = (
    Option("name", "name", "A name that works wherever the task's id does."),
    Option("tz", "zone", "The IANA zone in which times are read.", used_at_send=True),
    Option("grace", "duration", "Drop a run as stale once it is this late.", used_at_send=True),
    Option("until", "time", "End a recurring task at this time."),
    Option("times", "count", "End a recurring task after N runs were sent.", range=(1, 10**9)),
    Option(
        "timeout",
        "duration",
        "Stop a turn that lasts longer.",
        range=(1, LONGEST_WAIT),
        used_at_send=True,
    ),
    Option(
        "priority",
        "integer",
        "In the same minute, higher goes first.",
        default=0,
        range=(-1000, 1000),
        set_by="person",
        used_at_send=True,
    ),
    Option(
        "urgent",
        "switch",
        "Run in quiet hours too.",
        default=False,
        set_by="person",
        used_at_send=True,
    ),
    Option(
        "check",
        "command",
        "Run first: exit 0 goes on, 1 skips the run.",
        set_by="confirmation",
        used_at_send=True,
    ),
    Option(
        "done",
        "command",
        "Exits 0 once the work is done.",
        set_by="confirmation",
        used_at_send=True,
    ),
    Option("cwd", "folder", "Where --check and --done run (here)."),
    Option("env_file", "file", "NAME=value lines for --check and --done."),
    Option(
        "retries",
        "count",
        "Repeat a failed run up to N times.",
        default=0,
        range=(0, 100),
        set_by="confirmation",
    ),
    Option("expect", "duration", "Alert after this long without a success."),
    Option("outbound", "switch", "The task acts on the outside world.", default=False),
)
DEFAULTS = {option.name: option.default for option in OPTIONS}
COMMANDS = tuple(option.name for option in OPTIONS if option.type == "command")
# The zone is read with `when`, and a folder or a file with its commands.
_PARSED_HERE = [option for option in OPTIONS if option.type not in ("zone", "folder", "file")]
_FOR_PERSONS = [option for option in OPTIONS if option.set_by == "person"]
_CONFIRMED = [option for option in OPTIONS if option.set_by == "confirmation"]


class Options(Struct, frozen=True):
    """The options that one call gives. None clears one, and a command is a `StoredCommand`."""

    values: Mapping[str, Any]
    confirm: bool = False
    declarer: Declarer | None = None


def with_options(change: Change, old: TaskSpec, options: Options) -> TaskSpec:
    """Return the spec with the given options set, if the caller may set them."""
    given = options.values
    if given and any(given.get(option.name) for option in _FOR_PERSONS):
        permissions.require_person(change.actor, f"use {_flags_of(_FOR_PERSONS)}")
    if given.get("name") not in (None, old.name):
        change.mask.refuse_secret(given["name"], "name")
    fields = {
        option.field: option.parse(given[option.name], change.now, old.timezone)
        for option in _PARSED_HERE
        if option.name in given
    }
    commands = {name: fields.pop(name, getattr(old.tests, name, None)) for name in COMMANDS}
    checks = Checks(**commands) if any(commands.values()) else None
    spec = replace(old, **fields, tests=checks, declarer=options.declarer or old.declarer)
    if given and any(option.value_in(spec) != option.value_in(old) for option in _CONFIRMED):
        to = f"change {_flags_of(_CONFIRMED)}"
        permissions.require_confirmation(change.actor, options.confirm, to)
    if spec.recurs:
        # Each of its runs starts a chain of its own, unless it is a follow-up.
        return spec if spec.awaits else replace(spec, chain_id=None)
    if given.get("until") or given.get("times"):
        raise InvalidValue(f"--until and --times end a recurring task; {spec.when!r} is a one-off")
    return replace(spec, until=None, times=None, proposed=False)


def _flags_of(options: list[Option]) -> str:
    *most, last = (option.flag for option in options)
    return f"{', '.join(most)} or {last}" if most else last


def replaced_parts(old: TaskSpec, new: TaskSpec) -> tuple[str, ...]:
    """Return each part of the old definition that the new one lacks, as it would be typed."""
    from pactive_core.model.text.quoting import quoted  # A new task replaces nothing.

    parts = []
    if old.prompt != new.prompt:
        parts.append(f"the prompt {quoted(shortened(old.prompt, _PROMPT_CHARACTERS))}")
    if old.rule != new.rule:
        parts.append(f"--when {quoted(old.when)}")
    for option in OPTIONS:
        value = _comparable(option, old)
        if value and value != _comparable(option, new):
            # A command is never shown, since the reader may be a model.
            is_shown = option.type not in ("command", "switch")
            parts.append(f"{option.flag} {value}" if is_shown else option.flag)
    return tuple(parts)


def _comparable(option: Option, spec: TaskSpec) -> object:
    """Return what a person would have typed for an option that is set."""
    if option.type in ("folder", "file") or not (value := option.value_in(spec)):
        return None
    if option.type == "time":
        return value.at.isoformat(timespec="minutes")
    if option.type == "command":
        return value.argv
    return typed(value) if option.type == "duration" else value
