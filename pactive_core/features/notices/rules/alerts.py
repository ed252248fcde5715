"""Decides when a person is alerted to a problem, and when they get its all-clear.

A problem has one alert for each cause, and one all-clear. A problem that comes back soon after its
all-clear is flapping, and its next all-clear waits until the recovery has lasted.
"""

import re
from datetime import datetime, timedelta
from math import ceil
from zlib import crc32

from pactive_core.features.notices import events
from pactive_core.features.notices.events import FLAPPING_WITHIN, Alert, Noticed, notices_of
from pactive_core.model.change import Change
from pactive_core.model.events.provenance import Room
from pactive_core.model.state import State
from pactive_core.model.time.durations import DAY, HOUR, back_off, spoken

_CAUSES_TOLD_AT_ONCE = 3
"""Further causes are told one a day, since some programs never fail twice in the same words."""

_VARYING = r"""(?axi)
    [\w-]* \d [\w-]*
  | \b (?: [a-z]-[a-z]{10} | [a-f]{7,} | req_\w+ | tmp[./]?[\w.-]* ) \b
  | \b (?: mon | tues? | wed(nes)? | thu(rs)? | fri | sat(ur)? | sun ) (day)? \b
  | \b (?: jan(uary)? | feb(ruary)? | mar(ch)? | apr(il)? | may | june? | july? | aug(ust)?
         | sep(t|tember)? | oct(ober)? | (nov|dec)(ember)? ) \b
  | \b (?: [ap]m | ms | (second|sec|minute|min|hour|day)s? | today | tomorrow ) \b
"""
"""Numbers, ids, temporary files and the words of dates and times."""

_HTTP_STATUS = r"(?ai)\b(?:error|status|code|http(?:/[\d.]+)?)\W{1,3}(4\d\d|5(?=\d\d\b))(?:\d\d)?\b"
"""Each client error has its own remedy. Server errors come and go, and count as one."""


def cause_of(ending: str, detail: str) -> str:
    """Return a digest that is equal for failures whose details differ in ids, numbers or times.

    The `ending`, with its exit code, counts as it is, and so does an HTTP status.
    """
    words = re.findall(r"[^\W\d_]+", re.sub(_VARYING, " ", detail).lower())
    parts = {ending, *re.findall(_HTTP_STATUS, detail), *(word.removesuffix("s") for word in words)}
    return f"{crc32(' '.join(sorted(parts)).encode()):08x}"


def standing(state: State, subject: str) -> Alert | None:
    """Return the subject's open alert, unless it has recovered and only the all-clear is left."""
    alert = notices_of(state).alerts.get(subject)
    return alert if alert and alert.recovered_at is None else None


def report(
    change: Change,
    assistant_id: str,
    subject: str,
    about: str,
    reason: str | None,
    what: str,
    cause: str | None = None,
    run_id: str | None = None,
    *,
    task_id: str | None = None,
    room: Room | None = None,
) -> None:
    """Record that the problem is present, with an alert unless the person knows of it already.

    `room` is that of the task that it is about.
    """
    alert = notices_of(change.state).alerts.get(subject)
    if alert and alert.recovered_at:
        change.record(events.Relapsed, subject=subject)
    if alert and not _is_news(change.state, alert, cause, change.now):
        return
    if settle_seconds := alert.raised.settle_seconds if alert else _settling(change, subject):
        what += (
            "\n\nThis comes and goes, so its all-clear waits until it has stayed away for"
            f" {spoken(settle_seconds)}."
        )
    change.record(
        Noticed,
        notice_id=change.new_id("n"),
        assistant_id=assistant_id,
        kind="alert",
        about=about,
        text=f"[pactive] ALERT {about}: {what}",
        subject=subject,
        reason=reason,
        cause=cause,
        settle_seconds=settle_seconds,
        run_id=run_id,
        about_task_id=task_id,
        room=room,
    )


def recover(change: Change, subject: str, what: str) -> None:
    """Record that the problem has gone, with its all-clear unless it is flapping."""
    if alert := standing(change.state, subject):
        if alert.raised.settle_seconds:
            change.record(events.Recovered, subject=subject)
        else:
            all_clear(change, alert.raised, what)


def repeats_at(state: State, alert: Alert, now: datetime) -> datetime:
    """Return when an alert that was given up may be followed by a new one.

    That is at once if the notify command has worked since, and otherwise after a doubling wait.
    """
    if alert.raised.assistant_id not in notices_of(state).given_up or alert.raised.at > now:
        return now
    return alert.raised.at + back_off(HOUR.seconds, alert.losses)


def settles_at(alert: Alert) -> datetime | None:
    """Return when a flapping problem will have stayed away long enough for its all-clear."""
    since = alert.recovered_at
    return since and since + timedelta(seconds=alert.raised.settle_seconds or 0)


def all_clear(change: Change, raised: Noticed, what: str) -> None:
    change.record(
        Noticed,
        notice_id=change.new_id("n"),
        assistant_id=raised.assistant_id,
        kind="all-clear",
        about=raised.about,
        text=f"[pactive] All clear, {raised.about}: {what}",
        subject=raised.subject,
        about_task_id=raised.about_task_id,
        room=raised.room,
    )


def _is_news(state: State, alert: Alert, cause: str | None, now: datetime) -> bool:
    if (cause or "") in alert.lost:
        return repeats_at(state, alert, now) <= now
    if cause is None or cause in alert.causes:
        return False
    return len(alert.causes) < _CAUSES_TOLD_AT_ONCE or abs(now - alert.raised.at) >= DAY


def _settling(change: Change, subject: str) -> int | None:
    """Return the seconds that a new alert's recovery must last: twice the one that did not."""
    since = notices_of(change.state).recoveries.get(subject)
    if since is None or change.now - since >= FLAPPING_WITHIN:
        return None
    return max(1, ceil(2 * (change.now - since) / HOUR)) * HOUR.seconds
