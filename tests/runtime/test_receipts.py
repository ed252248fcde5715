"""What a target's receipts, and its faults, do to a run."""

import asyncio
import sys
import threading

import pytest

from pactive_core import Answer, Arrived, Ended, MaybeSent, NotReady, NotSent, Pactive, Usage
from pactive_core.adapter import Meter
from pactive_core.runtime.dispatch import delivery
from support.agents import Recorder, lift_limits, with_recorder
from support.ledger import PATIENCE, events, wait_for
from support.turns import steps


def ticked(root, clock, reply, **options):
    p, agent = with_recorder(root, clock, reply=reply)
    p.tasks.schedule("go", "now", **options)
    p.tick()
    return p, agent, p.runs.list()[0]


@pytest.mark.parametrize(
    ("receipts", "status", "between"),
    [
        ([Answer("yes")], "ok", ["delivered", "answered"]),
        ([Arrived(), Arrived(), Answer("yes")], "ok", ["delivered", "answered"]),
        ([MaybeSent("reset"), Answer("yes")], "ok", ["queued", "delivered", "answered"]),
        ([Answer(" NO_REPLY\n")], "noop", ["delivered", "answered"]),
        ([Ended("ended")], "ended", ["delivered"]),
        ([Ended("failed", "quota")], "failed", []),
        ([Arrived(), Ended("interrupted")], "interrupted", ["delivered"]),
        ([Ended("unknown")], "unknown", []),
        ([], "unknown", []),
        ([Arrived()], "unknown", ["delivered"]),
        ([Arrived(), NotSent("no")], "unknown", ["delivered"]),
        ([MaybeSent("reset"), NotSent("no")], "unknown", ["queued"]),
    ],
)
def test_receipts_close_a_run_by_their_evidence_and_it_is_not_sent_again(
    root, clock, receipts, status, between
):
    p, agent, run = ticked(root, clock, lambda handover: receipts)
    clock.advance("1d")
    p.tick()

    assert run.status == status
    assert steps(root, run.id) == ["triggered", "claimed", *between, "outcome"]
    assert agent.texts == ["go"]


def test_the_claim_is_on_disk_before_the_target_is_called_and_receipts_as_they_come(root, clock):
    seen = []

    def reply(handover):
        seen.append(steps(root, handover.id)[-1])
        yield Arrived()
        seen.append(steps(root, handover.id)[-1])
        yield Answer("yes", {"input_tokens": 3, "outputTokens": 4, "cost": 0.5})

    _, _, run = ticked(root, clock, reply)

    assert seen == ["claimed", "delivered"]
    assert run.usage == Usage(3, 4, 7, 0.5)


def test_a_prompt_that_was_provably_not_sent_is_uncounted_and_waits_ever_longer(root, clock):
    p, agent, run = ticked(root, clock, lambda handover: [NotSent("refused")])
    p.config.set("policy.hourlyLimit", 1, confirm=True)
    waits = []
    for _ in range(3):
        waits.append(p.runs.get(run.id).retry_at - clock())
        clock.advance(waits[-1] / 2)
        p.tick()
        clock.advance(waits[-1] / 2)
        p.tick()

    assert waits[0] < waits[1] < waits[2]
    assert len(agent.received) == 4
    agent.reply = lambda handover: [Answer("at last")]
    clock.set(p.next_wake())
    p.tick()
    assert p.runs.get(run.id).answer == "at last"


@pytest.mark.parametrize("error", [OSError("boom"), SystemExit("boom")], ids=repr)
def test_an_exception_after_the_claim_is_unknown(root, clock, error):
    def reply(handover):
        yield Arrived()
        raise error

    _, _, run = ticked(root, clock, reply)

    assert (run.status, run.reason) == ("unknown", "adapter-error")
    assert "boom" in run.detail


def test_an_exception_after_the_answer_does_not_take_the_answer_away(root, clock):
    def reply(handover):
        yield Answer("yes")
        raise OSError("could not clean up")

    _, _, run = ticked(root, clock, reply)

    assert (run.status, run.answer) == ("ok", "yes")


@pytest.mark.parametrize(
    "given",
    [
        None,
        "yes",
        [Answer(None)],
        [Answer(b"yes")],
        [Answer("yes", usage=12)],
        [Answer("yes", usage={"inputTokens": -1})],
        [Answer("yes", memo=7)],
        [Ended("ok")],
        [Ended("failed", 500)],
        [Ended("failed", "quota", OSError("boom"))],
        [NotSent(OSError("boom"))],
    ],
    ids=repr,
)
def test_a_malformed_receipt_is_unknown_and_leaves_the_ledger_sound(root, clock, given):
    _, _, run = ticked(root, clock, lambda handover: given)

    assert (run.status, run.reason) == ("unknown", "adapter-error")
    assert [each.status for each in Pactive(root, clock=clock).runs.list()] == ["unknown"]


