"""Notices: what a person is told of runs that no one watches."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from pactive_core.model.events.base import Event
from pactive_core.model.events.clock import Move
from pactive_core.model.events.outgoing import Outgoing
from pactive_core.model.events.provenance import Room, outside
from pactive_core.model.events.runs import Triggered
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.events.tasks import TaskSpec
from pactive_core.model.state import State

FLAPPING_WITHIN = timedelta(hours=6)
"""A problem that is back this soon after a recovery is flapping."""

_CAUSES_KEPT = 20


class Notice(Outgoing):
    """A notice that has not gone out yet."""

    raised: "Noticed"
    tried: tuple[Room, ...] = ()
    """The rooms whose sources were handed it, and gave it back."""
    may_be_posted: bool = False
    """Whether the last of them may have posted it, so that it must be given up."""


class Alert(Struct):
    """A problem that the person has been told of, and that has had no all-clear."""

    raised: "Noticed"
    """The latest notice of it."""
    causes: dict[str, str | None] = {}
    """The digests of the causes that were told, each with its reason."""
    recovered_at: datetime | None = None
    """Since when a flapping problem has stayed away."""
    lost: tuple[str, ...] = ()
    """The causes whose alert was given up, and which are therefore to be told anew."""
    losses: int = 0
    """How many of its alerts were given up."""

    def lose(self, raised: "Noticed", maybe_sent: bool) -> None:
        """Note that an alert was given up.

        Only a failure has a cause. Any other problem has no later news, so its alert could only be
        sent a second time, which must not happen if it may have arrived.
        """
        if raised.cause or not maybe_sent:
            self.lost = (*self.lost[-_CAUSES_KEPT:], raised.cause or "")
            self.losses += 1


class NoticeState(Struct):
    """The feature's part of the state."""

    commands: dict[str, StoredCommand] = {}
    """The notify commands, by assistant id, and under "" for all the other assistants."""
    rooms: dict[str, Room] = {}
    """The notify rooms, by the same keys. A room comes before the command of its key."""
    pending: dict[str, Notice] = {}
    posting: dict[str, Notice] = {}
    """The notices that a source has yet to post. One that it fails to post is pending again."""
    given_up: dict[str, "NotifyFailed"] = {}
    """By assistant id: its last notice that was given up, until its command takes a later one."""
    alerts: dict[str, Alert] = {}
    """By subject: the alerts that have had no all-clear."""
    recoveries: dict[str, datetime] = {}
    """By subject: when each problem went that has lately had its all-clear."""

    @property
    def is_in_use(self) -> bool:
        return bool(self.commands or self.rooms or self.alerts or self.pending or self.posting)


notices_of: Callable[[State], NoticeState] = attrgetter("notices")


class NotifySet(Event, frozen=True, kw_only=True):
    """A notify command or room was set: for one assistant, else for all that have neither."""

    command: StoredCommand | None
    assistant_id: str | None = None
    room: Room | None = None

    def apply(self, state: State) -> None:
        notices_of(state).rooms.pop(self.assistant_id or "", None)
        if self.room:
            notices_of(state).rooms[self.assistant_id or ""] = self.room
        notices_of(state).commands.pop(self.assistant_id or "", None)
        if self.command:
            notices_of(state).commands[self.assistant_id or ""] = self.command
            state.note_env_files(self.command)
        for notice in notices_of(state).pending.values():
            notice.failures, notice.failed_at = 0, None
        _drop_undeliverable(state)


class NoticeEvent(Event, frozen=True, kw_only=True):
    notice_id: str
    assistant_id: str


