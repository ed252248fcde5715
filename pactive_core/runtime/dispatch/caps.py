"""Watches a running turn's usage, and stops the turn once it has passed a cap."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from pactive_core.errors import LedgerError
from pactive_core.ledger.store import Store
from pactive_core.model.events.runs import Claimed, Status
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.events.usage import Usage
from pactive_core.model.runs.receipts import Answer, Ended, Limited, Receipt
from pactive_core.runtime.adapters.target import Handover
from pactive_core.runtime.dispatch import orphans

if TYPE_CHECKING:
    from pactive_core.model.runs.finished import Finished
    from pactive_core.runtime.adapters.metering import Meter
    from pactive_core.runtime.adapters.transcript import Entry
    from pactive_core.runtime.process.runner import LineReader

GRACE_SECONDS = 5.0
"""How long a turn that shows no further work has to end, once it has passed a cap."""


class Caps:
    """Enforces `--max-tokens` and `--max-cost` on a turn, counting what earlier ones `used`.

    Hosts report the last request's usage just before they say that the turn is over. So a turn
    that has passed a cap is stopped once it shows more work, or else after a grace.
    """

    def __init__(
        self, store: Store, stop: Callable[[Status, str], None], claim: Claimed, used: Usage | None
    ) -> None:
        self._store, self._claim = store, claim
        self._begin_stop = partial(stop, "failed", "budget")
        self._settings, self._used = claim.settings, used or Usage()
        self._lock = threading.RLock()
        self._passed: str | None = None
        """Which cap the turn has passed, in words."""
        self._input_tokens = 0
        self._last_entry: str | None = None
        self._is_due = self._is_reading = self._is_over = self._is_stopped = False
        self._grace = threading.Timer(GRACE_SECONDS, self._stop_soon)
        self._stopper = threading.Thread(target=self._finish_stop, daemon=True)
        self._grace.daemon = True

    def watching(self, handover: Handover) -> Handover:
        """Return the handover, with all that a target tells it shown to these caps too."""
        if not (self._settings.max_tokens or self._settings.max_cost):
            return handover

        def note_usage(meter: Meter) -> None:
            handover.note_usage(meter)
            self._note_usage(meter)

        def transcribe(entry: Entry) -> None:
            handover.transcribe(entry)
            self._last_entry = entry.kind
            if entry.kind in ("call", "result"):
                self._stop_soon()

        def run_command(
            command: StoredCommand, stdin: str, read_line: LineReader | None = None, **options: Any
        ) -> Finished:
            reader = read_line and partial(self._read_line, read_line)
            return handover.run_command(command, stdin, reader, **options)

        return replace(
            handover, note_usage=note_usage, transcribe=transcribe, run_command=run_command
        )

    def _note_usage(self, meter: Meter) -> None:
        is_new_request = self._passed and meter.input_tokens > self._input_tokens
        self._input_tokens = meter.input_tokens
        if not self._passed:
            self._passed = self._cap_passed_by(meter)
            if self._passed:
                self._grace.start()
        if self._last_entry == "call" or (is_new_request and self._last_entry != "text"):
            self._stop_soon()

    def _read_line(self, read_line: LineReader, line: bytes) -> bool:
        """Read a whole line before any stop, since it may be the one that ends the turn."""
        with self._lock:
            self._is_reading = True
            try:
                self._is_over = read_line(line)
            finally:
                self._is_reading = False
            self._stop_if_due()
            return self._is_over

    def noted(self, receipt: Receipt) -> Receipt:
        """Return the receipt, with the cap that its turn has passed in its detail."""
        if not isinstance(receipt, Answer | Ended | Limited):
            return receipt
        with self._lock:
            self._is_over = True
        if not self._passed:
            return receipt
        if isinstance(receipt, Limited):  # Or the run would go on once the limit has passed.
            self._begin_stop()
        details = (self._passed,) if self._is_stopped else (receipt.detail, self._passed)
        return replace(receipt, detail="; ".join(filter(None, details)))

    def close(self) -> None:
        with self._lock:
            self._is_over = True
        self._grace.cancel()
        if self._stopper.is_alive():
            self._stopper.join()

    def _stop_soon(self) -> None:
        with self._lock:
            self._is_due = bool(self._passed)
            if not self._is_reading:
                self._stop_if_due()

    def _stop_if_due(self) -> None:
        if self._is_due and not (self._is_over or self._is_stopped):
            self._is_stopped = True
            self._begin_stop()
            self._stopper.start()  # This thread must go on reading what the turn prints.

    def _finish_stop(self) -> None:
        with suppress(LedgerError):  # Its own report, or the next round, closes the run.
            orphans.finish_stopping(self._store, [self._claim])

    def _cap_passed_by(self, meter: Meter) -> str | None:
        tokens, cost = self._settings.max_tokens, self._settings.max_cost
        if tokens and self._used.total_tokens + meter.input_tokens + meter.output_tokens > tokens:
            return f"it passed --max-tokens {tokens:,}"
        if cost and (self._used.cost or 0) + meter.cost_for_a_cap() > cost:
            return f"it passed --max-cost ${cost:g}"
        return None
