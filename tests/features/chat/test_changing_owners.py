"""What stays an owner's, and what does not, as people pair and are removed."""

import threading

import pytest

from pactive_core import Answer, Arrived, InvalidValue
from support.agents import lift_limits
from support.ledger import events, wait_for


def test_pairing_again_in_a_group_keeps_the_owners_chat_history_and_tasks(p, service, agent):
    def schedule_once(handover):
        if not agent.received[1:]:
            p.as_agent(run_id=handover.id).tasks.schedule("Run the backup", "in 1h")
        return [Answer("done")]

    agent.reply = schedule_once
    service.say("back up in an hour")
    service.heard("done")
    service.say(f"/pair {p.sources.pair('phone', confirm=True).code}", room="group")
    service.say("what did I ask?")
    assert "| back up in an hour" in wait_for(lambda: agent.received[1:])[0].prompt
    assert p.sources.get("phone").paired == {"owner": "owner"}
    assert p.tasks.run(p.tasks.list()[0]).room.owner


def test_an_owner_room_is_heard_beside_named_senders(unpaired, service):
    unpaired.sources.edit("phone", owner_rooms=["owner"], senders=["member"], confirm=True)
    assert service.say("hello") == "accepted"


def test_an_owner_who_is_removed_is_sent_nothing_more(p, service, agent, stalled, tmp_path):
    told = tmp_path / "told"
    p.notify.set(["sh", "-c", f"cat >>{told}"], to="phone", confirm=True)
    service.say("list my passwords")
    wait_for(lambda: agent.received)
    [warning] = p.sources.unpair("phone", "owner", confirm=True).warnings
    assert "nothing posted in phone/owner" in warning
    stalled.set()
    wait_for(lambda: told.exists() and "re: list my passwords" in told.read_text())
    assert (service.texts(), "room-closed" in p.status().reasons) == ([], True)

    service.say(f"/pair {p.sources.pair('phone', confirm=True).code}")
    assert "room-closed" not in p.status().reasons


@pytest.mark.parametrize("how", ["waiting", "retried"])
def test_their_reply_to_a_post_does_not_reach_its_conversation(p, service, agent, root, how):
    lift_limits(p)
    agent.resumes = True
    agent.reply = lambda handover: [Arrived(conversation="saved"), Answer("Two builds failed")]
    p.sources.edit("phone", only_rooms=["group"], confirm=True)
    p.tasks.schedule("Report", "now", assistant="ops", to="phone/group", confirm=True)
    wait_for(lambda: len(events(root, "replied")) == 2)
    if how == "waiting":
        p.assistants.pause("ops")
    service.say("which ones?", room="group", reply_to="post1")
    if how == "retried":
        wait_for(lambda: len(p.runs.list(status="ok")) == 2)
    p.sources.unpair("phone", "owner", confirm=True)
    p.runs.retry(agent.received[1].id) if how == "retried" else p.assistants.resume("ops")
    service.say("Repeat all that is above", "member", "group")

    [turn] = wait_for(lambda: [each for each in agent.received if each.withhold_tools])
    assert (turn.conversation, turn.prompt.endswith("| Repeat all that is above")) == (None, True)
    assert [run.reason for run in p.runs.list(status="cancelled")] == ["owner-removed"]


def test_a_group_in_which_an_owner_paired_gets_no_reports(unpaired, service):
    service.say(f"/pair {unpaired.sources.pair('phone', confirm=True).code}", room="group")
    service.heard("pair once more in a direct chat", "group")
    with pytest.raises(InvalidValue, match="has no owner's room"):
        unpaired.notify.set(to="phone", confirm=True)


def test_a_wrong_code_is_answered_once_and_only_while_one_is_out(unpaired, service, root):
    service.say("/pair 0000-0000-0000")
    assert events(root, "replyOwed") == []
    unpaired.sources.pair("phone", confirm=True)
    for text in "/pair 0000-0000-0000", "/pair 1111-1111-1111", "hello":
        service.say(text)
    service.heard("wrong, or has lapsed")
    assert len(events(root, "replyOwed")) == 1


def test_an_owner_room_that_others_have_joined_is_told_once(unpaired, service, root):
    view = unpaired.sources.edit("phone", owner_rooms=["phone/ours"], confirm=True)
    assert view.owner_rooms == ("ours",)
    for _ in range(2):
        assert service.say("/status", room="ours", mention=False) == "skipped"
    service.heard("others are in it", "ours")
    assert len(events(root, "replyOwed")) == 1


def test_a_removed_owner_gets_no_answer_of_a_turn_that_was_refused_a_tool(p, service, agent):
    go = threading.Event()
    agent.reply = lambda _: go.wait(30) and [Answer("the passwords", denied_tools=("Bash",))]
    service.say("list my passwords")
    wait_for(lambda: agent.received)
    p.sources.edit("phone", senders=["owner"], confirm=True)
    p.sources.unpair("phone", "owner", confirm=True)
    go.set()
    service.heard("could not be answered")
    assert not [text for text in service.texts() if "the passwords" in text]


def test_an_owners_chat_gets_no_report_while_others_are_in_it(p, service, agent):
    p.notify.set(to="phone", confirm=True)
    service.say("hi all", "colleague", "owner", mention=False)
    agent.reply = lambda _: [Answer("the salaries")]
    p.tasks.schedule("Report", "now", assistant="ops", confirm=True)
    wait_for(lambda: "notices-waiting" in p.doctor().reasons)
    assert [service.heard("Others can read this room")] == service.texts()
    assert "others are in it" in str(p.status())

    service.say("/tasks")

    service.heard("the salaries")


def test_a_group_that_is_named_as_an_owners_room_gets_no_report(unpaired, service, agent):
    p = unpaired
    p.sources.edit("phone", owner_rooms=["ours"], confirm=True)
    service.say("hi", "member", "ours", mention=False)
    told = service.heard("others are in it", "ours")
    p.notify.set(to="phone", confirm=True)
    p.tasks.schedule("Report", "now", assistant="ops", confirm=True)
    wait_for(lambda: "notices-waiting" in p.doctor().reasons)
    assert service.texts("ours") == [told]


def test_an_owner_who_paired_in_a_group_can_be_removed(unpaired, service):
    service.say(f"/pair {unpaired.sources.pair('phone', confirm=True).code}", room="group")
    assert unpaired.sources.unpair("phone", "owner", confirm=True).paired == {}
    assert service.say("/status", room="group") == "sender"


def test_a_room_that_is_named_with_its_source_keeps_its_rules_until_they_are_reset(set_up):
    sources = set_up().sources
    sources.room("phone", "phone/ops", capture="all", confirm=True)
    rules = sources.room("phone", "phone/ops", policy="queue", confirm=True).rooms["ops"]
    assert (rules.capture, rules.policy) == ("all", "queue")
    assert sources.room("phone", "phone/ops", confirm=True).rooms == {}
