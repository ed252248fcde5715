"""Shows a chat's room that the turn for its message is under way."""

import time
from contextlib import suppress
from functools import partial
from math import inf

from pactive_core.features.inbox.api.inbox import post_once
from pactive_core.features.inbox.rules.progress import waits_for_answer
from pactive_core.ledger.store import Store
from pactive_core.model.change import Change
from pactive_core.runtime.adapters.channel import Channel
from pactive_core.runtime.adapters.targets import FAULTS

_WORKING = "[pactive] Working on it."
_QUICK_SECONDS = 2.0
"""An answer that comes this soon needs no message before it."""


class Typing:
    """Renews the service's sign that someone types, or where it has none, posts one message."""

    def __init__(self, store: Store, source_id: str, channel: Channel) -> None:
        self._store, self._source_id, self._channel = store, source_id, channel
        self._due: dict[str, float] = {}
        """By run id: when its room is next to be shown, by `time.monotonic`."""

    def show(self) -> float:
        """Show each turn whose sign is due, and return the seconds until the next is."""
        now, lasts = time.monotonic(), self._channel.typing_seconds
        with self._store.read() as (state, _):
            turns = {
                run.id: (room.name, run.heard[-1].id)
                for run in state.runs_in_flight()
                if (room := waits_for_answer(state, run)) and room.source_id == self._source_id
            }
        first = now if lasts else now + _QUICK_SECONDS
        self._due = {run_id: self._due.get(run_id, first) for run_id in turns}
        for run_id in [run_id for run_id, at in self._due.items() if at <= now]:
            if lasts:
                with suppress(*FAULTS):  # A fault that matters also meets the answer.
                    self._channel.show_typing(*turns[run_id])
            else:
                self._store.change(partial(self._say_working, run_id))
            self._due[run_id] = now + 0.8 * (lasts or inf)
        return max(0, min(self._due.values(), default=inf) - time.monotonic())

    def _say_working(self, run_id: str, change: Change) -> None:
        if (run := change.state.runs.get(run_id)) and (room := waits_for_answer(change.state, run)):
            post_once(self._store, change, room, run.assistant_id, _WORKING, f"p-{run_id}")
