"""`ledger copy` to a database and from one."""

import pytest

from pactive_core import InvalidValue, LedgerGone, Pactive, WrongState
from support.agents import lift_limits
from support.postgres import PASSWORD
from support.turns import bind_shell, lines

pytestmark = pytest.mark.slow

LONG = "A long answer. " * 10_000


def test_a_ledger_goes_on_in_a_database_in_another_and_in_a_folder(
    root, database, postgres, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chart.png").write_bytes(b"\x89PNG\0\xff")
    p = Pactive(root)
    lift_limits(p)
    p.tasks.schedule("Draw", "now")
    taken = p.outbox.take()
    p.artifacts.add("chart.png", run=taken.id)
    p.outbox.answer(taken.id, LONG)
    bind_shell(p, tmp_path, "echo $(tail -n 1) >>received; echo Done")

    for number, place in enumerate((database, postgres.create_database(), tmp_path / "folder")):
        p.tasks.schedule(f"word-{number}", "now")
        result, old = p.ledger.copy(place, confirm=True), p
        p = Pactive(result.state_dir)

        assert (result.to, result.files, result.paused) == (str(place), 2, False)
        assert str(place) in old.status().findings[0].detail
        with pytest.raises(LedgerGone):
            old.resume()
        with pytest.raises(LedgerGone):
            old.tick()
        assert len(lines(tmp_path / "received")) == number
        p.tick()
        assert lines(tmp_path / "received") == [f"word-{each}" for each in range(number + 1)]
        assert p.runs.get(taken.id).answer == LONG
        with open(p.artifacts.path("chart.png"), "rb") as file:
            assert file.read() == b"\x89PNG\0\xff"
        assert p.ledger.verify().findings == ()
        assert {run.status for run in p.runs.list()} == {"ok"}


def test_a_database_with_a_ledger_is_refused_by_any_name(root, database, postgres, tmp_path):
    ours, other_name = Pactive(root, database=database), postgres.with_password(database)
    ours.tasks.schedule("Ours", "now")
    theirs = Pactive(tmp_path / "theirs")
    theirs.tasks.schedule("Theirs", "1h")

    with pytest.raises(WrongState, match="has a ledger already"):
        theirs.ledger.copy(database, confirm=True)
    with pytest.raises(InvalidValue, match="already"):
        ours.ledger.copy(database, confirm=True)
    with pytest.raises(WrongState, match="has a ledger already"):
        ours.ledger.copy(other_name, confirm=True)
    ours.ledger.copy(tmp_path / "folder", confirm=True)
    with pytest.raises(LedgerGone):
        ours.ledger.copy(other_name, confirm=True)
    with pytest.raises(LedgerGone):
        ours.outbox.take()


def test_another_machines_turn_holds_the_move_and_its_target_is_named(root, database, tmp_path):
    ours, theirs = (Pactive(each, database=database) for each in (root, tmp_path / "theirs"))
    bind_shell(theirs, tmp_path, "echo Done", assistant="ops")
    theirs.tasks.schedule("Due", "now")
    taken = theirs.outbox.take()

    with pytest.raises(WrongState, match=taken.id):
        ours.ledger.copy(tmp_path / "folder", confirm=True)
    theirs.outbox.answer(taken.id, "Done")
    [warning] = ours.ledger.copy(tmp_path / "folder", confirm=True).warnings

    assert "waits until it is set up again" in warning
    with pytest.raises(LedgerGone, match="was moved to"):
        theirs.tasks.schedule("Lost", "now")


def test_the_command_shows_and_keeps_no_password(cli, root, database, postgres):
    url = postgres.with_password(database)
    cli("schedule", "Later", "--when", "1h")

    said = [
        cli("ledger", "copy", "--to", url),
        cli("ledger", "copy", "--to", url, "--confirm", env={"PACTIVE_RUN_ID": "r-1"}, code=None),
        cli("ledger", "copy", "--to", "folder", url, code=2),
        cli("ledger", "copy", "--to", url.replace("postgresql", "postgresq"), code=2),
    ]
    assert postgres.sql("SELECT to_regclass('pactive_log')", database=database) == [(None,)]
    said += cli("ledger", "copy", "--to", url, "--confirm"), cli("status", code=None), cli("log")

    assert PASSWORD not in str([(each.stdout, each.stderr) for each in said])
    assert not [
        each for each in root.rglob("*") if each.is_file() and PASSWORD in ascii(each.read_bytes())
    ]
    assert f"export PACTIVE_DATABASE_URL={url.replace(f':{PASSWORD}', '')}" in said[4].stderr
    assert "passfile" in said[4].stderr
    assert "Later" in cli("tasks", env={"PACTIVE_DATABASE_URL": url}).stdout
