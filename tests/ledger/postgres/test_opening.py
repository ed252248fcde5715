"""Which storage a `Pactive` gets, its local folder, and the errors of a wrong set-up."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pactive_core import InvalidValue, LedgerError, LedgerGone, LedgerUnreachable, Pactive
from pactive_core.ledger.opening import open_storage
from support.postgres import PASSWORD, USER, free_port

pytestmark = pytest.mark.slow

TABLES = "SELECT schemaname FROM pg_tables WHERE tablename = 'pactive_log' ORDER BY 1"


def prompts(p):
    return [task.prompt for task in p.tasks.list()]


def test_reads_and_an_idle_tick_make_no_table_and_the_first_write_makes_them(p, postgres, database):
    p.tasks.list(), p.runs.list(), p.status(), p.ledger.verify(), p.next_wake(), p.tick()
    assert postgres.sql(TABLES, database=database) == []

    p.tasks.schedule("one", "in 1h")
    assert postgres.sql(TABLES, database=database) == [("public",)]


def test_each_search_path_has_its_own_ledger_and_its_own_lock(p, root, postgres, database):
    p.tasks.schedule("public", "in 1h")
    url = f"{database}?options=-csearch_path%3Dother,public"
    postgres.sql(f"CREATE SCHEMA other AUTHORIZATION {USER}", database=database)

    with open_storage(root, database).lock():
        (other := Pactive(root, database=url)).tasks.schedule("other", "in 1h")

    assert (prompts(p), prompts(other)) == (["public"], ["other"])
    assert other.state_dir != p.state_dir


def test_a_schema_that_is_missing_is_named_and_is_used_once_it_is_made(root, postgres, database):
    p = Pactive(root, database=f"{database}?options=-csearch_path%3Dlater")
    with pytest.raises(LedgerError, match="CREATE SCHEMA"):
        p.tasks.schedule("one", "in 1h")

    postgres.sql(f"CREATE SCHEMA later AUTHORIZATION {USER}", database=database)
    p.tasks.schedule("one", "in 1h")
    assert postgres.sql(TABLES, database=database) == [("later",)]


def test_the_variable_chooses_the_database_unless_a_folder_is_named(p, root, database, monkeypatch):
    p.tasks.schedule("in the database", "in 1h")
    Pactive(root).tasks.schedule("in the file", "in 1h")
    monkeypatch.setenv("PACTIVE_DATABASE_URL", database)
    monkeypatch.setenv("PACTIVE_STATE_DIR", str(root))

    assert (prompts(Pactive()), Pactive().state_dir) == (["in the database"], p.state_dir)
    assert prompts(Pactive(root)) == ["in the file"]
    monkeypatch.setenv("PACTIVE_PARENT_STATE_DIR", str(root))
    assert prompts(Pactive()) == ["in the file"]


def test_the_local_folder_finds_the_same_ledger_whatever_libpqs_variables_say(p, monkeypatch):
    p.tasks.schedule("one", "in 1h")
    monkeypatch.setenv("PGOPTIONS", "-csearch_path=other")

    assert prompts(Pactive(p.state_dir)) == ["one"]


def test_what_libpqs_variables_add_to_a_url_is_kept_in_the_folder(root, database, monkeypatch):
    server, _, name = database.rpartition("/")
    monkeypatch.setenv("PGDATABASE", name)

    assert open_storage(root, server).database == database


def test_a_local_folder_that_is_gone_does_not_become_a_file_ledger(p, database):
    shutil.rmtree(p.state_dir)

    with pytest.raises(LedgerGone, match="local folder"):
        Pactive(p.state_dir)
    assert Pactive(p.state_dir, database=database).state_dir == p.state_dir


def test_a_tick_is_never_skipped_by_a_hint(cli, root, tmp_path, database):
    cli("schedule", "in the file", "--when", "in 1h")
    cli("tick")
    env, here = {"PACTIVE_DATABASE_URL": database}, Pactive(root, database=database)
    ways = env, {"PACTIVE_STATE_DIR": here.state_dir}
    for way in ways:
        cli("tick", env=way)

    for number, way in enumerate(ways, 1):
        Pactive(tmp_path / "away", database=database).tasks.schedule(f"due {number}", "now")
        cli("tick", env=way)
        assert len(here.runs.list()) == number


def test_a_clock_is_refused(p, root, database, clock):
    for arguments in ({"state_dir": root, "database": database}, {"state_dir": p.state_dir}):
        with pytest.raises(InvalidValue, match="own clock"):
            Pactive(**arguments, clock=clock)


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://{user}:{password}@127.0.0.1:{port}/{name}",
        "postgres://127.0.0.1:{port}/{name}?user={user}&password={password}&sslpassword={password}",
        "host=127.0.0.1 port={port} dbname={name} user={user} password = '{password}'",
    ],
)
def test_a_password_works_in_any_form_and_is_kept_nowhere(form, root, postgres, database):
    bare = postgres.with_password(database).replace(f":{PASSWORD}", "")
    user, name = bare.split("//")[1].partition("@")[0], bare.rpartition("/")[2]
    url = form.format(user=user, password=PASSWORD, port=postgres.port, name=name)

    Pactive(root, database=url).tasks.schedule("one", "in 1h")

    storage = open_storage(root, url)
    assert (storage.database, storage.connects_without_password()) == (bare, False)
    assert PASSWORD not in repr(vars(storage))
    files = [each for each in root.rglob("*") if each.is_file()]
    assert files
    assert not any(PASSWORD.encode() in each.read_bytes() for each in files)


def test_the_local_folder_takes_the_password_from_the_variable_or_the_passfile(
    root, tmp_path, postgres, database, monkeypatch
):
    url = postgres.with_password(database)
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = Pactive(root, database=url).state_dir
    with pytest.raises(LedgerError, match="passfile"):
        prompts(Pactive(folder))

    with monkeypatch.context() as patch:
        patch.setenv("PACTIVE_DATABASE_URL", url)
        patch.setenv("PGPASSWORD", PASSWORD)
        assert prompts(Pactive(folder)) == []
        assert not open_storage(folder).connects_without_password()

    (tmp_path / ".pgpass").touch(0o600)
    (tmp_path / ".pgpass").write_text(f"127.0.0.1:{postgres.port}:*:*:{PASSWORD}\n")
    assert prompts(Pactive(folder)) == []
    assert open_storage(root, url).connects_without_password()


@pytest.mark.parametrize(
    "url",
    [
        "",
        "mysql://me:s3cret@127.0.0.1:{port}/db",
        "postgresql+psycopg://me:s3cret@127.0.0.1:{port}/db",
        "postgresql://me:s3cret%zz@127.0.0.1:{port}/db",
        "postgresql://me:12/s3cret@127.0.0.1:{port}/db",
        "postgresql://me:a@s3cret@127.0.0.1:{port}/db",
        "postgresql://127.0.0.1:s3cret/db",
        "postgresql://me:s3cret@127.0.0.1:{port}/db?unknown=1",
        "host=127.0.0.1 port={port} password=two s3cret",
    ],
)
def test_a_bad_url_is_refused_without_being_shown(url, root):
    with pytest.raises(InvalidValue, match="URL") as refusal:
        Pactive(root, database=url.format(port=free_port()))

    assert "s3cret" not in str(refusal.value)
    assert refusal.value.__context__ is None
    assert not root.exists()


def test_a_url_in_the_wrong_place_is_refused_without_being_shown(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = f"postgresql://me:s3cret@127.0.0.1:{free_port()}/db"
    for arguments in ({"state_dir": url}, {"state_dir": Path(url)}, {"database": url.encode()}):
        with pytest.raises(InvalidValue, match="database") as refusal:
            Pactive(**arguments)
        assert "s3cret" not in str(refusal.value)


def test_a_failed_login_says_why_and_only_a_missing_server_is_unreachable(root, postgres, database):
    guarded = postgres.with_password(database)
    for url, words, kind in (
        (guarded.replace(PASSWORD, "s3cret"), "password authentication failed", LedgerError),
        (f"{database}_not", "does not exist", LedgerError),
        (f"{database}?sslmode=perhaps", "sslmode", LedgerError),
        (guarded.replace(f":{postgres.port}/", f":{free_port()}/"), "refused", LedgerUnreachable),
    ):
        with pytest.raises(LedgerError, match=words) as failure:
            prompts(Pactive(root, database=url))
        assert failure.type is kind
        assert not any(each in str(failure.value) for each in ("s3cret", PASSWORD, "\n"))
        assert failure.value.__context__ is None


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("REVOKE CREATE ON SCHEMA public FROM public, pg_database_owner", "needs CREATE"),
        ("ALTER DATABASE {} SET default_transaction_read_only = on", "read-only"),
    ],
)
def test_a_user_who_may_not_write_is_told(statement, words, p, postgres, database):
    postgres.sql(statement.format(database.rpartition("/")[2]), database=database)

    with pytest.raises(LedgerError, match=words):
        p.tasks.schedule("one", "in 1h")
    assert prompts(p) == []


def test_an_old_server_is_refused(p, monkeypatch):
    monkeypatch.setattr("pactive_core.ledger.postgres.faults.OLDEST_SERVER", 99)

    with pytest.raises(LedgerError, match="version 99 or later"):
        prompts(p)


def test_a_file_loads_no_psycopg_and_a_database_names_the_extra(root):
    program = f"""
import sys, pactive_core
pactive_core.Pactive({str(root)!r}).tasks.schedule("one", "now")
print([name for name in sys.modules if "psycopg" in name or "postgres" in name])
sys.modules["psycopg"] = None
pactive_core.Pactive(database="postgresql://127.0.0.1:{free_port()}/db")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert done.stdout == "[]\n"
    assert "pip install 'pactive[postgres]'" in done.stderr.splitlines()[-1]
