"""Notices: what a person is told of runs that no one watches."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from pactive_core.model.events.assistants import StoredCommand
from pactive_core.model.events.base import Event

if TYPE_CHECKING:
    from pactive_core.model.state import State

FLAPPING_WITHIN = timedelta(hours=6)
"""A trouble that is back this soon after a recovery is flapping."""

_CAUSES_KEPT = 20


class Notice(Struct, array_like=True, gc=False):
    """One that has not gone out yet."""

    raised: "Noticed"
    failures: int = 0
    failed_at: datetime | None = None
    sending: bool = False


class Alert(Struct):
    """A trouble that the person has been told of, and that has had no all-clear."""

    raised: "Noticed"
    """The latest notice of it."""
    causes: dict[str, str | None] = {}
    """The digests of the causes that were told, each with its reason."""
    recovered_at: datetime | None = None
    """Since when a flapping trouble has stayed away."""
    lost: tuple[str, ...] = ()
    """The causes whose alert was given up, and which are therefore to be told anew."""
    losses: int = 0
    """How many of its alerts were given up."""

    def lose(self, raised: "Noticed", maybe_sent: bool) -> None:
        """Note that an alert was given up.

        Only a failure has a cause. Any other trouble has no later news, so its alert could only be
        sent a second time, which must not happen if it may have arrived.
        """
        if raised.cause or not maybe_sent:
            self.lost, self.losses = (
                (*self.lost[-_CAUSES_KEPT:], raised.cause or ""),
                self.losses + 1,
            )


class NotifySet(Event, frozen=True, kw_only=True):
    """For one assistant, else for all that have none of their own."""

    command: StoredCommand | None
    assistant_id: str | None = None

    def apply(self, state: "State") -> None:
        state.notify.pop(self.assistant_id or "", None)
        if self.command:
            state.notify[self.assistant_id or ""] = self.command
            state.note_env_files(self.command)
        for notice in state.notices.values():
            notice.failures, notice.failed_at = 0, None
        drop_unheard(state)


class Noticed(Event, frozen=True, kw_only=True):
    notice_id: str
    assistant_id: str
    kind: Literal["answer", "alert", "all-clear"]
    about: str
    """The assistant and the task, in words."""
    text: str
    subject: str | None = None
    """What an alert is about. It has an alert for each cause, and then one all-clear."""
    reason: str | None = None
    answer_of: str | None = None
    cause: str | None = None
    """A digest of a failure's description, without its ids, numbers and times."""
    settle_seconds: int | None = None
    """Of a flapping trouble: how long it must stay away before its all-clear."""

    def apply(self, state: "State") -> None:
        state.notices[self.notice_id] = Notice(self)
        if self.subject and self.kind == "alert":
            alert = state.alerts.setdefault(self.subject, Alert(self))
            told = list(alert.causes.items())[-_CAUSES_KEPT:]
            alert.raised, alert.causes = self, dict([*told, (self.cause or "", self.reason)])
            alert.lost = tuple(cause for cause in alert.lost if cause != (self.cause or ""))
        elif self.subject and (ended := state.alerts.pop(self.subject, None)):
            recent = {s: at for s, at in state.recoveries.items() if self.at - at < FLAPPING_WITHIN}
            state.recoveries = recent | {self.subject: ended.recovered_at or self.at}


class Recovered(Event, frozen=True, kw_only=True):
    """A flapping trouble has gone. Its all-clear waits to see whether that lasts."""

    subject: str

    def apply(self, state: "State") -> None:
        if alert := state.alerts.get(self.subject):
            alert.recovered_at = self.at


class Relapsed(Event, frozen=True, kw_only=True):
    """A flapping trouble came back before its all-clear, so its alert stands."""

    subject: str

    def apply(self, state: "State") -> None:
        if alert := state.alerts.get(self.subject):
            alert.recovered_at = None


class SuccessAwaited(Event, frozen=True, kw_only=True):
    """A round found a task past its `--expect` with a run on its way, and the alert waits."""

    task_id: str
    assistant_id: str

    def apply(self, state: "State") -> None:
        state.tasks[self.task_id].awaited_from = self.at


class AlertDropped(Event, frozen=True, kw_only=True):
    """What it was about has gone, so there will be no all-clear."""

    subject: str

    def apply(self, state: "State") -> None:
        state.alerts.pop(self.subject, None)


class NoticeEvent(Event, frozen=True, kw_only=True):
    notice_id: str
    assistant_id: str


class Notifying(NoticeEvent, frozen=True, kw_only=True):
    """On disk before the notify command starts, so that no notice is sent twice."""

    def apply(self, state: "State") -> None:
        if notice := state.notices.get(self.notice_id):
            notice.sending = True


class Notified(NoticeEvent, frozen=True, kw_only=True):
    def apply(self, state: "State") -> None:
        state.notices.pop(self.notice_id, None)
        for assistant_id in given_up_by(state, owner_of(state, self.assistant_id)):
            del state.given_up[assistant_id]


class NotifyFailed(NoticeEvent, frozen=True, kw_only=True):
    detail: str
    given_up: bool = False
    maybe_sent: bool = False
    """The notice may have arrived, wholly or in part, which is why it is given up."""

    def apply(self, state: "State") -> None:
        if self.given_up:
            state.given_up[self.assistant_id] = self
            raised = (notice := state.notices.pop(self.notice_id, None)) and notice.raised
            if (
                raised
                and raised.kind == "alert"
                and (alert := state.alerts.get(raised.subject or ""))
            ):
                alert.lose(raised, self.maybe_sent)
        elif notice := state.notices.get(self.notice_id):
            notice.sending, notice.failures, notice.failed_at = False, notice.failures + 1, self.at


def owner_of(state: "State", assistant_id: str) -> str:
    """The key in `State.notify` of the command that gets an assistant's notices."""
    return assistant_id if assistant_id in state.notify else ""


def given_up_by(state: "State", owner: str) -> list[str]:
    """The assistants that have lost a notice since the owner's command last took one."""
    return [each for each in state.given_up if owner_of(state, each) == owner]


def drop_unheard(state: "State") -> None:
    """Forget the notices and alerts that no command is left for."""
    heard = state.notify_command
    state.notices = {key: n for key, n in state.notices.items() if heard(n.raised.assistant_id)}
    state.alerts = {key: a for key, a in state.alerts.items() if heard(a.raised.assistant_id)}
    state.given_up = {key: last for key, last in state.given_up.items() if heard(key)}
