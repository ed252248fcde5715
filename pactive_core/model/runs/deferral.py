"""Decides what follows when the model's service ends a turn, or tells how full a window is."""

from datetime import UTC, datetime, timedelta

from pactive_core.model import config
from pactive_core.model.change import Change
from pactive_core.model.events.logins import Deferred, Hold, LoginFreed, LoginHeld, WindowFilled
from pactive_core.model.events.runs import Claimed, LimitReason, Run
from pactive_core.model.events.sessions import SessionState
from pactive_core.model.events.usage import Usage, checked_usage
from pactive_core.model.runs import outcome, receipts
from pactive_core.model.runs.destination import destination_of
from pactive_core.model.runs.logins import login_in_flight, login_of_session
from pactive_core.model.runs.receipts import (
    Answer,
    Ended,
    Limited,
    Receipt,
    WindowUsed,
    as_detail,
    remember,
    storable,
)
from pactive_core.model.state import State
from pactive_core.model.time.durations import DAY, HOUR, MINUTE, back_off

LONGEST_OUTAGE = 6 * HOUR
"""How long runs wait for a service that is overloaded or cannot be reached."""
FARTHEST_RESET = 32 * DAY
"""The longest windows are a month."""

_OUTAGES = ("overloaded", "offline")
# With no reset time: the first wait in seconds, and the longest.
_BACK_OFF = {"usage-limit": (60, HOUR), "login": (600, HOUR)}
_BACK_OFF |= dict.fromkeys(_OUTAGES, (60, 15 * MINUTE))
_SAME_LIMIT_WITHIN = 2 * HOUR
"""A limit that is met later than this after a hold's end is a new one."""
_SAME_RESET_WITHIN = 5 * MINUTE
_PERCENT_STEP = 10


def report(change: Change, claim: Claimed, receipt: Receipt, resumes: bool = False) -> None:
    """Record a receipt, with what it tells of the claim's login.

    `resumes` says whether the claim's target can go on with a conversation.
    """
    run = change.state.runs.get(claim.run_id)
    ours = run if run and run.claim and run.claim.seq == claim.seq else None
    if isinstance(receipt, WindowUsed):
        if ours:
            note_window(change, login_in_flight(change.state, ours), receipt)
    elif isinstance(receipt, Limited) and ours and ours.phase != "answered":
        _defer(change, ours, receipt, resumes)
    elif not (run and _is_harmless_late_limit(run, receipt)):
        if ours and change.state.holds and _went_through(receipt):
            _free(change, ours)
        receipts.report(change, claim, receipt)


def _is_harmless_late_limit(run: Run, receipt: Receipt) -> bool:
    """Return whether this is a limit, reported after its turn's end, that can be discarded.

    It cannot if it tells of work that the ledger does not know: the prompt would go again.
    """
    return isinstance(receipt, Limited) and bool(run.begun or not receipt.has_worked)


def _defer(change: Change, run: Run, limit: Limited, resumes: bool) -> None:
    """Hold the run's login, and let the run wait again or else close it."""
    assert run.claim
    reason, detail, usage = limit.reason, as_detail(limit.detail), checked_usage(limit.usage)
    retry_at = _hold(change, run, reason, limit.resets_at)
    if run.stopping:
        outcome.close_in_flight(change, run, reason, None, usage)
        return
    has_worked = bool(limit.has_worked or _may_have_worked(run, usage))
    is_stuck = has_worked and not (run.claim.session_id or (resumes and run.conversation))
    if has_worked:  # Or the prompt would go to a conversation that has it already.
        remember(change, run, limit.memo)
    if is_stuck:
        why = "its work had begun, and its host cannot continue it, so it is not sent again"
        detail = "; ".join(filter(None, (detail, why)))
    if is_stuck or retry_at is None:
        outcome.close(change, run, "failed", reason, detail, usage, may_retry=not has_worked)
        return
    fields = {"has_worked": has_worked, "detail": detail, "usage": usage}
    change.step(run, Deferred, reason=reason, retry_at=retry_at, **fields)
    outcome.close_if_obsolete(change, run)


