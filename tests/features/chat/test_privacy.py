"""An owner's direct chat that someone else joins, without a word."""

import pytest

from pactive_core import Answer
from pactive_core.adapter import Refused
from support.channels.in_memory import InMemory
from support.ledger import events, wait_for

pytestmark = pytest.mark.slow


def test_a_report_waits_until_they_have_gone(p, service, agent):
    service.joined.add("owner")
    agent.reply = lambda _: [Answer("the salaries")]
    p.tasks.schedule("Report", "now", assistant="ops", to="phone", confirm=True)
    told = wait_for(service.texts)
    assert "Others can read this room" in told[0]

    service.say("/help", room="owner")
    service.heard("/tasks")
    assert "salaries" not in str(service.texts())

    service.joined.clear()
    service.say("/tasks")
    service.heard("the salaries")


@pytest.mark.parametrize("room", ["owner", "second-chat"])
def test_an_answer_that_was_asked_for_in_private_waits_too(p, service, agent, stalled, room):
    service.say("my salary?", room=room, is_direct=True)
    wait_for(lambda: agent.received)
    service.joined.add(room)
    stalled.set()
    wait_for(lambda: service.texts(room))
    service.say("the time?", room=room)
    service.heard("re: the time?", room)
    assert "salary" not in str(service.texts(room))


def test_a_chat_that_its_owner_has_left_to_someone_else_is_not_private(p, service, root):
    service.say("hello", "guest", "owner", is_direct=True)
    assert [each["isDirect"] for each in events(root, "roomSeen")] == [False]


def test_nor_is_one_in_which_its_owner_never_paired(p, service, agent, stalled, monkeypatch):
    service.say("my salary?", room="second-chat", is_direct=True)
    wait_for(lambda: agent.received)
    monkeypatch.setattr(InMemory, "has_others", lambda _, room, owner: owner not in (None, "guest"))
    stalled.set()
    assert "Others can read this room" in wait_for(lambda: service.texts("second-chat"))[0]


def test_an_answer_that_is_erased_while_it_waits_is_no_fault_of_the_channel(p, service, root):
    service.faults = [Refused("429", retry_after=600)]
    service.say("My word is hushed-up")
    wait_for(lambda: [each for each in events(root, "replied") if each.get("retry")])
    p.ledger.erase(text="hushed-up", confirm=True)
    assert events(root, "replied")[-1]["detail"] == "its text was erased"
    assert "reply-failing" not in [each.reason for each in p.status().findings]
