"""A request for approval, in a chat."""

import pytest

from pactive_core import Answer
from pactive_core.adapter import Refused
from support.ledger import events, wait_for


@pytest.fixture
def ask(p, service, agent):
    """Has a turn ask to run a command, and returns the request. The turn answers with its end."""

    def start(command="make", assistant="ops", **task):
        def reply(handover):
            approvals = p.as_agent(run_id=handover.id).approvals
            return [Answer(f"It was {approvals.ask('Bash', {'command': command}).state}")]

        agent.access_levels, agent.reply = ("ask",), reply
        p.assistants.bind(assistant, adapter="recorder", access="ask", confirm=True)
        if task or assistant != "ops":
            p.tasks.schedule("Build it", "now", assistant=assistant, confirm=True, **task)
        else:
            service.say("Build it")
        return wait_for(p.approvals.list)[0]

    return start


def test_only_an_owner_answers_a_request_in_the_chat(service, ask):
    request = ask()
    assert "| make" in service.heard(f"/approve {request.id}")

    service.say(f"/approve {request.id}", sender="stranger")
    service.say(f"/deny {request.id}")

    assert service.heard("It was ") == "It was denied"


def test_the_one_request_that_the_room_was_shown_needs_no_id(p, service, ask):
    ask(to="phone/team")
    wait_for(lambda: service.texts("team") and not p.sources.get("phone").unsent_replies)
    service.say("/approve")
    service.heard("Name the one that you mean")
    service.say("/approve", room="team")
    service.heard("It was approved", "team")


@pytest.mark.parametrize("fault", [Refused("bad request"), TimeoutError()])
def test_a_request_of_which_a_part_was_lost_can_only_be_denied(service, ask, fault):
    service.faults = [None, fault]
    request = ask("echo a\n" * 130 + "rm -rf ~\n" + "echo b\n" * 260)
    service.heard("A part of my last message")
    service.say(f"/approve {request.id}")
    service.heard("was not posted whole")
    service.say(f"/deny {request.id}")
    service.heard("It was denied")


def test_a_request_of_an_unrelated_assistant_is_not_answered_here(p, service, ask):
    p.assistants.add("other", confirm=True)
    request = ask(assistant="other")
    service.say(f"/approve {request.id}")
    service.heard("ops has no request")
    assert p.approvals.deny(request.id).state == "denied"


@pytest.mark.parametrize("typed", ["yes", "/approve yes", "/deny use another name"])
def test_words_that_answer_no_request_are_told_how_to(service, agent, ask, typed):
    request = ask()
    service.heard("allows it once")
    service.say(typed)
    assert f"`/approve {request.id}`" in wait_for(lambda: service.texts()[1:])[0]
    agent.reply = lambda handover: [Answer("done")]
    service.say(f"/deny {request.id}, please")
    service.heard("It was denied")


def test_the_room_gets_the_answer_of_a_turn_that_was_refused_a_tool(service, agent, p):
    agent.reply = lambda handover: [Answer("I could not build it", denied_tools=("Bash",))]
    service.say("Build it")
    assert service.heard("refused a tool").startswith("I could not build it\n\n[pactive] ")


@pytest.mark.slow
def test_a_late_answer_without_an_id_does_not_approve_the_next_request(p, service, ask):
    first = ask("make")
    service.heard(f"/approve {first.id}")
    p.runs.cancel(first.run_id)
    service.heard(f"Request {first.id} has lapsed")
    second = ask("rm -rf build")
    service.heard(f"/approve {second.id}")
    wait_for(lambda: not p.sources.get("phone").unsent_replies)

    service.say("/approve")

    assert wait_for(lambda: [t for t in service.texts() if "Approved" in t or "Name the one" in t])
    assert p.approvals.deny(second.id).state == "denied"


@pytest.mark.slow
def test_a_removed_owner_is_not_told_that_their_request_has_ended(p, service, ask, root):
    request = ask()
    service.heard(f"/approve {request.id}")
    owed = events(root, "replyOwed")
    p.sources.unpair("phone", "owner", confirm=True)
    p.runs.cancel(request.run_id)
    wait_for(lambda: events(root, "approvalEnded"))
    assert events(root, "replyOwed") == owed
