import json

import pytest

from pactive_core import LedgerDamaged, Pactive
from support.agents import lift_limits, with_recorder
from support.histories import files_in, lay_out, prompts
from support.ledger import events, sealed


@pytest.fixture
def backed_up(root, clock):
    """A backup was made, and three prompts were sent after it."""
    p, agent = with_recorder(root, clock)
    lift_limits(p)
    for text, when in [("soon", "10m"), ("hourly", "every 1h"), ("tomorrow", "1d")]:
        p.tasks.schedule(text, when)
    backup = (root / "ledger.jsonl").read_bytes()
    for _ in range(2):
        clock.advance("1h")
        p.tick()
    assert agent.texts == ["soon", "hourly", "hourly"]
    agent.received.clear()
    return p, agent, backup


def test_the_mark_holds_the_last_claims_id_and_time(backed_up, root):
    mark, claim = json.loads((root / "mark").read_bytes()), events(root, "claimed")[-1]

    assert (mark["id"], mark["at"]) == (claim["runId"], "2027-01-01T02:00:00Z")


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
@pytest.mark.parametrize("how", ["copied", "moved"])
def test_what_was_sent_since_a_restored_backup_is_not_sent_again(
    backed_up, root, clock, how, restart, eager_snapshots
):
    p, agent, backup = backed_up
    if how == "moved":
        (root / "ledger.jsonl").unlink()
    (root / "ledger.jsonl").write_bytes(backup)
    p = Pactive(root, clock=clock, adapters={"recorder": agent}) if restart else p
    files = files_in(root, but="cache/snapshot")

    for call in (p.tick, p.tasks.list, p.outbox.take, lambda: p.tasks.schedule("x", "now")):
        with pytest.raises(LedgerDamaged, match="older backup"):
            call()
    assert files_in(root, but="cache/snapshot") == files

    repair = p.ledger.repair(confirm=True)
    assert [p.runs.get(run).status for run in repair.closed_runs] == ["unknown", "unknown"]
    p.resume()
    p.tick()
    assert agent.texts == []
    clock.advance("1d")
    p.tick()
    assert agent.texts == ["hourly", "tomorrow"]


def test_a_backup_restored_again_after_a_repair_is_noticed_again(backed_up, root):
    p, agent, backup = backed_up
    for _ in range(2):
        (root / "ledger.jsonl").write_bytes(backup)
        assert p.ledger.repair(confirm=True).repaired
        p.resume()
        p.tick()

    assert agent.texts == []


@pytest.mark.parametrize("spoil", [lambda f: f.unlink(), lambda f: f.write_bytes(b"")])
def test_a_ledger_that_is_gone_or_emptied_is_not_taken_for_empty_state(backed_up, root, spoil):
    p, _, _ = backed_up
    spoil(root / "ledger.jsonl")

    for call in (p.tick, p.tasks.list, lambda: p.tasks.schedule("x", "now")):
        with pytest.raises(LedgerDamaged):
            call()
    assert p.ledger.repair(confirm=True).repaired
    assert prompts(p) == []


def test_another_ledger_of_the_same_shape_lacks_the_claim(backed_up, root):
    p, _, _ = backed_up
    ledger, run_id = root / "ledger.jsonl", events(root, "claimed")[-1]["runId"]
    ledger.write_bytes(sealed(ledger.read_bytes().replace(run_id.encode(), b"r-0000000000")))

    with pytest.raises(LedgerDamaged, match=run_id):
        p.tick()


@pytest.mark.parametrize("mark", [None, b"\0" * 256, b'{"id":"r-', b"\xff"])
def test_a_missing_or_unreadable_mark_is_no_fault_and_the_next_claim_writes_it(
    backed_up, root, clock, mark
):
    p, agent, _ = backed_up
    lay_out(root, (root / "ledger.jsonl").read_bytes(), mark)

    assert p.ledger.verify().ok
    clock.advance("1h")
    p.tick()
    assert json.loads((root / "mark").read_bytes())["id"] == agent.received[0].id


def test_a_claim_that_only_moved_within_the_file_still_counts(backed_up, root):
    p, _, _ = backed_up
    ledger = root / "ledger.jsonl"
    ledger.write_bytes(
        sealed(ledger.read_bytes().replace(b'"tomorrow"', b'"[a secret, taken out]"'))
    )

    assert prompts(p) == ["hourly", "[a secret, taken out]"]


def test_no_id_comes_back_after_a_restore(p, root, clock):
    p.tasks.schedule("x", "now")
    backup, ids = (root / "ledger.jsonl").read_bytes(), set()
    for _ in range(2):
        p = Pactive(lay_out(root, backup), clock=clock)
        ids |= {p.assistants.add("ops", confirm=True).id, p.tasks.schedule("y", "1h").id}
        ids.add(p.outbox.take().id)

    assert len(ids) == 6


def restore_and_repair(p, root, backup):
    (root / "ledger.jsonl").write_bytes(backup)
    p.ledger.repair(confirm=True)
    p.resume()


def test_a_backup_restored_after_the_clock_went_back_sends_nothing_twice(root, clock):
    p, agent = with_recorder(root, clock)
    lift_limits(p)
    p.tasks.schedule("at five", "2027-01-01T05:00Z")
    backup = (root / "ledger.jsonl").read_bytes()
    clock.set("2027-01-01T05:00:00Z")
    p.tick()
    clock.set("2027-01-01T02:00:00Z")
    p.tasks.schedule("after the step", "now")
    p.tick()

    restore_and_repair(p, root, backup)
    clock.advance("6h")
    p.tick()

    assert agent.texts == ["at five", "after the step"]


def test_a_restored_backup_does_not_send_a_one_off_that_was_run_early(root, clock):
    p, agent = with_recorder(root, clock)
    lift_limits(p)
    for text, when in [("early", "1d"), ("soon", "1h"), ("untouched", "1d")]:
        p.tasks.schedule(text, when, name=text)
    backup = (root / "ledger.jsonl").read_bytes()
    p.tasks.run("early")
    clock.advance("1h")
    p.tick()

    restore_and_repair(p, root, backup)
    clock.advance("2d")
    p.tick()

    assert agent.texts == ["early", "soon", "untouched"]
