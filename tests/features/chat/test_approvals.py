"""A request for approval, in a chat."""

from pactive_core import Answer
from support.ledger import wait_for


def test_only_an_owner_answers_a_request_in_the_chat(p, service, agent):
    def reply(handover):
        approvals = p.as_agent(run_id=handover.id).approvals
        return [Answer(f"It was {approvals.ask('Bash', {'command': 'make'}).state}")]

    agent.access_levels, agent.reply = ("ask",), reply
    p.assistants.bind("ops", adapter="recorder", access="ask", confirm=True)
    service.say("Build it")
    [request] = wait_for(p.approvals.list)
    assert "| make" in service.heard(f"/approve {request.id}")

    service.say(f"/approve {request.id}", sender="stranger")
    service.say(f"/deny {request.id}")

    assert service.heard("It was ") == "It was denied"
