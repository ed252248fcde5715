"""Writes the warnings that come with a change that went through."""

from collections.abc import Iterator
from datetime import datetime

from pactive_core.model import config
from pactive_core.model.access import permissions
from pactive_core.model.clock import LastTicks
from pactive_core.model.events.assistants import Assistant, Binding
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.events.settings import NO_SETTINGS, RunSettings
from pactive_core.model.events.tasks import Task, TaskSpec
from pactive_core.model.explain.crowding import about_crowding
from pactive_core.model.explain.machines import OtherMachines
from pactive_core.model.machines import runs_here
from pactive_core.model.runs.destination import NO_SESSION, Destination, WaitReason, destination_of
from pactive_core.model.runs.guards import GuardInput, first_wait_reason
from pactive_core.model.runs.settings import needing_a_target, unused
from pactive_core.model.runs.takers import is_taken
from pactive_core.model.state import State
from pactive_core.model.text.limits import command_line, counted
from pactive_core.model.time.durations import MINUTE, spoken
from pactive_core.model.time.recurrence import Interval

TICK_OVERDUE = 10 * MINUTE
"""How long a state root may go without a tick before that is reported."""

_TASKS_NAMED = 5
_OCCURRENCES_COMPARED = 60


def about_task(state: State, task: Task, now: datetime, ticks: LastTicks) -> Iterator[str]:
    """Yield what may keep a task that was just scheduled from running as asked."""
    given = GuardInput.for_task(state, task, max(now, task.next_due_at or now))
    if task.spec.frequent:
        yield from _about_default_end(task.spec, now)
    yield from _about_holding(state, task, now, given)
    yield from _rate_over_limits(given, task)
    if task.spec.rule.kind == "rrule":
        from pactive_core.model.tasks.calendars import calendar_findings

        yield from (finding.detail for finding in calendar_findings(state, [task], now))
    gap = 0 if task.spec.script else config.MIN_INTERVAL.of(state, given.assistant)
    if _recurs_within(task, gap):
        yield f"{config.MIN_INTERVAL.name} keeps its runs {spoken(gap)} apart (min-interval)"
    destination = destination_of(state, task)
    if task.spec.settings != NO_SETTINGS:
        yield from _about_settings(task.spec.settings, destination)
    yield from _about_getting_there(state, task, destination, now, ticks)


def _about_getting_there(
    state: State, task: Task, destination: Destination, now: datetime, ticks: LastTicks
) -> Iterator[str]:
    if isinstance(destination, WaitReason):
        if is_taken(state, task.assistant_id) and runs_here(state, task):
            return  # The worker makes its own rounds.
        assistant = state.assistants[task.assistant_id]
        yield f"it has nowhere to go: {advice(state, destination, assistant, task)}"
    if not runs_here(state, task):
        yield from OtherMachines(state, now, ticks.rounds).warnings(task)
    elif task.spec.rule.kind != "manual" and (silence := tick_silence(destination, now, ticks)):
        yield f"{silence}; it runs only once `pactive tick` does, from cron or by hand"
    if isinstance(destination, Binding) and 0 < (task.spec.grace_seconds or 0) < 60:
        yield "cron ticks once a minute, so with a --grace under that its runs may all be stale"


def _about_holding(state: State, task: Task, now: datetime, given: GuardInput) -> Iterator[str]:
    if task.spec.proposed:
        yield f"it is only proposed: {advice(state, WaitReason('proposed'), given.assistant, task)}"
    elif (wait := first_wait_reason(given)) and (task.spec.has_times or not wait.retry_at):
        yield f"it will be held ({wait.reason}): {advice(state, wait, given.assistant, task)}"
    else:
        yield from about_crowding(state, task, now)


def _about_default_end(spec: TaskSpec, now: datetime) -> Iterator[str]:
    # An agent that edits a person's task gives it that end too.
    if spec.until and (spec.by_agent or spec.until == permissions.default_end(spec, now)):
        left = spoken((spec.until.at - now).total_seconds())
        yield f"it recurs more than hourly, and ends in {left} unless it is given another end"
    elif spec.by_agent and spec.times and not spec.has_times:
        yield f"it may run more than hourly, and ends after {counted(spec.times, 'run')}"


def _about_settings(own: RunSettings, destination: Destination) -> Iterator[str]:
    if wait := needing_a_target(own, destination):
        yield f"it will be held ({wait.reason}): {wait.detail}"
    if warning := unused(own, destination):
        yield warning


