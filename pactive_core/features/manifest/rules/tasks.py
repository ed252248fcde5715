"""Brings one task in line with its entry in a file, and never runs a finished one again."""

from collections.abc import Callable, Container, Mapping
from datetime import datetime
from operator import eq

from msgspec.structs import replace

from pactive_core.errors import InvalidValue, WrongState
from pactive_core.features.manifest.events import Item
from pactive_core.features.manifest.rules.schema import TaskEntry
from pactive_core.features.manifest.rules.tables import at_key, key_of_flag, key_path
from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant, DeclaredTask, Declarer
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.tasks import define
from pactive_core.model.tasks.following import restated_rule
from pactive_core.model.tasks.options import COMMANDS, OPTIONS, Options, commands_of
from pactive_core.model.text.limits import checked_text
from pactive_core.model.time.durations import whole_seconds
from pactive_core.model.time.recurrence import Once
from pactive_core.model.time.when import parse_once, parse_when, reads_as, written
from pactive_core.model.time.zones import checked_zone, unambiguous_zone

_Commands = Mapping[str, StoredCommand]


class DeclaredTasks:
    """Creates and updates the tasks that one manifest declares."""

    def __init__(
        self, change: Change, file: str, before: Container[Item], warnings: list[str]
    ) -> None:
        self._change, self._state = change, change.state
        self._file, self._before, self._warnings = file, before, warnings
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
        zone = self._zone(entry, live)
        # Without the zone, since a move to another one asks for nothing to be done again.
        timing = f"{written(entry['when']).lower()}|{entry['until']}|{entry['times']}"
        known, old = assistant.declared.get(name), live.spec if live else None
        foreign = known is not None and known.file != self._file
        lost = foreign and ("task", assistant.name, name) in self._before
        if live is None and known and (lost or self._same_timing(known, timing, entry, zone)):
            return None  # It has run its course, and must not run again.
        when = None if old and self._keeps_time(old, entry, zone) else entry["when"]
        values = {**entry, **_commands(commands, old), "tz": zone}
        if not (live and live.id == name):
            values["name"] = name
        if old and self._keeps_end(old, entry, known, zone):
            del values["until"]
        if self._is_over(when, values.get("until") or None, zone):
            fate = "is left as it is" if live else "is not made"
            self._warnings.append(f"{label} lies in the past, and {fate}")
            return None
        meaning = restated_rule(old) if old and when is None else None
        if meaning and not reads_as(entry["when"], meaning):
            self._warnings.append(f"{label} says {entry['when']!r}, which runs as {meaning!r}")
        if known and foreign:
            self._warnings.append(f"{label} is taken over from {known.file}")
        options = Options(values, confirm=True, declarer=Declarer(self._file, name, timing))
        if live:
            try:
                return define.edit(change, live.id, entry["prompt"], when, options, None)
            except WrongState as refusal:
                if not live.spent:
                    raise
                self._warnings.append(f"{label} is left as it is: {refusal.cause}")
                return None
        return define.schedule(change, assistant.id, entry["prompt"], entry["when"], options, None)

    def _zone(self, entry: TaskEntry, live: Task | None) -> str:
        current = live.spec.timezone if live else None
        named = entry["tz"] and checked_zone(entry["tz"], current)
        zone = unambiguous_zone(named or config.TIMEZONE.of(self._state))
        return current if current and unambiguous_zone(current) == zone else zone

    def _same_timing(self, known: DeclaredTask, timing: str, entry: TaskEntry, zone: str) -> bool:
        """Say whether the entry's timing is unchanged, as it was written or as it is exported."""

        def comes_to(text: str | None, instant: datetime | None) -> bool:
            if text is None or instant is None:
                return False
            rule = parse_when(text, self._change.now, zone)
            return isinstance(rule, Once) and rule.at == instant

        when, until, times = map(eq, known.timing.rsplit("|", 2), timing.rsplit("|", 2))
        return bool(
            times
            and (when or comes_to(entry["when"], known.once_at))
            and (until or comes_to(entry["until"], known.until_at))
        )

    def _keeps_time(self, old: TaskSpec, entry: TaskEntry, zone: str) -> bool:
        if any(reads_as(entry["when"], text) for text in (old.when, restated_rule(old))):
            return True
        rule = parse_when(entry["when"], self._change.now, zone)
        return isinstance(rule, Once) and isinstance(old.rule, Once) and rule.at == old.rule.at

    def _keeps_end(
        self, old: TaskSpec, entry: TaskEntry, known: Declarer | None, zone: str
    ) -> bool:
        """Say whether `until` is unchanged. An end such as `30d` counts from its first apply."""
        if old.until is None or entry["until"] is None:
            return False
        same = known and known.timing.split("|")[-2] == entry["until"]
        since = old.until.set_at if same else self._change.now
        return parse_once(entry["until"], since, zone, "--until").at == old.until.at

    def _is_over(self, when: str | None, until: str | None, zone: str) -> bool:
        now = self._change.now
        rules = (parse_when(text, now, zone) for text in (when, until) if text is not None)
        return any(isinstance(rule, Once) and rule.at < now for rule in rules)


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
    if key := key_of_flag(error):
        return "times" if key == "until" and entry["until"] is None else key
    readers: dict[str, Callable[[str], object]] = {
        "tz": checked_zone,
        **dict.fromkeys(("when", "until"), lambda text: parse_when(text, now, "UTC")),
        "prompt": lambda text: checked_text(text, "prompt"),
        **{o.name: lambda text: whole_seconds(text, "it") for o in OPTIONS if o.type == "duration"},
    }
    for key, read in readers.items():
        try:
            if (value := entry[key]) is not None:
                read(value)
        except InvalidValue:
            return key
    return "when"
