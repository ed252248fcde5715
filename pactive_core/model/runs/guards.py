"""The guards: the pauses and limits that may hold a run back, as one ordered table.

A guard returns the instant until which it holds the run. None, or a past instant, lets it pass.
"""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, time, timedelta
from functools import partial
from typing import Literal, get_args

from msgspec import Struct

from pactive_core.model import config
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.runs import LimitReason, Run, Triggered
from pactive_core.model.events.tasks import Task
from pactive_core.model.literals import GuardReason
from pactive_core.model.runs import logins
from pactive_core.model.runs.destination import WaitReason, destination_for, destination_of
from pactive_core.model.runs.pacing import Window, share_of
from pactive_core.model.state import State
from pactive_core.model.time.durations import DAY, HOUR, back_off
from pactive_core.model.time.zones import next_time_of_day, wall_at, zone_named

FOREVER = datetime.max.replace(tzinfo=UTC)
"""What a guard returns if it holds the run until a person changes something."""

GLOBAL_LIMIT: GuardReason = "global-limit"
PACING: GuardReason = "pacing"
LIMITS: tuple[LimitReason, ...] = get_args(LimitReason)
LOGIN_REASONS = (*LIMITS, "reserve")

Share = Literal["whole", "events", "frequent", "owner"]
"""How much of an hourly limit a run may use. The limit treats all runs of one share alike.

Outside events, and tasks that recur more than hourly, could use all of it, so they get a part.
The owner's messages have a limit of their own.
"""
SHARES: tuple[Share, ...] = get_args(Share)


class Traits(Struct, frozen=True, gc=False, cache_hash=True):
    """All that the guards know of a run, so runs with equal traits get the same answer.

    The queue groups its runs by their traits, and asks the guards once for each group.
    """

    share: Share = "whole"
    urgent: bool = False
    unrequested: bool = False
    """Whether no person asked for it, but idleness, an event or an agent in an earlier run."""
    paused: bool = False
    """Its task is paused, or only proposed."""
    failed_at: datetime | None = None
    failures: int = 0
    """How many of its task's runs in a row have failed, the last at `failed_at`."""
    script: bool = False
    """Whether it runs a script. Only a pause holds a script, or the back-off before a retry."""

    @classmethod
    def of(cls, task: Task | None, trigger: Triggered | None = None) -> "Traits":
        """Return the traits of a run, or with no `trigger` those of a task's next run."""
        urgent = bool(trigger and trigger.urgent)
        if task:
            spec = task.spec
            share: Share = "frequent" if spec.is_paced else "whole"
            urgent, paused = urgent or spec.urgent, task.paused or spec.proposed
            if spec.script:
                failed_at = task.failed_at if trigger and trigger.attempt else None
                return cls(paused=paused, failed_at=failed_at, failures=task.failures, script=True)
            return cls(share, urgent, spec.is_unrequested, paused, task.failed_at, task.failures)
        assert trigger
        is_in_chain = bool(trigger.chain_id) and not trigger.person_asked
        unrequested = trigger.source in ("idle", "inbox") or is_in_chain
        share = (
            "owner" if trigger.is_from_owner else "events" if trigger.is_from_outside else "whole"
        )
        return cls(share, urgent, unrequested, script=bool(trigger.script))


