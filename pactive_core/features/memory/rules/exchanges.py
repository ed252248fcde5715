"""Reads what was said in a thread from the ledger's events, and marks who may be shown it."""

from collections.abc import Iterable, Iterator, Sequence
from heapq import merge
from itertools import islice
from typing import TypeVar, get_args

from msgspec import Struct
from msgspec.structs import replace

from pactive_core.features.inbox.events import POSTS_LOOKED_AT, Replied, ReplyOwed, sources_of
from pactive_core.features.memory.rules import threads
from pactive_core.features.memory.rules.entries import Entry
from pactive_core.model.events.assistants import NoteLeft
from pactive_core.model.events.endings import Outcome
from pactive_core.model.events.provenance import Heard, Room, outside, thread_key
from pactive_core.model.events.runs import Answered, RunEvent, Status, Triggered
from pactive_core.model.events.waiting import Appended
from pactive_core.model.explain.steps import claim_in
from pactive_core.model.past import Past, PastRun
from pactive_core.model.state import State

Step = TypeVar("Step", bound=RunEvent)

_RUNS_AT_ONCE, _STEPS_AT_ONCE = 20, 200
_REMARKS = {"unknown": "perhaps not posted", "failed": "not posted"}


class Exchange(Struct, frozen=True):
    """The entries of one run, post or note. None of them comes after the line `seq`."""

    seq: int
    entries: list[Entry]
    run: PastRun | None = None


def last_step(kind: type[Step], steps: Sequence[RunEvent]) -> Step | None:
    return next((step for step in reversed(steps) if isinstance(step, kind)), None)


def last_line(run: PastRun) -> int:
    """Return the line of a run's outcome, or of an open run's latest step."""
    return (last_step(Outcome, run[1]) or run[1][-1]).seq


def projects_in(trigger: Triggered) -> set[tuple[str | None, str | None]]:
    """Return a message's two ends: each assistant, with the project of its session."""
    sender, origin = trigger.sender, trigger.origin
    receiver = trigger.assistant_id, origin.project if origin else None
    return {receiver, (sender.assistant_id, sender.project)} if sender else set()


