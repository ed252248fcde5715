"""The table of a task's options. Flags, manifest keys, parsing and permissions follow from it.

A new option takes a row here, and a field in each of `TaskSpec`, `TaskView` and `TaskOptions`.
A setting is an option that is stored in `RunSettings`, and that a binding has too.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.errors import InvalidValue
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.config import CALENDAR, LONGEST_WAIT
from pactive_core.model.events.assistants import Assistant, Declarer
from pactive_core.model.events.provenance import Room, outside
from pactive_core.model.events.settings import Access, RunSettings, StoredCommand
from pactive_core.model.events.tasks import Checks, Notify, TaskSpec
from pactive_core.model.state import State
from pactive_core.model.tasks.rooms import parse_room, typed_room
from pactive_core.model.text.limits import (
    checked_label,
    checked_name,
    checked_number,
    shortened,
    tidy,
)
from pactive_core.model.text.mask import Mask
from pactive_core.model.time.durations import typed, whole_seconds
from pactive_core.model.time.when import parse_once

OptionType = (
    Literal["name", "zone", "time", "duration", "count", "integer", "switch", "command"]
    | Literal["folder", "file", "access", "model", "tokens", "dollars", "path", "place", "revision"]
    | Literal["prompt-file", "notify", "room", "json"]
)
_PROMPT_CHARACTERS = 200


class Option(Struct, frozen=True):
    """One option of a task."""

    name: str
    type: OptionType
    help: str
    default: int | str | None = None
    range: tuple[int, int] | None = None
    set_by: Literal["anyone", "person", "confirmation"] = "anyone"
    """`person`: no agent may turn it on. `confirmation`: any change takes a person's --confirm."""
    used_at_send: bool = False
    """Whether changing the option comes too late for a run that has been sent."""

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def is_setting(self) -> bool:
        return self.type == "place" or self.name in RunSettings.__struct_fields__

    @property
    def field(self) -> str:
        """The name under which the value is stored, and shown in `TaskView`."""
        if self.type == "duration":
            return f"{self.name}_seconds"
        return "timezone" if self.type == "zone" else self.name

    def parse(self, given: Any, now: datetime, zone: str, calendar: str | None) -> Any:
        """Check a given value, and return it as it is stored."""
        if given is None:
            return self.default
        if self.type == "name":
            return checked_name(given)
        if self.type == "notify":
            if (word := tidy(given).lower()) not in get_args(Notify):
                raise InvalidValue(f"{self.flag} takes always, trouble or never, not {given!r:.80}")
            return self.default if word == self.default else word  # Only that very one is omitted.
        if self.type == "time":
            return parse_once(given, now, zone, self.flag, calendar)
        what = self.flag
        if self.type == "duration":
            given, what = whole_seconds(given, what), f"{what}, in seconds,"
        return checked_number(given, what, *self.range) if self.range else given

    def value_in(self, spec: TaskSpec) -> Any:
        """Return the stored value. A folder or a file is stored inside the task's commands."""
        if self.is_setting:
            return self.setting_in(spec.settings)
        if self.name in Checks.__struct_fields__:
            return getattr(spec.tests, self.field, None)
        if self.type in ("folder", "file"):
            return getattr(next(iter(commands_of(spec).values()), None), self.field, None)
        value = getattr(spec, self.field)
        return None if self.type == "notify" and value == self.default else value

    def setting_in(self, settings: RunSettings) -> Any:
        """Return the stored value. `--worktree` and `--in-place` are two values of one field."""
        if self.type == "place":
            return settings.worktree is (self.name == "worktree") or None
        return getattr(settings, self.field)


def _setting(name: str, type: OptionType, help: str, *, confirmed: bool = False) -> Option:
    set_by: Literal["person", "confirmation"] = "confirmation" if confirmed else "person"
    return Option(name, type, help, set_by=set_by, used_at_send=True)


def _confirmed(name: str, type: OptionType, help: str) -> Option:
    return Option(name, type, help, set_by="confirmation", used_at_send=True)


