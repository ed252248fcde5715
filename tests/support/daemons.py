"""A daemon on a thread of the test's own process."""

import threading
import time
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from pactive_core.ledger.files.watch import FileWatch
from pactive_core.runtime.dispatch.dispatcher import Dispatcher
from support.ledger import PATIENCE, events, wait_for


class Running:
    def __init__(self, p):
        self.faults = []
        self.crash = None
        self.daemon = p.daemon(self.faults.append)
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def _run(self):
        try:
            self.daemon.run()
        except BaseException as crash:  # noqa: BLE001 - raised by `stop`
            self.crash = crash

    def stop(self):
        self.daemon.stop()
        self.thread.join(PATIENCE)
        assert not self.thread.is_alive()
        crash, self.crash = self.crash, None
        if crash:
            raise crash


@pytest.fixture(name="start_daemon")
def start_daemon_fixture(monkeypatch):
    """Its unprompted rounds are an hour apart, so what happens in a test was woken for."""
    for name in ("_QUIET_SECONDS", "_WATCHING_SECONDS"):
        monkeypatch.setattr(f"pactive_core.runtime.daemon.{name}", 3600)
    with ExitStack() as started:

        def start(p, looks_every=None):
            if looks_every:
                monkeypatch.setattr("pactive_core.runtime.daemon._WATCHING_SECONDS", looks_every)
            started.callback((running := Running(p)).stop)
            return running

        yield start


class Rounds(list):
    """Gains an item each time that a daemon wakes."""

    dispatcher = thread = None
    asleep_since = None


@pytest.fixture(name="rounds")
def rounds_fixture(monkeypatch):
    rounds, collect = Rounds(), Dispatcher.collect

    def counted(self):
        rounds.append(None)
        rounds.dispatcher, rounds.thread = self, threading.current_thread()
        collect(self)

    class Observed(FileWatch):
        def wait(self, seconds, readable=()):
            if threading.current_thread() is not rounds.thread:
                return super().wait(seconds, readable)
            # A shorter pause is only a rest before a round that is still to come.
            if seconds > 1 and rounds and not rounds.dispatcher.has_side_jobs:
                rounds.asleep_since = time.monotonic()
            try:
                return super().wait(seconds, readable)
            finally:
                rounds.asleep_since = None

    monkeypatch.setattr(Dispatcher, "collect", counted)
    monkeypatch.setattr("pactive_core.ledger.files.watch.FileWatch", Observed)
    return rounds


def falls_asleep(rounds):
    """Returns once the daemon stays in a long sleep, as one that spins never does."""
    wait_for(lambda: (since := rounds.asleep_since) and time.monotonic() - since > 0.05)


def wall_clock():
    """Follows `time.time`, also where a test has set that."""
    return datetime.fromtimestamp(time.time(), UTC)


def statuses(root, count):
    """Of the runs that have closed, once there are that many."""
    wait_for(lambda: len(events(root, "outcome")) >= count)
    return [event["status"] for event in events(root, "outcome")]
