"""Notices: what a person is told of runs that no one watches."""

from datetime import datetime
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from pactive_core.model.slices.assistants import StoredCommand
from pactive_core.model.slices.event import Event

if TYPE_CHECKING:
    from pactive_core.model.state import State


class Notice(Struct, array_like=True, gc=False):
    """One that has not gone out yet."""

    raised: "Noticed"
    failures: int = 0
    failed_at: datetime | None = None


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
    """What an alert is about. It has one alert, and then one all-clear."""
    reason: str | None = None
    answer_of: str | None = None

    def apply(self, state: "State") -> None:
        state.notices[self.notice_id] = Notice(self)
        if self.subject and self.kind == "alert":
            state.alerts[self.subject] = self
        elif self.subject:
            state.alerts.pop(self.subject, None)


class AlertDropped(Event, frozen=True, kw_only=True):
    """What it was about has gone, so there will be no all-clear."""

    subject: str

    def apply(self, state: "State") -> None:
        state.alerts.pop(self.subject, None)


class Notified(Event, frozen=True, kw_only=True):
    notice_id: str
    assistant_id: str

    def apply(self, state: "State") -> None:
        state.notices.pop(self.notice_id, None)


class NotifyFailed(Event, frozen=True, kw_only=True):
    notice_id: str
    assistant_id: str
    detail: str
    given_up: bool = False

    def apply(self, state: "State") -> None:
        if self.given_up:
            state.notices.pop(self.notice_id, None)
        elif notice := state.notices.get(self.notice_id):
            notice.failures, notice.failed_at = notice.failures + 1, self.at


def drop_unheard(state: "State") -> None:
    """Forget the notices and alerts that no command is left for."""
    heard = state.notify_command
    state.notices = {key: n for key, n in state.notices.items() if heard(n.raised.assistant_id)}
    state.alerts = {key: a for key, a in state.alerts.items() if heard(a.assistant_id)}
