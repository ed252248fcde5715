"""A database that is a copy sends nothing that may have gone, and a damaged one is repaired."""

from contextlib import closing

import pytest

from pactive_core import LedgerDamaged, LedgerUnreachable, Pactive
from pactive_core.ledger.opening import open_storage
from pactive_core.ledger.posix import wait_until
from support.agents import lift_limits
from support.postgres import Server

pytestmark = pytest.mark.slow


@pytest.fixture
def due(p):
    """A ledger with one run that has yet to be sent, and no connection."""
    lift_limits(p)
    p.tasks.schedule("once", "now")
    p.close()


def assert_is_a_copy(p):
    assert p.outbox.take() is None
    assert "restored" in [event.type for event in p.ledger.events()]
    p.resume()
    assert p.outbox.take() is None
    p.tasks.schedule("new", "now")
    assert p.outbox.take().prompt.endswith("new")


@pytest.mark.parametrize("crash", [False, True])
def test_a_restart_or_a_vacuum_makes_no_copy(p, due, postgres, database, crash):
    postgres.sql("VACUUM (FULL, FREEZE)" if crash else "VACUUM FREEZE", database=database)
    postgres.restart(crash=crash)

    assert p.outbox.take().prompt.endswith("once")


def test_a_clone_is_a_copy_and_its_original_is_not(p, due, tmp_path, postgres, database):
    clone = postgres.create_database(template=database)

    assert_is_a_copy(Pactive(tmp_path / "other", database=clone))
    assert p.outbox.take()


@pytest.mark.parametrize("part", ["--clean", "--data-only"])
def test_a_dump_that_is_restored_in_place_is_a_copy(p, due, tmp_path, postgres, database, part):
    dump = postgres.run("pg_dump", part, "-d", database)
    assert p.outbox.take()

    if part == "--data-only":
        for (table,) in postgres.sql(
            "SELECT tablename FROM pg_tables WHERE tablename LIKE 'pactive%'", database=database
        ):
            postgres.sql(f"DELETE FROM {table}", database=database)
    postgres.run("psql", "-X1", "-vON_ERROR_STOP=1", "-d", database, input=dump)

    assert_is_a_copy(Pactive(tmp_path / "other", database=database))


def test_a_standby_is_refused_and_is_a_copy_once_promoted(p, due, tmp_path, postgres, database):
    with closing(Server(copy_of=postgres)) as standby:
        (standby.data / "standby.signal").touch()
        standby.give(standby.data / "standby.signal")
        standby.start()
        there = Pactive(tmp_path / "other", database=standby.url(database))
        with pytest.raises(LedgerUnreachable, match="read-only standby"):
            there.tasks.list()

        standby.sql("SELECT pg_promote()")
        assert wait_until(lambda: standby.sql("SELECT pg_is_in_recovery()") == [(False,)], 60)
        assert_is_a_copy(there)


def test_the_machine_that_sent_notices_older_files_of_the_server(p, due, root, postgres, database):
    with closing(Server(copy_of=postgres)) as older:
        older.start()
        assert p.outbox.take()
        here = Pactive(root, database=older.url(database))

        assert_is_a_copy(here)


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM pactive_log",
        "UPDATE pactive_log SET lines = overlay(lines PLACING 'x' FROM 30)",
        "UPDATE pactive_log SET lines = overlay(lines PLACING 'longer' FROM 30 FOR 1)",
        "UPDATE pactive_log SET lines = substring(lines FOR 30)",
    ],
)
def test_a_row_that_was_changed_is_found_and_repaired(damage, p, root, postgres, database):
    for prompt in ("first", "second", "third"):
        p.tasks.schedule(prompt, "in 1h")
    postgres.sql(f"{damage} WHERE position('second' IN lines) > 0", database=database)

    with pytest.raises(LedgerDamaged):
        Pactive(root, database=database).tasks.list()
    assert not p.ledger.verify().ok
    assert p.ledger.repair(confirm=True).repaired

    assert p.ledger.verify().ok
    assert sorted(task.prompt for task in p.tasks.list()) == ["first", "third"]
    (original,) = (storage := open_storage(root, database)).file_names()
    assert b"third" in storage.read_file(original)


def test_a_log_that_lacks_its_last_send_is_damaged(p, due, postgres, database):
    assert p.outbox.take()
    postgres.sql("DELETE FROM pactive_log WHERE start > 0", database=database)

    with pytest.raises(LedgerDamaged, match="prompts were sent"):
        p.outbox.take()
