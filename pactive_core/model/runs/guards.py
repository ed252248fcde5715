"""What may hold a run back. Ticks, `why` and warnings all ask this one table, in its order."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, time, timedelta
from typing import Literal, NamedTuple

from msgspec import Struct

from pactive_core.model import config
from pactive_core.model.events.assistants import Assistant
from pactive_core.model.events.runs import Run
from pactive_core.model.events.tasks import Task
from pactive_core.model.runs.pacing import Window, share_of
from pactive_core.model.state import State
from pactive_core.model.time.durations import DAY, HOUR
from pactive_core.model.time.zones import next_time_of_day, wall_at, zone_named

FOREVER = datetime.max.replace(tzinfo=UTC)
"""Held until a person changes something."""

PACING = "pacing"
"""The one guard that tells apart tasks which are otherwise alike, and so comes last."""

_LONGEST_BACK_OFF = 6 * 3600


class WaitReason(Struct, frozen=True):
    """Why a run waits, and until when, if time alone will free it."""

    reason: str
    retry_at: datetime | None = None
    detail: str | None = None
    source: str | None = None
    """The name of the source whose setting holds it."""


class GuardInput(Struct):
    """May this assistant be handed a prompt now?"""

    state: State
    assistant: Assistant
    task: Task | None
    now: datetime
    descends: bool = False
    """An agent asked for it, in a turn that pactive started."""
    by_hand: bool = False
    """A person is waiting for it, in `pactive run`."""
    urgent: bool = False
    floods: bool = False
    """It is one of any number that strangers' events may bring."""

    @classmethod
    def for_task(cls, state: State, task: Task, now: datetime) -> "GuardInput":
        return cls(state, state.assistants[task.assistant_id], task, now, bool(task.spec.chain_id))

    @classmethod
    def for_run(cls, state: State, run: Run, now: datetime, by_hand: bool = False) -> "GuardInput":
        assistant, task, trigger = (
            state.assistants[run.assistant_id],
            state.task_of(run),
            run.trigger,
        )
        chain_id = task.spec.chain_id if task else trigger.chain_id
        descends = trigger.source in ("idle", "inbox") or bool(chain_id)
        return cls(state, assistant, task, now, descends, by_hand, trigger.urgent, trigger.floods)

    @property
    def is_paced(self) -> bool:
        """Whether it could use up an hourly limit, and so gets only a share of each."""
        return (self.task.spec.is_paced if self.task else self.floods) and not self.by_hand

    def share_of(self, key: config.Key[int | None]) -> int | None:
        limit = key.of(self.state, self.assistant)
        return share_of(limit) if limit and self.is_paced else limit

    def quiet_window(self) -> tuple[time, time] | None:
        window = config.QUIET_HOURS.of(self.state, self.assistant)
        if window is None or self.urgent or (self.task and self.task.spec.urgent):
            return None
        return time.fromisoformat(window[:5]), time.fromisoformat(window[6:])


def back_off(seconds: int, failures: int) -> timedelta:
    """Doubles with each failure in a row, up to six hours."""
    doubled = min(seconds << min(failures - 1, 32), _LONGEST_BACK_OFF)
    return timedelta(seconds=max(seconds, doubled))


# Each guard returns the instant until which it holds. None, or an instant gone by, lets pass.


def paused(ask: GuardInput) -> datetime | None:
    task = ask.task
    if ask.state.paused or ask.assistant.paused or (task and (task.paused or task.spec.proposed)):
        return FOREVER
    return None


def assistant_disabled(ask: GuardInput) -> datetime | None:
    return FOREVER if ask.descends and not ask.assistant.enabled else None


def global_limit(ask: GuardInput) -> datetime | None:
    return _limit_opens(ask, config.GLOBAL_LIMIT, ask.state)


def quiet_hours(ask: GuardInput) -> datetime | None:
    if not (window := ask.quiet_window()):
        return None
    start, end = window
    zone = zone_named(config.TIMEZONE.of(ask.state))
    clock = wall_at(ask.now, zone).time()
    inside = start <= clock < end if start < end else not end <= clock < start
    return next_time_of_day(end, ask.now, zone) if inside else None


