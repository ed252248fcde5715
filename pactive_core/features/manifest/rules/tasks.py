"""Brings one task in line with its entry in a file, and never runs a finished one again."""

from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from operator import eq

from msgspec.structs import replace

from pactive_core.errors import InvalidValue, NotFound, WrongState
from pactive_core.features.manifest.events import Item
from pactive_core.features.manifest.rules.order import Followers
from pactive_core.features.manifest.rules.rooms import to_for_now
from pactive_core.features.manifest.rules.schema import TaskEntry
from pactive_core.features.manifest.rules.tables import at_key, key_of_flag, key_path
from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant, DeclaredTask, Declarer
from pactive_core.model.events.following import After
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.tasks import define
from pactive_core.model.tasks.following import may_be_untimed, restated_rule, untimed_rule
from pactive_core.model.tasks.options import COMMANDS, OPTIONS, Options, commands_of
from pactive_core.model.tasks.wording import portable_when
from pactive_core.model.text.limits import checked_text
from pactive_core.model.time.durations import whole_seconds
from pactive_core.model.time.recurrence import Once
from pactive_core.model.time.when import (
    has_other_calendar,
    parse_once,
    parse_when,
    reads_as,
    written,
    zone_in,
)
from pactive_core.model.time.zones import checked_zone, unambiguous_zone

_Commands = Mapping[str, StoredCommand]


class DeclaredTasks:
    """Creates and updates the tasks that one manifest declares."""

    def __init__(
        self,
        change: Change,
        file: str,
        before: Container[Item],
        followers: Followers,
        warnings: list[str],
    ) -> None:
        self._change, self._state = change, change.state
        self._file, self._before, self._warnings = file, before, warnings
        self._followers = followers
        self._renamed = {
            (task.assistant_id, declarer.name): task.id
            for task in change.state.tasks.values()
            if (declarer := task.spec.declarer) and declarer.name != task.spec.name
        }

    def live(self, assistant: Assistant, name: str) -> Task | None:
        """Return the live task of an entry. An export names an unnamed task by its id."""
        task_id = assistant.task_ids.get(name) or self._renamed.get((assistant.id, name), name)
        task = self._state.tasks.get(task_id)
        return task if task and task.assistant_id == assistant.id else None

    def put(
        self, assistant: Assistant, name: str, entry: TaskEntry, commands: _Commands
    ) -> tuple[TaskSpec | None, TaskSpec] | None:
        """Apply one entry. Return the task's spec before and after, if it has changed."""
        live = self.live(assistant, name)
        old = live.spec if live else None
        try:
            task = self._put(assistant, name, entry, commands, live)
        except NotFound as error:
            path = key_path("assistants", assistant.name, "tasks", name, "when")
            raise InvalidValue(f"{path}: {error.cause}", error.next_step) from None
        except InvalidValue as error:
            key = _mistaken_key(entry, error, self._change.now)
            with at_key(key_path("assistants", assistant.name, "tasks", name, key)):
                raise
        return (old, task.spec) if task and task.spec is not old else None

    def _put(
        self,
        assistant: Assistant,
        name: str,
        entry: TaskEntry,
        commands: _Commands,
        live: Task | None,
    ) -> Task | None:
        change, label = self._change, f"the task {name} of {assistant.name}"
        zone = self._zone(assistant, entry, live)
        calendar = config.CALENDAR.of(self._state, assistant)
        instant = partial(_instant_of, now=change.now, zone=zone, calendar=calendar)
        # Without the zone, since a move to another one asks for nothing to be done again.
        timing = f"{written(entry['when']).lower()}|{entry['until']}|{entry['times']}"
        known, old = assistant.declared.get(name), live.spec if live else None
        foreign = known is not None and known.file != self._file
        lost = foreign and ("task", assistant.name, name) in self._before
        has_run = live is None and known and self._same_timing(known, timing, entry, instant)
        if live is None and (lost or (has_run and not self._follows_anew(assistant, entry, zone))):
            return None  # It has run its course, and must not run again.
        try:
            untimed = untimed_rule(change, assistant.id, entry["when"], zone)
        except NotFound:
            if not self._followers.follows_an_entry((assistant.name, name)):
                raise
            self._skip(f"{label} runs after a task that has no run to come", live)
            return None
        keeps_time = live and (
            live.spec.rule == untimed if untimed else self._keeps_time(live, entry, zone, calendar)
        )
        when = None if keeps_time else entry["when"]
        values = {**entry, **_commands(commands, old), "tz": zone}
        if not (live and live.id == name):
            values["name"] = name
        if old and self._keeps_end(old, entry, known, zone, calendar):
            del values["until"]
        if any(at and at < change.now for at in map(instant, (when, values.get("until")))):
            self._skip(f"{label} lies in the past", live)
            return None
        meaning = restated_rule(old) if old and when is None else None
        if old and meaning and meaning != old.when and not reads_as(entry["when"], meaning):
            self._warnings.append(f"{label} says {entry['when']!r}, which runs as {meaning!r}")
        if known and foreign:
            self._warnings.append(f"{label} is taken over from {known.file}")
        room = old.to if old else None
        values["to"] = to_for_now(self._state, entry["to"], room, label, self._warnings)
        options = Options(values, confirm=True, declarer=Declarer(self._file, name, timing))
        if live:
            return self._edit(live, label, entry["prompt"], when, options)
        return define.schedule(change, assistant.id, entry["prompt"], entry["when"], options, None)

    def _edit(
        self, task: Task, label: str, prompt: str | None, when: str | None, options: Options
    ) -> Task | None:
        try:
            return define.edit(self._change, task.id, prompt, when, options, None)
        except WrongState as refusal:
            if not task.spent:
                raise
            self._warnings.append(f"{label} is left as it is: {refusal.cause}")
            return None

    def _skip(self, cause: str, live: Task | None) -> None:
        self._warnings.append(f"{cause}, and {'is left as it is' if live else 'is not made'}")

    def _follows_anew(self, assistant: Assistant, entry: TaskEntry, zone: str) -> bool:
        """Say whether a follower ended along with its first task, which now has runs again."""
        with suppress(NotFound):
            rule = untimed_rule(self._change, assistant.id, entry["when"], zone)
            if isinstance(rule, After) and entry["times"] is None:
                return not self._state.tasks[rule.task_id].spent
        return False

    def _zone(self, assistant: Assistant, entry: TaskEntry, live: Task | None) -> str:
        current = live.spec.timezone if live else None
        named = zone_in(entry["when"], entry["tz"] and checked_zone(entry["tz"], current))
        zone = unambiguous_zone(named or config.TIMEZONE.of(self._state, assistant))
        return current if current and unambiguous_zone(current) == zone else zone

    def _same_timing(
        self,
        known: DeclaredTask,
        timing: str,
        entry: TaskEntry,
        instant: Callable[[str | None], datetime | None],
    ) -> bool:
        """Say whether the entry's timing is unchanged, as it was written or as it is exported."""
        when, until, times = map(eq, known.timing.rsplit("|", 2), timing.rsplit("|", 2))
        return bool(
            times
            and (when or (known.once_at and instant(entry["when"]) == known.once_at))
            and (until or (known.until_at and instant(entry["until"]) == known.until_at))
        )

    def _keeps_time(self, task: Task, entry: TaskEntry, zone: str, calendar: str | None) -> bool:
        old, when = task.spec, entry["when"]
        if not old.has_times or has_other_calendar(old.when, old.rule, calendar):
            return False
        if reads_as(when, old.when) or reads_as(when, portable_when(self._state, task)):
            return True
        at = _instant_of(when, self._change.now, zone, calendar)
        return isinstance(old.rule, Once) and (at, zone) == (old.rule.at, old.timezone)

    def _keeps_end(
        self,
        old: TaskSpec,
        entry: TaskEntry,
        known: Declarer | None,
        zone: str,
        calendar: str | None,
    ) -> bool:
        """Say whether `until` is unchanged. An end such as `30d` counts from its first apply."""
        if old.until is None or entry["until"] is None:
            return False
        same = known and known.timing.split("|")[-2] == entry["until"]
        since = old.until.set_at if same else self._change.now
        return parse_once(entry["until"], since, zone, "--until", calendar).at == old.until.at


