"""`ledger copy` between folders. `test_copy_database.py` has the other ways."""

import shutil
import tracemalloc

import pytest

from pactive_core import (
    InvalidValue,
    LedgerDamaged,
    LedgerGone,
    NotFound,
    Pactive,
    PersonRequired,
    WrongState,
)
from support.agents import Recorder, with_recorder
from support.histories import files_in, shown, write_rich_history
from support.ledger import events, sealed, wait_for
from support.turns import bind_shell, lines

LONG = "A long answer. " * 10_000


@pytest.fixture
def there(tmp_path):
    return tmp_path / "there"


def test_the_new_ledger_goes_on_where_the_old_one_was(p, root, there, clock):
    write_rich_history(root, clock)
    before, old_lines = shown(p), (root / "ledger.jsonl").read_bytes()

    result = p.ledger.copy(there, confirm=True)

    new = Pactive(there, clock=clock, adapters={"moody": (agent := Recorder())})
    assert (result.copied, result.to, result.paused) == (True, str(there), False)
    assert (there / "ledger.jsonl").read_bytes().startswith(old_lines)
    assert shown(new) == before
    assert new.ledger.verify().findings == p.ledger.verify().findings == ()
    clock.advance("25h")
    new.tick()
    assert sorted(agent.texts) == ["hourly", "still to come"]
    assert not events(there, "restored")


