"""Tells a run's steps in words, from one table of sentences by event type."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any

from pactive_core.model.events import endings, runs, waiting
from pactive_core.model.events.logins import Deferred
from pactive_core.model.events.runs import RunEvent
from pactive_core.model.text.limits import counted, shortened
from pactive_core.model.time.durations import spoken
from pactive_core.model.worktrees import events as worktree_steps

_QUOTED_CHARACTERS = 200
_DESTINATIONS = {
    "target": "Sent to the assistant's target",
    "session": "Sent to a live session",
    "outbox": "Taken from the outbox",
    "script": "Started its script",
}
_VERDICTS = {
    "approved": "was approved",
    "denied": "was denied",
    "lapsed": "had no answer in time",
    "withdrawn": "was withdrawn",
}
_FOR_A_SCRIPT = {"delivered": "The script was running", "answered": "The script finished"}


def story(steps: Sequence[RunEvent]) -> Iterator[tuple[datetime, str]]:
    """Yield each step's time and sentence. They leave out the answer and the outcome's detail."""
    has_worktree = is_answered = is_script = False
    for step in steps:
        has_worktree |= isinstance(step, worktree_steps.WorktreePlanned)
        is_answered |= isinstance(step, runs.Answered | endings.TurnEnded)
        is_script |= isinstance(step, runs.Claimed) and step.destination == "script"
        sentence = (is_script and _FOR_A_SCRIPT.get(step.type)) or SENTENCES[step.type](step)
        if is_answered and isinstance(step, runs.Reserved):
            sentence = "Began its done test"
        # A host that works in a worktree reports the folder from which that was made.
        if isinstance(step, runs.Delivered) and step.folder and not has_worktree:
            sentence += f", in {step.folder}"
        said = _quoted_by(step)
        yield step.at, f"{sentence}: {said}" if said else f"{sentence}."


def _quoted_by(step: RunEvent) -> str | None:
    """Return what a step adds to its sentence, unless the run's view shows that already."""
    if isinstance(step, endings.Late):
        return step.text
    if isinstance(step, endings.Outcome | runs.Answered | worktree_steps.WorktreeClosed):
        return None
    said = getattr(step, "detail", None) or ""
    if isinstance(step, waiting.Checked):
        said = step.stderr or (step.output if step.test in ("check", "done") else "")
    return shortened(" ".join(said.split()), _QUOTED_CHARACTERS)


def _triggered(step: runs.Triggered) -> str:
    if step.retry_of:
        return f"Started as a retry of {step.retry_of}"
    if step.follows:
        return f"Started after {step.follows.run_id}, with its answer"
    if step.continues:
        return f"Started by a reply to {step.continues.run_id}"
    if step.sender:
        sender = (step.sender.assistant_id or "").partition("#")[0]
        whose = sender or ("an agent" if step.sender.by_agent else "a person")
        return f"Started by a message from {whose}"
    if step.source == "inbox" and step.room:
        return f"Started by an event in the room {step.room.name}"
    if step.source == "answer":
        return "Started by the answer to a message"
    if step.source == "idle":
        return f"Started as a check-in, since the {'session' if step.origin else 'target'} was idle"
    if step.by_hand:
        return "Started by hand"
    return "Fell due" + (f", with {counted(step.missed, 'missed time')}" if step.missed else "")


def _claimed(step: runs.Claimed) -> str:
    if step.into_run_id:
        return f"Sent into the running turn of {step.into_run_id}"
    notes = f"{counted(len(step.notes), 'note')} and " if step.notes else ""
    limit = spoken(step.timeout.total_seconds())
    return f"{_DESTINATIONS[step.destination]}, with {notes}{limit} to finish"


