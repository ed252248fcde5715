"""Parses the options that a caller gives, and sets them on a task if the caller may."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, get_args

from msgspec.structs import replace

from pactive_core.errors import InvalidValue
from pactive_core.model.access import permissions
from pactive_core.model.change import Change
from pactive_core.model.config import CALENDAR
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.provenance import Room, outside
from pactive_core.model.events.settings import Access, RunSettings
from pactive_core.model.events.tasks import Checks, Notify, TaskSpec
from pactive_core.model.tasks.options import (
    COMMANDS,
    OPTIONS,
    SETTINGS,
    Option,
    Options,
    commands_of,
)
from pactive_core.model.tasks.rooms import parse_room, typed_room
from pactive_core.model.text.limits import (
    checked_label,
    checked_name,
    checked_number,
    tidy,
)
from pactive_core.model.text.mask import Mask
from pactive_core.model.time.durations import whole_seconds
from pactive_core.model.time.when import parse_once

# The zone is read with `when`, a folder or a file with its commands, and the rest with the change.
_PARSED_APART = ("zone", "folder", "file", "room", "json")
_PARSED_HERE = [o for o in OPTIONS if o.type not in _PARSED_APART and not o.is_setting]
_FOR_PERSONS = [option for option in _PARSED_HERE if option.set_by == "person"]
_CONFIRMED = [option for option in OPTIONS if option.set_by == "confirmation"]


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
        option.field: _parsed(option, given[option.name], change.now, old.timezone, calendar)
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


def _parsed(option: Option, given: Any, now: datetime, zone: str, calendar: str | None) -> Any:
    """Check a given value, and return it as it is stored."""
    if given is None:
        return option.default
    if option.type == "name":
        return checked_name(given)
    if option.type == "notify":
        if (word := tidy(given).lower()) not in get_args(Notify):
            raise InvalidValue(f"{option.flag} takes always, trouble or never, not {given!r:.80}")
        # The ledger leaves out a default only if it is that very object.
        return option.default if word == option.default else word
    if option.type == "time":
        return parse_once(given, now, zone, option.flag, calendar)
    what = option.flag
    if option.type == "duration":
        given, what = whole_seconds(given, what), f"{what}, in seconds,"
    return checked_number(given, what, *option.range) if option.range else given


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
