"""The steps of an erasure, in an order that a crash may cut anywhere.

1. Verify the ledger, so that no damage gets a fresh checksum.
2. Record `erasing`, and stop all that waits and would be changed.
3. Erase from the other files, while the ledger still shows which of them are to go.
4. Replace the ledger, and then delete the caches.
5. Record `erased`.

Steps 2 to 4 hold the lock. Each step can be repeated, so the same command finishes a cut one.
"""

import os
from collections.abc import Iterator
from functools import cache
from itertools import chain

from msgspec.structs import asdict

from pactive_core.admin.erase.copies import Copies
from pactive_core.admin.erase.elsewhere import runs_elsewhere
from pactive_core.admin.erase.erasers import Eraser, SelectionEraser, TextEraser
from pactive_core.admin.erase.files import Files
from pactive_core.admin.erase.live import Stopped, Stopper
from pactive_core.admin.erase.selection import Before, Needles, OfAssistant, OfRun
from pactive_core.admin.erase.standing import runs_given_it
from pactive_core.admin.erase.text import Text
from pactive_core.errors import InvalidValue, LedgerDamaged, LedgerError, NotFound
from pactive_core.ledger import checksum, codec, progress
from pactive_core.ledger.integrity import rewrite
from pactive_core.ledger.integrity.verify import verify
from pactive_core.ledger.reader import random_text
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.model.config import TIMEZONE
from pactive_core.model.events.base import Actor, Event
from pactive_core.model.events.moving import Arriving
from pactive_core.model.events.provenance import Conversation
from pactive_core.model.events.root import Elsewhere, Erased
from pactive_core.model.events.runs import Answered
from pactive_core.model.text.limits import counted
from pactive_core.model.time.when import When, parse_since


class Erasure(Stopped, frozen=True, kw_only=True):
    """What an erasure did, or with `erased` false, would do. Files are named from the root."""

    erased: bool
    events: int = 0
    changed_files: tuple[str, ...] = ()
    deleted_files: tuple[str, ...] = ()
    left: tuple[str, ...] = ()
    """Each place that still holds what was to go, in words."""
    conversations: tuple[Conversation, ...] = ()
    """Those that hosts have saved in files of their own, which may hold it and are not changed."""
    moved_from: tuple[str, ...] = ()
    """The places that the ledger was moved from, each of which was left with its text."""
    database: str | None = None
    """The database, if any, whose dead rows, write-ahead log and backups may still hold it."""
    other_machines: tuple[str, ...] = ()
    """Each follows the erasure with its next tick or change.

    They cannot search their files for a text. To have that done, erase it on each of them too.
    """
    deleted_elsewhere: tuple[str, ...] = ()
    """The runs whose transcripts and other files those machines delete."""
    changed_elsewhere: tuple[str, ...] = ()
    """The runs whose transcripts there lose their prompt."""


