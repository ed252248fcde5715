"""Decisions that define a task: schedule, edit, approve and cancel."""

from datetime import datetime

from msgspec.structs import replace

from pactive_core.errors import DuplicateName, InvalidValue, LimitExceeded, WrongState
from pactive_core.model import config
from pactive_core.model.access import permissions
from pactive_core.model.access.permissions import Chain
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.base import PERSON
from pactive_core.model.events.provenance import outside
from pactive_core.model.events.sessions import Origin
from pactive_core.model.events.tasks import Scheduled, Task, TaskSpec, Unscheduled
from pactive_core.model.events.untimed import After, Manual
from pactive_core.model.runs.settings import inheriting, require_may_edit
from pactive_core.model.state import State
from pactive_core.model.tasks.following import require_no_circle, untimed_rule, update_followers
from pactive_core.model.tasks.options import DEFAULTS, OPTIONS, SETTINGS, Options, with_options
from pactive_core.model.text.limits import checked_text, name_key
from pactive_core.model.time.durations import spoken
from pactive_core.model.time.recurrence import ClockRule, Once, Rule
from pactive_core.model.time.when import (
    When,
    continuing,
    first_occurrence,
    has_other_calendar,
    parse_when,
    reads_as,
    written,
    zone_in,
)
from pactive_core.model.time.zones import checked_zone

AGENT_TASKS = 1000
_IN_PLACE_OF_A_PROMPT = ("prompt_file", "script")


def schedule(
    change: Change,
    assistant_id: str,
    prompt: str | None,
    when: When,
    options: Options,
    chain: Chain | None,
) -> Task:
    """Make a task, or redefine the live one of that name.

    A model easily gives two tasks one name, so an agent may not change the prompt this way.
    """
    assistant = change.state.assistants[assistant_id]
    permissions.require_own_assistant(change, assistant.id)
    permissions.require_allowed(change.state, change.actor, "schedule")
    prompt = "" if prompt is None else _stored_prompt(change, prompt)
    old = namesake(change.state, assistant.id, options.values.get("name"))
    tz, current = options.values.get("tz"), old.spec.timezone if old else None
    zone = _zone_given(when, tz, current) or config.TIMEZONE.of(change.state, assistant)
    by_agent = permissions.agent_in(change) is not None
    actor = change.actor or PERSON
    session = change.state.sessions.get(actor.session_id or "")
    origin, room = session.origin if session else None, actor.room
    if old is None:
        rule = _rule(change, assistant.id, when, zone)
        spec = TaskSpec(
            prompt, written(when), rule, zone, by_agent=by_agent, origin=origin, room=room
        )
        return _save(change, assistant, None, spec, options, chain)
    permissions.require_may_change(change, assistant.id, old)
    same = reads_as(when, old.spec.when) and zone == old.spec.timezone
    restarts = (
        not (same and old.spec.has_times)
        or _sent_its_last(change, old)
        or _means_other_times(old.spec, change.now, _calendar(change, assistant.id))
    )
    spec = replace(old.spec, prompt=prompt, origin=_origin_after(change, old, origin))
    if by_agent and prompt != old.spec.prompt and not _sent_its_last(change, old):
        _require_same_room(change, old)
        raise DuplicateName(
            f"{old.id} is named {old.spec.name!r} already, and has another prompt",
            "Choose another name. To change that task, use pactive_edit or `pactive edit`.",
        )
    values = {**DEFAULTS, **options.values}
    if by_agent and not old.spec.by_agent:  # What the agent left out, it did not mean to clear.
        kept = (o.name for o in OPTIONS if values[o.name] or o.set_by == "confirmation")
        values = {name: values[name] for name in kept}
    if by_agent:  # It never clears a setting by leaving it out.
        left_out = {o.name for o in SETTINGS} - options.values.keys()
        values = {name: value for name, value in values.items() if name not in left_out}
    else:
        spec = replace(spec, by_agent=False, proposed=False, chain_id=None)
    if restarts:
        spec = _with_when(change, assistant.id, spec, when, zone)
    return _save(change, assistant, old, spec, replace(options, values=values), chain)