SETTINGS = (
    _setting(
        "access", "access", "Only read, ask you first, or edit and run commands.", confirmed=True
    ),
    _setting("model", "model", "The model, as the host names it."),
    _setting("max_tokens", "tokens", "Stop a turn that uses more, such as 200k."),
    _setting("max_cost", "dollars", "Stop a turn that costs more US dollars."),
    _setting("workdir", "path", "Where the turn and its commands run."),
    _setting("worktree", "place", "Give each run a git worktree and branch."),
    _setting("in_place", "place", "Work in the folder itself, with no worktree."),
    _setting("base", "revision", "Where a run's branch starts (HEAD)."),
    _setting("setup", "command", "Run first in each new worktree.", confirmed=True),
)
BINDING_SETTINGS = tuple(each for each in SETTINGS if each.name != "workdir")  # It has --cwd.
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
    _confirmed("check", "command", "Run first: exit 0 goes on, 1 skips the run."),
    _confirmed("done", "command", "Exits 0 once the work is done."),
    _confirmed("on_change", "command", "Run only if its output has changed, and show how."),
    _confirmed("script", "command", "Run this and no agent. Its output is the answer."),
    _confirmed("prompt_file", "prompt-file", "Read the prompt from this file at each run."),
    Option("cwd", "folder", "Where the task's commands run (--workdir, or here)."),
    Option("env_file", "file", "NAME=value lines for the task's commands."),
    Option(
        "retries",
        "count",
        "Repeat a failed run up to N times.",
        default=0,
        range=(0, 100),
        set_by="confirmation",
    ),
    Option("expect", "duration", "Alert after this long without a success."),
    Option("notify", "notify", "Tell of answers and trouble, only of trouble, or never.", "always"),
    Option("to", "room", "Post its answers and alerts in this room.", set_by="confirmation"),
    Option("must_answer", "switch", "Fail a run that says nothing.", False, used_at_send=True),
    Option("outbound", "switch", "The task acts on the outside world.", default=False),
    Option("metadata", "json", "Your own JSON object, which no model is sent.", set_by="person"),
    *SETTINGS,
)
DEFAULTS = {option.name: option.default for option in OPTIONS}
COMMANDS = tuple(option.name for option in OPTIONS if option.type == "command")
# The zone is read with `when`, a folder or a file with its commands, and the rest with the change.
_PARSED_APART = ("zone", "folder", "file", "room", "json")
_PARSED_HERE = [o for o in OPTIONS if o.type not in _PARSED_APART and not o.is_setting]
_FOR_PERSONS = [option for option in _PARSED_HERE if option.set_by == "person"]
_CONFIRMED = [option for option in OPTIONS if option.set_by == "confirmation"]


class Options(Struct, frozen=True):
    """The options that one call gives. None clears one, and a command is a `StoredCommand`."""

    values: Mapping[str, Any]
    confirm: bool = False
    declarer: Declarer | None = None


def with_options(change: Change, old: TaskSpec, options: Options, assistant: Assistant) -> TaskSpec:
    """Return the spec with the given options set, if the caller may set them."""
    given = options.values
    spec = _with_values(change, old, options, assistant) if given else old
    if options.declarer:
        spec = replace(spec, declarer=options.declarer)
    if spec.until and not spec.has_times:
        if given.get("until"):
            raise InvalidValue(f"--until needs a task with times; {spec.when!r} takes --times")
        spec = replace(spec, until=None)
    if spec.recurs:
        # Each of its runs starts a chain of its own, unless it is a follow-up.
        return replace(spec, chain_id=None) if spec.chain_id and not spec.awaits else spec
    if given.get("until") or (given.get("times") and spec.times != 1):
        raise InvalidValue(f"--until and --times end a recurring task; {spec.when!r} is a one-off")
    return replace(spec, until=None, times=None, proposed=False)


def _with_values(change: Change, old: TaskSpec, options: Options, assistant: Assistant) -> TaskSpec:
    given = options.values
    if any(given.get(option.name) for option in _FOR_PERSONS):
        permissions.require_person(change.actor, f"use {_flags_of(_FOR_PERSONS)}")
    if given.get("name") not in (None, old.name):
        change.mask.refuse_secret(given["name"], "name")
    given = _with_commands_in_workdir(old, given)
    calendar = CALENDAR.of(change.state, assistant)
    fields = {
        option.field: option.parse(given[option.name], change.now, old.timezone, calendar)
        for option in _PARSED_HERE
        if option.name in given
    }
    commands = {n: fields.pop(n, getattr(old.tests, n, None)) for n in Checks.__struct_fields__}
    checks = Checks(**commands) if any(commands.values()) else None
    settings = with_settings(old.settings, given, change.mask)
    spec = replace(old, **fields, tests=checks, settings=settings)
    if "to" in given:
        spec = replace(spec, to=None if given["to"] is None else _room(change, spec, given["to"]))
    if given.get("metadata") or ("metadata" in given and old.metadata):
        from pactive_core.model import metadata

        permissions.require_person(change.actor, "change a task's metadata")
        spec = replace(spec, metadata=metadata.stored(given["metadata"], change.masked))
    if spec.notify == "never" and spec.to:
        raise InvalidValue("--to asks for answers and alerts, and --notify never allows none")
    if spec.notify != old.notify:
        permissions.require_person(change.actor, "change --notify")
    if spec.notify == "never" and spec.expect_seconds:
        raise InvalidValue("--expect asks for an alert, and --notify never allows none")
    if changed := _changed(SETTINGS, old, spec):
        is_confirmed = bool(_changed(_CONFIRMED, old, spec))
        to = f"change {_flags_of(changed)}"
        permissions.require_person(change.actor, to, needs_confirm=is_confirmed)
    if changed := _changed(_CONFIRMED, old, spec):
        to = f"change {_flags_of(changed)}"
        permissions.require_confirmation(change.actor, options.confirm, to)
    return spec


