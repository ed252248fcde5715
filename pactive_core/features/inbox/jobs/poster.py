"""Posts what a chat's rooms are owed, in order and at the service's rate, and shows their turns."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from math import inf
from os.path import basename
from threading import Event, Thread

from pactive_core.errors import LedgerUnreachable, PactiveError
from pactive_core.features.artifacts.api import stored_content
from pactive_core.features.artifacts.events import ArtifactRegistered
from pactive_core.features.inbox.api.channels import fault_in_words
from pactive_core.features.inbox.events import Reply, ReplyOwed, sources_of
from pactive_core.features.inbox.jobs.commands import text_of
from pactive_core.features.inbox.jobs.typing_signs import Typing
from pactive_core.features.inbox.rules import owners, parts, replies
from pactive_core.features.inbox.rules.intake import source_named
from pactive_core.features.inbox.rules.parts import Attempt
from pactive_core.features.inbox.rules.splitting import split
from pactive_core.ledger.outage import commit_when_back
from pactive_core.model.change import Change
from pactive_core.model.events.outgoing import is_at_work_elsewhere
from pactive_core.model.events.runs import Artifact
from pactive_core.runtime.adapters.channel import Channel, Refused, Upload
from pactive_core.runtime.adapters.targets import FAULTS
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch.reporting import with_retries

LONGEST_TEXT = 100_000
"""A longer text is posted as its first part and a file, since it would flood the room."""

_LONGEST_WAIT_SECONDS = 600.0
_AFTER_A_FAULT_SECONDS = 5.0
_ABANDONED = Attempt("unknown", "its process ended while it was posted")
_OVERHEARD = Attempt("failed", "others are in the room", retry_after=0)

Part = str | Upload | Artifact


class Poster:
    """Posts for one connection, on a thread of its own, from now until `stop`.

    What came of a post waits for a lost database, unless the daemon is `leaving` the source.
    """

    def __init__(self, context: Context, source_id: str, channel: Channel, leaving: Event) -> None:
        self.fault: BaseException | None = None
        """The error that stopped it, after which it has closed the channel."""
        self._context, self._store = context, context.store
        self._source_id, self._channel, self._leaving = source_id, channel, leaving
        login = repr((channel.options, [channel.env.get(name) for name in channel.variables]))
        self._login_id = sha256(login.encode()).hexdigest()[:12]
        self._typing = Typing(context.store, source_id, channel)
        self._parts: dict[str, list[Part]] = {}
        """The parts of each reply that is under way, by its key."""
        self._posted_at: dict[str, deque[float]] = {}
        self._retry_at: dict[str, float] = {}
        """These two are by room, and their times are `time.monotonic`'s."""
        self._changed, self._stop = Event(), Event()
        self._thread = Thread(target=self._run, name="pactive-poster", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._changed.set()

    def stop(self, seconds: float | None = None) -> None:
        """Begin no more posts, and wait that long for the one that is under way."""
        self._stop.set()
        self.wake()
        self._thread.join(seconds)

    def _run(self) -> None:
        while not self._stop.is_set():
            self._changed.clear()
            try:
                wait = min(self._post_what_is_due(), self._typing.show())
            except PactiveError:  # The daemon's round meets the same fault, and reports it.
                wait = _AFTER_A_FAULT_SECONDS
            except FAULTS as error:
                self.fault = error
                self._channel.close()
                return
            self._changed.wait(min(wait, _LONGEST_WAIT_SECONDS))

    def _post_what_is_due(self) -> float:
        """Post one part in each room that may have it. Return the seconds until the next is due."""
        with self._store.read() as (state, now):
            source = source_named(state, self._source_id)
            is_ours = state.machines.is_ours(source.spec.poster)
            in_line = [*replies.next_in_line(state, source)] if is_ours else []
            self._parts = {key: each for key, each in self._parts.items() if key in source.replies}
            here = [r for r in in_line if not (r.sending and is_at_work_elsewhere(state, r, now))]
        waits = [inf if len(here) == len(in_line) else _AFTER_A_FAULT_SECONDS]
        for reply in here:
            wait = self._free_at(reply.owed.room) - time.monotonic()
            if wait <= 0 and not self._stop.is_set():
                self._post_next_part(reply)
            waits.append(max(0, wait))
        return min(waits)

    def _free_at(self, room: str) -> float:
        times = self._posted_at.get(room, ())
        rates = self._channel.rates(room)
        opens = (times[-most] + seconds for most, seconds in rates if len(times) >= most)
        return max((self._retry_at.get(room, -inf), *opens))

    def _post_next_part(self, reply: Reply) -> None:
        owed, number, failures = reply.owed, reply.part, reply.failures
        if owed.key not in self._parts:
            self._parts[owed.key] = self._parts_of(owed)
        all_parts = self._parts[owed.key]
        keys = parts.Keys(self._channel.key_seconds, self._login_id)
        is_last = number + 1 >= len(all_parts)
        if reply.sending:
            attempt = _ABANDONED
        elif self._begin(owed, keys, is_last):
            has_part = number < len(all_parts)  # A newly known secret may have shortened the text.
            attempt = self._post(owed, number, all_parts[number]) if has_part else Attempt("sent")
            self._note_attempt(owed.room, attempt, failures)
        else:
            return

        def end(change: Change) -> None:
            parts.end(change, owed, attempt, keys, is_last)
            if attempt is _OVERHEARD and (source := sources_of(change.state).get(owed.source_id)):
                owners.note_room(change, source, owed.room, is_direct=False, tell=True)

        with_retries(lambda: self._commit(end, self._leaving))

    def _begin(self, owed: ReplyOwed, keys: parts.Keys, is_last: bool) -> bool:
        begun: list[bool] = []
        self._commit(lambda c: begun.append(parts.begin(c, owed, keys, is_last)), self._stop)
        return begun[-1]

    def _commit(self, decide: Callable[[Change], None], until: Event) -> None:
        commit_when_back(self._store, self._store.change, lambda: not until.is_set(), decide)

    def _post(self, owed: ReplyOwed, number: int, part: Part) -> Attempt:
        key = sha256(f"{self._source_id} {owed.key} {number}".encode()).hexdigest()[:32]
        try:
            if owed.is_private and self._has_others(owed.room):
                return _OVERHEARD
            if isinstance(part, str):
                message_id = self._channel.send(owed.room, part, key)
            else:
                message_id = self._channel.send_file(owed.room, self._upload_of(part), key)
        except Refused as refusal:
            return Attempt(
                "failed", fault_in_words(self._context, refusal), None, refusal.retry_after
            )
        except FAULTS as error:
            return Attempt("unknown", fault_in_words(self._context, error))
        return Attempt("sent", message_id=str(message_id) if message_id else None)

    def _has_others(self, room: str) -> bool:
        """Ask the service whether others are in the room, since one can join and write nothing."""
        try:
            with self._store.read() as (state, _):
                readers = source_named(state, self._source_id).spec.readers_of(room)
            return all(self._channel.has_others(room, each) for each in readers)
        except Refused:
            raise
        except FAULTS as error:  # Nothing was posted, so the attempt is not in doubt.
            raise Refused(fault_in_words(self._context, error), _AFTER_A_FAULT_SECONDS) from None

    def _note_attempt(self, room: str, attempt: Attempt, failures: int) -> None:
        now = time.monotonic()
        if rates := self._channel.rates(room):
            self._posted_at.setdefault(room, deque(maxlen=max(rates)[0])).append(now)
        if attempt.status == "unknown" or attempt.retry_after is not None:
            back_off = min(2**failures / 2, _LONGEST_WAIT_SECONDS)
            self._retry_at[room] = now + max(attempt.retry_after or 0, back_off)
        else:
            self._retry_at.pop(room, None)

    def _parts_of(self, owed: ReplyOwed) -> list[Part]:
        """Return the reply's messages, and then its run's artifacts: the same each time."""
        text = text_of(self._store, owed)
        found = list[Part]()
        with suppress(*FAULTS):  # A text that the channel cannot measure still goes, as a file.
            found += split(text[:LONGEST_TEXT], self._channel.fits)
        if len(text) > LONGEST_TEXT or (text.strip() and not found):
            found[1:] = [Upload("answer.md", "text/markdown", text.encode())]
        with self._store.read():
            history = self._store.history
        _, steps = (history.run(owed.answer_of) if owed.answer_of else None) or (None, [])
        return found + [each.artifact for each in steps if isinstance(each, ArtifactRegistered)]

    def _upload_of(self, part: Upload | Artifact) -> Upload:
        if isinstance(part, Upload):
            return part
        try:
            return Upload(basename(part.name), part.mime, stored_content(self._store, part.sha256))
        except PactiveError as error:
            wait = 1.0 if isinstance(error, LedgerUnreachable) else None
            raise Refused(f"the artifact {part.name} cannot be read: {error.cause}", wait) from None