def cooldown(ask: GuardInput) -> datetime | None:
    seconds = config.COOLDOWN.of(ask.state, ask.assistant)
    ends = []
    if seconds and ask.assistant.failed_at:
        ends.append(ask.assistant.failed_at + timedelta(seconds=seconds))
    if seconds and ask.task and ask.task.failed_at:
        ends.append(ask.task.failed_at + back_off(seconds, ask.task.failures))
    return max(ends, default=None)


def min_interval(ask: GuardInput) -> datetime | None:
    seconds, claims = config.MIN_INTERVAL.of(ask.state, ask.assistant), ask.assistant.claims
    return claims[-1] + timedelta(seconds=seconds) if seconds and claims else None


def hourly_limit(ask: GuardInput) -> datetime | None:
    return _limit_opens(ask, config.HOURLY_LIMIT, ask.assistant)


def token_limit(ask: GuardInput) -> datetime | None:
    return _budget_frees(ask.assistant, 1, config.TOKEN_LIMIT.of(ask.state, ask.assistant))


def cost_limit(ask: GuardInput) -> datetime | None:
    return _budget_frees(ask.assistant, 2, config.COST_LIMIT.of(ask.state, ask.assistant))


def pacing(ask: GuardInput) -> datetime | None:
    if not ask.is_paced:
        return None
    state, stream = ask.state, ask.task.id if ask.task else ask.assistant.id
    scopes = (config.GLOBAL_LIMIT, state), (config.HOURLY_LIMIT, ask.assistant)
    turns = (
        Window(limit, scope.claims, scope.paced).next_turn(state, stream, ask.task)
        for key, scope in scopes
        if (limit := key.of(state, ask.assistant))
    )
    return max(turns, default=None)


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
    ask: GuardInput, key: config.Key[int | None], scope: State | Assistant
) -> datetime | None:
    limit, claims = key.of(ask.state, ask.assistant), scope.claims
    if not limit:
        return None if limit is None else FOREVER
    if ask.is_paced:
        return Window(limit, claims, scope.paced).share_opens(ask.state, ask.task)
    return claims[-limit] + HOUR if len(claims) >= limit else None


class Guard(NamedTuple):
    reason: str
    holds_until: Callable[[GuardInput], datetime | None]
    holds_run_by_hand: bool
    key: config.Key[object] | None


GUARDS = (
    Guard("paused", paused, True, None),
    Guard("assistant-disabled", assistant_disabled, False, None),
    Guard("global-limit", global_limit, True, config.GLOBAL_LIMIT),
    Guard("quiet-hours", quiet_hours, False, config.QUIET_HOURS),
    Guard("cooldown", cooldown, False, config.COOLDOWN),
    Guard("min-interval", min_interval, False, config.MIN_INTERVAL),
    Guard("hourly-limit", hourly_limit, True, config.HOURLY_LIMIT),
    Guard("token-limit", token_limit, True, config.TOKEN_LIMIT),
    Guard("cost-limit", cost_limit, True, config.COST_LIMIT),
    Guard(PACING, pacing, False, None),
)


def _holds(ask: GuardInput) -> Iterator[WaitReason]:
    for reason, holds_until, holds_run_by_hand, _ in GUARDS:
        until = holds_until(ask) if holds_run_by_hand or not ask.by_hand else None
        if until and until > ask.now:
            yield WaitReason(reason, None if until is FOREVER else until)


def first_wait_reason(ask: GuardInput) -> WaitReason | None:
    """The hold of the first guard that holds the run back."""
    return next(_holds(ask), None)


def lasting_wait_reason(ask: GuardInput) -> WaitReason | None:
    """The first hold that is worth a person's attention: a spent budget, or one with no end."""
    for hold in _holds(ask):
        if hold.retry_at is None or hold.reason in ("token-limit", "cost-limit"):
            return hold
    return None