def _room(change: Change, spec: TaskSpec, text: str) -> Room:
    permissions.require_person(change.actor, "use --to", needs_confirm=True)
    if own := outside(spec.room):
        raise InvalidValue(
            f"--to is not for a task that was made for {typed_room(change.state, own)},"
            " whose answers go only there",
            "Schedule another task under another name.",
        )
    return parse_room(change, text)


def with_settings(old: RunSettings, given: Mapping[str, Any], mask: Mask) -> RunSettings:
    """Return the settings with those among the given options set. None clears one."""
    fields = {
        option.name: _parsed_setting(option, given[option.name], mask)
        for option in SETTINGS
        if option.name in given
    }
    if "in_place" in fields:
        in_place = fields.pop("in_place")
        if in_place is not None and fields.get("worktree") is in_place:
            raise InvalidValue("--worktree and --in-place contradict each other")
        fields["worktree"] = fields.get("worktree") if in_place is None else not in_place
    return replace(old, **fields)


def _parsed_setting(option: Option, given: Any, mask: Mask) -> Any:
    if given is None or option.type in ("path", "place", "command"):
        return given
    if option.type in ("tokens", "dollars"):
        from pactive_core.model.text import amounts  # It loads decimal.

        return (amounts.tokens if option.type == "tokens" else amounts.dollars)(given, option.flag)
    word = given.strip()
    if option.type == "access":
        if word.lower() not in get_args(Access):
            raise InvalidValue(f"{option.flag} takes read, ask or write, not {given!r:.80}")
        return word.lower()
    # It becomes an argument of a host or of git, which would take a dash for an option.
    if not word or word.startswith("-") or not word.isprintable():
        raise InvalidValue(f"{option.flag} takes the name of a {option.type}, not {given!r:.80}")
    mask.refuse_secret(word, option.type)
    return checked_label(word, option.type)


def commands_of(spec: TaskSpec) -> dict[str, StoredCommand]:
    """Return the commands that a task has, by option."""
    found = {o.name: o.value_in(spec) for o in OPTIONS if o.type == "command"}
    return {name: command for name, command in found.items() if command}


def _with_commands_in_workdir(old: TaskSpec, given: Mapping[str, Any]) -> Mapping[str, Any]:
    """Put the task's commands in its workdir, but for those that `--cwd` has set apart from it."""
    before = old.settings.workdir
    if not (workdir := given.get("workdir", before)):
        return given
    commands = {name: c for name, c in commands_of(old).items() if before in (None, c.cwd)}
    for name in given.keys() & COMMANDS:
        commands.pop(name, None)
        if given[name] and not given.get("cwd"):
            commands[name] = given[name]
    return {**given, **{name: replace(each, cwd=workdir) for name, each in commands.items()}}


def _changed(options: Iterable[Option], old: TaskSpec, new: TaskSpec) -> list[Option]:
    return [option for option in options if option.value_in(new) != option.value_in(old)]


def _flags_of(options: list[Option]) -> str:
    *most, last = (option.flag for option in options)
    return f"{', '.join(most)} or {last}" if most else last


def replaced_parts(state: State, old: TaskSpec, new: TaskSpec) -> tuple[str, ...]:
    """Return each part of the old definition that the new one lacks, as it would be typed."""
    from pactive_core.model.text.quoting import quoted  # A new task replaces nothing.

    parts = []
    if old.prompt and old.prompt != new.prompt:
        parts.append(f"the prompt {quoted(shortened(old.prompt, _PROMPT_CHARACTERS))}")
    if old.rule != new.rule:
        parts.append(f"--when {quoted(old.when)}")
    for option in OPTIONS:
        value = _comparable(state, option, old)
        if value and value != _comparable(state, option, new):
            # A command or metadata is never shown, since the reader may be a model.
            is_shown = option.type not in ("command", "json", "switch", "place", "prompt-file")
            parts.append(f"{option.flag} {value}" if is_shown else option.flag)
    return tuple(parts)


def _comparable(state: State, option: Option, spec: TaskSpec) -> object:
    """Return what a person would have typed for an option that is set."""
    if option.type in ("folder", "file") or not (value := option.value_in(spec)):
        return None
    if option.type == "time":
        return value.at.isoformat(timespec="minutes")
    if option.type == "command":
        return value.argv
    if option.type == "room":
        return typed_room(state, value)
    return typed(value) if option.type == "duration" else value