def _checked(step: waiting.Checked) -> str:
    code = "no exit code" if step.exit_code is None else f"exit code {step.exit_code}"
    if step.test == "check":
        found = "found nothing to do" if step.found_nothing else "failed"
        return f"The check {'found work' if step.exit_code == 0 else found} ({code})"
    if step.test == "prompt-file":
        return f"The prompt file {'was' if step.exit_code == 0 else 'could not be'} read"
    if step.test == "on-change":
        if step.exit_code != 0:
            return f"The watched command failed ({code})"
        return f"The watched output had {'not ' * step.found_nothing}changed"
    if step.exit_code is None:
        return "The done test did not finish"
    return f"The done test says that the work is {'not ' * bool(step.exit_code)}done ({code})"


def _answered(step: runs.Answered) -> str:
    refused = f", and was refused {', '.join(step.denied_tools)}" if step.denied_tools else ""
    return ("The agent had nothing to say" if step.silent else "The agent answered") + refused


def _closed(step: endings.Outcome) -> str:
    reason = f" ({step.reason})" if step.reason not in (None, step.status) else ""
    return f"Closed as {step.status}{reason}" + (", and will be retried" if step.retry else "")


def _deferred(step: Deferred) -> str:
    then = "goes on" if step.has_worked else "is sent again"
    return (
        f"The model's service ended the turn ({step.reason}); it {then}{_in(step, step.retry_at)}"
    )


def _worktree_closed(step: worktree_steps.WorktreeClosed) -> str:
    left = f"{counted(step.commits, 'commit')} on its branch" if step.has_branch else "no branch"
    return f"The worktree was {'kept' if step.kept else 'removed'}, leaving {left}"


def _in(step: RunEvent, instant: datetime | None) -> str:
    return f" in {spoken(max(0, (instant - step.at).total_seconds()))}" if instant else ""


SENTENCES: dict[str, Callable[[Any], str]] = {
    "triggered": _triggered,
    "merged": lambda step: f"Fell due again, and now covers {counted(step.missed + 1, 'time')}",
    "appended": lambda step: f"Another event came in the room {step.room.name}",
    "requested": lambda step: "A person asked for it to go now",
    "blocked": lambda step: (
        f"Held back ({step.reason})"
        + ((step.retry_at and f", to go{_in(step, step.retry_at)}") or "")
    ),
    "queued": lambda step: (
        "The prompt may or may not have arrived" if step.ambiguous else f"Waited ({step.reason})"
    ),
    "unreachable": lambda step: "The target could not be reached",
    "reserved": lambda step: "Began its set-up or tests",
    "unreserved": lambda step: "Its set-up or tests were cut off, and will run again",
    "checked": _checked,
    "noRepository": lambda step: f"Works in {step.folder} itself, which is in no git repository",
    "worktreePlanned": lambda step: (
        f"Got the branch {step.worktree.branch}, in the worktree {step.worktree.folder}"
    ),
    "worktreeReady": lambda step: "The worktree was ready",
    "claimed": _claimed,
    "released": lambda step: f"The prompt did not go out ({step.reason}), so the run waits again",
    "delivered": lambda step: f"The prompt reached {step.host or 'the agent'}",
    "deadlineMoved": lambda step: (
        f"The machine slept or its clock jumped, so it now times out{_in(step, step.deadline)}"
    ),
    "artifactRegistered": lambda step: f"The agent kept the file {step.artifact.name}",
    "approvalAsked": lambda step: f"The agent asked to use {step.tool} (request {step.request_id})",
    "approvalEnded": lambda step: f"Request {step.request_id} {_VERDICTS[step.verdict]}",
    "deferred": _deferred,
    "stopping": lambda step: f"Began to stop the turn ({step.reason})",
    "answered": _answered,
    "turnEnded": lambda step: "The turn ended, on a host that shows no answer",
    "outcome": _closed,
    "late": lambda step: (
        "The turn's usage was counted"
        if step.evidence == "usage"
        else f"Word came after the run had closed ({step.evidence})"
    ),
    "worktreeClosed": _worktree_closed,
}
"""Each gives a sentence without its full stop."""