class Steps:
    """One call of `erase`, which is given exactly one of the four selectors."""

    _eraser: Eraser
    _stopped: Stopped
    _copies: Copies
    _elsewhere: Elsewhere
    _last_seq: int
    """The last line before those that the erasure adds."""

    def __init__(
        self,
        store: Store,
        actor: Actor,
        writes: bool,
        text: str | bytes | None,
        run: str | None,
        assistant: str | None,
        before: When | None,
    ) -> None:
        if [text, run, assistant, before].count(None) != 3:
            raise InvalidValue("give exactly one of --text, --run, --assistant and --before")
        self._store, self._actor, self._writes = store, actor, writes
        self._text = None if text is None else Text(text)
        self._run, self._assistant, self._before = run, assistant, before
        self._files = Files(store, writes)
        self._events = 0
        self._moved_from: tuple[str, ...] = ()
        self._left: dict[str, tuple[int, int]] = {}
        """By key: how many lines still hold the text there, and the first of them."""

    def take(self) -> Erasure:
        store = self._store
        verified = verify(store.storage, store.schema)
        if not verified.ok:
            raise LedgerDamaged(
                f"nothing is erased from a damaged ledger: {verified.findings[0].in_words}",
                codec.REPAIR,
            )
        if not verified.events:
            raise NotFound(
                f"there is no ledger to erase from in {store.storage.database or store.root.path}",
                "If yours is elsewhere, set PACTIVE_STATE_DIR.",
            )
        try:
            if self._writes:
                store.change(self._begin, then=self._erase)
                with store.read():
                    pass  # Replay the new ledger before others have to wait for that.
                store.change(self._finish)
            else:
                store.dry_run(self._begin)
                self._erase()
        except OSError as error:
            where = self._without_text(str(error.filename or store.root.path))
            raise LedgerError(
                f"the erasure stopped at {where}: {error.strerror}",
                "The ledger is sound. Free some space or mend the permissions, and erase again.",
            ) from None
        return self._result()

    def _begin(self, change: Change) -> None:
        change.actor, self._last_seq = self._actor, change.state.seq
        self._files.needed = {os.path.realpath(each) for each in change.state.env_files}
        self._eraser, selector = self._choose(change)
        events = chain(self._read(self._eraser.needles), self._files.events_in_copies())
        named, far = self._files.runs_named(), runs_elsewhere(change.state, self._read)
        self._eraser.survey(events, {*named, *far, *change.state.in_flight})
        self._find_copies(far)
        self._elsewhere = self._list_files_of(far, named)
        moves = (each for each in self._read([b'"arriving"']) if isinstance(each, Arriving))
        self._moved_from = tuple(each.moved_from for each in moves)
        stopper = Stopper(change, self._eraser, cache(self._changes_answer))
        is_needed = change.state.machines.reader_id and self._elsewhere != Elsewhere()
        self._stopped = stopper.stop_all(selector, self._elsewhere if is_needed else None)

    def _list_files_of(self, far: set[str], named: set[str]) -> Elsewhere:
        """Say what goes on other machines. A transcript that must hold the text goes whole."""
        prompts = far & self._copies.prompts
        if self._text:
            prompts |= runs_given_it(self._eraser, self._read, far)
            long_answers = filter(self._changes_answer, far & named)
            runs = far & {*self._copies.holding, *long_answers}
        else:
            runs = set(filter(self._eraser.takes_run, far))
        return Elsewhere(
            runs=tuple(sorted(runs)),
            prompts=tuple(sorted(prompts - runs)),
            attachments=tuple(sorted(self._eraser.attachments())),
            changes_log=bool(far) and self._changes_log(),
        )

    def _changes_log(self) -> bool:
        return any(self._eraser.erased(e) is not e for e in self._read(self._eraser.needles))

    def _find_copies(self, far: set[str]) -> None:
        eraser, files, runs = self._eraser, self._files, self._files.transcribed_runs()
        # A text is found in a prompt as anywhere else, unless the prompt has only its start.
        quoted = {r: files.lines_quoted_by(r, only_cut=bool(self._text)) for r in runs}
        self._copies = Copies(eraser, self._read, {r: set[int]() for r in far} | quoted)
        self._copies.survey(
            {r for r in runs if self._text and files.transcript_has_text(eraser, r)}
        )
        files.erased_prompts = self._copies.quoting if self._text else self._copies.prompts

    def _erase(self) -> None:
        self._files.erase(eraser := self._eraser)
        if self._writes and self._changes_log():
            rewrite.replace_log(self._store.storage, self._store.schema, self._erased_blocks())
        else:
            for _ in self._erased_blocks():
                pass  # Only to count.
        if self._writes:
            self._files.delete_caches(eraser)

    def _finish(self, change: Change) -> None:
        change.actor, result = self._actor, self._result()
        files = len(result.changed_files) + len(result.deleted_files)
        change.record(Erased, events=result.events, files=files, left=len(result.left))

    def _choose(self, change: Change) -> tuple[Eraser, str]:
        """Return the eraser, and the words for it that the ledger may keep."""
        state, history, token = change.state, self._store.history, random_text(6)
        if self._text:
            return TextEraser(self._text, state, token), "text"
        if self._run is not None:
            trigger, steps = history.readable_run(self._run)
            of_run = OfRun(trigger, steps, self._read)
            return SelectionEraser(of_run, state, token), f"run {trigger.run_id}"
        if self._before is None:
            assistant_id = history.assistant_id(state, self._assistant)
            assert assistant_id
            of_assistant = OfAssistant(assistant_id, state, self._read)
            return SelectionEraser(of_assistant, state, token), f"assistant {assistant_id}"
        cutoff = parse_since(self._before, change.now, TIMEZONE.of(state), "--before")
        old = Before(cutoff, state, self._read)
        return SelectionEraser(old, state, token), f"before {cutoff:%Y-%m-%dT%H:%M:%SZ}"

    def _changes_answer(self, run_id: str) -> bool:
        answer = self._store.history.last_step(Answered, run_id)
        if answer is None:
            return False
        whole = (answer.file and self._store.storage.read_answer(answer.file)) or ""
        return self._eraser.erased(answer).text != answer.text or self._without_text(whole) != whole

    def _erased_blocks(self) -> Iterator[bytes]:
        """Yield the new ledger without checksums. A line that does not change keeps its bytes."""
        erased, left_in = self._eraser.erased, self._eraser.left_in
        for block, events in self._blocks(self._eraser.needles):
            lines = checksum.strip(block).split(b"\n") if events else [checksum.strip(block)]
            for index, event in events:
                if (new := erased(event)) is not event:
                    lines[index] = codec.encode([new])[:-1]
                    self._events += event.seq <= self._last_seq
                for key in set(left_in(new)) if self._text else ():
                    count, first = self._left.get(key, (0, event.seq))
                    self._left[key] = count + 1, first
            yield b"\n".join(lines)

    def _read(self, needles: Needles) -> Iterator[Event]:
        return (event for _, events in self._blocks(needles) for _, event in events)

    def _blocks(self, needles: Needles) -> Iterator[tuple[bytes, list[tuple[int, Event]]]]:
        """Yield each block of the ledger, with the place and event of each line with a needle."""
        storage = self._store.storage
        with storage.open_log() as log:
            for block in progress.blocks(storage, log, 0, "searching the ledger"):
                found = [each for each in needles or () if each in block]
                if needles is None:
                    yield block, list(enumerate(self._decoded(block)))
                elif found or (checksum.is_sealed(block) and not checksum.is_intact(block)):
                    events, lines = self._decoded(block), enumerate(codec.split(block))
                    yield block, [(n, events[n]) for n, line in lines if _has(line, found)]
                else:
                    yield block, []

    def _decoded(self, block: bytes) -> list[Event]:
        if (events := codec.decode_block(self._store.schema, block)) is None:
            raise LedgerDamaged("the ledger was damaged after it had been verified", codec.REPAIR)
        return events

    def _without_text(self, string: str) -> str:
        return self._text.erased_from(string) if self._text else string

    def _result(self) -> Erasure:
        files, eraser, storage = self._files, self._eraser, self._store.storage
        shared = eraser.shared if isinstance(eraser, SelectionEraser) else set()
        left = [
            *(f"{k} in {counted(n, 'line')}, from line {s}" for k, (n, s) in self._left.items()),
            *(f"artifacts/{s}, which another run has too" for s in shared if not self._before),
            *files.left,
        ]
        return Erasure(
            **asdict(self._stopped),
            erased=self._writes,
            events=self._events,
            changed_files=tuple(map(self._without_text, files.changed)),
            deleted_files=tuple(map(self._without_text, files.deleted)),
            left=tuple(map(self._without_text, left)),
            conversations=tuple(self._copies.conversations.values()),
            moved_from=self._moved_from,
            database=storage.database,
            other_machines=tuple(
                each.id for each in storage.machines() if each.id != storage.machine
            ),
            deleted_elsewhere=self._elsewhere.runs,
            changed_elsewhere=self._elsewhere.prompts,
        )


def _has(line: bytes, needles: list[bytes]) -> bool:
    return any(map(line.__contains__, needles))
