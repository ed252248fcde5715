"""Receipts, which are what a destination reports of a prompt, and their effect on its run."""

from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.errors import InvalidValue
from pactive_core.model.change import Change
from pactive_core.model.events import endings
from pactive_core.model.events import runs as events
from pactive_core.model.events.assistants import Remembered
from pactive_core.model.events.epochs import target_reached
from pactive_core.model.events.provenance import outside
from pactive_core.model.events.runs import Claimed, LimitReason, Refusal, Run
from pactive_core.model.events.usage import Usage, UsageLike, checked_usage
from pactive_core.model.events.waiting import Queued, Released
from pactive_core.model.runs import outcome
from pactive_core.model.text.answers import is_silent
from pactive_core.model.worktrees.folders import saved_as

DETAIL_CHARACTERS = 4000
Stop = Literal["completed", "error", "cut-off", "refusal", "aborted"]


class Receipt(Struct, frozen=True, kw_only=True):
    """What a destination reports of a prompt. Each subclass is one kind of evidence."""

    memo: str | None = None
    """Text to be given back with this assistant's next run, such as a conversation id."""


class Arrived(Receipt, frozen=True):
    """The host showed that the prompt arrived."""

    pane_id: str | None = None
    conversation: str | None = None
    """The id under which the host saves the conversation, if it can go on with it later."""


class MaybeSent(Receipt, frozen=True):
    """The prompt may have arrived. The run stays in flight until more evidence or its deadline."""

    detail: str


class NotSent(Receipt, frozen=True):
    """Provably nothing was sent. The run waits again, and its claim is not counted."""

    detail: str
    reason: Refusal = "unreachable"


class Answer(Receipt, frozen=True):
    """The turn's final text. It shows that the prompt arrived, and closes the run."""

    text: str
    usage: UsageLike | None = None
    detail: str | None = None
    """Anything else that a person should know of the turn."""
    denied_tools: tuple[str, ...] = ()
    """The tools that the host refused to run. The run then fails, unless its done test passes."""


class Ended(Receipt, frozen=True):
    """The turn is over, with no answer."""

    status: Literal["failed", "interrupted", "ended", "unknown"]
    reason: str | None = None
    detail: str | None = None
    usage: UsageLike | None = None


class Limited(Receipt, frozen=True):
    """The model's service ended the turn. That is no failure of the task, so its run waits."""

    reason: LimitReason
    """A usage limit or a 429; a 529 or its like; a network that is down; a refused login."""
    has_worked: bool
    """Whether the model had said anything or called a tool. If so, the prompt is not sent again."""
    resets_at: datetime | None = None
    detail: str | None = None
    usage: UsageLike | None = None


class WindowUsed(Receipt, frozen=True):
    """How full one window of a subscription is, as the host has just heard."""

    name: str
    """The name that tells the window from the login's others, such as `five_hour`."""
    percent: float
    resets_at: datetime


class LongAnswer(Answer, frozen=True, kw_only=True):
    """An answer whose full text is in `file`."""

    file: str
    silent: bool


class Turn:
    """Collects what a host reports of a turn, step by step, into one receipt."""

    def __init__(self) -> None:
        self.sent = False
        """The host accepted the prompt, which does not prove that it arrived."""
        self.arrived = False
        self.text = ""
        self.usage: Usage | None = None

    def add_reply(self, text: str, usage: UsageLike | None) -> None:
        """Add one reply of the model. The last is the answer, and the usage of all counts."""
        self.text = text
        self.add_usage(usage)

    def add_usage(self, usage: UsageLike | None) -> None:
        """Count more of what the turn has used."""
        if more := checked_usage(usage):
            self.usage = (self.usage or Usage()) + more  # Adding also rounds the cost.

    def ending(self, stop: Stop, detail: str | None = None) -> Receipt:
        """Return the receipt for a turn that stopped in this way."""
        if not self.arrived:
            detail = detail or "the turn ended, and the prompt was not seen in it"
            return Ended("unknown", "lost", detail, self.usage)
        if stop == "completed":
            return Answer(self.text, self.usage, detail)
        if stop == "aborted":
            return Ended("interrupted", "aborted", detail, self.usage)
        reason = "model-error" if stop == "error" else stop
        return Ended("failed", reason, detail or self.text or None, self.usage)


def storable(text: str) -> str:
    """Return the text with whatever is not valid UTF-8 replaced."""
    return text.encode(errors="surrogatepass").decode(errors="replace")