def _instant_of(
    when: str | None, now: datetime, zone: str, calendar: str | None
) -> datetime | None:
    """Return the instant of a one-off's text. A bad text is refused when the task is defined."""
    with suppress(InvalidValue):
        return parse_once(when, now, zone, "", calendar).at if when else None
    return None


def _commands(given: _Commands, old: TaskSpec | None) -> dict[str, StoredCommand | None]:
    before = commands_of(old) if old else {}
    return {key: unless_only_env_differs(given.get(key), before.get(key)) for key in COMMANDS}


def unless_only_env_differs(
    new: StoredCommand | None, old: StoredCommand | None
) -> StoredCommand | None:
    """Return the new command, or the old one if only the applying shell's PATH and such differ."""
    return old if new and old and replace(new, env=old.env) == old else new


def _mistaken_key(entry: TaskEntry, error: InvalidValue, now: datetime) -> str:
    """Return the key that an error is about: the flag that it names, or the first bad value."""
    if error.cause.startswith(("metadata", "the metadata")):
        return "metadata"
    if key := key_of_flag(error):
        return "times" if key == "until" and entry["until"] is None else key
    readers: dict[str, Callable[[str], object]] = {
        "tz": checked_zone,
        **dict.fromkeys(("when", "until"), lambda text: parse_when(text, now, "UTC")),
        "prompt": lambda text: checked_text(text, "prompt"),
        **{o.name: lambda text: whole_seconds(text, "it") for o in OPTIONS if o.type == "duration"},
    }
    if may_be_untimed(written(entry["when"])):
        del readers["when"]
    for key, read in readers.items():
        try:
            if (value := entry[key]) is not None:
                read(value)
        except InvalidValue:
            return key
    return "when"
