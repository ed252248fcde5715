"""A manual clock wakes whatever waits on it, and real time does not stand in for it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pactive_core.runtime.waiting import Waiter
from support.agents import with_recorder
from support.daemons import start_daemon_fixture, statuses  # noqa: F401
from support.ledger import PATIENCE, wait_for

WOKEN = 25
"""Seconds. It is less than any waiter sleeps while nothing wakes it."""


@pytest.fixture
def sleeps(monkeypatch):
    """The length of each wait so far."""
    lengths, wait = [], Waiter.wait
    monkeypatch.setattr(Waiter, "wait", lambda *args: lengths.append(args[1]) or wait(*args))
    return lengths


@pytest.mark.parametrize("move", ["advance", "sleep"])
def test_it_wakes_a_session(p, clock, sleeps, move):
    p.tasks.schedule("Stretch", "1s")
    with ThreadPoolExecutor() as threads, p.sessions.open() as session:
        waiting = threads.submit(session.wait, PATIENCE)
        assert wait_for(lambda: sleeps)[0] > WOKEN
        getattr(clock, move)("1s")
        assert waiting.result(WOKEN).text == "Stretch"
    assert not clock._subscribers


def test_it_wakes_deliveries(p, clock, sleeps):
    p.tasks.schedule("Stretch", "1s")
    with ThreadPoolExecutor() as threads, p.deliveries() as deliveries:
        waiting = threads.submit(next, deliveries)
        assert wait_for(lambda: sleeps)[0] > WOKEN
        clock.advance("1s")
        assert waiting.result(WOKEN).text == "Stretch"


def test_it_wakes_the_daemon(root, clock, sleeps, start_daemon):
    p, _ = with_recorder(root, clock)
    p.tasks.schedule("Stretch", "1s")
    start_daemon(p)
    assert wait_for(lambda: sleeps)[0] > WOKEN
    clock.advance("1s")
    assert statuses(root, 1) == ["ok"]