def test_answers_artifacts_and_transcripts_go_along(p, root, there, clock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chart.png").write_bytes(b"\x89PNG\0\xff")
    p.tasks.schedule("Draw", "now")
    taken = p.outbox.take()
    p.artifacts.add("chart.png", run=taken.id)
    p.outbox.answer(taken.id, LONG)
    bind_shell(p, tmp_path, "echo Drawn")
    run = p.tasks.run(p.tasks.schedule("Again", "1h"))

    assert p.ledger.copy(there, confirm=True).files == 2
    shutil.rmtree(root)

    new = Pactive(there, clock=clock)
    assert new.runs.get(taken.id).answer == LONG
    with open(new.artifacts.path("chart.png"), "rb") as file:
        assert file.read() == b"\x89PNG\0\xff"
    assert "Drawn" in (there / "transcripts" / f"{run.id}.jsonl").read_text()


def test_the_old_ledger_says_where_it_went_and_sends_nothing(root, there, clock):
    p, agent = with_recorder(root, clock, "ops")
    p.tasks.schedule("Due", "now", assistant="ops")
    p.tasks.schedule("Waiting", "now")
    p.pause(until="1m")
    p.ledger.copy(there, confirm=True)
    clock.advance("5m")

    for refused in (p.resume, lambda: p.tasks.schedule("Lost", "now")):
        with pytest.raises(LedgerGone, match=f"was moved to {there}"):
            refused()
    for a_round in (p.tick, p.outbox.take):
        with pytest.raises(LedgerGone, match=f"was moved to {there}"):
            a_round()
    assert agent.texts == []
    assert not p.ledger.repair(confirm=True).repaired
    assert p.status().reasons == ("moved", "paused")
    assert str(there) in p.status().findings[0].detail
    assert Pactive(there, clock=clock).outbox.take().prompt.endswith("Waiting")


def test_a_run_that_was_waiting_is_sent_by_the_new_ledger_only(p, there, clock):
    p.tasks.schedule("Waiting", "now")
    p.tick()
    p.ledger.copy(there, confirm=True)

    with pytest.raises(LedgerGone):
        p.outbox.take()
    assert Pactive(there, clock=clock).outbox.take().prompt.endswith("Waiting")


def test_a_pause_goes_along(p, there, clock):
    p.tasks.schedule("Due", "now")
    p.pause()

    assert p.ledger.copy(there, confirm=True).paused

    new = Pactive(there, clock=clock)
    assert new.outbox.take() is None
    new.resume()
    assert new.outbox.take()


def test_the_limits_count_what_the_old_ledger_sent(p, there, clock):
    p.config.set("globalGuard.hourlyLimit", 1, confirm=True)
    p.tasks.schedule("First", "now")
    p.outbox.answer(p.outbox.take().id, "Done")
    p.tasks.schedule("Second", "now")
    p.ledger.copy(there, confirm=True)

    assert Pactive(there, clock=clock).outbox.take() is None


def test_without_confirm_nothing_changes(p, root, there):
    p.tasks.schedule("Due", "now")
    before = files_in(root, but="cache")

    result = p.ledger.copy(there)

    assert (result.copied, result.events) == (False, len(events(root)))
    assert files_in(root, but="cache") == before
    assert not there.exists()


def test_places_that_are_refused(p, root, there, clock, tmp_path):
    with pytest.raises(NotFound):
        p.ledger.copy(there, confirm=True)
    p.tasks.schedule("Ours", "1h")
    Pactive(there, clock=clock).tasks.schedule("Theirs", "1h")
    (tmp_path / "link").symlink_to(root)
    before = files_in(tmp_path, but="cache")

    with pytest.raises(WrongState, match="has a ledger already"):
        p.ledger.copy(there, confirm=True)
    for place in (root, tmp_path / "link", root / "inside", tmp_path, ""):
        with pytest.raises(InvalidValue):
            p.ledger.copy(place, confirm=True)
    with pytest.raises(PersonRequired):
        p.as_agent(run_id="unknown").ledger.copy(tmp_path / "other", confirm=True)
    assert files_in(tmp_path, but="cache") == before


def test_a_ledger_moves_only_once(p, root, there, clock, tmp_path):
    p.tasks.schedule("Due", "now")
    p.ledger.copy(there, confirm=True)
    new = Pactive(there, clock=clock)
    new.outbox.answer(new.outbox.take().id, "Done")

    assert p.ledger.copy(there, confirm=True).copied
    assert new.outbox.take() is None
    with pytest.raises(WrongState, match="has a ledger already"):
        new.ledger.copy(root, confirm=True)
    shutil.rmtree(there)
    for place in (there, tmp_path / "other"):
        with pytest.raises(LedgerGone, match="was moved to"):
            p.ledger.copy(place, confirm=True)


def test_a_damaged_ledger_is_not_copied(p, root, there):
    p.tasks.schedule("Check the build", "1h")
    p.tasks.schedule("Something else " * 100, "1h")
    ledger = root / "ledger.jsonl"
    ledger.write_bytes(ledger.read_bytes().replace(b"the build", b"the guild"))

    with pytest.raises(LedgerDamaged):
        p.ledger.copy(there, confirm=True)
    assert not there.exists()


def test_a_turn_in_flight_has_to_end_first(p, there, clock):
    p.tasks.schedule("Due", "now")
    taken = p.outbox.take()

    with pytest.raises(WrongState, match=f"the turn of {taken.id}"):
        p.ledger.copy(there, confirm=True)
    p.outbox.answer(taken.id, "Done")
    p.ledger.copy(there, confirm=True)

    assert Pactive(there, clock=clock).runs.get(taken.id).status == "ok"


def test_the_old_ledger_can_be_erased_from_and_serves_as_a_backup(p, root, there, clock, tmp_path):
    p.tasks.schedule("The code is hushed-up", "1h")
    p.tasks.schedule("Due", "now")
    p.ledger.copy(there, confirm=True)
    clock.advance("1s")

    assert p.ledger.erase(text="hushed-up", confirm=True).events == 1
    p.ledger.erase(before="0s", confirm=True)
    assert str(there) in p.status().findings[0].detail

    backup = Pactive(shutil.copytree(root, tmp_path / "backup"), clock=clock)
    backup.resume()
    assert [run.reason for run in backup.runs.list()] == ["restored"]


@pytest.mark.slow
def test_memory_does_not_grow_with_the_ledger(p, root, there):
    p.pause()
    ledger, line = (
        root / "ledger.jsonl",
        ('{"type":"setAside","seq":%d,"at":"2027-01-01T00:00:00Z","file":"%s","size":1}\n'),
    )
    added = "".join(line % (seq, "x" * 4000) for seq in range(3, 10_000)).encode()
    ledger.write_bytes(ledger.read_bytes() + sealed(added, ledger.read_bytes()))

    tracemalloc.start()
    try:
        assert p.ledger.copy(there, confirm=True).events == 9999
        assert tracemalloc.get_traced_memory()[1] < len(added) / 4
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_a_running_daemon_sends_nothing_more(cli, root, there, tmp_path):
    p = Pactive(root)
    bind_shell(p, tmp_path, "cat >/dev/null; echo $PACTIVE_STATE_DIR >>received")
    p.sources.add("feed", assistant="default", listen="sleep 600", cwd=tmp_path, confirm=True)
    daemon = cli.start("daemon")
    wait_for(lambda: p.status().daemon_running)
    assert "listens to feed" in cli("ledger", "copy", "--to", there, "--confirm", code=None).stderr
    p.sources.pause("feed", confirm=True)
    task = p.tasks.schedule("Soon", "1h")

    assert "Would copy" in cli("ledger", "copy", "--to", there).stdout
    done = cli("ledger", "copy", "--to", there, "--confirm")

    assert f"export PACTIVE_STATE_DIR={there}" in done.stderr
    assert "a daemon runs" in done.stderr
    assert "paused" in cli("run", task.id, code=1).stderr
    assert str(there) in cli("why", task.id).stdout
    assert str(there) in cli("status", code=None).stdout
    cli("run", task.id, env={"PACTIVE_STATE_DIR": str(there)})
    assert lines(tmp_path / "received") == [str(there)]
    daemon.terminate()
    assert daemon.wait() == 0
