"""A local folder keeps to its ledger, and a ledger to its local folder, whatever the URL."""

import os
import re
import subprocess
from contextlib import closing, contextmanager

import pytest

from pactive_core import LedgerError, LedgerGone, LedgerUnreachable, Pactive
from pactive_core.ledger.opening import open_storage
from pactive_core.ledger.posix import wait_until
from pactive_core.ledger.root import Root
from support.postgres import PASSWORD, USER, Server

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

    assert first.root.database() == database


def test_a_new_url_waits_for_the_database_only_once(first, root, network, database):
    network.is_down = True
    with pytest.raises(LedgerUnreachable):
        open_storage(root, network.url(database))

    for network.is_down in (False, True):
        assert open_storage(root, network.url(database)).machine == first.machine


def test_a_password_in_the_url_is_enough_to_change_its_options(root, postgres, database):
    url = postgres.with_password(database)
    (p := Pactive(root, database=url)).tasks.schedule("one", "in 1h")

    assert Pactive(root, database=f"{url}?options=-cjit%3Doff").state_dir == p.state_dir


@contextmanager
def copy_of(postgres, *, promoted):
    with closing(Server(copy_of=postgres)) as copy:
        if promoted:
            (copy.data / "standby.signal").touch()
            copy.give(copy.data / "standby.signal")
        copy.start()
        if promoted:
            copy.sql("SELECT pg_promote()")
        assert wait_until(lambda: copy.sql("SELECT pg_is_in_recovery()") == [(False,)], 60)
        yield copy


def test_after_a_failover_one_step_moves_the_machine(first, root, postgres, database):
    with copy_of(postgres, promoted=True) as standby:
        url = standby.url(database)
        with postgres.stopped():
            with pytest.raises(LedgerUnreachable, match="may be a copy") as doubt:
                open_storage(root, url)
            assert first.root.database() == database

            subprocess.run(["sh", "-c", doubt.value.next_step.split("`")[1]], check=True)
            assert open_storage(root, url).machine == first.machine
            assert prompts(Pactive(first.root.path)) == ["one"]
            with pytest.raises(LedgerUnreachable):
                open_storage(root, database)

        with pytest.raises(LedgerError, match="has moved to"):
            open_storage(root, database)
        assert first.root.database() == url


def test_a_copy_of_the_servers_files_is_kept_apart(p, first, root, network, postgres, database):
    with copy_of(postgres, promoted=False) as copy:
        clone = Pactive(root, database=copy.url(database))
        clone.tasks.schedule("on the clone", "now")
        assert clone.outbox.take()

        assert clone._context.store.storage.machine != first.machine
        assert prompts(Pactive(p.state_dir)) == ["one"]
        p.tasks.schedule("two", "now")
        assert p.outbox.take()

    # The clone's folder no longer answers, which is no reason for doubt about the original.
    assert open_storage(root, network.url(database)).machine == first.machine


def test_a_refused_login_gives_a_folder_to_no_clone(root, postgres, database):
    url = postgres.with_password(database)
    (p := Pactive(root, database=url)).tasks.schedule("one", "in 1h")
    before = Root(p.state_dir).database()

    with (
        copy_of(postgres, promoted=True) as copy,
        pytest.raises(LedgerError, match=r"may be a copy.*no password") as doubt,
    ):
        Pactive(root, database=url.replace(f":{postgres.port}/", f":{copy.port}/"))

    assert PASSWORD not in f"{doubt.value} {doubt.value.next_step}"
    assert (Root(p.state_dir).database(), len(os.listdir(root / "databases"))) == (before, 1)


def test_an_outage_changes_no_folders_url(root, network, database):
    (p := Pactive(root, database=network.url(database))).tasks.schedule("one", "in 1h")
    assert Pactive(root, database=database).state_dir == p.state_dir

    network.is_down = True
    with pytest.raises(LedgerUnreachable, match="may be a copy"):
        Pactive(root, database=database)

    assert Root(p.state_dir).database() == network.url(database)


def test_a_clone_gets_a_folder_of_its_own(first, root, postgres, database):
    clone = open_storage(root, postgres.create_database(template=database))

    assert (clone.machine != first.machine, first.root.database()) == (True, database)
