"""What becomes of a chat's work when its owner or its source is removed."""

import pytest

from pactive_core import Answer, ConfirmationRequired, Ended
from support.ledger import events, wait_for

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("room", [None, "group"])
def test_a_waiting_message_of_someone_who_is_no_longer_heard_is_cancelled(p, service, room):
    p.sources.edit("phone", allow=["tools"], senders=["member"], confirm=True)
    p.assistants.pause("ops")
    service.say("rm -rf", room=room)
    service.say("and mine", "member", "other-group")

    [warning] = p.sources.unpair("phone", "owner", confirm=True).warnings

    [run] = p.runs.list(status="cancelled")
    assert (run.reason, run.id in warning) == ("owner-removed", True)
    assert service.say("again", room=room) == "sender"


def test_a_task_of_a_removed_owner_posts_no_more_in_their_chat(p, service, agent, root):
    def schedule_once(handover):
        if not agent.received[1:]:
            p.as_agent(run_id=handover.id).tasks.schedule("List the logs", "every 1h")
        return [Answer("done")]

    agent.reply = schedule_once
    service.say("list the logs each hour")
    service.heard("done")
    p.tasks.approve(p.tasks.list()[0], confirm=True)
    owed = events(root, "replyOwed")
    p.sources.unpair("phone", "owner", confirm=True)

    assert p.tasks.run(p.tasks.list()[0]).status == "ok"
    assert events(root, "replyOwed") == owed


def test_a_removed_owner_is_not_told_how_their_turn_ended(p, service, agent, stalled, root):
    hold = agent.reply
    agent.reply = lambda handover: hold(handover) and [Ended("failed", "exit-1")]
    service.say("hello")
    wait_for(lambda: agent.received)
    owed = events(root, "replyOwed")
    p.sources.unpair("phone", "owner", confirm=True)
    stalled.set()

    wait_for(lambda: p.runs.list(status="failed"))
    assert events(root, "replyOwed") == owed


def test_removing_a_source_names_the_answer_that_is_being_written(p, service, agent, stalled):
    service.say("hello")
    wait_for(lambda: agent.received)

    with pytest.raises(ConfirmationRequired, match="1 unsent answer"):
        p.sources.remove("phone", confirm=True)
