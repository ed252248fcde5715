"""A daemon asks a target again and again, and each call that hangs keeps its thread."""

import threading
from types import SimpleNamespace

import pytest

from pactive_core.runtime.dispatch import workers
from support.ledger import wait_for

TIMEOUT, DAY = 30, 86400


class Call(workers.Job):
    timeout, key = TIMEOUT, None

    def __init__(self, key, work, on_timeout=lambda: None):
        self.key, self._work, self.on_timeout = key, work, on_timeout

    def run(self):
        self._work()


class Asking:
    def __init__(self):
        self.now, self.silences = 0, 0
        self.workers, self.answers = workers.Workers(), threading.Event()
        self._before = set(threading.enumerate())

    @property
    def threads(self):
        return set(threading.enumerate()) - self._before

    def go_on_for(self, seconds, about="target"):
        for _ in range(seconds // TIMEOUT):
            self.workers.start(Call(about, self.answers.wait, self._silent))
            self.now += TIMEOUT
            self.workers.wait(0)

    def _silent(self):
        self.silences += 1


@pytest.fixture
def asking(monkeypatch):
    asking = Asking()
    monkeypatch.setattr(workers, "time", SimpleNamespace(monotonic=lambda: asking.now))
    yield asking
    asking.answers.set()


def test_a_day_of_silence_costs_a_dozen_threads_and_each_silence_is_told(asking):
    asking.go_on_for(DAY)

    assert (len(asking.threads), asking.silences) == (12, DAY // TIMEOUT)


def test_a_new_target_is_asked_at_once(asking):
    asking.go_on_for(3600)
    before = asking.threads

    asking.go_on_for(TIMEOUT, about="another target")

    assert len(asking.threads - before) == 1


def test_a_target_whose_calls_have_returned_is_asked_at_once(asking):
    asking.go_on_for(3600)
    asking.answers.set()
    wait_for(lambda: not asking.threads)

    asking.workers.start(Call("target", (asked := threading.Event()).set))

    assert asked.wait(30)