def namesake(state: State, assistant_id: str, name: str | None) -> Task | None:
    """Return the live task that scheduling this name would redefine."""
    task_ids = state.assistants[assistant_id].task_ids
    return state.tasks.get(task_ids.get(name_key(name), "")) if name else None


def edit(
    change: Change,
    ref: str,
    prompt: str | None,
    when: When | None,
    options: Options,
    chain: Chain | None,
) -> Task:
    """Change what is given of a task, and keep the rest."""
    old = permissions.task_to_change(change, ref)
    spec = old.spec if prompt is None else replace(old.spec, prompt=_stored_prompt(change, prompt))
    if prompt is not None or any(map(options.values.get, _IN_PLACE_OF_A_PROMPT)):
        # Each of the three takes the place of the one that the task has.
        had = {
            o.name: None for o in OPTIONS if o.name in _IN_PLACE_OF_A_PROMPT and o.value_in(spec)
        }
        options = replace(options, values={**had, **options.values})
        spec = replace(spec, prompt="") if prompt is None else spec
    tz = options.values.get("tz")
    zone = _zone_given(spec.when if when is None else when, tz, spec.timezone) or spec.timezone
    if when is not None:
        spec = _with_when(change, old.assistant_id, spec, when, zone)
    elif zone != spec.timezone:
        rule = spec.rule
        if isinstance(rule, Once) and not rule.elapsed and old.next_due_at:
            rule = parse_when(spec.when, rule.set_at, zone, _calendar(change, old.assistant_id))
        spec = replace(spec, rule=rule if rule != spec.rule else spec.rule, timezone=zone)
    return _save(change, change.state.assistants[old.assistant_id], old, spec, options, chain)


def approve(change: Change, ref: str) -> Task:
    """Let a task that an agent proposed run, from its next occurrence."""
    task = permissions.task_to_change(change, ref)
    if task.spec.proposed:
        due = task.spec.after(change.now)
        if due is None and task.spec.has_times:
            raise WrongState(f"{task.id} has passed its end", "Edit its --until, or cancel it.")
        spec = replace(task.spec, proposed=False)
        change.record(
            Scheduled, task_id=task.id, assistant_id=task.assistant_id, task=spec, next_due_at=due
        )
    return task


def cancel(change: Change, ref: str) -> Task:
    """End a task and close its waiting run. A run in flight finishes and is recorded."""
    task = permissions.task_to_change(change, ref)
    change.record(Unscheduled, task_id=task.id, assistant_id=task.assistant_id)
    _cancel_waiting_run(change, task, "task-cancelled")
    return task


def _stored_prompt(change: Change, prompt: str) -> str:
    """Return the prompt as it will be stored, so that it compares with a stored one."""
    return change.masked(checked_text(prompt, "prompt"))


def _require_same_room(change: Change, task: Task) -> None:
    """Refuse to reword another room's task, since its answers are posted in that room."""
    room = outside(task.spec.room)
    if room and room != permissions.confined_to(change.actor):
        raise WrongState(
            f"{task.id} was made for a room of {room.source}, and only that room can reword it",
            "Schedule another task under another name, or cancel this one first.",
        )


def _origin_after(change: Change, old: Task, new: Origin | None) -> Origin | None:
    """Return the session that owns a redefined task. None may take a task from another."""
    theirs = old.spec.origin
    if theirs is None or new is None or theirs == new:
        return theirs
    if theirs.folder != new.folder or theirs.session_id in change.state.sessions:
        raise DuplicateName(
            f"another session has a task named {old.spec.name!r}", "Choose another name."
        )
    return new


def _zone_given(when: When, tz: str | None, current: str | None) -> str | None:
    """Return the zone that `--when` or `--tz` names."""
    return zone_in(when, None if tz is None else checked_zone(tz, current))


def _calendar(change: Change, assistant_id: str) -> str | None:
    return config.CALENDAR.of(change.state, change.state.assistants[assistant_id])


