"""Keeps each source's `--listen` command running, and takes in the events that it prints."""

from collections.abc import Iterable
from functools import partial

import msgspec
from msgspec.structs import replace

from pactive_core.errors import InvalidValue, LedgerError
from pactive_core.features.inbox.api import inbox
from pactive_core.features.inbox.jobs.connection import Connection
from pactive_core.features.inbox.rules.intake import source_named
from pactive_core.features.inbox.rules.parse import Arrival, Lines
from pactive_core.ledger.liveness import LivenessLock
from pactive_core.ledger.reader import random_text
from pactive_core.model.events.settings import StoredCommand
from pactive_core.runtime.context import variables
from pactive_core.runtime.process import runner

HELD_SECONDS = 1.0
_POLL_SECONDS = 0.25
_STDERR_BYTES = 2000
_UNREAD_RECEIPT_BYTES = 4 * 1024 * 1024


class ListenerJob(Connection):
    """Runs one source's listener."""

    setting: StoredCommand

    def _connect(self) -> str:
        """Run the command once, and return how it ended."""
        store = self._store
        try:
            with store.lock(), store.writing():
                lock = store.liveness.hold(("listener", self.source_id))
        except LedgerError as fault:
            return f"it cannot start: {fault.cause}"
        try:
            return self._run_command(lock)
        finally:
            lock.release()

    def _run_command(self, lock: LivenessLock) -> str:
        def on_stdout(chunk: bytes) -> None:
            if chunk:
                self._take(lines.feed(chunk), pipes.unsent)

        with self._store.read() as (state, _):
            env = variables(self._store, source=source_named(state, self.source_id).name)
        try:
            process = runner.start(self.setting, env, self._store.secrets)
        except runner.START_FAULTS as error:
            return f"it cannot start: {error}"
        runner.prepare_to_stop()
        lines, stderr, exited = Lines(), bytearray(), False
        with process:
            try:
                on_stderr = partial(runner.keep_tail, stderr)
                pipes = runner.Pipes(process, on_stdout, on_stderr, None, inbox.read_available)
                lock.write_command(process.pid, env)
                self.note(state="running", pid=process.pid)
                while not (exited or self.stopping.is_set()):
                    exited = process.poll() is not None
                    pipes.move_data(_POLL_SECONDS)
            finally:
                runner.stop(process.pid, env)
            pipes.read_rest()
            self._take(lines.feed(b""), pipes.unsent)
        said = self._store.secrets.mask()(stderr.decode(errors="replace")).strip()[-_STDERR_BYTES:]
        return f"it exits {process.returncode}" + (f": {said}" if said else "")

    def _take(self, parsed: Iterable[Arrival | InvalidValue], receipts: bytearray) -> None:
        """Record the events, and add to `receipts`, which the listener need not read.

        This blocks while the source is full or the ledger is at fault, so the pipe is not read.
        """
        found = list(parsed)
        if faults := [each for each in found if isinstance(each, InvalidValue)]:
            self.note(bad_lines=self._health.bad_lines + len(faults), detail=faults[-1].cause)
        waiting = [each for each in found if isinstance(each, Arrival)]
        with_receipts = {each.id for each in waiting if each.id is not None}
        if self._store.storage.database:  # A commit in doubt is repeated, which only an id shows.
            waiting = [replace(each, id=each.id or f"e-{random_text(10)}") for each in waiting]
        while waiting:
            last_try, why = self.stopping.is_set(), "its source is full"
            when_full = self.when_full_at_last if last_try else "hold"
            try:
                fates = inbox.take(self._context, self.source_id, waiting, when_full=when_full)
            except LedgerError as fault:
                fates, why = [], fault.cause
            for event, fate in zip(waiting, fates, strict=False):
                if event.id in with_receipts and len(receipts) < _UNREAD_RECEIPT_BYTES:
                    receipts += msgspec.json.encode({"id": event.id, "fate": fate}) + b"\n"
            if waiting := [] if last_try else waiting[len(fates) :]:
                self.note(state="held", detail=why)
                self.stopping.wait(HELD_SECONDS)
        if self._health.state == "held":
            self.note(state="running", detail=None)
