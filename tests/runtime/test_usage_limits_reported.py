"""How the outbox, live sessions and the bridge report a limit of the model's service."""

import json
from datetime import timedelta

import pytest

from pactive_adapters.bridge.serve import Bridge
from pactive_core import Limited, Pactive, WindowUsed
from support.agents import Recorder, lift_limits
from support.outbox import turn
from support.sessions import ask_for, begin_turn, talk

HOUR = timedelta(hours=1)


def test_the_outbox_gives_an_untouched_prompt_out_again_with_its_notes(p, clock):
    lift_limits(p)
    for name in "ops", "dev":
        p.assistants.add(name, confirm=True)
    p.send("dev", "How is it?", from_="ops")
    turn(p, "dev", "All green")
    p.tasks.schedule("Fix", "now", assistant="ops")
    view = p.outbox.limited(p.outbox.take("ops"), has_worked=False, resets_at="3h")
    assert (view.reason, view.retry_at) == ("usage-limit", clock.now + 3 * HOUR)
    assert turn(p) is None
    clock.advance("3h")
    assert "All green" in turn(p)


def test_the_outbox_command_fails_a_run_that_may_have_worked_and_holds_the_next(cli):
    cli("schedule", "Fix", "--when", "now", "--retries", "2", "--confirm")
    run = cli.json("outbox", "take")["id"]
    view = cli.json("outbox", "limited", run, "--reason", "login")
    assert (view["status"], view["reason"]) == ("failed", "login")
    assert cli.json("why", "default")["reason"] == "login"
    assert len(cli.json("runs")) == 1


@pytest.mark.parametrize(("said", "word"), [("", "Fix"), ("Let me see.", "Continue where")])
def test_a_session_gets_the_prompt_again_only_if_the_model_said_nothing(
    p, clock, session, said, word
):
    p.tasks.schedule("Fix", "now")
    run = begin_turn(session)
    session.replied(said, {"inputTokens": 9})
    session.limited(Limited("usage-limit", False, clock.now + HOUR))
    session.settled("error")
    clock.advance("59m")
    assert session.take() is None
    clock.advance("1m")
    again = session.take()
    assert word in again.prompt.splitlines()[-1]
    session.answer(again, "done")
    assert (p.runs.get(run).status, p.runs.get(run).usage.total_tokens) == ("ok", 9)


def test_work_begun_in_a_session_that_has_gone_goes_nowhere_else(p, clock, session):
    p.tasks.schedule("Fix", "now", retries=2, confirm=True)
    run = begin_turn(session)
    session.limited(Limited("usage-limit", True, clock.now + HOUR))
    session.close()
    clock.advance("2h")
    with p.sessions.open("another") as other:
        assert other.take() is None
    assert [(each.id, each.status, each.reason) for each in p.runs.list()] == [
        (run.id, "failed", "usage-limit")
    ]


def test_a_session_shares_the_hold_of_a_target_with_its_credentials(root, clock):
    host = Recorder(lambda handover: [Limited("usage-limit", False, clock.now + HOUR)])
    host.credentials = lambda binding: [binding.command.env["HOME"]]
    p = Pactive(root, clock=clock, adapters={"host": host})
    p.assistants.add("ops", confirm=True)
    p.assistants.bind("ops", adapter="host", command="true", confirm=True)
    p.tasks.schedule("Fix", "now", assistant="ops")
    p.tick()
    task = p.tasks.schedule("Say", "now")
    with p.sessions.open("s", host="host") as session:
        assert session.take() is None
        assert p.why(task.id).reason == "usage-limit"


def test_a_window_that_the_person_has_filled_counts_toward_the_reserve(p, clock, session):
    p.config.set("policy.reservePercent", 20, confirm=True)
    session.window_used(WindowUsed("five_hour", 81, clock.now + HOUR))
    task = p.tasks.schedule("Say", "now")
    assert session.take() is None
    assert p.why(task.id).reason == "reserve"


def test_the_bridge_passes_on_limits_and_windows(p, tmp_path):
    said = []
    bridge = Bridge(p, said.append)

    def send(kind, **fields):
        bridge.receive(json.dumps({"type": kind, "session": "s", **fields}).encode())
        bridge.step()

    p.config.set("policy.reservePercent", 20, confirm=True)
    task = p.tasks.schedule("Fix", "now")
    send("open", cwd=str(tmp_path))
    send("delivered", run=said[0]["run"])
    send("limited", reason="overloaded", hasWorked=False, resetsAt="2027-01-01T02:00:00+01:00")
    assert (p.why(task.id).reason, p.why(task.id).retry_at.hour) == ("overloaded", 1)
    send("window", name="week", percent=90, resetsAt="2027-01-03T00:00:00Z")
    p.resume()
    assert p.why(task.id).reason == "reserve"
    bridge.close()


@pytest.mark.parametrize("reason", ["usage-limit", "login"])
def test_a_persons_turn_that_goes_through_frees_what_waits_for_their_session(
    p, clock, session, reason
):
    p.tasks.schedule("Take the pills", "now")
    run = begin_turn(session)
    session.limited(Limited(reason, False, clock.now + 100 * HOUR))
    session.settled("error")
    clock.advance("5m")
    for stop in ("error", "aborted"):
        session.prompted()
        session.settled(stop)
        session.settled()  # No turn of theirs is under way.
        assert session.take() is None
    talk(session)  # As after `/model` or `/login`.
    assert session.take().id == run.id


def test_a_persons_turn_frees_nothing_that_waits_elsewhere(p, clock, session, open_session):
    ask_for(other := open_session(folder="other"), when="1m")
    clock.advance("1m")
    begin_turn(other)
    other.limited(Limited("usage-limit", False, clock.now + HOUR))
    clock.advance("5m")
    assert session.take() is None
    talk(session)  # It may have another model, with a limit of its own.
    assert other.take() is None