def _means_other_times(spec: TaskSpec, now: datetime, calendar: str | None) -> bool:
    """Say whether the same words now mean other times, as `10m` does, or a new calendar's days."""
    rule = spec.rule
    if has_other_calendar(spec.when, rule, calendar):
        return True
    if not isinstance(rule, Once) or not (rule.elapsed or rule.at > now):
        return False
    anew = parse_when(spec.when, now, spec.timezone, calendar)
    return isinstance(anew, Once) and anew.at != rule.at


def _rule(change: Change, assistant_id: str, when: When, zone: str) -> Rule | Manual | After:
    untimed = untimed_rule(change, assistant_id, when, zone)
    return untimed or parse_when(when, change.now, zone, _calendar(change, assistant_id))


def _with_when(
    change: Change, assistant_id: str, spec: TaskSpec, when: When, zone: str
) -> TaskSpec:
    """Return the spec with a new `when`. An equal recurring rule keeps its occurrences."""
    rule, old = _rule(change, assistant_id, when, zone), spec.rule
    if isinstance(rule, Rule) and isinstance(old, Rule):
        rule = continuing(rule, when, old, spec.when, change.now)
    elif rule == old:
        rule = old
    return replace(spec, when=written(when), rule=rule, timezone=zone)


def _save(
    change: Change,
    assistant: Assistant,
    old: Task | None,
    spec: TaskSpec,
    options: Options,
    chain: Chain | None,
) -> Task:
    """Apply the options and the limits on agents, and record the task if it has changed."""
    if old and spec.prompt != old.spec.prompt:
        _require_same_room(change, old)
    require_may_edit(change.actor, spec.settings, assistant.target)
    spec = with_options(change, spec, options, assistant)
    _require_one_prompt(spec)
    if chain:
        spec = replace(spec, settings=inheriting(spec.settings, chain.limits, assistant.target))
    moved = old is None or _is_rescheduled(old.spec, spec)
    chain_runs = 0
    if permissions.agent_in(change):
        spec, chain_runs = _within_agent_limits(change, assistant, old, spec, chain)
    due = _next_due(change, old, spec, moved)
    task_id = old.id if old else change.new_id("t")
    if spec.name and assistant.task_ids.get(spec.name, task_id) != task_id:
        raise DuplicateName(f"{assistant.name!r} already has a task named {spec.name!r}")
    require_no_circle(change.state, task_id, spec)
    if old and (old.spec, old.next_due_at) == (spec, due):
        return old
    if old:
        _require_effect(change, old, spec, due)
    # A one-off that is moved must not also go out at its old time.
    supersedes = old and moved and not (old.spec.recurs and spec.recurs)
    if old and moved and not supersedes and not spec.proposed and change.state.can_fire(old):
        from pactive_core.model.runs.trigger import fire  # Few definitions need it.

        fire(change, old, change.now)  # What fell due under the old rule is not dropped.
    change.record(
        Scheduled,
        task_id=task_id,
        assistant_id=assistant.id,
        task=spec,
        next_due_at=due,
        new=old is None,
        chain_runs=chain_runs,
    )
    task = change.state.tasks[task_id]
    _tell_followers(change, task)
    if supersedes and (run := change.state.runs.get(task.run_id or "")) and run.is_unsent:
        _cancel_waiting_run(change, task, "rescheduled")
    return task


def _tell_followers(change: Change, task: Task) -> None:
    """An agent may not give a person's tasks another one to follow."""
    if change.state.followers and not permissions.agent_in(change):
        update_followers(change, task)


def _require_one_prompt(spec: TaskSpec) -> None:
    given = bool(spec.prompt) + bool(spec.script) + bool(spec.tests and spec.tests.prompt_file)
    if given > 1:
        raise InvalidValue("a task takes only one of a prompt, a --prompt-file and a --script")
    if not given:
        raise InvalidValue("a task needs a prompt, a --prompt-file or a --script")


