"""A daemon on a thread of the test's own process."""

import threading
import time
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from pactive_core.runtime.carrying import Carrying
from support.ledger import events, wait_for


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
        self.thread.join(30)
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


@pytest.fixture(name="rounds")
def rounds_fixture(monkeypatch):
    """Gains an item each time that a daemon wakes."""
    seen, collect = [], Carrying.collect

    def counted(self):
        seen.append(None)
        collect(self)

    monkeypatch.setattr(Carrying, "collect", counted)
    return seen


def falls_asleep(rounds):
    """Returns once the daemon has not woken for a while, which one that spins never does."""
    last = [0, time.monotonic()]

    def is_quiet():
        if not rounds or len(rounds) != last[0]:
            last[:] = len(rounds), time.monotonic()
        return time.monotonic() - last[1] > 0.2

    wait_for(is_quiet)


def wall_clock():
    """Follows `time.time`, also where a test has set that."""
    return datetime.fromtimestamp(time.time(), UTC)


def statuses(root, count):
    """Of the runs that have closed, once there are that many."""
    wait_for(lambda: len(events(root, "outcome")) >= count)
    return [event["status"] for event in events(root, "outcome")]
