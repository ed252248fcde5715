"""A local folder keeps to its ledger, and a ledger to its local folder, whatever the URL."""

import os
import re
from contextlib import closing

import pytest

from pactive_core import LedgerGone, LedgerUnreachable, Pactive
from pactive_core.ledger.opening import open_storage
from pactive_core.ledger.posix import wait_until
from support.postgres import USER, Server

pytestmark = pytest.mark.slow


def prompts(p):
    return [task.prompt for task in p.tasks.list()]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def first(p):
    """The storage of a machine that has scheduled one task."""
    p.tasks.schedule("one", "in 1h")
    p.close()
    return p._context.store.storage


def test_a_new_schema_hides_the_ledger_from_no_machine(first, root, tmp_path, postgres, database):
    postgres.sql(f"CREATE SCHEMA AUTHORIZATION {USER}", database=database)

    for home in (root, tmp_path / "new"):
        assert prompts(Pactive(home, database=database)) == ["one"]


def test_a_machine_keeps_to_its_schema_when_the_path_changes(first, root, postgres, database):
    postgres.sql(f"CREATE SCHEMA other AUTHORIZATION {USER}", database=database)
    postgres.sql(f"ALTER DATABASE {database.rpartition('/')[2]} SET search_path = other")

    assert prompts(Pactive(root, database=database)) == ["one"]


def test_dropped_tables_are_begun_again_only_on_purpose(p, first, root, postgres, database):
    postgres.sql(f"DROP OWNED BY {USER}", database=database)

    for call in (p.tasks.list, p.pause, Pactive(root, database=database).pause):
        with pytest.raises(LedgerGone) as gone:
            call()
    os.unlink(re.search(r"delete (\S+)", gone.value.next_step)[1])

    (anew := Pactive(root, database=database)).tasks.schedule("two", "in 1h")
    assert prompts(anew) == ["two"]


def test_another_url_of_the_ledger_is_the_same_machine(first, root, network, postgres, database):
    options = f"{database}?options=-cstatement_timeout%3D5000"
    for url in (options, network.url(database), postgres.with_password(database)):
        storage = open_storage(root, url)
        assert (storage.machine, storage.root.path) == (first.machine, first.root.path)

    assert first.root.database() == database  # It still works, so services keep it.


def test_a_new_url_waits_for_the_database_only_once(first, root, network, database):
    network.is_down = True
    with pytest.raises(LedgerUnreachable):
        open_storage(root, network.url(database))

    for network.is_down in (False, True):
        assert open_storage(root, network.url(database)).machine == first.machine


def test_after_a_failover_the_machine_and_its_services_go_on(first, root, postgres, database):
    with closing(Server(copy_of=postgres)) as standby:
        (standby.data / "standby.signal").touch()
        standby.give(standby.data / "standby.signal")
        standby.start()
        standby.sql("SELECT pg_promote()")
        assert wait_until(lambda: standby.sql("SELECT pg_is_in_recovery()") == [(False,)], 60)

        with postgres.stopped():
            assert open_storage(root, standby.url(database)).machine == first.machine
            assert prompts(Pactive(first.root.path)) == ["one"]

        # With both in use, it was a clone after all.
        assert open_storage(root, database).machine == first.machine
        assert open_storage(root, standby.url(database)).machine != first.machine
        assert first.root.database() == database


def test_a_clone_gets_a_folder_of_its_own(first, root, postgres, database):
    clone = open_storage(root, postgres.create_database(template=database))

    assert (clone.machine != first.machine, first.root.database()) == (True, database)