class Noticed(NoticeEvent, frozen=True, kw_only=True):
    """A notice was raised, and waits to be sent."""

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
    """Of a flapping problem: how long it must stay away before its all-clear."""
    run_id: str | None = None
    """A run with a worktree. The notice waits until that is closed, and then names the branch."""
    room: Room | None = None
    """The room of its task, which comes before the notify room and the notify command."""
    about_task_id: str | None = None

    def apply(self, state: State) -> None:
        notices = notices_of(state)
        notices.pending[self.notice_id] = Notice(self)
        if self.subject and self.kind == "alert":
            alert = notices.alerts.setdefault(self.subject, Alert(self))
            told = list(alert.causes.items())[-_CAUSES_KEPT:]
            alert.raised, alert.causes = self, dict([*told, (self.cause or "", self.reason)])
            alert.lost = tuple(cause for cause in alert.lost if cause != (self.cause or ""))
        elif self.subject and (ended := notices.alerts.pop(self.subject, None)):
            recent = {s: t for s, t in notices.recoveries.items() if self.at - t < FLAPPING_WITHIN}
            notices.recoveries = recent | {self.subject: ended.recovered_at or self.at}


class AlertEvent(Event, frozen=True, kw_only=True):
    subject: str


class Recovered(AlertEvent, frozen=True, kw_only=True):
    """A flapping problem has gone. Its all-clear waits to see whether that lasts."""

    def apply(self, state: State) -> None:
        if alert := notices_of(state).alerts.get(self.subject):
            alert.recovered_at = self.at


class Relapsed(AlertEvent, frozen=True, kw_only=True):
    """A flapping problem came back before its all-clear, so its alert stands."""

    def apply(self, state: State) -> None:
        if alert := notices_of(state).alerts.get(self.subject):
            alert.recovered_at = None


class SuccessAwaited(Event, frozen=True, kw_only=True):
    """A round found a task past its `--expect` with a run on its way, and the alert waits."""

    task_id: str
    assistant_id: str

    def apply(self, state: State) -> None:
        state.tasks[self.task_id].awaited_from = self.at


class AlertDropped(AlertEvent, frozen=True, kw_only=True):
    """An alert's subject has gone, so there will be no all-clear."""

    def apply(self, state: State) -> None:
        notices_of(state).alerts.pop(self.subject, None)


class Notifying(NoticeEvent, frozen=True, kw_only=True):
    """A notify command is about to start. This is on disk first, so no notice is sent twice."""

    machine_id: str | None = None

    @property
    def watermark_id(self) -> str:
        return self.notice_id

    def apply(self, state: State) -> None:
        if notice := notices_of(state).pending.get(self.notice_id):
            notice.sending, notice.begun_at, notice.machine_id = True, self.at, self.machine_id


class Notified(NoticeEvent, frozen=True, kw_only=True):
    def apply(self, state: State) -> None:
        notices_of(state).pending.pop(self.notice_id, None)
        _forget_losses(state, self.assistant_id)


class NotifyFailed(NoticeEvent, frozen=True, kw_only=True):
    detail: str
    given_up: bool = False
    maybe_sent: bool = False
    """Whether the notice may have arrived, wholly or in part, which is why it is given up."""

    def apply(self, state: State) -> None:
        notices = notices_of(state)
        if self.given_up:
            notices.given_up[self.assistant_id] = self
            notice = notices.pending.pop(self.notice_id, None)
            alert = notice and notices.alerts.get(notice.raised.subject or "")
            if notice and alert and notice.raised.kind == "alert":
                alert.lose(notice.raised, self.maybe_sent)
        elif notice := notices.pending.get(self.notice_id):
            notice.sending, notice.failures, notice.failed_at = False, notice.failures + 1, self.at


def notify_command(state: State, assistant_id: str) -> StoredCommand | None:
    """Return the command that gets the assistant's notices."""
    return notices_of(state).commands.get(owner_of(state, assistant_id))


def own_room(defined: TaskSpec | Triggered) -> Room | None:
    """Return a task's `--to` room. A task that is now a stranger's has none."""
    return None if outside(defined.room) else defined.to


def rooms_in_order(state: State, assistant_id: str, own: Room | None = None) -> Iterator[Room]:
    """Yield the rooms that get a notice before the notify command does, the first choice first."""
    notices = notices_of(state)
    keys = (assistant_id,) if assistant_id in notices.commands else (assistant_id, "")
    yield from dict.fromkeys(filter(None, (own, *map(notices.rooms.get, keys))))


