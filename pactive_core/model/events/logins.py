"""Logins: the accounts with which hosts reach a model's service, and the limits that they meet.

A login's id is its host's name, a colon and a digest.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from msgspec import Struct

from pactive_core.model.events.base import Event
from pactive_core.model.events.runs import Begun, LimitReason, RunEvent, spend
from pactive_core.model.events.usage import Usage
from pactive_core.model.records import Instant
from pactive_core.model.time.durations import DAY

if TYPE_CHECKING:
    from pactive_core.model.state import State

_ENDED_HOLDS_KEPT = 7 * DAY


class Hold(Struct):
    """A limit that a login has met. It stays until a turn on that login has gone through."""

    first: "LoginHeld"
    """The report with which it began."""
    since: datetime
    renewed_at: datetime
    seconds: float = 0
    reports: int = 0

    @property
    def until(self) -> datetime:
        """When a run may try the login again."""
        return self.renewed_at + timedelta(seconds=self.seconds)


class Fill(Struct):
    """How full a window of a subscription was when that was last recorded."""

    percent: float
    at: datetime
    seconds: float

    @property
    def resets_at(self) -> datetime:
        return self.at + timedelta(seconds=self.seconds)


class LoginSeen(Event, frozen=True, kw_only=True):
    """The login of a session, or else of an assistant's target, was found out or has changed."""

    login_id: str
    assistant_id: str
    session_id: str | None = None

    def apply(self, state: "State") -> None:
        user = state.sessions[self.session_id] if self.session_id else None
        (user or state.assistants[self.assistant_id]).login_id = self.login_id


class LoginHeld(Event, frozen=True, kw_only=True):
    """A turn met a limit, so no run on its login is sent before `retry_at`."""

    login_id: str
    assistant_id: str
    reason: LimitReason
    retry_at: Instant
    extends: bool = False
    """Whether it is the same limit that the login last met."""

    def apply(self, state: "State") -> None:
        holds = {k: h for k, h in state.holds.items() if self.at - h.until < _ENDED_HOLDS_KEPT}
        hold = (self.extends and holds.get(self.login_id)) or Hold(self, self.at, self.at)
        hold.renewed_at, hold.seconds = self.at, (self.retry_at - self.at).total_seconds()
        hold.reports += 1
        state.holds = holds | {self.login_id: hold}


class LoginFreed(Event, frozen=True, kw_only=True):
    """A turn on a held login went through."""

    login_id: str

    def apply(self, state: "State") -> None:
        state.holds.pop(self.login_id, None)


class WindowFilled(Event, frozen=True, kw_only=True):
    """A host told how full a window of its login's subscription is."""

    login_id: str
    name: str
    percent: float
    resets_at: Instant

    def apply(self, state: "State") -> None:
        fills = state.fills.setdefault(self.login_id, {})
        fills[self.name] = Fill(self.percent, self.at, (self.resets_at - self.at).total_seconds())
        for login_id, own in list(state.fills.items()):
            if all(self.at - each.resets_at > _ENDED_HOLDS_KEPT for each in own.values()):
                del state.fills[login_id]


class Deferred(RunEvent, frozen=True, kw_only=True):
    """The model's service ended the turn, and the run waits again. Its claim still counts."""

    phases = ("claimed", "delivered")
    reason: LimitReason
    retry_at: Instant
    has_worked: bool
    """If so, the run's next claim tells the same conversation to continue."""
    detail: str | None = None
    usage: Usage | None = None

    def apply(self, state: "State") -> None:
        run = state.runs[self.run_id]
        if self.has_worked and run.claim:
            adapter = run.target.adapter if run.target else None
            run.begun = Begun(self.reason, run.claim.session_id, adapter, run.claim.settings)
            run.notes = ()
        else:
            run.conversation = run.conversation_at_claim
        run.wait_again(state)
        run.wait_reasons, run.releases, run.released_at = (), 0, None
        run.add_wait_reason(self.reason)
        if self.usage:
            run.used = (run.used or Usage()) + self.usage
        spend(state, self, self.usage)


def move_login_readings(state: "State", move: Callable[[datetime], datetime]) -> None:
    """Move the logins' times with a clock that was set. A try too early costs only one request."""
    for hold in state.holds.values():
        hold.since, hold.renewed_at = move(hold.since), move(hold.renewed_at)
    for fills in state.fills.values():
        for fill in fills.values():
            fill.at = move(fill.at)


EVENTS = LoginSeen | LoginHeld | LoginFreed | WindowFilled | Deferred
