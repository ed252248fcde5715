"""Connections: how few there are, and what a call does when one fails."""

import gc
import os
import signal
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from pactive_core import LedgerBusy, LedgerUnreachable, Pactive
from pactive_core.ledger.opening import open_storage
from pactive_core.ledger.posix import wait_until
from pactive_core.ledger.postgres import connection, locking
from support.agents import Recorder

pytestmark = pytest.mark.slow


def prompts(p):
    return sorted(task.prompt for task in p.tasks.list())


def test_a_change_is_two_round_trips_and_an_unlock_and_a_read_is_one(p, root, database, network):
    near = Pactive(root, database=network.url(database))
    near.tasks.schedule("due", "now")
    near.outbox.answer(near.outbox.take().id, "long " * 4000)
    near.tasks.list()
    store = near._context.store
    p.tasks.schedule("from elsewhere", "in 1h")

    network.sent.clear()
    near.pause()
    with store.read():
        pass

    syncs = b"".join(network.sent).count(b"S\0\0\0\4")
    assert syncs == 3 + 1


def test_many_threads_share_two_connections_which_close_frees(p, postgres, database):
    def work(number):
        p.tasks.schedule(f"task {number}", "in 1h")
        p.runs.list()

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(work, range(36)))

    assert len(prompts(p)) == 36
    assert 1 <= len(postgres.sessions(database)) <= 2
    p.close()
    assert wait_until(lambda: not postgres.sessions(database), 60)


def test_the_collector_closes_the_connections_with_no_warning(root, postgres, database):
    p = Pactive(root, database=database)
    p.tasks.schedule("one", "in 1h")
    watch = p.sessions.watch()
    watch.mark()
    assert len(postgres.sessions(database)) == 2

    del p, watch
    gc.collect()

    assert wait_until(lambda: not postgres.sessions(database), 60)


def test_a_forked_child_goes_on_and_leaves_its_parents_connection_alone(p, postgres, database):
    p.tasks.schedule("before", "in 1h")
    (session,) = postgres.sessions(database)

    with warnings.catch_warnings(action="ignore"):  # Of threads that other tests have left.
        child = os.fork()
    if not child:
        try:
            p.tasks.schedule("child", "in 1h")
            p.close()
        finally:
            os._exit(0)
    os.waitpid(child, 0)

    assert prompts(p) == ["before", "child"]
    assert session in postgres.sessions(database)


def test_a_connection_that_died_while_idle_fails_no_call(p, postgres, database):
    p.tasks.schedule("one", "in 1h")
    postgres.cut_connections(database)
    p.tasks.schedule("two", "in 1h")
    postgres.cut_connections(database)

    assert prompts(p) == ["one", "two"]


def test_without_the_server_calls_fail_and_the_clock_goes_on(p, postgres):
    p.tasks.schedule("one", "in 1h")

    with postgres.stopped():
        for call in (p.tasks.list, p.pause):
            with pytest.raises(LedgerUnreachable) as failure:
                call()
            assert not failure.value.in_doubt
        assert abs(p.now() - datetime.now(UTC)) < timedelta(seconds=30)

    assert prompts(p) == ["one"]


def test_a_lost_answer_to_a_commit_is_in_doubt_and_nothing_is_sent_on_it(root, database, network):
    agent = Recorder()
    p = Pactive(root, database=network.url(database), adapters={"recorder": agent})
    p.assistants.bind("default", adapter="recorder", confirm=True)
    p.tasks.schedule("one", "now")
    network.loses_answer_to = b'"type":"claimed"'

    with pytest.raises(LedgerUnreachable, match="may or may not") as failure:
        p.tick()
    assert failure.value.in_doubt
    assert agent.received == []

    network.loses_answer_to = None
    p.tick()

    steps = [event.type for event in p.ledger.events() if event.type in ("claimed", "released")]
    assert (steps, len(agent.received)) == (["claimed", "released", "claimed"], 1)
    assert p.ledger.verify().ok


def test_a_silent_network_ends_the_call(root, database, network, monkeypatch):
    p = Pactive(root, database=f"{network.url(database)}?connect_timeout=2")
    p.tasks.schedule("one", "in 1h")
    prompts(p)
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 0.2)
    network.is_silent = True

    with ThreadPoolExecutor(8) as pool:
        network.sent.clear()
        calls = [pool.submit(p.tasks.list) for _ in range(8)]

    assert all(isinstance(call.exception(), LedgerUnreachable) for call in calls)
    assert len(network.sent) < 8  # They shared a timeout.


