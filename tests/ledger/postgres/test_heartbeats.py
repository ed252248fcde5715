"""The session that wakes watches, and shows workers and daemons to other machines."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from pactive_core import LedgerUnreachable
from pactive_core.ledger.opening import open_storage
from pactive_core.ledger.posix import wait_until
from pactive_core.ledger.postgres import background, heartbeats
from support.network import Network

pytestmark = pytest.mark.slow


@pytest.fixture
def here(root, database):
    return open_storage(root, database)


@pytest.fixture
def away(tmp_path, database, network):
    """Another machine, behind a network that can fail."""
    return open_storage(tmp_path / "away", network.url(database))


@pytest.fixture
def cut_off(postgres, database, network):
    def cut():
        network.is_down = True
        network.cut()
        assert wait_until(lambda: not postgres.sql("SELECT 1 FROM pg_locks WHERE objsubid = 1"), 60)

    return cut


@pytest.fixture
def last_heard(postgres, database):
    """Moves each worker's last heartbeat back."""
    moving = "UPDATE pactive_heartbeats SET at = now() - %s * interval '1s'"
    return lambda seconds: postgres.sql(moving, [seconds], database=database)


def test_a_write_during_a_cut_wakes_the_watch_afterwards(p, away, network, cut_off):
    with closing(away.watch()) as watch, ThreadPoolExecutor(1) as pool:
        watch.mark()
        waiting = pool.submit(watch.wait, 120)
        cut_off()
        p.tasks.schedule("one", "in 1h")
        network.is_down = False
        assert waiting.result(60) == []

        watch.mark()
        p.tasks.schedule("two", "in 1h")
        assert pool.submit(watch.wait, 120).result(60) == []


def test_a_watch_that_begins_without_the_database_wakes_when_it_is_back(away, network):
    network.is_down = True
    with closing(away.watch()) as watch, ThreadPoolExecutor(1) as pool:
        watch.mark()
        network.is_down = False
        assert pool.submit(watch.wait, 120).result(60) == []


def test_watches_workers_and_the_daemon_share_one_session(here, postgres, database):
    with ExitStack() as held:
        for number in range(5):
            held.enter_context(closing(here.watch())).mark()
            held.callback(here.hold_worker(f"w{number}").release)
        held.enter_context(here.lock_daemon())
        here.close()
        assert wait_until(lambda: len(postgres.sessions(database)) == 1, 60)

    assert wait_until(lambda: not postgres.sessions(database), 60)


def test_a_worker_lives_by_its_session_whatever_its_heartbeats(here, away, monkeypatch):
    worker = away.hold_worker("w")
    monkeypatch.setattr(heartbeats, "GRACE_SECONDS", -60)

    assert here.live_workers() == {"w"}
    worker.release()


def test_a_worker_lapses_once_its_session_is_gone_and_returns_by_itself(
    here, away, network, cut_off, monkeypatch
):
    worker = away.hold_worker("w")
    cut_off()
    assert here.live_workers() == {"w"}

    monkeypatch.setattr(heartbeats, "GRACE_SECONDS", -heartbeats.HEARTBEAT_SECONDS)
    assert here.live_workers() == set()
    here.hold_worker("sweeps the dead away").release()

    network.is_down = False
    assert wait_until(lambda: here.live_workers() == {"w"}, 60)
    worker.release()


@pytest.mark.parametrize("crash", [False, True])
def test_the_time_before_a_restart_does_not_count_against_a_worker(
    here, away, postgres, cut_off, last_heard, crash, monkeypatch
):
    worker = away.hold_worker("w")
    postgres.sql("CHECKPOINT")
    cut_off()
    last_heard(3600)
    postgres.restart(crash=crash)

    assert here.live_workers() == {"w"}
    monkeypatch.setattr(heartbeats, "GRACE_SECONDS", -heartbeats.HEARTBEAT_SECONDS)
    assert here.live_workers() == set()
    worker.release()


def test_the_first_worker_back_from_an_outage_leaves_the_others_time(
    away, tmp_path, database, postgres, network, cut_off, monkeypatch
):
    with closing(Network(postgres.port)) as second, ExitStack() as held:
        slower = open_storage(tmp_path / "slower", second.url(database))
        held.callback(away.hold_worker("first").release)
        held.callback(slower.hold_worker("second").release)
        second.is_down = True
        second.cut()
        cut_off()
        assert wait_until(lambda: network.refused, 60)
        monkeypatch.setattr(heartbeats, "GRACE_SECONDS", -heartbeats.HEARTBEAT_SECONDS)
        monkeypatch.setattr(background, "BACK_FOR_SECONDS", 600)
        network.is_down = False

        away.hold_worker("sweeps the dead away").release()
        assert away.live_workers() == {"first", "second"}
        monkeypatch.setattr(background, "BACK_FOR_SECONDS", 0)
        assert away.live_workers() == {"first"}


def test_a_worker_cannot_begin_without_the_database(p, away, cut_off):
    cut_off()

    with pytest.raises(LedgerUnreachable):
        away.hold_worker("w")


def test_machines_are_listed_with_their_last_round_and_their_daemon(p, here, away):
    p.tasks.schedule("one", "in 1h")
    before = here.now()

    with away.lock_daemon():
        away.stamp_round()
        listed = {each.id: each for each in here.machines()}

    assert listed.pop(here.machine)[1:] == (None, False, here.root.path, None)
    assert (listed[away.machine].last_round_at >= before, listed[away.machine].has_daemon) == (
        True,
        True,
    )
    assert wait_until(lambda: not any(each.has_daemon for each in here.machines()), 60)