def test_a_memo_comes_back_in_another_process_until_the_target_is_bound_anew(root, clock):
    p, agent, _ = ticked(root, clock, lambda handover: [Answer("yes", memo="conversation-1")])
    lift_limits(p)
    agent.reply = lambda handover: [Answer("yes")]
    other = Pactive(root, clock=clock, adapters={"recorder": agent})
    task = other.tasks.schedule("again", "every 1h")

    other.tasks.run(task.id)
    other.tasks.run(task.id)
    other.assistants.bind("default", adapter="recorder", options={"model": "new"}, confirm=True)
    other.tasks.run(task.id)

    memos = [handover.memo for handover in agent.received]
    assert memos == [None, "conversation-1", "conversation-1", None]


def test_a_hung_target_is_given_up_and_its_answer_is_kept_as_late(root, clock, monkeypatch):
    monkeypatch.setattr(delivery, "_STOP_SECONDS", 0)
    wake = threading.Event()

    def reply(handover):
        wake.wait(PATIENCE)
        return [Answer("sorry")]

    p, _, run = ticked(root, clock, reply, timeout="1s")
    wake.set()

    assert (run.status, run.reason) == ("unknown", "deadline")
    assert [late["text"] for late in wait_for(lambda: events(root, "late"))] == ["sorry"]
    assert (p.runs.get(run.id).status, p.runs.get(run.id).answer) == ("unknown", None)


@pytest.mark.parametrize(
    ("ready", "event"),
    [
        (lambda binding: NotReady("typing", "input-pending"), "queued"),
        (lambda binding: NotReady("down"), "unreachable"),
        (lambda binding: 1 / 0, "unreachable"),
        (lambda binding: sys.exit("no host"), "unreachable"),
        (lambda binding: NotReady("down", 503), "unreachable"),
    ],
)
def test_a_target_that_is_not_ready_is_handed_nothing_until_it_is(root, clock, ready, event):
    p, agent = with_recorder(root, clock)
    agent.ready = ready
    p.tasks.schedule("go", "now")
    for _ in range(3):
        p.tick()
        clock.advance("1m")

    [run] = p.runs.list()
    assert steps(root, run.id) == ["triggered", event]
    assert agent.received == []

    del agent.ready
    p.tick()
    assert p.runs.get(run.id).status == "ok"


def test_a_cancellation_inside_a_target_reaches_the_caller_of_the_tick(root, clock):
    def ready(binding):
        raise asyncio.CancelledError

    p, agent = with_recorder(root, clock)
    agent.ready = ready
    p.tasks.schedule("go", "now")

    with pytest.raises(asyncio.CancelledError):
        p.tick()

    assert [run.state for run in p.runs.list()] == ["waiting"]


def test_a_target_with_a_misspelt_custody_is_unreachable_and_damages_nothing(root, clock):
    agent = Recorder()
    agent.custody, agent.reports_usage = "polling", 1
    p = Pactive(root, clock=clock, adapters={"odd": agent})
    p.assistants.bind("default", adapter="odd", confirm=True)
    p.tasks.schedule("go", "now")

    p.tick()

    [run] = Pactive(root, clock=clock).runs.list()
    assert run.reason == "unreachable"
    assert "polling" in events(root, "unreachable")[0]["detail"]


def test_a_process_without_the_adapter_leaves_the_run_to_one_that_has_it(root, clock):
    p, agent = with_recorder(root, clock)
    p.tasks.schedule("go", "now")

    Pactive(root, clock=clock).tick()
    p.tick()

    assert agent.texts == ["go"]


def test_a_run_by_hand_that_was_not_sent_is_offered_once(root, clock):
    p, agent = with_recorder(root, clock, reply=lambda _: [NotSent("no")])
    assert p.tasks.run(p.tasks.schedule("x", "1h").id).state == "waiting"
    assert len(agent.received) == 1


@pytest.mark.parametrize("evidence", [Arrived(), Answer("done"), MaybeSent("reset")], ids=repr)
def test_a_released_prompt_that_may_have_arrived_after_all_is_not_sent_again(root, clock, evidence):
    p, agent, run = ticked(root, clock, lambda _: [NotSent("no"), evidence])
    clock.advance("1d")
    p.tick()
    assert (run.status, run.reason, agent.texts) == ("unknown", "contradicting-receipts", ["go"])


@pytest.mark.parametrize(("own", "counted"), [(None, 100), (Usage(total_tokens=120), 120)])
def test_an_answer_with_no_usage_of_its_own_has_what_was_noted(root, clock, own, counted):
    def reply(handover):
        handover.note_usage(Meter(input_tokens=100))
        return [Answer("yes", own)]

    _, _, run = ticked(root, clock, reply)
    assert (run.status, run.usage.total_tokens) == ("ok", counted)


@pytest.mark.parametrize("malformed", ["yes", Answer(5), Answer("yes", {"tokens": 1})])
def test_a_malformed_receipt_does_not_drop_what_was_noted(root, clock, malformed):
    def reply(handover):
        handover.note_usage(Meter(input_tokens=100))
        return [malformed]

    _, _, run = ticked(root, clock, reply)
    assert (run.reason, run.usage.total_tokens) == ("adapter-error", 100)