def report(change: Change, claim: Claimed, receipt: Receipt) -> None:
    """Record a receipt for a claim. One that comes after the outcome is recorded as `late`."""
    run = change.state.runs.get(claim.run_id)
    if run is None or run.claim is None or run.claim.seq != claim.seq:
        _record_late(change, claim, receipt)
        return
    remember(change, run, receipt.memo)
    match receipt:
        case _ if run.phase == "answered":
            outcome.close_by_answer(change, run)  # If it waits for its done test, nothing changes.
        case Arrived():
            _record_arrival(change, run, receipt)
        case Answer() if run.stopping:
            # Many programs exit 0 when they are told to stop, with whatever they had so far.
            _record_end(change, run, Ended("interrupted", usage=receipt.usage))
            _record_late(change, claim, replace(receipt, usage=None))
        case Answer():
            _record_answer(change, run, receipt)
        case Ended():
            _record_end(change, run, receipt)
        case MaybeSent() if run.phase == "claimed" and "ambiguous" not in run.wait_reasons:
            detail = as_detail(receipt.detail)
            change.step(run, Queued, reason="ambiguous", ambiguous=True, detail=detail)
        case NotSent():
            _release(change, run, receipt.reason, as_detail(receipt.detail))


def remember(change: Change, run: Run, memo: str | None) -> None:
    """Record the target's memo if it has changed. Each poll may repeat the same one."""
    assistant = change.state.assistants.get(run.assistant_id)
    if memo is None or assistant is None or assistant.target != run.target:
        return
    if (memo := storable(memo)) != change.state.memo_for(run):
        room = outside(run.trigger.room)
        thread = room.thread if room else None
        change.record(Remembered, assistant_id=run.assistant_id, memo=memo, thread=thread)


def _record_arrival(change: Change, run: Run, seen: Arrived = Arrived()) -> None:  # noqa: B008
    if run.phase == "claimed":
        saved = saved_as(run, seen.conversation) if seen.conversation else {}
        target = target_reached(change.state, run)
        pane_id = seen.pane_id or (target and target.pane_id)
        change.step(run, events.Delivered, pane_id=pane_id, **saved)


def _record_answer(change: Change, run: Run, answer: Answer) -> None:
    usage = checked_usage(answer.usage)
    long = answer if isinstance(answer, LongAnswer) else None
    _record_arrival(change, run)
    change.step(
        run,
        events.Answered,
        text=storable(answer.text),
        file=long and long.file,
        silent=long.silent if long else is_silent(answer.text),
        usage=usage,
        detail=as_detail(answer.detail),
        denied_tools=tuple(map(storable, answer.denied_tools)),
    )
    outcome.close_by_answer(change, run)


def _record_end(change: Change, run: Run, end: Ended) -> None:
    if end.status not in ("failed", "interrupted", "ended", "unknown"):
        raise InvalidValue(f"a turn with no answer cannot end as {end.status!r}")
    usage = checked_usage(end.usage)
    if run.stopping:
        status, reason = run.stopping.status, run.stopping.reason
        detail = as_detail(end.detail) if status == "failed" else None
        outcome.close(change, run, status, reason, detail, usage)
        return
    if end.status == "ended":
        _record_arrival(change, run)
    if end.status == "ended" and run.done:
        change.step(run, endings.TurnEnded, usage=usage)
    else:
        outcome.close(change, run, end.status, as_detail(end.reason), as_detail(end.detail), usage)


def _release(change: Change, run: Run, reason: Refusal, detail: str | None) -> None:
    if run.phase != "claimed" or "ambiguous" in run.wait_reasons:
        outcome.close_in_flight(change, run, "contradicting-receipts", detail)
        return
    change.step(run, Released, reason=reason, detail=detail or "")
    outcome.close_if_obsolete(change, run)


def _record_late(change: Change, claim: Claimed, receipt: Receipt) -> None:
    released = change.state.runs.get(claim.run_id)
    if released and released.phase == "waiting" and not isinstance(receipt, NotSent):
        outcome.close_waiting(change, released, "unknown", "contradicting-receipts")
    match receipt:
        case Answer(text, usage):
            file = receipt.file if isinstance(receipt, LongAnswer) else None
            fields = {"text": storable(text), "file": file, "usage": checked_usage(usage)}
            change.step(claim, endings.Late, evidence="answered", **fields)
        case Ended(status, _, detail, usage) | Limited(status, _, _, detail, usage):
            fields = {"text": as_detail(detail), "usage": checked_usage(usage)}
            change.step(claim, endings.Late, evidence=as_detail(status), **fields)
        case Arrived():
            change.step(claim, endings.Late, evidence="delivered")
        case NotSent(detail):
            change.step(claim, endings.Late, evidence="not-sent", text=as_detail(detail))


def as_detail(text: str | None) -> str | None:
    return storable(text[-DETAIL_CHARACTERS:]) if text else None
