"""Examines the state for `status`: does the machinery work, and will the user's tasks run?"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from datetime import datetime

from pactive_core.features.inbox.events import sources_of
from pactive_core.features.inbox.rules.intake import CHATTER_SHARE, backlog_without_notes
from pactive_core.features.notices.events import (
    audiences,
    is_notified,
    notices_of,
    owner_of,
    setting_key,
)
from pactive_core.features.notices.rules.conditions import expectation_of
from pactive_core.features.notices.rules.notices import label, task_label
from pactive_core.features.ownership import set_up
from pactive_core.model.clock import LastTicks
from pactive_core.model.events.assistants import Assistant, Script
from pactive_core.model.events.root import RESTORED_IN_WORDS
from pactive_core.model.events.runs import Run
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.events.tasks import Task
from pactive_core.model.explain import warnings
from pactive_core.model.explain.open_runs import AWAITING_TICK, reason_now
from pactive_core.model.explain.views import Finding, Level
from pactive_core.model.explain.why import in_words
from pactive_core.model.literals import FindingReason
from pactive_core.model.machines import runs_here
from pactive_core.model.records import View
from pactive_core.model.runs.destination import (
    NO_TARGET,
    Destination,
    WaitReason,
    busy_slots,
    destination_for,
    destination_of,
    route_of,
)
from pactive_core.model.runs.guards import GuardInput, Traits, lasting_wait_reason
from pactive_core.model.runs.takers import is_taken
from pactive_core.model.state import State
from pactive_core.model.tasks.following import is_stranded
from pactive_core.model.text.limits import command_line, counted
from pactive_core.model.time.durations import DAY

_USUAL_RETRIES = 2
"""A chat service may well ask a channel to slow down this often."""


class MachineView(View, frozen=True):
    """A machine that shares the ledger."""

    id: str
    current: bool
    """Whether it is this machine."""
    away: bool
    """Whether it is another machine, and has made no round for some minutes."""
    last_round_at: datetime | None
    daemon_running: bool
    owns: tuple[str, ...]
    """What only it runs, in words."""


class Health(View, frozen=True):
    """The result of `status` or `doctor`: two verdicts, and the findings behind them."""

    infrastructure_healthy: bool
    user_ready: bool
    reasons: tuple[str, ...]
    next_action: str | None
    last_tick_at: datetime | None
    state_dir: str
    findings: tuple[Finding, ...]
    services: tuple[str, ...] = ()
    daemon_running: bool = False
    machines: tuple[MachineView, ...] = ()


def examine(state: State, now: datetime, ticks: LastTicks, install: str) -> Iterator[Finding]:
    """Yield what the state alone shows, and suggest the `install` command if nothing ticks."""
    if state.move:
        yield Finding("warn", "moved", f"{state.move.in_words}. {state.move.next_step}")
        if state.paused:
            yield Finding("warn", "paused", "everything is paused")
        return
    owners = {(task.assistant_id, task.spec.origin) for task in state.tasks.values()}
    owners |= {(r.assistant_id, state.definition_of(r).origin) for r in state.runs.values()}
    owners |= {(s.assistant_id, None) for s in state.source_policies.values() if s.assistant_id}
    routes = ((o[0], destination_for(state, *o)) for o in owners if o[0] in state.assistants)
    destinations = [to for whose, to in routes if not _has_worker(state, whose, to)]
    if state.restored_at:
        yield Finding("warn", "restored", RESTORED_IN_WORDS, command_line("resume", "--all"))
    if not owners:
        example = command_line("schedule", "Check the build", "--when", "10m")
        yield Finding("warn", "no-tasks", "nothing is scheduled", example)
    to_serve = _served_here(state, destinations) if owners or state.sessions else [NO_TARGET]
    silences = (warnings.tick_silence(destination, now, ticks) for destination in to_serve)
    if silence := next(filter(None, silences), None):
        reason: FindingReason = "tick-stopped" if ticks.tick else "never-ticked"
        yield Finding("fail" if owners else "warn", reason, silence, install)
    elif ticks.either and state.clock and ticks.either > state.clock:
        yield from _overdue(state, now)  # Until a round has run since, work may only just be free.
    yield from _waiting(state, now)
    yield from _stranded_followers(state)
    yield from _expectations(state, now)
    yield from _notices(state, now)
    yield from _sources(state)
    for assistant in state.assistants.values():
        for warning in warnings.about_budget(state, assistant):
            yield Finding("warn", "budget-not-enforced", warning)
    yield from _failures(state, now)


def _has_worker(state: State, assistant_id: str, destination: Destination) -> bool:
    """Whether the work goes to the outbox, and a worker takes it, which needs no tick."""
    return isinstance(destination, WaitReason) and is_taken(state, assistant_id)


def _served_here(state: State, destinations: list[Destination]) -> list[Destination]:
    """Return those that need this machine's rounds. One that only schedules needs no tick."""
    if not state.machines.here:
        return destinations
    is_ours = state.machines.is_ours
    own = (each for _, each in set_up(state) if isinstance(each, StoredCommand) and is_ours(each))
    scripts = [Script("command", command) for command in own]
    return [
        each for each in destinations if isinstance(each, WaitReason) or is_ours(each)
    ] + scripts