def is_notified(state: State, assistant_id: str, own: Room | None = None) -> bool:
    """Return whether an assistant's notices, or those of a task with this room, have a reader."""
    return bool(
        notify_command(state, assistant_id) or any(rooms_in_order(state, assistant_id, own))
    )


def audiences(state: State, assistant_id: str) -> list[Room | None]:
    """Return who hears of what holds all of an assistant's runs.

    That is None for its notify room or command. If it has neither, it is each of its tasks' rooms.
    """
    if is_notified(state, assistant_id):
        return [None]
    rooms = (own_room(task.spec) for task in state.tasks_of(assistant_id) if task.spec.to)
    return [*dict.fromkeys(filter(None, rooms))]


def are_notices_in_use(state: State) -> bool:
    if notices_of(state).is_in_use:
        return True
    return bool(state.source_policies) and any(task.spec.to for task in state.tasks.values())


def owner_of(state: State, assistant_id: str) -> str:
    """Return the key in `NoticeState.commands` of the command for an assistant's notices."""
    return assistant_id if assistant_id in notices_of(state).commands else ""


def setting_key(state: State, assistant_id: str) -> str:
    """Return an assistant's id if it has a notify room or command of its own, and else ""."""
    return (
        assistant_id if assistant_id in notices_of(state).rooms else owner_of(state, assistant_id)
    )


def given_up_by(state: State, owner: str) -> list[str]:
    """Return the assistants that have lost a notice since one for this `setting_key` went out."""
    return [each for each in notices_of(state).given_up if setting_key(state, each) == owner]


def on_post_owed(state: State, post_id: str) -> None:
    """Hand a notice over to the source that posts it."""
    if notice := notices_of(state).pending.pop(post_id, None):
        notices_of(state).posting[post_id] = notice


def on_post_ended(state: State, post_id: str, room: Room, status: str) -> None:
    """Forget a notice that was posted, and take back any other."""
    notices = notices_of(state)
    if (notice := notices.posting.pop(post_id, None)) and status == "sent":
        _forget_losses(state, notice.raised.assistant_id)
    elif notice:
        notice.may_be_posted = status == "unknown"
        if status != "dropped":  # That room has closed, and may open again.
            notice.tried = (*notice.tried, room)
        in_order = sorted([*notices.pending.values(), notice], key=attrgetter("raised.seq"))
        notices.pending = {each.raised.notice_id: each for each in in_order}


def on_assistant_removed(state: State, assistant_id: str) -> None:
    room = notices_of(state).rooms.pop(assistant_id, None)
    if notices_of(state).commands.pop(assistant_id, None) or room:
        _drop_undeliverable(state)


def on_clock_set(state: State, move: Move) -> None:
    notices = notices_of(state)
    for notice in notices.pending.values():
        notice.failed_at = notice.failed_at and move(notice.failed_at)
    for alert in notices.alerts.values():
        alert.recovered_at = alert.recovered_at and move(alert.recovered_at)
    notices.recoveries = {subject: move(at) for subject, at in notices.recoveries.items()}


def _forget_losses(state: State, assistant_id: str) -> None:
    for each in given_up_by(state, setting_key(state, assistant_id)):
        del notices_of(state).given_up[each]


def _drop_undeliverable(state: State) -> None:
    """Forget the notices and alerts that no command or room is left for."""

    def is_wanted(raised: Noticed) -> bool:
        return is_notified(state, raised.assistant_id, raised.room)

    notices = notices_of(state)
    notices.pending = {key: n for key, n in notices.pending.items() if is_wanted(n.raised)}
    notices.alerts = {key: a for key, a in notices.alerts.items() if is_wanted(a.raised)}
    notices.given_up = {k: last for k, last in notices.given_up.items() if is_notified(state, k)}


EVENTS = NotifySet | Noticed | Notifying | Notified | NotifyFailed
EVENTS |= Recovered | Relapsed | SuccessAwaited | AlertDropped