class GuardInput(Struct, frozen=True):
    """The question that a guard answers: may this assistant be sent such a run now?"""

    state: State
    assistant: Assistant
    now: datetime
    traits: Traits = Traits()
    by_hand: bool = False
    """A person is waiting for the run, in `pactive run`."""
    task_id: str | None = None
    """The run's task. Only `pacing` may read this, since it is not one of the `traits`."""
    work: Run | Task | None = None
    """The run or task. Guards may read only its destination, which a group's runs share."""

    @classmethod
    def for_task(
        cls, state: State, task: Task, now: datetime, by_hand: bool = False
    ) -> "GuardInput":
        assistant = state.assistants[task.assistant_id]
        return cls(state, assistant, now, Traits.of(task), by_hand, task.id, task)

    @classmethod
    def for_run(cls, state: State, run: Run, now: datetime, by_hand: bool = False) -> "GuardInput":
        assistant, task = state.assistants[run.assistant_id], state.task_of(run)
        return cls(state, assistant, now, Traits.of(task, run.trigger), by_hand, run.task_id, run)

    @property
    def is_paced(self) -> bool:
        """Whether the run is of a kind that could use up an hourly limit, and so gets a share."""
        return self.traits.share in ("events", "frequent") and not self.by_hand

    def login_id(self) -> str:
        state, work, assistant = self.state, self.work, self.assistant
        to = destination_of(state, work) if work else destination_for(state, assistant.id)
        return logins.login_at(assistant, to)

    def share_of(self, key: config.Key[int | None]) -> int | None:
        """Return how much of that hourly limit is open to runs of this kind."""
        limit = key.of(self.state, self.assistant)
        return share_of(limit) if limit and self.is_paced else limit

    def quiet_window(self) -> tuple[time, time] | None:
        """Return the start and end of the quiet hours, if any apply to the run."""
        window = config.QUIET_HOURS.of(self.state, self.assistant)
        traits = self.traits
        if window is None or traits.urgent or traits.script or traits.share == "owner":
            return None
        return time.fromisoformat(window[:5]), time.fromisoformat(window[6:])


def paused(given: GuardInput) -> datetime | None:
    return FOREVER if given.state.paused or given.assistant.paused or given.traits.paused else None


def assistant_disabled(given: GuardInput) -> datetime | None:
    return FOREVER if given.traits.unrequested and not given.assistant.enabled else None


def global_limit(given: GuardInput) -> datetime | None:
    return _limit_opens(given, config.GLOBAL_LIMIT, given.state)


def login_limit(reason: LimitReason, given: GuardInput) -> datetime | None:
    state = given.state
    return logins.held_until(state, given.login_id(), reason, given.now) if state.holds else None


def reserve(given: GuardInput) -> datetime | None:
    percent = given.state.fills and config.RESERVE.of(given.state, given.assistant)
    return logins.reserved_until(given.state, given.login_id(), percent) if percent else None


def quiet_hours(given: GuardInput) -> datetime | None:
    if not (window := given.quiet_window()):
        return None
    start, end = window
    zone = zone_named(config.TIMEZONE.of(given.state, given.assistant))
    clock = wall_at(given.now, zone).time()
    inside = start <= clock < end if start < end else not end <= clock < start
    return next_time_of_day(end, given.now, zone) if inside else None


def cooldown(given: GuardInput) -> datetime | None:
    seconds = config.COOLDOWN.of(given.state, given.assistant)
    ends = []
    if seconds and given.assistant.failed_at and not given.traits.script:
        ends.append(given.assistant.failed_at + timedelta(seconds=seconds))
    if seconds and given.traits.failed_at:
        ends.append(given.traits.failed_at + back_off(seconds, given.traits.failures))
    return max(ends) if ends else None


def min_interval(given: GuardInput) -> datetime | None:
    seconds, claims = config.MIN_INTERVAL.of(given.state, given.assistant), given.assistant.claims
    return claims[-1] + timedelta(seconds=seconds) if seconds and claims else None


def hourly_limit(given: GuardInput) -> datetime | None:
    return _limit_opens(given, config.HOURLY_LIMIT, given.assistant)


def owner_limit(given: GuardInput) -> datetime | None:
    limit = config.OWNER_LIMIT.of(given.state, given.assistant)
    return _frees(limit, given.assistant.owner_claims) if given.traits.share == "owner" else None


def token_limit(given: GuardInput) -> datetime | None:
    return _budget_frees(given.assistant, 1, config.TOKEN_LIMIT.of(given.state, given.assistant))


def cost_limit(given: GuardInput) -> datetime | None:
    return _budget_frees(given.assistant, 2, config.COST_LIMIT.of(given.state, given.assistant))


