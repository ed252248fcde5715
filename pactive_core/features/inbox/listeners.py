"""Keeps each source's `--listen` command running, and takes in the events that it prints."""

import os
import selectors
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from pactive_core.errors import InvalidValue, LedgerError, UnknownSource
from pactive_core.features.inbox import listener_health
from pactive_core.features.inbox.api import inbox
from pactive_core.features.inbox.listener_health import ListenerHealth
from pactive_core.features.inbox.rules.parse import Arrival, Lines
from pactive_core.ledger.liveness import LiveFile
from pactive_core.model.events.assistants import StoredCommand
from pactive_core.runtime.context import Context
from pactive_core.runtime.process import runner
from pactive_core.runtime.process.variables import variables

FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 60.0
"""Before a restart. A listener that has run this long starts from the first wait again."""
HELD_SECONDS = 1.0
_LOOK_SECONDS = 0.25
_STDERR_BYTES = 2000
_UNREAD_RECEIPT_BYTES = 4 * 1024 * 1024


class Listeners:
    """For the one daemon of a state root."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._by_source: dict[str, _Listener] = {}

    def reconcile(self) -> None:
        """Start and stop listeners to match the sources. It waits for none of them."""
        with self._context.store.read() as (state, _):
            listening = filter(listener_health.should_listen, state.sources.values())
            wanted = {source.id: source.spec.listen for source in listening}
        for source_id, listener in list(self._by_source.items()):
            if wanted.get(source_id) != listener.command:
                listener.stopping.set()
            if not listener.is_alive():
                del self._by_source[source_id]
        for source_id, command in wanted.items():
            before = self._by_source.get(source_id)
            if command and (before is None or before.stopping.is_set()):
                self._by_source[source_id] = _Listener(self._context, source_id, command, before)
                self._by_source[source_id].start()

    def stop(self) -> None:
        for listener in self._by_source.values():
            listener.stopping.set()
        for listener in self._by_source.values():
            listener.join()


class _Listener(threading.Thread):
    def __init__(
        self, context: Context, source_id: str, command: StoredCommand, before: "_Listener | None"
    ) -> None:
        super().__init__(name="pactive-listener", daemon=True)
        self.command, self.stopping = command, threading.Event()
        # Not `_context`, which is Thread's own from Python 3.14 on.
        self._ours, self._source_id, self._before = context, source_id, before
        self._health = ListenerHealth("starting")
        self._receipts = bytearray()

    def run(self) -> None:
        if self._before:
            self._before.join()  # It may hold the port that this one needs.
            self._before = None
        wait = FIRST_WAIT_SECONDS
        with suppress(UnknownSource):
            while not self.stopping.is_set():
                started = time.monotonic()
                ended = self._listen()
                if time.monotonic() - started > LONGEST_WAIT_SECONDS:
                    wait = FIRST_WAIT_SECONDS
                if not self.stopping.is_set():
                    restarts = self._health.restarts + 1
                    self._note(state="restarting", pid=None, restarts=restarts, detail=ended)
                self.stopping.wait(wait)
                wait = min(2 * wait, LONGEST_WAIT_SECONDS)
        self._note(state="stopped", pid=None)

    def _listen(self) -> str:
        """One life of the command. Returns how it ended."""
        name = self._source_id.partition("#")[0]
        marks = variables(self._ours.store, source=name)
        store = self._ours.store
        try:
            with store.lock(), store.writing():
                live = LiveFile(store.root, f"listener-{self._source_id.rpartition('#')[2]}")
        except LedgerError as fault:
            return f"it cannot start: {fault.cause}"
        try:
            return self._run_command(live, marks)
        finally:
            live.end()

    def _run_command(self, live: LiveFile, marks: dict[str, str]) -> str:
        try:
            process = runner.start(self.command, marks, self._ours.store.secrets)
        except runner.START_FAULTS as error:
            return f"it cannot start: {error}"
        lines, stderr = Lines(), bytearray()
        with process:
            assert process.stdout
            try:
                live.note_command(process.pid, marks)
                self._note(state="running", pid=process.pid)
                self._exchange(process, lines, stderr)
            finally:
                runner.stop(process.pid, marks)
            os.set_blocking(process.stdout.fileno(), False)
            if last := process.stdout.read():
                self._take(list(lines.feed(last)))
            self._take(list(lines.feed(b"")))
        said = self._masked(stderr.decode(errors="replace")).strip()[-_STDERR_BYTES:]
        return f"it exits {process.returncode}" + (f": {said}" if said else "")

    def _exchange(
        self, process: "subprocess.Popen[bytes]", lines: Lines, stderr: bytearray
    ) -> None:
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        os.set_blocking(process.stdin.fileno(), False)
        self._receipts.clear()
        with selectors.PollSelector() as pipes:
            pipes.register(process.stdout, selectors.EVENT_READ)
            pipes.register(process.stderr, selectors.EVENT_READ)
            while not self.stopping.is_set():
                exited = process.poll() is not None
                for key, _ in pipes.select(
                    0.001 if self._give_receipts(process) else _LOOK_SECONDS
                ):
                    if not (chunk := inbox.read_available(key.fd)):
                        pipes.unregister(key.fileobj)
                    elif key.fileobj is process.stdout:
                        self._take(list(lines.feed(chunk)))
                    else:
                        runner.keep_tail(stderr, chunk)
                if exited:
                    return

    def _give_receipts(self, process: "subprocess.Popen[bytes]") -> bool:
        """A listener need not read them. Returns whether it is taking them and more are left."""
        assert process.stdin
        try:
            written = process.stdin.write(self._receipts) if self._receipts else 0
        except BrokenPipeError:
            written = len(self._receipts)
        del self._receipts[: written or 0]
        return bool(written and self._receipts)

    def _take(self, found: Sequence[Arrival | InvalidValue]) -> None:
        """While the source is full or the ledger is at fault, the listener's pipe is not read."""
        if faults := [each for each in found if isinstance(each, InvalidValue)]:
            self._note(bad_lines=self._health.bad_lines + len(faults), detail=faults[-1].cause)
        waiting = [each for each in found if isinstance(each, Arrival)]
        while waiting:
            last_try, why = self.stopping.is_set(), "its source is full"
            try:
                fates = inbox.take(self._ours, self._source_id, waiting, until_full=not last_try)
            except LedgerError as fault:
                fates, why = [], fault.cause
            for event, fate in zip(waiting, fates, strict=False):
                if event.id is not None and len(self._receipts) < _UNREAD_RECEIPT_BYTES:
                    self._receipts += msgspec.json.encode({"id": event.id, "fate": fate}) + b"\n"
            if waiting := [] if last_try else waiting[len(fates) :]:
                self._note(state="held", detail=why)
                self.stopping.wait(HELD_SECONDS)
        if self._health.state == "held":
            self._note(state="running", detail=None)

    def _masked(self, text: str) -> str:
        return self._ours.store.secrets.mask()(text)

    def _note(self, **changes: object) -> None:
        if isinstance(detail := changes.get("detail"), str):
            changes["detail"] = self._masked(detail)
        health, store = replace(self._health, **changes), self._ours.store
        if health != self._health:
            is_new = health.state != self._health.state
            self._health = replace(health, since=store.now()) if is_new else health
            listener_health.note(store.root, self._source_id, self._health)
