"""`Pactive.ledger`."""

import os
import time
from collections.abc import Iterator

from pactive_core.ledger import codec, recovery
from pactive_core.ledger.history import History
from pactive_core.ledger.recovery import Repair, Verification
from pactive_core.model.access import permissions
from pactive_core.model.config import TIMEZONE
from pactive_core.model.events.base import Event
from pactive_core.model.time.when import When, parse_since
from pactive_core.runtime import history as past
from pactive_core.runtime.api.arguments import AssistantRef, checks_arguments, id_of
from pactive_core.runtime.context import Context

_FOLLOW_SECONDS = 0.1


@checks_arguments
class Ledger:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = context.store

    def events(
        self,
        *,
        assistant: AssistantRef | None = None,
        since: When | None = None,
        follow: bool = False,
    ) -> Iterator[Event]:
        """Oldest first. With `follow`, it goes on to yield new events as they are appended."""
        permissions.require_person(
            self._context.actor, "read the ledger, which has stored commands"
        )
        with self._store.read() as (state, now):
            history = self._store.history
            assistant_id = past.assistant_id(state, history, id_of(assistant))
            start = 0
            if since is not None:
                start = history.offset_of(parse_since(since, now, TIMEZONE.of(state)))
        return (
            event
            for event in self._read_on(start, history.end, follow)
            if assistant_id is None or getattr(event, "assistant_id", None) == assistant_id
        )

    def verify(self) -> Verification:
        """Read every line, and check that each run is opened once and closed at most once."""
        return recovery.verify(self._store.root, self._store.schema)

    def repair(self, *, confirm: bool = False) -> Repair:
        """Rebuild a damaged ledger, keep the original, and pause everything."""
        permissions.require_confirmation(self._context.actor, confirm, "repair the ledger")
        return recovery.repair(self._store, self._context.actor)

    def _read_on(self, offset: int, end: int, follow: bool) -> Iterator[Event]:
        path = self._store.root.ledger
        inode = os.stat(path).st_ino if end else None
        while True:
            if offset < end:
                yield from _between(self._store.history, offset, end)
                offset = end
            if not follow:
                return
            time.sleep(_FOLLOW_SECONDS)
            with self._store.read():
                end = self._store.history.end
            before, inode = inode, os.stat(path).st_ino if end else None
            if end < offset or before not in (None, inode):
                offset = end  # The ledger was replaced, so go on from the end of the new one.


def _between(history: History, offset: int, end: int) -> Iterator[Event]:
    with open(history.path, "rb") as file:
        file.seek(offset)
        for block in codec.blocks(file):
            for line in codec.split(block):
                if offset >= end:
                    return
                yield history.decode_at(offset, line)
                offset += len(line) + 1