def _is_rescheduled(old: TaskSpec, new: TaskSpec) -> bool:
    """Say whether the schedule starts afresh. A rule that is kept is the very same object."""
    rezoned = isinstance(new.rule, ClockRule) and new.timezone != old.timezone
    return new.rule is not old.rule or rezoned


def _within_agent_limits(
    change: Change, assistant: Assistant, old: Task | None, spec: TaskSpec, chain: Chain | None
) -> tuple[TaskSpec, int]:
    """Limit what an agent asked for. Also return its chain's size, if this adds a run to it."""
    if old is None:
        made = sum(task.spec.by_agent for task in change.state.tasks_of(assistant.id))
        if made >= AGENT_TASKS:
            raise LimitExceeded(
                f"agents have made {AGENT_TASKS} live tasks for {assistant.name!r}, the limit",
                "Cancel some first.",
            )
    else:
        same_end = (old.spec.until, old.spec.times) == (spec.until, spec.times)
        if same_end and not _is_rescheduled(old.spec, spec):
            return spec, 0
    if chain is None:
        if spec.frequent and not (spec.until or spec.times):
            return replace(spec, until=permissions.default_end(spec, change.now)), 0
        return spec, 0
    if spec.recurs:
        return replace(spec, proposed=True), 0
    if old and old.spec.chain_id and not _sent_its_last(change, old):
        return spec, 0
    return replace(spec, chain_id=chain.id), chain.with_one_more(change.state, assistant)


def _next_due(change: Change, old: Task | None, spec: TaskSpec, moved: bool) -> datetime | None:
    """Return the task's next occurrence. Refuse an end that leaves it none."""
    rule = spec.rule
    if isinstance(rule, Manual | After):
        due = None
    elif old is None or moved:
        due = first_occurrence(rule, change.now, spec.timezone)
    elif spec.recurs and (old.next_due_at is None or old.spec.proposed > spec.proposed):
        due = rule.after(change.now, spec.timezone)
    else:
        due = old.next_due_at
    due = spec.within_end(due)
    if due is None and spec.has_times and (moved or not (old and old.run_id)):
        if old and spec.until and spec.until is old.spec.until:
            left = spoken(max((spec.until.at - change.now).total_seconds(), 0))
            raise InvalidValue(
                f"the task ends in {left}, before its next occurrence",
                "Give it a later end with --until, or none with --until none.",
            )
        raise InvalidValue("--until comes before the task's next occurrence")
    sent = old.handovers if old and (moved or spec.times != old.spec.times) else 0
    if spec.times and spec.times <= sent:
        raise InvalidValue(
            f"--times counts all of the task's sent runs, and it has had {sent}",
            "Give a higher number, or cancel the task.",
        )
    return due


def _require_effect(change: Change, old: Task, spec: TaskSpec, due: datetime | None) -> None:
    """Refuse a change that no run would see, since the task's last run has been sent."""
    run = change.state.runs.get(old.run_id or "")
    if not (run and not run.is_unsent and replace(old, spec=spec, next_due_at=due).spent):
        return
    changed = ["--prompt"] if spec.prompt != old.spec.prompt else []
    changed += (
        o.flag for o in OPTIONS if o.used_at_send and o.value_in(spec) != o.value_in(old.spec)
    )
    if changed:
        more = "a later --until or a higher --times" if spec.recurs else "a --when"
        raise WrongState(
            f"the last run of {old.id} is in flight, so a new {changed[0]} would have no effect",
            f"Give {more} with it to have another run, or schedule a new task.",
        )


def _sent_its_last(change: Change, task: Task) -> bool:
    """Say whether the task is a one-off in flight, so that a new time asks for one more run."""
    run = change.state.runs.get(task.run_id or "")
    return bool(not task.spec.recurs and task.spent and run and not run.is_unsent)


def _cancel_waiting_run(change: Change, task: Task, reason: str) -> None:
    run = change.state.runs.get(task.run_id or "")
    if run and run.phase == "waiting":
        change.record_outcome(run, "cancelled", reason)