def _may_have_worked(run: Run, usage: Usage | None) -> bool:
    """Return whether the ledger or the usage shows work by the model, whatever its host says."""
    return bool(run.begun or run.has_acted or run.artifacts or (usage and usage.output_tokens))


def _went_through(receipt: Receipt) -> bool:
    if not isinstance(receipt, Ended):
        return isinstance(receipt, Answer)
    usage = checked_usage(receipt.usage)
    return receipt.status == "ended" or bool(usage and usage.output_tokens)


def _free(change: Change, run: Run) -> None:
    """End the hold on the run's login, unless its turn was sent before the hold ran out."""
    login_id = login_in_flight(change.state, run)
    hold = change.state.holds.get(login_id)
    if hold and run.claimed_at and run.claimed_at >= hold.until:
        change.record(LoginFreed, login_id=login_id)


def free_for(change: Change, session: SessionState) -> None:
    """End the hold on the login of a session in which a person's turn has just gone through.

    Only if a run waits for that session, since others may use a model that is still at its limit.
    """
    state, login_id = change.state, login_of_session(session)
    waiting = (run for run in state.runs_of(session.assistant_id) if run.phase == "waiting")
    hold = state.holds.get(login_id)
    began_after = hold and session.active_at >= hold.renewed_at
    if began_after and any(destination_of(state, run) is session for run in waiting):
        change.record(LoginFreed, login_id=login_id)


def note_window(change: Change, login_id: str, window: WindowUsed) -> None:
    """Record a window that is new, has passed a reserve, or has moved by a tenth."""
    if not _is_plausible(window.resets_at, change.now):
        return
    state, resets_at = change.state, window.resets_at.astimezone(UTC)
    name, percent = storable(window.name)[:100], min(max(float(window.percent), 0), 100)
    known = state.fills.get(login_id, {}).get(name)
    is_the_same = known and abs(known.resets_at - resets_at) < _SAME_RESET_WITHIN
    if not (known and is_the_same and _level(state, known.percent) == _level(state, percent)):
        fields = {"login_id": login_id, "name": name}
        change.record(WindowFilled, percent=percent, resets_at=resets_at, **fields)


def _level(state: State, percent: float) -> tuple[float, list[bool]]:
    reserves = (config.RESERVE.of(state, each) for each in (None, *state.assistants.values()))
    return percent // _PERCENT_STEP, [percent > 100 - reserve for reserve in reserves]


def _hold(
    change: Change, run: Run, reason: LimitReason, resets_at: datetime | None
) -> datetime | None:
    """Hold the login, and return until when. None means that an outage has lasted too long."""
    now, login_id = change.now, login_in_flight(change.state, run)
    last = change.state.holds.get(login_id)
    is_known = resets_at is not None and _is_plausible(resets_at, now)
    if last and last.until > now and not (is_known and resets_at and resets_at > last.until):
        return last.until  # The turn was sent before the hold, and tells nothing new.
    same = last if last and _is_same_limit(last, reason, run.claimed_at or now) else None
    reports = same.reports + 1 if same else 1
    first_seconds, longest = _BACK_OFF[reason]
    if is_known and resets_at:  # A reset that keeps proving wrong is believed less.
        retry_at = max(resets_at.astimezone(UTC), now + min(back_off(1, reports), longest))
    else:
        retry_at = now + min(back_off(first_seconds, reports), longest)
    if reason in _OUTAGES:
        retry_at = max(now, min(retry_at, (same.since if same else now) + LONGEST_OUTAGE))
    ids = {"login_id": login_id, "assistant_id": run.assistant_id}
    change.record(LoginHeld, reason=reason, retry_at=retry_at, extends=bool(same), **ids)
    return retry_at if retry_at > now else None


def _is_same_limit(hold: Hold, reason: LimitReason, sent_at: datetime) -> bool:
    kinds = {hold.first.reason, reason}
    is_alike = len(kinds) == 1 or kinds <= {*_OUTAGES}
    return is_alike and (reason == "login" or sent_at - hold.until < _SAME_LIMIT_WITHIN)


def _is_plausible(resets_at: datetime, now: datetime) -> bool:
    return timedelta(0) < resets_at - now <= FARTHEST_RESET
