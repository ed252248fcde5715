"""`Pactive.ledger`: reads, verifies and repairs the ledger."""

import time
from collections.abc import Iterator

from pactive_core.admin.repair import Repair, repair
from pactive_core.ledger.history import History
from pactive_core.ledger.verify import Verification, verify
from pactive_core.model.access import permissions
from pactive_core.model.config import TIMEZONE
from pactive_core.model.events.base import Event
from pactive_core.model.time.when import When, parse_since
from pactive_core.runtime.api.arguments import AssistantRef, id_of
from pactive_core.runtime.context import Api
from pactive_core.runtime.history import assistant_id

_FOLLOW_SECONDS = 0.1


class Ledger(Api):
    def events(
        self,
        *,
        assistant: AssistantRef | None = None,
        since: When | None = None,
        follow: bool = False,
    ) -> Iterator[Event]:
        """Yield the events, oldest first, and with `follow` also new ones as they come."""
        permissions.require_person(
            self._context.actor, "read the ledger, which has stored commands"
        )
        with self._store.read() as (state, now):
            history = self._store.history
            wanted = assistant_id(state, history, id_of(assistant))
            start = 0
            if since is not None:
                start = history.offset_of(parse_since(since, now, TIMEZONE.of(state)))
        return (
            event
            for event in self._read_on(history, start, follow)
            if wanted in (None, getattr(event, "assistant_id", None))
        )

    def verify(self) -> Verification:
        """Read every line, and check that each run is opened once and closed at most once."""
        return verify(self._store.storage, self._store.schema)

    def repair(self, *, confirm: bool = False) -> Repair:
        """Rebuild a damaged ledger, keep the original, and pause everything."""
        permissions.require_confirmation(self._context.actor, confirm, "repair the ledger")
        return repair(self._store, self._context.actor)

    def _read_on(self, history: History, offset: int, follow: bool) -> Iterator[Event]:
        generation = self._generation()
        yield from history.after(offset)
        while follow:
            time.sleep(_FOLLOW_SECONDS)
            offset, before = history.end, generation
            with self._store.read():
                history = self._store.history
            generation = self._generation()
            if offset == 0 or generation == before:  # Of a replaced log, show only what is to come.
                yield from history.after(offset)

    def _generation(self) -> int:
        with self._store.storage.open_log() as log:
            return log.generation
