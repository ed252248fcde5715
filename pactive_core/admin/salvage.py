"""Rebuilds a valid history from what is left of a damaged one."""

from collections.abc import Container
from datetime import datetime

from msgspec.structs import replace

from pactive_core.features.inbox.events import ReplyOwed, SourceSet, SourceSpec
from pactive_core.features.inbox.rules import sources
from pactive_core.features.recovery import Recovery
from pactive_core.model.change import Change
from pactive_core.model.clock import follow_clock
from pactive_core.model.events.assistants import AssistantAdded, AssistantRenamed
from pactive_core.model.events.base import Event
from pactive_core.model.events.provenance import Heard, Room
from pactive_core.model.events.runs import Claimed, Triggered
from pactive_core.model.events.waiting import Appended
from pactive_core.model.runs.occurrences import due_by
from pactive_core.model.time.durations import DAY
from pactive_core.model.validate import fold_checked

_DETAIL = "the ledger was repaired, and no longer shows whether this was sent"
_LOST_TEXT = "[its text was on a damaged line]"


class Salvage:
    """Builds the new history: call `keep` for each readable event in order, then `close_all`."""

    def __init__(self, change: Change) -> None:
        self._change = change
        self._ever_added: set[str] = set()
        self._ever_triggered: set[str] = set()
        self._ever_set: set[str] = set()
        self._assistant_of_source: dict[str, str] = {}
        """It stays after the source was unbound."""
        self._last_claim_at: datetime | None = None
        self._last_seq = 0
        self.recovery = Recovery(change, "repair", _DETAIL)

    def keep(self, event: Event) -> str | None:
        """Add the event to the new history, or say why it cannot be kept."""
        change = self._change
        if event.seq > self._last_seq + 1:
            self.note_gap()
        self._last_seq = event.seq
        if isinstance(event, Triggered) and event.run_id in self._ever_triggered:
            return f"{event.run_id} was triggered before"
        if isinstance(event, Claimed):
            self._last_claim_at = event.at
        now, change.now = change.now, event.at
        self._fill_gap_in_assistants(event)
        self._fill_gap_in_sources(event)
        if isinstance(event, Triggered | Claimed) and event.run_id not in self._ever_triggered:
            self._fill_gap_in_runs(event)
        event = self._fill_gap_in_events(event)
        change.now = now
        event = replace(event, seq=change.state.seq + 1)
        if fault := fold_checked(change.state, event):
            if isinstance(event, Claimed):
                self.note_gap()
            return fault
        change.events.append(event)
        return None

    def note_gap(self) -> None:
        """Note that a claim may be missing after what has been kept so far."""
        self.recovery.gap_after = self._change.state.seq

    def sent_by(self, marked_at: datetime | None) -> datetime:
        """Return the time by which anything was last sent.

        Without a watermark, the last claim may be on any lost line. A watermark from a clock that
        ran ahead counts for no more than a day.
        """
        now = self._change.now
        if marked_at is None:
            return now
        return min(max(marked_at, self._last_claim_at or marked_at), now + DAY)

    def close_all(self, sent_by: datetime, sent_early: Container[str]) -> list[str]:
        """Pause everything, and close what may have been sent. Returns the ids of those runs."""
        follow_clock(self._change)
        return self.recovery.close_all(sent_by, sent_early, self._assistant_of_source)

    def _fill_gap_in_assistants(self, event: Event) -> None:
        """Stand in for the lost line that added or renamed the event's assistant."""
        change, state = self._change, self._change.state
        about = event.source if isinstance(event, SourceSet) else event
        assistant_id = getattr(about, "assistant_id", None)
        if assistant_id and assistant_id not in self._ever_added:
            self._ever_added.add(assistant_id)
            name = assistant_id.partition("#")[0]
            if not isinstance(event, AssistantAdded):
                name = name if name not in state.assistant_ids else assistant_id.replace("#", "-")
                change.record(AssistantAdded, assistant_id=assistant_id, name=name)
        if isinstance(event, AssistantAdded | AssistantRenamed):
            holder = state.assistant_ids.get(event.name)
            if holder and holder != event.assistant_id:
                name = holder.replace("#", "-")
                change.record(AssistantRenamed, assistant_id=holder, name=name)

    def _fill_gap_in_sources(self, event: Event) -> None:
        """Stand in for a lost source. It is unbound: it takes no new event, but knows its old."""
        change, room = self._change, getattr(event, "room", None)
        source_id = room.source_id if isinstance(room, Room) else getattr(event, "source_id", None)
        if isinstance(event, SourceSet) and event.source.assistant_id:
            self._assistant_of_source[event.source_id] = event.source.assistant_id
        if source_id is None or source_id in self._ever_set:
            return
        self._ever_set.add(source_id)
        if holder := sources.source_called(change.state, source_id.partition("#")[0]):
            sources.remove(change, holder)
        if not isinstance(event, SourceSet):
            change.record(SourceSet, source_id=source_id, source=SourceSpec())

    def _fill_gap_in_events(self, event: Event) -> Event:
        """Keep the id of an outside event whose run has lost its trigger, or it is taken again."""
        if isinstance(event, Appended) and event.run_id not in self._ever_triggered:
            self._ever_triggered.add(event.run_id)
            return _trigger(event, event.run_id, event.assistant_id, event.room, event.heard)
        if isinstance(event, ReplyOwed) and event.event_id and event.answer_of:
            room = Room(event.source_id, event.room)
            heard = Heard(event.event_id, _LOST_TEXT, event.sender)
            if event.answer_of not in self._ever_triggered:
                self.keep(_trigger(event, event.answer_of, event.assistant_id, room, heard))
        return event

    def _fill_gap_in_runs(self, first: Triggered | Claimed) -> None:
        """Stand in for the last run's outcome, and for this run's trigger.

        Without its trigger, a task that was run ahead of its time would be due once more.
        """
        change, state = self._change, self._change.state
        task = state.tasks.get(first.task_id or "")
        if task or isinstance(first, Triggered):
            self._ever_triggered.add(first.run_id)
        if task and task.run_id:
            self.recovery.close(state.runs[task.run_id])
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


def _trigger(like: Event, run_id: str, assistant_id: str, room: Room, heard: Heard) -> Triggered:
    return Triggered(
        like.seq,
        like.at,
        run_id=run_id,
        assistant_id=assistant_id,
        source="inbox",
        due_at=like.at,
        room=room,
        heard=(heard,),
    )