def test_the_server_ends_an_idle_holder_whose_write_then_fails(p, root, database, monkeypatch):
    p.tasks.schedule("one", "in 1h")
    frozen = open_storage(root, database)
    with monkeypatch.context() as patch:
        patch.setattr(locking, "IDLE_SECONDS", 0.2)
        lock = frozen.lock()

    with lock:
        with frozen.open_log() as log:
            end = log.size
        p.tasks.schedule("two", "in 1h")
        with pytest.raises(LedgerUnreachable) as failure:
            frozen.append(b"late\n", end, None, None)

    assert not failure.value.in_doubt
    assert prompts(p) == ["one", "two"]


def test_a_holder_that_froze_while_sending_is_ended_too(p, root, database, network, monkeypatch):
    p.tasks.schedule("one", "in 1h")
    frozen = Pactive(root, database=network.url(database))
    network.stalls_before = b"stuck"

    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(frozen.tasks.schedule, "stuck", "in 1h")
        assert wait_until(lambda: any(b"stuck" in each for each in network.sent), 60)
        monkeypatch.setattr(locking, "IDLE_SECONDS", 3)
        p.tasks.schedule("two", "in 1h")

    assert "administrator command" in str(call.exception())
    assert prompts(p) == ["one", "two"]


def test_long_work_keeps_the_lock_and_others_wait_for_it(p, root, database, monkeypatch):
    p.tasks.schedule("one", "in 1h")
    p.close()
    monkeypatch.setattr(locking, "IDLE_SECONDS", 2)
    monkeypatch.setattr(locking, "WAIT_SECONDS", 0)
    worker = open_storage(root, database)

    with ThreadPoolExecutor(1) as pool, worker.lock():
        worker.renew_lock()
        waiting, until = pool.submit(p.tasks.schedule, "two", "in 1h"), time.monotonic() + 4.5
        while time.monotonic() < until:
            time.sleep(0.05)
            worker.renew_lock()
        worker.write_watermark(b"")
        assert not waiting.done()

    assert prompts(p) == ["one", "two"]


def test_a_lock_that_shows_no_progress_makes_the_ledger_busy(p, root, database, monkeypatch):
    monkeypatch.setattr(locking, "IDLE_SECONDS", 0)
    monkeypatch.setattr(locking, "WAIT_SECONDS", 0)

    with open_storage(root, database).lock(), pytest.raises(LedgerBusy, match="pg_locks"):
        p.pause()


def test_an_interrupt_while_waiting_leaves_no_lock_behind(p, root, postgres, database, request):
    # A shell's background job starts with this signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def interrupt():
        wait_until(lambda: postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted"), 60)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with open_storage(root, database).lock(), ThreadPoolExecutor(1) as pool:
        pool.submit(interrupt)
        with pytest.raises(KeyboardInterrupt):
            p.pause()

    Pactive(root, database=database).tasks.schedule("one", "in 1h")
    assert prompts(p) == ["one"]


def test_the_primary_key_refuses_a_write_at_an_old_end(root, database):
    storage = open_storage(root, database)
    with storage.lock():
        storage.append(b"one\n", 0, None, None)
        with pytest.raises(LedgerBusy):
            storage.append(b"two\n", 0, b"mark", None)

    assert storage.read_watermark() is None


def test_the_servers_defaults_do_not_weaken_a_write(p, postgres, database):
    name = database.rpartition("/")[2]
    postgres.sql(f"ALTER DATABASE {name} SET synchronous_commit = off")
    postgres.sql(f"ALTER DATABASE {name} SET default_transaction_isolation = serializable")
    p.tasks.schedule("one", "in 1h")
    postgres.sql(
        """ALTER TABLE pactive_log ADD CHECK (current_setting('synchronous_commit') = 'on'
            AND current_setting('transaction_isolation') = 'read committed') NOT VALID""",
        database=database,
    )

    p.tasks.schedule("two", "in 1h")
    postgres.restart(crash=True)

    assert prompts(p) == ["one", "two"]


def test_the_time_is_the_databases(p, postgres, database):
    postgres.sql(
        """ALTER FUNCTION pg_catalog.clock_timestamp() RENAME TO true_time;
        CREATE FUNCTION pg_catalog.clock_timestamp() RETURNS timestamptz
            RETURN true_time() + interval '240 hours'""",
        database=database,
    )

    p.tasks.schedule("one", "in 1h")

    for at in (p.now(), [*p.ledger.events()][-1].at):
        assert timedelta(days=9) < at - datetime.now(UTC) <= timedelta(days=10)
