"""Keeps each source's `--listen` command running, and takes in the events that it prints."""

import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from threading import Event
from typing import Self

import msgspec
from msgspec.structs import replace

from pactive_core.errors import InvalidValue, LedgerError, UnknownSource
from pactive_core.features.inbox.api import inbox, listener_health
from pactive_core.features.inbox.api.listener_health import ListenerHealth
from pactive_core.features.inbox.events import sources_of
from pactive_core.features.inbox.rules.intake import WhenFull
from pactive_core.features.inbox.rules.parse import Arrival, Lines
from pactive_core.ledger.liveness import LivenessLock
from pactive_core.model.events.settings import StoredCommand
from pactive_core.runtime.context import Context, variables
from pactive_core.runtime.dispatch.workers import Job, Workers
from pactive_core.runtime.process import runner

FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 60.0
"""Before a restart. A listener that has run this long starts from the first wait again."""
HELD_SECONDS = 1.0
_POLL_SECONDS = 0.25
_STDERR_BYTES = 2000
_UNREAD_RECEIPT_BYTES = 4 * 1024 * 1024


class Listeners:
    """The daemon's supervisor for the listeners of all sources."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._workers = Workers(keep_faults=False)

    def reconcile(self) -> None:
        """Start and stop listeners to match the sources, and wait for none of them."""
        with self._context.store.read() as (state, _):
            listening = filter(listener_health.should_listen, sources_of(state).values())
            wanted = {source.id: source.spec.listen for source in listening}
        self._workers.wait(0)
        latest = {job.source_id: job for job in self._workers.running(_ListenerJob)}
        for source_id, job in latest.items():
            if wanted.get(source_id) != job.command:
                job.stop()
        for source_id, command in wanted.items():
            before = latest.get(source_id)
            if command and (before is None or before.stopping.is_set()):
                self._workers.start(_ListenerJob(self._context, source_id, command, before))

    def stop(self, restarting: bool) -> None:
        for job in self._workers.running(_ListenerJob):
            # No one asked for a restart, so it must not cost the events that a full source held.
            job.when_full_at_last = "accept" if restarting else "refuse"
            job.stop()
        self._workers.wait_for(_ListenerJob)


class _ListenerJob(Job):
    """Runs one source's listener, and restarts it with a backoff, until it is stopped."""

    def __init__(
        self, context: Context, source_id: str, command: StoredCommand, before: Self | None
    ) -> None:
        self.source_id, self.command = source_id, command
        self.stopping, self.ended = Event(), Event()
        self.when_full_at_last: WhenFull = "refuse"
        """What becomes of the events that are still held when it stops."""
        self._context, self._store = context, context.store
        self._before_ended = before.ended if before else None
        self._health = ListenerHealth("starting")

    def run(self) -> None:
        if self._before_ended:
            self._before_ended.wait()  # It may hold the port that this one needs.
        try:
            with suppress(UnknownSource):
                self._keep_listening()
            self._note(state="stopped", pid=None)
        finally:
            self.ended.set()

    def stop(self) -> None:
        self.stopping.set()

    def _keep_listening(self) -> None:
        wait = FIRST_WAIT_SECONDS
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

    def _listen(self) -> str:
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

        env = variables(self._store, source=self.source_id.partition("#")[0])
        try:
            process = runner.start(self.command, env, self._store.secrets)
        except runner.START_FAULTS as error:
            return f"it cannot start: {error}"
        runner.prepare_to_stop()
        lines, stderr, exited = Lines(), bytearray(), False
        with process:
            try:
                on_stderr = partial(runner.keep_tail, stderr)
                pipes = runner.Pipes(process, on_stdout, on_stderr, None, inbox.read_available)
                lock.write_command(process.pid, env)
                self._note(state="running", pid=process.pid)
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
            self._note(bad_lines=self._health.bad_lines + len(faults), detail=faults[-1].cause)
        waiting = [each for each in found if isinstance(each, Arrival)]
        while waiting:
            last_try, why = self.stopping.is_set(), "its source is full"
            when_full = self.when_full_at_last if last_try else "hold"
            try:
                fates = inbox.take(self._context, self.source_id, waiting, when_full=when_full)
            except LedgerError as fault:
                fates, why = [], fault.cause
            for event, fate in zip(waiting, fates, strict=False):
                if event.id is not None and len(receipts) < _UNREAD_RECEIPT_BYTES:
                    receipts += msgspec.json.encode({"id": event.id, "fate": fate}) + b"\n"
            if waiting := [] if last_try else waiting[len(fates) :]:
                self._note(state="held", detail=why)
                self.stopping.wait(HELD_SECONDS)
        if self._health.state == "held":
            self._note(state="running", detail=None)

    def _note(self, **changes: object) -> None:
        """Update the listener's health."""
        if isinstance(detail := changes.get("detail"), str):
            changes["detail"] = self._store.secrets.mask()(detail)
        health = replace(self._health, **changes)
        is_old = health.detail and "detail" not in changes
        if is_old and not listener_health.is_noted(self._store.root, self.source_id):
            health = replace(health, detail=None)  # An erasure may have deleted it.
        if health != self._health:
            is_new = health.state != self._health.state
            self._health = replace(health, since=self._store.now()) if is_new else health
            listener_health.note(self._store.root, self.source_id, self._health)
