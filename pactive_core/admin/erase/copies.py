"""Finds the copies of erased text that runs have: in their transcripts, and at their hosts."""

from collections.abc import Callable, Iterator, Mapping

from msgspec.structs import replace

from pactive_core.admin.erase.erasers import Eraser
from pactive_core.admin.erase.selection import Read
from pactive_core.ledger import codec
from pactive_core.model.events.assistants import NoteLeft
from pactive_core.model.events.base import Event
from pactive_core.model.events.endings import Outcome
from pactive_core.model.events.provenance import Conversation
from pactive_core.model.events.runs import Claimed, Delivered, RunEvent
from pactive_core.model.events.tasks import Scheduled
from pactive_core.model.records import ERASED
from pactive_core.runtime.transcripts.files import TranscriptEntry, entry_in, line_of

_CONVERSATION = b'"conversationId"'
_NEEDLES = (_CONVERSATION, b'"claimed"', b'"scheduled"', b'"outcome"')


class Copies:
    """Follows erased text into the runs that were sent it, or said it."""

    def __init__(self, eraser: Eraser, read: Read, transcribed: Mapping[str, set[int]]) -> None:
        """Take each run that has a transcript, with the ledger's lines that its prompt quotes."""
        self._eraser, self._read, self._transcribed = eraser, read, transcribed
        self._quoted = set[int]().union(*transcribed.values())
        self._lines: set[int] = set()
        """Those of the quoted lines whose text goes."""
        self.prompts: set[str] = set()
        """The transcribed runs whose prompt was made of erased text."""
        self.quoting: set[str] = set()
        """The transcribed runs whose prompt quoted erased text as their thread's history."""
        self.holding: set[str] = set()
        """The transcribed runs that were sent erased text, or said it."""
        self.conversations: dict[tuple[str, str], Conversation] = {}
        """The hosts' saved conversations that may hold erased text, by host and id."""
        self._tasks, self._notes, self._runs = set[str](), set[str](), set[str]()
        """The ids of those that hold erased text, at the line that is being read."""
        self._arrivals: dict[str, list[Delivered]] = {}

    def survey(self, runs_with_it: set[str]) -> None:
        """Read the ledger, before it is erased. `runs_with_it` have the text in a transcript."""
        if not (self._transcribed or any(True for _ in self._read([_CONVERSATION]))):
            return
        self._runs |= runs_with_it
        needles = self._eraser.needles
        for event in self._read(needles and (*needles, *_NEEDLES)):
            if event.seq in self._quoted and (self._eraser.covers(event) or self._changes(event)):
                self._lines.add(event.seq)
            if isinstance(event, Scheduled):
                (self._tasks.add if self._changes(event) else self._tasks.discard)(event.task_id)
            elif isinstance(event, NoteLeft) and self._changes(event):
                self._notes.add(event.note_id)
            elif isinstance(event, RunEvent):
                self._follow(event)
        for run_id in [*self._arrivals, *self._runs]:
            self._end(run_id)

    def _follow(self, step: RunEvent) -> None:
        run_id = step.run_id
        if run_id not in self._runs and self._changes(step):
            self._runs.add(run_id)
        if isinstance(step, Delivered) and step.conversation_id:
            self._arrivals.setdefault(run_id, []).append(step)
        elif isinstance(step, Claimed):
            if self._lines & self._transcribed.get(run_id, set()):
                self.quoting.add(run_id)
            carries_it = run_id in self.quoting or self._notes & {*step.notes}
            if run_id in self._runs or step.task_id in self._tasks or carries_it:
                self._runs.add(run_id)
                self.prompts |= {run_id} & self._transcribed.keys()
        elif isinstance(step, Outcome):
            self._end(run_id)

    def _end(self, run_id: str) -> None:
        """Name the run's conversations if they are concerned, and forget the run."""
        for each in self._arrivals.pop(run_id, ()):
            if run_id in self._runs or self._eraser.covers(each):
                saved = Conversation(run_id, each.host or "", each.conversation_id or "")
                self.conversations.setdefault((saved.host, saved.id), saved)
        if run_id in self._runs and run_id in self._transcribed:
            self.holding.add(run_id)
        self._runs.discard(run_id)

    def _changes(self, event: Event) -> bool:
        needles, line = self._eraser.needles, codec.encode([event])
        may_change = needles is None or any(each in line for each in needles)
        return may_change and self._eraser.erased(event) is not event


def erased_transcript(content: bytes, eraser: Eraser, without_prompts: bool) -> bytes:
    """Return a transcript as it is to be, with as many lines. One with no change is the same."""
    lines = content.split(b"\n")
    old = {n: entry for n, line in enumerate(lines) if (entry := entry_in(line))}
    new = {n: _erased(entry, eraser.without_text, without_prompts) for n, entry in old.items()}
    # A plain command's output is kept in pieces, and the text may lie across two.
    said = [n for n, entry in new.items() if entry.kind == "text"]
    whole = "".join(new[n].text for n in said)
    if (rest := eraser.without_text(whole)) != whole:
        new |= {n: replace(new[n], text=rest if n == said[0] else "") for n in said}

    def new_lines() -> Iterator[bytes]:
        for n, line in enumerate(lines):
            if n in old:
                yield line if new[n] == old[n] else line_of(new[n])[:-1]
            else:
                yield b"" if line and eraser.may_be_in(line) else line

    return b"\n".join(new_lines())


def _erased(
    entry: TranscriptEntry, convert: Callable[[str], str], without_prompts: bool
) -> TranscriptEntry:
    text = ERASED if without_prompts and entry.kind == "prompt" else convert(entry.text)
    tool, files = entry.tool and convert(entry.tool), tuple(map(convert, entry.files))
    return replace(entry, text=text, tool=tool, files=files)
