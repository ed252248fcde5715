"""Sums up what a run did, from its steps and its transcript."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec.structs import asdict

from pactive_core.model.events import endings
from pactive_core.model.events import runs as events
from pactive_core.model.events.logins import Deferred
from pactive_core.model.events.runs import RunEvent
from pactive_core.model.events.waiting import Released
from pactive_core.model.explain.steps import claims_in
from pactive_core.model.explain.views import RunView
from pactive_core.model.worktrees.events import worktree_in
from pactive_core.model.worktrees.worktree import is_within
from pactive_core.runtime.transcripts.files import TranscriptEntry
from pactive_core.runtime.transcripts.writer import FULL

_TURN_ENDS = events.Answered, endings.TurnEnded, endings.Outcome, Deferred


class RunReport(RunView, frozen=True, kw_only=True):
    """A run, with what its turns did."""

    duration_seconds: float | None
    """How long its turns took, without waits, set-up and tests. None if it was never sent."""
    models: tuple[str, ...]
    tools: dict[str, int]
    """The number of calls to each, the most used first."""
    failed_calls: int
    files: tuple[str, ...]
    """Those that its tools were asked to write. No host says what a shell command writes."""
    has_transcript: bool
    partial: bool
    """Whether the transcript reached its cap, so that there were more calls than are counted."""
    transcript: tuple[TranscriptEntry, ...] | None = None


def report_of(
    run: RunView, entries: Sequence[TranscriptEntry], now: datetime, with_transcript: bool
) -> RunReport:
    turns = [*_turn_seconds(run.steps, now)]
    asked_for = [claim.settings.model for claim in claims_in(run.steps)]
    models = [each.text for each in entries if each.kind == "model"] or [*filter(None, asked_for)]
    folders = (step.folder for step in run.steps if isinstance(step, events.Delivered))
    folder = worktree.workdir if (worktree := worktree_in(run.steps)) else next(folders, None)
    calls = [each for each in entries if each.kind == "call"]
    files = (_from(folder, path) for call in calls for path in call.files)
    return RunReport(
        **asdict(run),
        duration_seconds=round(sum(turns), 3) if turns else None,
        models=tuple(dict.fromkeys(models)),
        tools=dict(Counter(call.tool or "?" for call in calls).most_common()),
        failed_calls=sum(each.failed for each in entries),
        files=tuple(dict.fromkeys(files)),
        has_transcript=bool(entries),
        partial=any((each.kind, each.text) == (FULL.kind, FULL.text) for each in entries[-1:]),
        transcript=tuple(entries) if with_transcript else None,
    )


def _turn_seconds(steps: Sequence[RunEvent], now: datetime) -> Iterator[float]:
    began = None
    for step in steps:
        if isinstance(step, events.Claimed | Released):
            began = step.at if isinstance(step, events.Claimed) else None
        elif began and isinstance(step, _TURN_ENDS):
            yield max(0, (step.at - began).total_seconds())
            began = None
    if began:
        yield max(0, (now - began).total_seconds())


def _from(folder: str | None, path: str) -> str:
    return os.path.relpath(path, folder) if folder and is_within(path, folder) else path
