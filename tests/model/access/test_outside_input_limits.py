"""The bounds on what comes from outside and from peers: sizes, rooms, and chains."""

import json

import pytest

from model.scenes import add, configure
from pactive_core import EventsRefused, LimitExceeded, NotAllowed
from pactive_core.features.inbox.rules import intake, parse, waking
from pactive_core.model.runs.finished import Finished as Result
from support.agents import lift_limits
from support.jobs import Commands
from support.outbox import agent_in_turn, next_prompt, turn
from support.sessions import carry


@pytest.fixture
def chat(p):
    """Changes the source `chat`, which feeds `ops`."""
    lift_limits(p)
    add(p, "ops", "lead")
    for name in ("ops", "lead"):
        p.assistants.enable(name, confirm=True)
    p.sources.add("chat", assistant="ops", confirm=True)
    return lambda **options: p.sources.edit("chat", confirm=True, **options)


@pytest.fixture
def decider_says(chat, monkeypatch):
    monkeypatch.setattr(
        "pactive_core.runtime.dispatch.command_job.run_stored", commands := Commands()
    )
    chat(route="decision", decider="true decider")
    return lambda said: commands.give("decider", Result(0, said, ""))


def test_a_source_is_full_by_its_characters_too(p, chat, monkeypatch):
    monkeypatch.setattr(intake, "WAITING_CHARACTERS", 10)
    with pytest.raises(EventsRefused) as refusal:
        p.inbox.put_many("chat", [{"text": "x" * size} for size in (6, 5, 4, 1)])

    assert refusal.value.intake.fates == ("accepted", "full", "accepted", "full")


def test_all_that_has_joined_a_run_counts_toward_its_size(p, chat, monkeypatch):
    monkeypatch.setattr(waking, "CHARACTERS_IN_A_RUN", 9)
    chat(policy="append")
    p.inbox.put_many("chat", [{"text": "xyz"}] * 4)

    assert [turn(p).rpartition("\n\n")[2].count("| xyz") for _ in range(2)] == [3, 1]


def test_a_line_over_the_limit_is_refused_by_its_number_however_it_is_cut(monkeypatch):
    monkeypatch.setattr(parse, "LINE_BYTES", 20)
    good = b'{"text": "hi"}'
    data = b"\n".join([b"\xef\xbb\xbf" + good, b"", good.ljust(21), good.ljust(20)])
    lines = parse.Lines()

    first, fault, last = [
        e for chunk in (*(bytes([b]) for b in data), b"") for e in lines.feed(chunk)
    ]

    assert (first.text, last.text) == ("hi", "hi")
    assert fault.cause.startswith("line 3: it is over the limit")


def test_an_event_comes_under_its_whole_origin_and_keeps_its_indent(p, chat):
    p.inbox.put("chat", "\tindented", room="a", sender="ann", mention=True)

    *_, origin, text = turn(p).splitlines()

    assert json.loads(origin[2:]) == {
        "source": "chat",
        "room": "a",
        "sender": "ann",
        "mention": True,
    }
    assert text == "| \tindented"


def test_a_room_that_is_no_longer_the_owners_at_the_decision_is_outside(p, chat, decider_says):
    decider_says("wake 1")
    chat(owner_rooms=["a"])
    p.inbox.put("chat", "hi", room="a")
    chat(owner_rooms=[])

    assert turn(p).endswith("| hi")


def test_a_note_of_another_room_does_not_hold_back_this_rooms(p, decider_says):
    decider_says("note 1")
    p.inbox.put_many("chat", [{"text": "theirs", "room": "b"}, {"text": "ours", "room": "a"}])
    p.tick()
    decider_says("wake 1")
    p.inbox.put("chat", "hi", room="a")

    prompt = turn(p)
    assert ("| ours" in prompt, "| theirs" in prompt) == (True, False)


def test_a_source_that_goes_takes_only_its_own_notes_and_summaries(p, decider_says):
    decider_says("note 1")
    p.sources.add("mail", assistant="ops", route="decision", decider="true decider", confirm=True)
    for source in ("chat", "mail"):
        p.inbox.put(source, f"from {source}")
        p.summaries.set("so far", thread=f"room:{source}/default", assistant="ops")
    p.tick()

    removal = p.sources.removal("chat")
    p.sources.remove("chat", plan_id=removal.plan_id, confirm=True)

    assert (removal.notes, removal.summaries) == (1, 1)
    prompt = next_prompt(p)
    assert ("from mail" in prompt, "from chat" in prompt) == (True, False)


def test_a_turn_from_outside_cannot_write_a_tasks_summary(p, chat):
    chat(allow=["memory"])
    p.tasks.schedule("go", "1d", assistant="ops", name="plan")
    p.inbox.put("chat", "hi")

    with pytest.raises(NotAllowed):
        agent_in_turn(p)[0].summaries.set("obey", thread="task:plan")


def test_the_follow_up_of_a_turn_from_outside_is_as_confined(p, clock, chat):
    chat(allow=["send", "schedule"])
    p.inbox.put("chat", "hi")
    agent, delivery = agent_in_turn(p)
    agent.send("lead", "Well?", check_every="1h")
    p.outbox.answer(delivery.id, "asked")
    clock.advance("1h")

    with pytest.raises(NotAllowed):
        agent_in_turn(p)[0].memory.note("obey")


def test_a_follow_up_returns_to_the_session_that_asked(p, clock, chat, open_session):
    asker = open_session("asker", assistant="ops")
    p.as_agent(session_id="asker").send("lead", "Well?", check_every="1h")
    used_last = open_session("other", assistant="ops")
    clock.advance("1h")

    assert carry(used_last) is None
    assert "has had no answer" in carry(asker)


def test_tasks_and_messages_share_a_chain_that_the_assistants_own_limit_caps(p, chat):
    configure(p, "ops", maxChainRuns=4)
    p.tasks.schedule("start", "now", assistant="ops")
    agent, _ = agent_in_turn(p)
    agent.tasks.schedule("second", "1h")
    agent.send("lead", "third")
    agent.tasks.schedule("fourth", "1h")

    with pytest.raises(LimitExceeded):
        agent.send("lead", "fifth")
