"""`outbox.release` gives back what was not sent, and lets nothing be sent twice."""

import json

import pytest

from pactive_core import Pactive, WrongState
from support.turns import steps


@pytest.fixture
def taken(p):
    p.tasks.schedule("go", "now")
    return p.outbox.take()


def test_a_run_is_handed_out_again_at_once_and_counts_once(p, taken):
    p.config.set("policy.hourlyLimit", 1, confirm=True)
    for _ in range(3):
        assert p.outbox.release(taken).state == "waiting"
        again = p.outbox.take()
        assert (again.id, again.prompt) == (taken.id, taken.prompt)
        taken = again
    assert p.outbox.answer(taken, "done").status == "ok"
    assert not p.ledger.verify().findings


def test_a_stale_holder_cannot_give_back_what_another_has(p, taken):
    p.outbox.release(taken.id)
    again = p.outbox.take()
    with pytest.raises(WrongState, match="given back already"):
        p.outbox.release(taken)
    with pytest.raises(WrongState, match="more than once"):
        p.outbox.release(taken.id)
    with pytest.raises(WrongState, match="by the claim 3"):
        p.outbox.release(taken.id, claim=3)
    assert p.outbox.take() is None
    assert p.outbox.release(again.id, claim=again.claim).state == "waiting"


@pytest.mark.parametrize("damaged", ['"configSet"', '"released"'])
def test_an_answer_is_kept_after_a_repair_has_moved_or_dropped_its_claim(p, root, clock, damaged):
    p.config.set("policy.hourlyLimit", 7, confirm=True)
    p.tasks.schedule("go", "now")
    p.outbox.release(p.outbox.take())
    taken = p.outbox.take()
    ledger = root / "ledger.jsonl"
    ledger.write_text(ledger.read_text().replace(damaged, damaged.upper()))
    Pactive(root, clock=clock).ledger.repair(confirm=True)

    run = p.outbox.answer(taken, "paid for", usage={"input_tokens": 500})

    assert (taken.claim, run.status, run.usage.input_tokens) == (2, "unknown", 500)
    assert steps(root, taken.id)[-1] == "late"


def test_a_stale_holders_answer_does_not_close_anothers_turn(p, taken):
    p.outbox.release(taken)
    again = p.outbox.take()
    assert p.outbox.answer(taken, "stale").state == "in-flight"
    assert p.outbox.answer(again, "fresh").answer == "fresh"


def test_an_answer_after_a_release_shows_that_it_was_sent(p, taken):
    p.outbox.release(taken)
    run = p.outbox.answer(taken, "it went after all")
    assert (run.status, run.reason) == ("unknown", "contradicting-receipts")
    assert p.outbox.take() is None


@pytest.mark.parametrize("is_closed", [False, True])
def test_after_its_deadline_a_run_stays_unknown(p, root, clock, taken, is_closed):
    clock.advance("31m")
    if is_closed:
        p.tick()
    run = p.outbox.release(taken)
    assert (run.status, run.reason) == ("unknown", "deadline")
    assert steps(root, run.id)[-2:] == ["outcome", "late"]
    clock.advance("1d")
    assert p.outbox.take() is None


def test_a_run_whose_agent_has_acted_was_sent(p, taken):
    agent = p.as_agent(run_id=taken.id)
    with pytest.raises(WrongState, match="has reached its agent"):
        agent.outbox.release(taken)
    agent.tasks.schedule("later", "1h")
    with pytest.raises(WrongState, match="has reached its agent"):
        p.outbox.release(taken)


def test_a_run_whose_task_was_cancelled_is_not_handed_out_again(p, taken):
    p.tasks.cancel(taken.task_id)
    assert p.outbox.release(taken).status == "cancelled"


@pytest.mark.slow
def test_the_command_takes_the_claim_that_take_printed(cli):
    cli("schedule", "go", "--when", "now")
    first = json.loads(cli("outbox", "take", "--json").stdout)
    cli("outbox", "release", first["id"])
    second = json.loads(cli("outbox", "take", "--json").stdout)
    assert "more than once" in cli("outbox", "release", second["id"], code=1).stderr
    cli("outbox", "release", second["id"], "--claim", str(second["claim"]))


@pytest.mark.parametrize("fault", [RuntimeError, KeyboardInterrupt])
def test_a_take_that_fails_after_its_claim_gives_the_run_back(root, clock, fault):
    faults = [fault]

    def on_event(event):
        if event.type == "claimed" and faults:
            raise faults.pop()

    p = Pactive(root, clock=clock, on_event=on_event)
    p.tasks.schedule("go", "now")
    with pytest.raises(fault):
        p.outbox.take()
    assert p.outbox.answer(p.outbox.take(), "done").status == "ok"
