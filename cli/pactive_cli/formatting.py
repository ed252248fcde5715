"""Formats dates, tasks, runs and events for people."""

import sys
from datetime import datetime
from functools import cache
from typing import NoReturn

import msgspec

from pactive_cli import output
from pactive_cli.library import library
from pactive_core.model.events.base import Event
from pactive_core.model.events.runs import SUCCESSES
from pactive_core.model.events.tasks import Scheduled
from pactive_core.model.explain.views import RunView, TaskView
from pactive_core.model.text.limits import shortened
from pactive_core.model.time import zones
from pactive_core.model.time.durations import HOUR
from pactive_core.model.time.zones import distance

PREVIEW_CHARACTERS = 120
HASH_CHARACTERS = 12
NO_TASKS = "No tasks. Make one with: pactive schedule 'Say hello' --when 10m"
_WIDTH_FOR_WHOLE_DATES = 140
_LONGEST_TYPE = len("artifactRegistered")
_SHOWN_ELSEWHERE = ("type", "seq", "at", "actor", "runId", "taskId", "assistantId")


_task_names: dict[str, str | None] = {}


def named(id: str, name: str | None) -> str:
    return f"{id} ({name})" if name else id


def task_label(task: TaskView) -> str:
    return named(task.id, task.name)


def task_text(task: TaskView) -> str:
    """Return what the task does, for a listing."""
    return task.prompt or ("(a script)" if task.script else f"(from {task.prompt_file})")


def money(cost: float | None) -> str:
    return "-" if cost is None else f"{cost:,.2f}" if cost >= 0.1 else f"{cost:.4f}"


def dollars(cost: float | None, is_estimated: bool) -> str:
    return "-" if cost is None else f"{'~' * is_estimated}${money(cost)}"


def task_timing(task: TaskView, in_list: bool = False) -> str:
    """Say when the task runs next, or why it does not."""
    if held := task.held:
        end = task.paused_until
        return f"{held} until {(dates().short if in_list else dates().show)(end)}" if end else held
    if task.next_due_at:
        return (dates().in_list if in_list else dates().show)(task.next_due_at)
    if task.open_run_id:
        return f"in flight as {task.open_run_id}"
    return "ended" if task.state == "ended" else "by hand" if task.kind == "manual" else task.when


def run_result(run: RunView) -> str:
    result = run.status or run.state
    return f"{result} ({run.reason})" if run.reason not in (None, result) else result


def preview(text: str | None) -> str:
    return shortened(text or "", PREVIEW_CHARACTERS)


def event_fields(event: Event) -> str:
    """Format an event's own fields as `key=value` words."""

    def word(value: object) -> str:
        if isinstance(value, datetime):
            return dates().beside(value, event.at)
        if isinstance(value, str) and value.replace("-", "").isalnum():
            return value
        return output.as_json(value)

    fields = msgspec.to_builtins(event, builtin_types=(datetime,))
    return " ".join(
        f"{key}={preview(word(value))}"
        for key, value in fields.items()
        if key not in _SHOWN_ELSEWHERE and value is not None
    )


def event_line(event: Event) -> str:
    if task_id := getattr(event, "task_id", None):
        if isinstance(event, Scheduled):
            _task_names[task_id] = event.task.name
        elif task_id not in _task_names:
            _task_names[task_id] = library().tasks.name_of(task_id)
    task = task_id and named(task_id, _task_names[task_id])
    ids = getattr(event, "assistant_id", None), task, getattr(event, "run_id", None)
    words = " ".join(filter(None, (*ids, event_fields(event))))
    return f"{dates().exact(event.at)}  {event.type:<{_LONGEST_TYPE}} {words}".rstrip()


def list_runs(runs: list[RunView], empty: str) -> None:
    output.listing(
        runs,
        empty,
        spare="ASSISTANT",
        RUN=lambda run: run.id,
        ASSISTANT=lambda run: run.assistant,
        TASK=lambda run: run.task_name or run.task_id or ("reply" if run.reply_to else run.source),
        DUE=lambda run: dates().in_list(run.due_at),
        RESULT=run_result,
        ANSWER=_with_artifacts,
    )


def _with_artifacts(run: RunView) -> str:
    names = ", ".join(artifact.name for artifact in run.artifacts)
    said = preview(run.answer or run.detail)
    return f"[{preview(names)}] {said}" if names else said


def exit_with_answer(run: RunView) -> NoReturn:
    """Print the answer of a run that a person waited for, or why it has none."""
    if not output.printed_json(run) and run.status == "ok":
        output.answer(run.answer or "")
    if run.status is None:
        output.tell(f"{run.id} is {run_result(run)}: {run.detail}")
    elif run.status != "ok":
        detail = f": {run.detail}" if run.detail else ""
        output.tell(f"{run.id} closed as {run_result(run)}{detail}")
    if run.workspace and (summary := run.workspace.summary):
        output.tell(summary)
    sys.exit(0 if run.status in SUCCESSES else 1)


class Dates(zones.Dates):
    """Formats instants to suit the terminal's width."""

    def __init__(self, now: datetime, zone: str) -> None:
        super().__init__(now, zone)
        width = output.terminal_width()
        self._is_narrow = width is not None and width < _WIDTH_FOR_WHOLE_DATES
        self._listed: dict[object, str] = {}

    def in_list(self, instant: datetime | None) -> str:
        """Format an instant for a table: `17:12 (in 12 min)` if the terminal is narrow."""
        if instant is None:
            return self.show(instant)
        # Formatting is most of a long listing, and only a near instant is shown to the second.
        ahead = (instant - self._now).total_seconds()
        key = (instant.minute, ahead // 30) if abs(ahead) > 60 else instant
        if key not in self._listed:
            self._listed[key] = (self._narrow if self._is_narrow else self.show)(instant)
        return self._listed[key]

    def short(self, instant: datetime | None) -> str:
        """Format an instant as `17:12` today, `Mon 17:12` within a week, and else as its date."""
        if instant is None:
            return "-"
        local, now = instant.astimezone(self._zone), self._now.astimezone(self._zone)
        days = abs((local.date() - now.date()).days)
        if days < 7:
            return f"{local:%a %H:%M}" if days else f"{local:%H:%M}"
        return f"{local:%b} {local.day}" if days < 180 else f"{local:%Y-%m-%d}"

    def _narrow(self, instant: datetime) -> str:
        local, today = instant.astimezone(self._zone), self._now.astimezone(self._zone).date()
        day = "" if local.date() == today else f"{local:%b} {local.day} "
        ahead = instant - self._now
        ahead = round(ahead / HOUR) * HOUR if abs(ahead) > 3 * HOUR else ahead
        return f"{day}{local:%H:%M} ({distance(ahead)})"

    def beside(self, instant: datetime, other: datetime) -> str:
        """Format an instant as one word, without its date if `other` has the same."""
        local = instant.astimezone(self._zone)
        same_day = local.date() == other.astimezone(self._zone).date()
        return local.isoformat()[11 if same_day else 0 : 19]


@cache
def dates() -> Dates:
    """Return the formatter for the state root's time zone, relative to its first use."""
    return Dates(library().now(), library().timezone())