def tick_silence(destination: Destination, now: datetime, ticks: LastTicks) -> str | None:
    """Return a warning if nothing runs the rounds that work for this destination needs."""
    if isinstance(destination, SessionState) or destination is NO_SESSION:
        return None  # A session runs its own rounds, and so will the one that a task waits for.
    last_tick_at = ticks.either if isinstance(destination, WaitReason) else ticks.tick
    if last_tick_at is None:
        return "nothing has ticked this state root yet"
    if abs(now - last_tick_at) > TICK_OVERDUE:
        ago = spoken(abs(now - last_tick_at).total_seconds())
        return f"nothing has ticked this state root for {ago}"
    return None


def about_budget(state: State, assistant: Assistant) -> Iterator[str]:
    """Yield each destination that reports too little for the assistant's budget to hold."""
    target = assistant.target
    for key, what in (config.TOKEN_LIMIT, "usage"), (config.COST_LIMIT, "cost"):
        if not key.of(state, assistant):
            continue
        hides = assistant.target_hides_cost if what == "cost" else assistant.target_hides_usage
        which = f"{target.adapter} target" if target and hides else None
        last = assistant.spent[-1] if assistant.spent else None
        if what == "cost" and not which and last and last[1] and not last[2]:
            which = "last run"
        if which:
            yield f"the {which} of {assistant.name} reports no {what}, so {key.name} cannot hold it"


def about_disabling(state: State, assistant: Assistant) -> Iterator[str]:
    """Yield a warning if the assistant has tasks that disabling it does not stop."""
    running = [
        task.spec.name or task.id
        for task in state.tasks_of(assistant.id)
        if not (task.spec.is_unrequested or task.spec.proposed or state.is_paused(task))
    ]
    if running:
        named = ", ".join(running[:_TASKS_NAMED]) + (", ..." if running[_TASKS_NAMED:] else "")
        pause = command_line("pause", "--assistant", assistant.name)
        yield f"{counted(len(running), 'task')} will still run ({named}). To stop that: {pause}"


def about_pane(state: State, assistant: Assistant) -> Iterator[str]:
    """Yield a warning if an assistant that is about to lose its target leaves a pane open."""
    if (target := assistant.target) and target.pane_id:
        yield (
            f"the pane {target.pane_id} of {assistant.name} is left open, with its agent;"
            f" close it in {target.adapter}"
        )


def about_cancelling(state: State, task: Task) -> Iterator[str]:
    """Yield a warning if tasks run after one that was just cancelled."""
    if names := [each.spec.name or each.id for each in state.followers_of(task.id)]:
        again = f", until a task is named {task.spec.name} again" if task.spec.name else ""
        yield f"what runs after it will have no more runs{again}: {', '.join(names)}"


def advice(state: State, wait: WaitReason, assistant: Assistant, task: Task | None) -> str:
    from pactive_core.model.explain.why import in_words  # Most changes need no advice.

    detail, action = in_words(state, wait, assistant, task)
    return f"{detail}. Next: {action}" if action else detail


def _rate_over_limits(given: GuardInput, task: Task) -> Iterator[str]:
    rule = task.spec.rule
    if rule.per_hour <= 1 or task.spec.is_irregular or task.spec.script:  # They may not count.
        return
    most = min(rule.per_hour, task.spec.times or rule.per_hour)
    limits = (config.GLOBAL_LIMIT, "global-limit"), (config.HOURLY_LIMIT, "hourly-limit")
    shares = [(share, key.name, reason) for key, reason in limits if (share := given.share_of(key))]
    if shares and most > min(shares)[0]:
        share, name, reason = min(shares)
        yield (
            f"it is due {rule.per_hour:.0f} times an hour, and {name} allows it {share}"
            f" ({reason}); it will run about every {spoken(3600 / share)}, and the rest be merged"
        )


def _recurs_within(task: Task, seconds: int) -> bool:
    """Return whether two of the task's coming occurrences are less than that far apart."""
    rule, due = task.spec.rule, task.next_due_at
    if isinstance(rule, Interval):
        return rule.seconds < seconds
    for _ in range(_OCCURRENCES_COMPARED if seconds > 60 else 0):  # The clock's finest step.
        previous, due = due, due and task.spec.after(due)
        if previous and due and (due - previous).total_seconds() < seconds:
            return True
    return False
