"""Counts a turn's tokens, over its own thread and those of its sub-agents."""

from collections import defaultdict
from collections.abc import Sequence
from operator import add, sub

from msgspec.structs import astuple

from pactive_adapters.codex.events import SavedTokens, ThreadUsage, Tokens
from pactive_core.adapter import Meter

_NONE = (0, 0, 0, 0)


class _Thread:
    def __init__(self) -> None:
        self.total: Sequence[int] | None = None
        self.by_requests: Sequence[int] = _NONE
        self.by_totals: Sequence[int] = _NONE
        self.counted: Sequence[int] = _NONE


class TokenCounter:
    """Counts by whichever of two reports is ahead.

    A request's own usage comes at once, but not for every thread. A thread's total always comes,
    but only after the request's tools have returned, and it includes the earlier turns.
    """

    def __init__(self, meter: Meter) -> None:
        self.models: dict[str, str] = {}
        """By thread. The first is the turn's own."""
        self._meter = meter
        self._threads: defaultdict[str, _Thread] = defaultdict(_Thread)

    def start_from(self, thread_id: str, total: Tokens) -> None:
        self._threads[thread_id].total = astuple(total)

    def add_request(self, thread_id: str, usage: Tokens | SavedTokens) -> None:
        thread = self._threads[thread_id]
        thread.by_requests = tuple(map(add, thread.by_requests, astuple(usage)))
        self._count(thread_id)

    def add_total(self, thread_id: str, usage: ThreadUsage) -> None:
        thread, total = self._threads[thread_id], astuple(usage.total)
        # A sub-agent's first total may include its history. Codex resets a total that overflows.
        more = tuple(map(sub, total, thread.total)) if thread.total else astuple(usage.last)
        thread.total = total
        if min(more) >= 0:
            thread.by_totals = tuple(map(add, thread.by_totals, more))
            self._count(thread_id)

    def _count(self, thread_id: str) -> None:
        thread = self._threads[thread_id]
        known = tuple(map(max, thread.by_requests, thread.by_totals))
        given, read, written, output = map(sub, known, thread.counted)
        thread.counted = known
        if given or output:
            model = self.models.get(thread_id) or next(iter(self.models.values()), None)
            fresh = given - read - written
            self._meter.add(model, input=fresh, cache_read=read, cache_write=written, output=output)
