"""What becomes of a chat's work when its owner or its source is removed."""

import pytest

from pactive_core import Answer, ConfirmationRequired, Ended
from pactive_core.adapter import Refused
from support.ledger import events, wait_for

pytestmark = pytest.mark.slow


def task_from_chat(p, service, agent, **where):
    def schedule_once(handover):
        if not agent.received[1:]:
            p.as_agent(run_id=handover.id).tasks.schedule("List the logs", "in 1h")
            return [Answer("scheduled")]
        return [Answer("the logs")]

    agent.reply = schedule_once
    service.say("list the logs in an hour", **where)
    service.heard("scheduled", where.get("room", "owner"))
    return p.tasks.list()[0]


def leave_an_answer_owed(service, root, room="owner"):
    service.faults = [Refused("429", retry_after=600)]
    service.say("my salary?", room=room, is_direct=True)
    wait_for(lambda: [each for each in events(root, "replied") if each.get("retry")])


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
    p.tasks.resume(p.tasks.list()[0])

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


@pytest.mark.parametrize(
    "edit", [{"senders": ["other"]}, {"only_rooms": ["elsewhere"]}, {"channel": None}]
)
def test_a_waiting_message_of_a_stranger_who_is_shut_out_is_cancelled(p, service, edit):
    p.sources.edit("phone", allow=["tools"], senders=["member"], confirm=True)
    p.assistants.pause("ops")
    service.say("rm -rf", "member")
    assert p.sources.edit("phone", senders=["member", "other"], confirm=True).waiting == 1

    warnings = p.sources.edit("phone", confirm=True, **edit).warnings

    [run] = p.runs.list(status="cancelled")
    assert run.id in str(warnings)


@pytest.mark.parametrize("senders", [[], ["owner"]])
def test_a_removed_owners_task_is_paused_unless_they_are_still_heard(p, service, agent, senders):
    p.sources.edit("phone", allow=["tools"], senders=senders, confirm=True)
    task = task_from_chat(p, service, agent)
    warnings = p.sources.unpair("phone", "owner", confirm=True).warnings
    assert p.tasks.get(task.id).paused == (task.id in str(warnings)) == (not senders)


@pytest.mark.parametrize("room", ["owner", "second-chat"])
def test_an_answer_that_a_removed_owner_was_owed_is_dropped_and_counted(p, service, root, room):
    leave_an_answer_owed(service, root, room)
    source = p.sources.unpair("phone", "owner", confirm=True)
    assert (source.unsent_replies, "1 unsent answer" in str(source.warnings)) == (0, True)


def test_taking_a_sources_channel_away_says_what_goes_with_it(p, service, root):
    leave_an_answer_owed(service, root)
    said = str(p.sources.edit("phone", channel=None, confirm=True).warnings)
    assert "1 unsent answer" in said
    assert "must pair again" in said


def test_an_owner_who_pairs_in_a_new_chat_hears_what_the_old_one_was_owed(p, service, root):
    leave_an_answer_owed(service, root)
    service.say(f"/pair {p.sources.pair('phone', confirm=True).code}", room="new", is_direct=True)
    assert "still owed 1 answer" in service.heard("You are now an owner", "new")


@pytest.mark.parametrize("named_in", ["owner_rooms", "only_rooms"])
def test_a_removed_owner_whose_chat_is_also_named_gets_no_reports(p, service, named_in):
    p.sources.edit("phone", confirm=True, **{named_in: ["owner"]})
    p.notify.set(to="phone", confirm=True)
    source = p.sources.unpair("phone", "owner", confirm=True)
    assert (source.owner_rooms, "room-closed" in p.status().reasons) == ((), True)

    p.sources.edit("phone", only_rooms=[], confirm=True)
    p.sources.edit("phone", only_rooms=["owner"], confirm=True)
    assert "room-closed" not in p.status().reasons


def test_an_owners_task_answers_in_their_chat_after_its_source_is_bound_anew(p, service, agent):
    task = task_from_chat(p, service, agent)
    p.assistants.add("lead", confirm=True)
    p.sources.bind("phone", "lead", confirm=True)
    p.tasks.run(task)
    service.heard("the logs")


def test_removing_an_assistant_names_its_waiting_messages_and_its_sources(p, service):
    p.assistants.pause("ops")
    service.say("hello")
    [run] = p.runs.list()
    messages, source = p.assistants.remove("ops", confirm=True).warnings
    assert (run.id in messages, "phone is now unbound" in source) == (True, True)


def test_a_room_hears_that_its_waiting_message_was_erased(p, service):
    p.assistants.pause("ops")
    service.say("hello")
    p.ledger.erase(run=p.runs.list()[0].id, confirm=True)
    service.heard("The turn was cancelled (erased)")


def test_binding_a_source_anew_names_the_tasks_that_no_longer_answer_in_a_group(p, service, agent):
    task = task_from_chat(p, service, agent, room="team")
    p.assistants.add("lead", confirm=True)
    moved = p.sources.bind("phone", "lead", confirm=True).warnings
    back = p.sources.bind("phone", "ops", confirm=True).warnings
    assert [each for each in moved if task.id in each and "no longer posted in team" in each]
    assert not [each for each in back if task.id in each]


def test_removing_an_owner_names_a_task_whose_pause_loses_its_end(p, service, agent):
    task = task_from_chat(p, service, agent)
    p.tasks.pause(task, until="10m")
    warnings = p.sources.unpair("phone", "owner", confirm=True).warnings
    assert [each for each in warnings if f"{task.id} is paused" in each]