def _failures(state: State, now: datetime) -> Iterator[Finding]:
    """Name each failing task until it succeeds. What has no live task is named for a day."""

    def failing(which: str, ref: str) -> Finding:
        detail = f"the last run of {which} failed, or its end is not known"
        return Finding("warn", "failing", detail, command_line("why", ref))

    named = set()
    for task in state.tasks.values():
        if task.is_failing:
            named.add(task.assistant_id)
            yield failing(label(state, task.assistant_id, task), task.id)
    for task_id, ended in state.ended_failing.items():
        if ended.assistant_id in state.assistants and now - ended.at < DAY:
            named.add(ended.assistant_id)
            yield failing(task_label(state, ended.assistant_id, task_id, ended.name), ended.run_id)
    for assistant in state.assistants.values():
        if assistant.id not in named and assistant.failed_at and now - assistant.failed_at < DAY:
            yield failing(assistant.name, assistant.name)


def _stranded_followers(state: State) -> Iterator[Finding]:
    for task in state.tasks.values():
        if not task.spec.has_times and is_stranded(state, task):
            detail = f"{label(state, task.assistant_id, task)} runs after a task that has ended"
            yield Finding("warn", "after-ended", detail, command_line("why", task.id))


def _expectations(state: State, now: datetime) -> Iterator[Finding]:
    for task in state.tasks.values():
        if (expected := expectation_of(state, task, now)) and expected.overdue_at <= now:
            name = label(state, task.assistant_id, task)
            detail = f"{name} has had no success in the time expected"
            yield Finding("warn", "no-success", detail, command_line("why", task.id))


def _notices(state: State, now: datetime) -> Iterator[Finding]:
    def failing(assistant_id: str, detail: str) -> Finding:
        owner = setting_key(state, assistant_id)
        whose = ("--assistant", state.name_of(owner)) if owner else ()
        action = (
            ("notify", "test", *whose) if is_notified(state, assistant_id) else ("source", "ls")
        )
        return Finding("fail", "notify-failing", detail, command_line(*action))

    pending = notices_of(state).pending.values()
    stuck = (notice.raised.assistant_id for notice in pending if notice.failures)
    for owner, number in Counter(owner_of(state, each) for each in stuck).items():
        detail = f"the notify command fails, so {counted(number, 'notice')} did not go out"
        yield failing(owner, detail)
    for assistant_id, last in notices_of(state).given_up.items():
        fate = "may not have arrived, or not everywhere" if last.maybe_sent else "was given up"
        notice = f"notice {last.notice_id} of {state.name_of(assistant_id)}"
        if audiences(state, assistant_id) or now - last.at < DAY:  # Or nothing could clear it.
            yield failing(assistant_id, f"{notice} {fate}, and none has gone through since")


def _sources(state: State) -> Iterator[Finding]:
    listing = command_line("source", "ls")
    for source in sources_of(state).values():
        name, assistant = source.name, state.assistants.get(source.spec.assistant_id or "")
        if assistant is None or source.spec.paused:
            closed = "paused" if assistant else "unbound"
            detail = f"the source {name} is {closed}, and refuses events"
            yield Finding("note", "source-closed", detail, listing)
        elif not assistant.enabled:
            detail = f"{assistant.name} is disabled, so what comes from {name} waits"
            enable = command_line("assistant", "enable", assistant.name, "--confirm")
            yield Finding("warn", "assistant-disabled", detail, enable)
        if backlog_without_notes(state, source).events >= source.spec.max_waiting * CHATTER_SHARE:
            detail = f"the source {name} is full or nearly so, and then refuses events"
            yield Finding("warn", "source-full", detail, listing)
        if displaced := source.counts.get("displaced"):
            detail = f"{counted(displaced, 'old note')} of {name} had to make way for newer events"
            yield Finding("note", "notes-displaced", detail, command_line("source", "show", name))
        if source.decider_fault is not None:
            detail = f"the decider of {name} fails, so only mentions wake"
            yield Finding("warn", "decider-down", detail, listing)
        failures = max((reply.failures for reply in source.replies.values()), default=0)
        if failures > (_USUAL_RETRIES if source.spec.channel else 0):
            poster = "channel" if source.spec.channel else "reply command"
            yield Finding("fail", "reply-failing", f"the {poster} of {name} fails to post", listing)
        elif source.spec.posts_replies and source.reply_fault is not None and not failures:
            detail = f"the last reply of {name} was given up, or may not have been posted"
            yield Finding("fail", "reply-failing", detail, command_line("source", "show", name))