class Thread(Struct, frozen=True):
    """One thread of one assistant."""

    state: State
    past: Past
    assistant_id: str
    key: str

    @property
    def group(self) -> str:
        """The group in which `History.runs` has its runs. A room's has other assistants' too."""
        if self.key.startswith("task:"):
            return self.key.removeprefix("task:")
        return self.key if threads.room_of(self.key) else thread_key(self.assistant_id, self.key)

    def closed_runs(self) -> Iterator[PastRun]:
        """Yield its closed runs, the last to close first."""
        if self.key.startswith("task:"):  # A task has one run at a time.
            return self.past.runs([self.group], get_args(Status))
        return self.past.ended_runs(self.group)

    def all_runs(self) -> Iterator[PastRun]:
        """Yield its runs by `last_line`, the greatest first."""
        group = self.group
        runs = [run for run in self.state.runs.values() if group in run.trigger.groups]
        bare = {run.id: run.trigger for run in runs if run.is_unsent and not run.appended}
        still_open = [*filter(None, self.past.each_run([r.id for r in runs if r.id not in bare]))]
        still_open += ((trigger, [trigger]) for trigger in bare.values())
        still_open.sort(key=last_line, reverse=True)
        return merge(still_open, self.closed_runs(), key=last_line, reverse=True)

    def exchanges(
        self, runs: Iterable[PastRun], most: int | None = None, current: Triggered | None = None
    ) -> Iterator[Exchange]:
        """Yield, newest first, these runs of its group, and a room's last `most` posts and notes.

        A message that was retried comes once, and not at all if the `current` run has it.
        """
        parts = [self._of_runs(runs, current)]
        if room := threads.room_of(self.key):
            owed = self.past.find(ReplyOwed, ReplyOwed.key_of_room(room))
            noted = self.past.find(NoteLeft, NoteLeft.key_of_room(self.assistant_id, self.key))
            parts += self._posts(islice(owed, most)), self._notes(islice(noted, most))
        for each in merge(*parts, key=lambda each: -each.seq):
            yield replace(each, entries=[e for e in each.entries if not e.is_erased])

    def posted(self, key: str) -> list[Entry]:
        """Return what the room was shown in one post: an answer there, or a recent notice."""
        room, [run] = threads.room_of(self.key), self.past.each_run([key])
        owed = self.past.find(ReplyOwed, ReplyOwed.key_of_room(room)) if room else ()
        notices = (each for each in islice(owed, POSTS_LOOKED_AT) if each.key == key)
        found = self._of_runs([run], None) if run else self._posts(islice(notices, 1))
        entries = (entry for each in found for entry in each.entries)
        return [each for each in entries if each.kind != "message" and not each.is_erased]

    def _of_runs(self, runs: Iterable[PastRun], current: Triggered | None) -> Iterator[Exchange]:
        seen = {current.run_id, current.retry_of} if current else set()
        # A message that has a room is one that the room neither wrote nor saw.
        for batch in _batches(each for each in runs if not (each[0].room and each[0].sender)):
            postings = self._postings([trigger.run_id for trigger, _ in batch])
            for trigger, steps in batch:
                posting = postings.get(trigger.run_id)
                ids = {trigger.run_id, trigger.retry_of or trigger.run_id}
                entries = [*self._messages(trigger, steps)] if seen.isdisjoint(ids) else []
                seen |= ids
                entries += self._answer(trigger, steps, posting)
                # Of the assistant that had the room before, only what was posted is this one's.
                is_shown = not trigger.room or self._is_ours(trigger) or posting == "sent"
                run = trigger, steps
                yield Exchange(last_line(run), entries if is_shown else [], run)

    def _messages(self, trigger: Triggered, steps: Sequence[RunEvent]) -> Iterator[Entry]:
        remark = self._failure(steps) or (None if claim_in(steps) else "waiting")
        if room := trigger.room:
            later = [(step, step.heard) for step in steps if isinstance(step, Appended)]
            for step, heard in (*((trigger, each) for each in trigger.heard), *later):
                yield replace(self._heard(step, room, heard), run_id=step.run_id, detail=remark)
        elif sender := trigger.sender:
            yield Entry(
                seq=trigger.seq,
                at=trigger.at,
                kind="message",
                by="assistant" if sender.by_agent else "owner",
                name=self.state.name_of(sender.assistant_id or "") if sender.by_agent else None,
                text=trigger.prompt or "",
                run_id=trigger.run_id,
                detail=remark,
            )

    def _answer(
        self, trigger: Triggered, steps: Sequence[RunEvent], posting: str | None
    ) -> Iterator[Entry]:
        failure, room = self._failure(steps), trigger.room
        said = last_step(Outcome, steps) if failure else last_step(Answered, steps)
        if isinstance(said, Answered) and not said.silent:
            entry = self._said(said, said.text, said.file)
        elif said and failure and self.key.startswith("task:"):  # It has no message to remark on.
            entry = replace(self._said(said, ""), detail=failure)
        else:
            return
        if room is None or not threads.room_of(self.key):
            yield entry
            return
        claim = claim_in(steps)
        if room.owner:
            is_public = posting == "sent" and room.shared
        else:  # A confined turn knows only its room, unless it was in a person's session.
            is_public = posting == "sent" or not (claim and claim.session_id)
        remark = _REMARKS.get(posting or "")
        yield replace(entry, detail=remark, is_public=is_public, is_trusted=self._trusts(room))

    def _posts(self, all_owed: Iterable[ReplyOwed]) -> Iterator[Exchange]:
        """Yield the tasks' answers and the alerts that have reached the room, or may have."""
        notices = (each for each in all_owed if each.kind == "notice")
        while batch := [*islice(notices, _RUNS_AT_ONCE)]:
            postings = self._postings([owed.key for owed in batch])
            runs = self.past.each_run([owed.answer_of or "" for owed in batch])
            for owed, run in zip(batch, runs, strict=True):
                posting, is_ours = postings.get(owed.key), owed.assistant_id == self.assistant_id
                if posting == "sent" or (is_ours and posting in ("begun", "unknown")):
                    yield Exchange(owed.seq, [self._post(owed, run, posting or "")])

    def _post(self, owed: ReplyOwed, run: PastRun | None, posting: str) -> Entry:
        answer = last_step(Answered, run[1]) if run else None
        return Entry(
            seq=owed.seq,
            at=owed.at,
            kind="post",
            by="assistant" if answer else "pactive",
            name=self.state.name_of(owed.assistant_id) if answer else None,
            text=answer.text if answer else "",
            before=owed.text,
            after=owed.footer,
            file=answer.file if answer else None,
            run_id=owed.answer_of,
            detail=_REMARKS.get(posting),
            is_public=posting == "sent",
            is_trusted=self._trusts(run[0].room if run else None),
        )

    def _notes(self, notes: Iterable[NoteLeft]) -> Iterator[Exchange]:
        for note in notes:
            if note.room and note.heard:
                yield Exchange(note.seq, [self._heard(note, note.room, note.heard)])

    def _heard(self, event: RunEvent | NoteLeft, room: Room, heard: Heard) -> Entry:
        return Entry(
            seq=event.seq,
            at=event.at,
            kind="message",
            by="owner" if self._trusts(room) else "stranger",
            name=heard.sender,
            text=heard.text,
            is_public=not room.owner or room.shared,
            is_trusted=self._trusts(room),
        )

    def _said(self, step: RunEvent, text: str, file: str | None = None) -> Entry:
        return Entry(
            seq=step.seq,
            at=step.at,
            kind="answer",
            by="assistant",
            name=self.state.name_of(step.assistant_id),
            text=text,
            file=file,
            run_id=step.run_id,
        )

    def _postings(self, keys: Sequence[str]) -> dict[str, str]:
        """Return how each of these replies ended, or `begun` if a part of it may be out."""
        room = threads.room_of(self.key)
        if not (source := room and sources_of(self.state).get(room.source_id)):
            return {}
        ends = self.past.newest(map(Replied.key_of_end, keys)).values()
        owed = (source.replies[key] for key in keys if key in source.replies)
        begun = {reply.owed.key: "begun" for reply in owed if reply.may_be_posted}
        return begun | {end.key: end.status for end in ends if isinstance(end, Replied)}

    def _is_ours(self, trigger: Triggered) -> bool:
        return trigger.assistant_id == self.assistant_id

    def _trusts(self, room: Room | None) -> bool:
        return not outside(self.state.current_room(room))

    @staticmethod
    def _failure(steps: Sequence[RunEvent]) -> str | None:
        outcome = last_step(Outcome, steps)
        return f"no answer: {outcome.status}" if outcome and not outcome.is_success else None


def _batches(runs: Iterable[PastRun]) -> Iterator[list[PastRun]]:
    """Group runs, so that one lookup serves many, but long ones are not read ahead for nothing."""
    batch: list[PastRun] = []
    for run in runs:
        batch.append(run)
        if len(batch) == _RUNS_AT_ONCE or sum(len(steps) for _, steps in batch) > _STEPS_AT_ONCE:
            yield batch
            batch = []
    if batch:
        yield batch
