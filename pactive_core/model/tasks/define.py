"""Decisions that define a task: schedule, edit, approve and cancel."""

from datetime import datetime

from msgspec.structs import replace

from pactive_core.errors import DuplicateName, InvalidValue, WrongState
from pactive_core.model import config
from pactive_core.model.access import permissions
from pactive_core.model.access.permissions import Chain
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.base import PERSON
from pactive_core.model.events.tasks import Scheduled, Task, TaskSpec, Unscheduled
from pactive_core.model.lookup import namesake
from pactive_core.model.runs.settings import inheriting, require_may_edit
from pactive_core.model.tasks import agent_limits, timing
from pactive_core.model.tasks.following import require_no_circle, update_followers
from pactive_core.model.tasks.option_values import with_options
from pactive_core.model.tasks.options import DEFAULTS, OPTIONS, SETTINGS, Options
from pactive_core.model.tasks.repeats import repeat_of, update_repeat
from pactive_core.model.text.limits import checked_text
from pactive_core.model.time.recurrence import Once
from pactive_core.model.time.when import When, parse_when, reads_as, written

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
    zone = timing.zone_given(when, tz, current) or config.TIMEZONE.of(change.state, assistant)
    by_agent = permissions.agent_in(change) is not None
    actor = change.actor or PERSON
    session = change.state.sessions.get(actor.session_id or "")
    origin, room = session.origin if session else None, actor.room
    if old is None:
        rule = timing.rule_for(change, assistant.id, when, zone)
        spec = TaskSpec(
            prompt, written(when), rule, zone, by_agent=by_agent, origin=origin, room=room
        )
        return _save(change, assistant, None, spec, options, chain)
    permissions.require_may_change(change, assistant.id, old)
    same = reads_as(when, old.spec.when) and zone == old.spec.timezone
    restarts = (
        not (same and old.spec.has_times)
        or timing.has_sent_its_last(change, old)
        or timing.means_other_times(old.spec, change.now, timing.calendar_of(change, assistant.id))
    )
    spec = replace(old.spec, prompt=prompt, origin=agent_limits.origin_after(change, old, origin))
    if by_agent and prompt != old.spec.prompt and not timing.has_sent_its_last(change, old):
        agent_limits.require_same_room(change, old)
        raise DuplicateName(
            f"{old.id} is named {old.spec.name!r} already, and has another prompt",
            "Choose another name. To change that task, use pactive_edit or `pactive edit`.",
        )
    values = {**DEFAULTS, **options.values}
    if by_agent and not old.spec.by_agent:  # What the agent left out, it did not mean to clear.
        kept = (o.name for o in OPTIONS if values[o.name] or o.set_by == "confirmation")
        values = {name: values[name] for name in kept}
    if by_agent:  # It never clears a setting or the metadata by leaving it out.
        left_out = {"metadata", *(o.name for o in SETTINGS)} - options.values.keys()
        values = {name: value for name, value in values.items() if name not in left_out}
    else:
        spec = replace(spec, by_agent=False, proposed=False, chain_id=None)
    if restarts:
        spec = timing.with_when(change, assistant.id, spec, when, zone)
    return _save(change, assistant, old, spec, replace(options, values=values), chain)


def edit(
    change: Change,
    ref: str,
    prompt: str | None,
    when: When | None,
    options: Options,
    chain: Chain | None,
) -> Task:
    """Change the parts of a task that are given, and keep the rest."""
    old = permissions.task_to_change(change, ref)
    spec = old.spec if prompt is None else replace(old.spec, prompt=_stored_prompt(change, prompt))
    if prompt is not None or any(map(options.values.get, _IN_PLACE_OF_A_PROMPT)):
        # A new prompt, prompt file or script replaces whichever of them the task has.
        had = {
            o.name: None for o in OPTIONS if o.name in _IN_PLACE_OF_A_PROMPT and o.value_in(spec)
        }
        options = replace(options, values={**had, **options.values})
        spec = replace(spec, prompt="") if prompt is None else spec
    tz = options.values.get("tz")
    named = timing.zone_given(spec.when if when is None else when, tz, spec.timezone)
    zone = named or spec.timezone
    if when is not None:
        spec = timing.with_when(change, old.assistant_id, spec, when, zone)
    elif zone != spec.timezone:
        rule = spec.rule
        if isinstance(rule, Once) and not rule.elapsed and old.next_due_at:
            calendar = timing.calendar_of(change, old.assistant_id)
            rule = parse_when(spec.when, rule.set_at, zone, calendar)
        spec = replace(spec, rule=rule if rule != spec.rule else spec.rule, timezone=zone)
    return _save(change, change.state.assistants[old.assistant_id], old, spec, options, chain)


def approve(change: Change, ref: str) -> Task:
    """Let a task that an agent proposed run, from its next occurrence."""
    task = permissions.task_to_change(change, ref)
    if task.spec.proposed:
        due = task.spec.after(change.now)
        if due is None and task.spec.has_times:
            raise WrongState(f"{task.id} has passed its end", "Edit its --until, or cancel it.")
        change.redefine(task, replace(task.spec, proposed=False), due)
    return task


def cancel(change: Change, ref: str) -> Task:
    """End a task, its waiting run and any repeat from a snooze. A run in flight finishes."""
    task = permissions.task_to_change(change, ref)
    change.record(Unscheduled, task_id=task.id, assistant_id=task.assistant_id)
    cancel_waiting_run(change, task, "task-cancelled")
    if again := repeat_of(change.state, task.id):
        cancel(change, again.id)
    return task


def _stored_prompt(change: Change, prompt: str) -> str:
    """Return the prompt as it will be stored, so that it compares with a stored one."""
    return change.masked(checked_text(prompt, "prompt"))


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
        agent_limits.require_same_room(change, old)
    require_may_edit(change.actor, spec.settings, assistant.target)
    spec = with_options(change, spec, options, assistant)
    _require_one_prompt(spec)
    if chain:
        spec = replace(spec, settings=inheriting(spec.settings, chain.limits, assistant.target))
    moved = old is None or timing.is_rescheduled(old.spec, spec)
    chain_runs = 0
    if permissions.agent_in(change):
        spec, chain_runs = agent_limits.applied(change, assistant, old, spec, chain)
    due = timing.next_due(change, old, spec, moved)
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
    if change.state.followers:
        update_followers(change, task)
    update_repeat(change, task)
    run = change.state.run_of(task)
    if supersedes and run and run.is_unsent and not run.trigger.follows:
        cancel_waiting_run(change, task, "rescheduled")
    return task


def _require_one_prompt(spec: TaskSpec) -> None:
    given = bool(spec.prompt) + bool(spec.script) + bool(spec.tests and spec.tests.prompt_file)
    if given > 1:
        raise InvalidValue("a task takes only one of a prompt, a --prompt-file and a --script")
    if not given:
        raise InvalidValue("a task needs a prompt, a --prompt-file or a --script")


def _require_effect(change: Change, old: Task, spec: TaskSpec, due: datetime | None) -> None:
    """Refuse a change that no run would see, since the task's last run has been sent."""
    run = change.state.run_of(old)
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


def cancel_waiting_run(change: Change, task: Task, reason: str) -> None:
    run = change.state.run_of(task)
    if run and run.phase == "waiting":
        change.record_outcome(run, "cancelled", reason)