def _overdue(state: State, now: datetime) -> Iterator[Finding]:
    """Yield a finding for each assistant whose due work the ticks pass by."""
    then, busy = now - warnings.TICK_OVERDUE, busy_slots(state)
    late = {
        task.assistant_id
        for task in state.tasks.values()
        if task.next_due_at and task.next_due_at < then and state.can_fire(task)
    } | {
        run.assistant_id
        for run in state.runs.values()
        if run.due_at < then and reason_now(state, run, then, busy) is AWAITING_TICK
        if runs_here(state, run)
    }
    for assistant in state.assistants.values():
        if assistant.id in late and not (assistant.claims and assistant.claims[-1] > then):
            detail = f"{assistant.name} has overdue work that the ticks pass by (tick --assistant?)"
            yield Finding("fail", "overdue", detail, command_line("tick"))


def _waiting(state: State, now: datetime) -> Iterator[Finding]:
    """Yield one finding for each assistant and wait reason that time alone will not lift."""
    first: dict[tuple[str, str], tuple[WaitReason, Assistant, Task | None]] = {}
    key: tuple[str, str]
    numbers: Counter[tuple[str, str]] = Counter()
    has_a_run: set[tuple[str, str]] = set()
    for wait, assistant_id, task, number in _wait_reasons(state, now):
        key = assistant_id, "task-paused" if task and task.paused else wait.reason
        has_a_run.update([key] if task is None else ())
        first.setdefault(key, (wait, state.assistants[assistant_id], task))
        numbers[key] += number
    if state.paused:
        yield Finding("warn", "paused", "everything is paused", command_line("resume", "--all"))
    for key, (wait, assistant, task) in first.items():
        detail, action = in_words(state, wait, assistant, task)
        named = (
            f" ({task.spec.name}{', ...' * (numbers[key] > 1)})" if task and task.spec.name else ""
        )
        if key[1] == "task-paused":
            detail = f"{assistant.name} has {counted(numbers[key], 'paused task')}{named}"
            yield Finding("note", "task-paused", detail, action)
        elif not (wait.reason == "paused" and state.paused):
            level: Level = "fail" if wait.reason == "unreachable" else "warn"
            whose = "" if assistant.name in detail.split() else f" of {assistant.name}"
            held = counted(numbers[key], "run" if key in has_a_run else "task")
            detail += f"; this holds {held}{whose}{named}"
            yield Finding(level, wait.reason, detail, action)


def _wait_reasons(
    state: State, now: datetime
) -> Iterator[tuple[WaitReason, str, Task | None, int]]:
    """Yield each lasting wait reason, with its assistant, a task, and how many it holds."""
    for work, number in _one_of_each_kind(state):
        if work.assistant_id not in state.assistants:
            continue
        task: Task | None
        if isinstance(work, Task):
            task, given = work, GuardInput.for_task(state, work, now)
        else:
            task, given = state.task_of(work), GuardInput.for_run(state, work, now)
        is_proposed = task and task.spec.proposed
        if wait := WaitReason("proposed") if is_proposed else lasting_wait_reason(given):
            yield wait, work.assistant_id, task, number
        destination = destination_of(state, work)
        is_served = (task and task.paused) or _has_worker(state, work.assistant_id, destination)
        if isinstance(destination, WaitReason) and not is_served:
            yield destination, work.assistant_id, task, number
    busy = busy_slots(state)
    lasting = {"unreachable", "settings", "no-worktree", "tools"}
    for run in (run for run in state.runs.values() if lasting.intersection(run.wait_reasons)):
        if (wait := reason_now(state, run, now, busy)).reason in lasting:
            plain = WaitReason(wait.reason, source=wait.source)
            yield plain, run.assistant_id, state.task_of(run), 1


def _one_of_each_kind(state: State) -> Iterator[tuple[Task | Run, int]]:
    """Group the work that the guards treat alike. Yield each group's first, and its size."""
    groups: defaultdict[Hashable, list[Task | Run]] = defaultdict(list)
    for task in state.tasks.values():
        groups[Traits.of(task), route_of(state, task), task.paused, task.spec.proposed].append(task)
    for run in state.runs.values():
        if run.trigger.prompt or run.trigger.heard:
            groups[Traits.of(state.task_of(run), run.trigger), route_of(state, run)].append(run)
    return ((group[0], len(group)) for group in groups.values())