def pacing(given: GuardInput) -> datetime | None:
    """Spread paced runs evenly. This guard tells tasks with equal traits apart, so it is last."""
    if not given.is_paced:
        return None
    state, assistant = given.state, given.assistant
    task = state.tasks.get(given.task_id or "")
    turns = (
        Window(limit, scope.claims, scope.paced).next_turn(state, assistant.id, task)
        for key, scope in ((config.GLOBAL_LIMIT, state), (config.HOURLY_LIMIT, assistant))
        if (limit := key.of(state, assistant))
    )
    return max(turns, default=None)


class Guard(Struct, frozen=True):
    reason: GuardReason
    holds_until: Callable[[GuardInput], datetime | None]
    holds_run_by_hand: bool
    key: config.Key[object] | None
    is_budget: bool = False
    """Whether `status` reports it even when time will lift it."""
    holds_owner: bool = True


GUARDS = (
    Guard("paused", paused, True, None),
    Guard("assistant-disabled", assistant_disabled, False, None),
    Guard(GLOBAL_LIMIT, global_limit, True, config.GLOBAL_LIMIT),
    *(Guard(r, partial(login_limit, r), True, None, is_budget=True) for r in LIMITS),
    Guard("reserve", reserve, False, config.RESERVE, is_budget=True),
    Guard("quiet-hours", quiet_hours, False, config.QUIET_HOURS),
    Guard("cooldown", cooldown, False, config.COOLDOWN, holds_owner=False),
    Guard("min-interval", min_interval, False, config.MIN_INTERVAL, holds_owner=False),
    Guard("hourly-limit", hourly_limit, True, config.HOURLY_LIMIT),
    Guard("owner-limit", owner_limit, True, config.OWNER_LIMIT),
    Guard("token-limit", token_limit, True, config.TOKEN_LIMIT, is_budget=True),
    Guard("cost-limit", cost_limit, True, config.COST_LIMIT, is_budget=True),
    Guard(PACING, pacing, False, None),
)


def first_wait_reason(given: GuardInput, guards: Iterable[Guard] = GUARDS) -> WaitReason | None:
    """Return the reason of the first guard that holds the run back."""
    if given.traits.script:
        guards = (guard for guard in guards if guard.holds_until in (paused, cooldown))
    elif given.traits.share == "owner":
        guards = (guard for guard in guards if guard.holds_owner)
    for guard in guards:
        until = guard.holds_until(given) if guard.holds_run_by_hand or not given.by_hand else None
        if until and until > given.now:
            return WaitReason(guard.reason, None if until is FOREVER else until)
    return None


def lasting_wait_reason(given: GuardInput) -> WaitReason | None:
    """Return the first reason worth a person's attention: a spent budget, or one with no end."""
    waits = ((first_wait_reason(given, [guard]), guard.is_budget) for guard in GUARDS)
    return next((w for w, is_budget in waits if w and (is_budget or not w.retry_at)), None)


def _budget_frees(
    assistant: Assistant, column: Literal[1, 2], left: float | None
) -> datetime | None:
    if left is None:
        return None
    if left == 0:
        return FOREVER
    for entry in reversed(assistant.spent):
        left -= entry[column]
        if left < 1e-9:  # Ten costs of 0.1 spend a budget of 1.
            return entry[0] + DAY
    return None


def _limit_opens(
    given: GuardInput, key: config.Key[int | None], scope: State | Assistant
) -> datetime | None:
    limit, claims = key.of(given.state, given.assistant), scope.claims
    if limit and given.is_paced:
        for_event = given.traits.share == "events"
        return Window(limit, claims, scope.paced).share_opens(given.state, for_event)
    return _frees(limit, [] if given.traits.share == "owner" else claims)


def _frees(limit: int | None, claims: list[datetime]) -> datetime | None:
    if not limit:
        return None if limit is None else FOREVER
    return claims[-limit] + HOUR if len(claims) >= limit else None
