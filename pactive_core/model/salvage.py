"""Rebuilds a valid history from what is left of a damaged one."""

from collections.abc import Container
from datetime import datetime

from msgspec.structs import replace

from pactive_core.model import closing, firing
from pactive_core.model.audit import fold_checked
from pactive_core.model.change import Change
from pactive_core.model.clock import follow_clock
from pactive_core.model.durations import DAY
from pactive_core.model.occurrences import due_by
from pactive_core.model.slices.assistants import AssistantAdded, AssistantRenamed
from pactive_core.model.slices.event import Event
from pactive_core.model.slices.root import Paused
from pactive_core.model.slices.runs import Claimed, Outcome, Run, Triggered

_DETAIL = "the ledger was repaired, and no longer shows whether this was sent"


class Salvage:
    """Give it each event that can still be read, in order, and then `close_all`."""

    def __init__(self, change: Change) -> None:
        self._change = change
        self._ever_added: set[str] = set()
        self._ever_triggered: set[str] = set()
        self._last_claim_at: datetime | None = None

    def keep(self, event: Event) -> str | None:
        """Add the event to the new history, or say why it cannot be kept."""
        change = self._change
        if isinstance(event, Claimed):
            self._last_claim_at = event.at
        now, change.now = change.now, event.at
        self._fill_gap_in_assistants(event)
        if isinstance(event, Triggered | Claimed) and event.run_id not in self._ever_triggered:
            self._ever_triggered.add(event.run_id)
            self._fill_gap_in_runs(event)
        change.now = now
        event = replace(event, seq=change.state.seq + 1)
        if fault := fold_checked(change.state, event):
            return fault
        change.folded(event)
        return None

    def sent_by(self, marked_at: datetime | None) -> datetime:
        """The time by which anything was last sent.

        Without a mark, the last claim may be on any lost line. A mark from a clock that ran
        ahead counts for no more than a day.
        """
        now = self._change.now
        return (
            min(max(marked_at, self._last_claim_at or marked_at), now + DAY) if marked_at else now
        )

    def close_all(self, sent_by: datetime, sent_early: Container[str]) -> list[str]:
        """Pause everything, and close what may have been sent. Returns the ids of those runs."""
        change, state = self._change, self._change.state
        follow_clock(change)
        if not state.paused:
            change.record(Paused)
        closed = [
            self._close(run)
            for run in list(state.runs.values())
            if run.phase != "waiting" or run.due_at <= sent_by
        ]
        for task in list(state.tasks.values()):
            early = task.id in sent_early and not task.spec.recurs and task.next_due_at
            if not task.run_id and (run := firing.fire(change, task, early or sent_by)):
                closed.append(self._close(run))
        return closed

    def _fill_gap_in_assistants(self, event: Event) -> None:
        """Stand in for a lost line on which much else depends."""
        change, state = self._change, self._change.state
        assistant_id = getattr(event, "assistant_id", None)
        if assistant_id and assistant_id not in self._ever_added:
            self._ever_added.add(assistant_id)
            name = assistant_id.partition("#")[0]
            if not isinstance(event, AssistantAdded):
                name = name if name not in state.assistant_ids else assistant_id.replace("#", "-")
                change.record(AssistantAdded, assistant_id=assistant_id, name=name)
        if (
            isinstance(event, AssistantAdded | AssistantRenamed)
            and event.name in state.assistant_ids
        ):
            holder = state.assistant_ids[event.name]
            if holder != event.assistant_id:
                name = holder.replace("#", "-")
                change.record(AssistantRenamed, assistant_id=holder, name=name)

    def _fill_gap_in_runs(self, first: Triggered | Claimed) -> None:
        """Stand in for the last run's outcome, and for this run's trigger.

        Without its trigger, a task that was run ahead of its time would be due once more.
        """
        change, state = self._change, self._change.state
        task = state.tasks.get(first.task_id or "")
        if task and task.run_id:
            self._close(state.runs[task.run_id])
        if task and isinstance(first, Claimed):
            due = due_by(task, first.at)
            unmoved = task.next_due_at if task.spec.recurs else None
            change.step(
                first,
                Triggered,
                source="task",
                due_at=due.latest if due else first.at,
                next_due_at=due.next if due else unmoved,
            )

    def _close(self, run: Run) -> str:
        if run.phase == "waiting":
            self._change.step(run, Outcome, status="unknown", reason="repair", detail=_DETAIL)
        else:
            closing.give_up(self._change, run, "repair", _DETAIL)
        return run.id
