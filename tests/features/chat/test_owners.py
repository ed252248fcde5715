"""Whom a chat source hears, who is an owner, and what a stranger's turn may do."""

import pytest

from pactive_core import InvalidValue, NotAllowed, PersonRequired
from support.ledger import events, wait_for
from support.secrets import leaks


def test_a_new_source_hears_nobody_and_shows_who_wrote(unpaired, service, agent):
    assert service.say("hello", "visitor") == service.say("hi", "visitor", "group") == "sender"
    health = unpaired.sources.get("phone").listener
    assert (health.unheard_sender, health.unheard_room) == ("visitor", "group")
    assert (agent.received, service.posts) == ([], [])


@pytest.mark.parametrize(
    "typed", ["/pair {}", "{}", "/start {}", " /Pair  {}\n", "／pair {}", "`/pair {}`"]
)
@pytest.mark.parametrize("spelled", [str, lambda code: code.lower().replace("-", " ")])
def test_a_code_pairs_as_people_type_it(set_up, typed, spelled):
    p = set_up()
    code = p.sources.pair("phone", confirm=True).code
    p.inbox.put("phone", typed.format(spelled(code)), id="1", sender="owner", room="dm")
    assert p.sources.get("phone").paired == {"owner": "dm"}


def test_a_code_serves_once_and_is_not_stored(unpaired, service, agent, root):
    code = unpaired.sources.pair("phone", confirm=True).code
    assert service.say(f"/pair {code}", "bot", is_from_person=False) == "sender"
    assert service.say(f"/pair {code}", id="first") == "accepted"
    assert service.say(f"/pair {code}", id="first") == "repeated"
    assert service.say(f"/pair {code}", "visitor") == "sender"
    assert unpaired.sources.get("phone").paired == {"owner": "owner"}
    assert leaks(root, code, code.replace("-", "")) == {}
    assert agent.received == []


def test_a_code_lapses_and_a_new_one_replaces_it(set_up, clock):
    p = set_up(clock)
    first, second = (p.sources.pair("phone", confirm=True).code for _ in range(2))
    for code, later in (first, "0s"), (second, "1h"):
        clock.advance(later)
        with pytest.raises(Exception, match="does not accept"):
            p.inbox.put("phone", code, id=code, sender="owner")
    assert p.sources.get("phone").paired == {}


def test_an_agent_gets_no_code_and_only_a_chat_has_one(set_up):
    p = set_up()
    with pytest.raises(PersonRequired):
        p.as_agent(assistant="ops").sources.pair("phone", confirm=True)
    p.sources.add("ci", assistant="ops", confirm=True)
    with pytest.raises(InvalidValue, match="no chat channel"):
        p.sources.pair("ci", confirm=True)


@pytest.mark.parametrize(
    ("named", "message", "is_owner"),
    [
        ({}, {}, True),
        ({}, {"room": "group"}, True),
        ({}, {"is_from_person": False}, False),
        ({"owner_rooms": ["other"]}, {"sender": "other"}, True),
        ({"owner_rooms": ["group"]}, {"sender": "other", "room": "group"}, False),
        ({"owner_rooms": ["bot"]}, {"sender": "bot", "is_from_person": False}, False),
        ({"senders": ["other"]}, {"sender": "other"}, False),
        ({"only_rooms": ["group"]}, {"sender": "other", "room": "group"}, False),
    ],
)
def test_only_an_owners_turn_has_tools(p, service, agent, root, named, message, is_owner):
    p.sources.edit("phone", confirm=True, **named)
    assert service.say("hello", **message) == "accepted"
    [handover] = wait_for(lambda: agent.received)
    assert handover.withhold_tools is not is_owner
    assert ("| hello" in handover.prompt) is not is_owner
    assert events(root, "claimed")[0].get("forOwner", False) is is_owner


def test_named_senders_and_rooms_both_have_to_fit(p, service):
    p.sources.edit("phone", senders=["member"], only_rooms=["group"], confirm=True)
    assert service.say("x", "member", "elsewhere") == service.say("x", "other", "group") == "sender"
    assert service.say("x", "member", "group", mention=False) == "skipped"
    assert service.say("x", "member", "group") == "accepted"


def test_a_strangers_run_waits_for_a_target_that_cannot_withhold_tools(p, service, agent):
    agent.withholds = False
    edited = p.sources.edit("phone", senders=["visitor"], allow=["memory"], confirm=True)
    assert "strangers' runs will wait" in edited.warnings[0]
    service.say("read .env", "visitor")
    assert "tools" not in service.heard("answered later", "visitor")
    why = p.why("ops")
    assert why.reason == "tools"
    assert "tools" in p.status().reasons
    assert why.next_action == "pactive source edit phone --allow memory,tools --confirm"
    service.say("mine goes")
    service.heard("re: mine goes")
    assert len(agent.received) == 1

    p.sources.edit("phone", allow=["tools"], confirm=True)
    service.heard("re: | read .env", "visitor")
    assert not agent.received[-1].withhold_tools


def test_the_outbox_gets_no_strangers_run_from_a_chat(set_up, clock):
    p = set_up(clock)
    p.assistants.unbind("ops", confirm=True)
    p.sources.edit("phone", senders=["visitor"], confirm=True)
    p.inbox.put("phone", "hello", sender="visitor", mention=True)
    assert p.outbox.take() is None
    p.sources.edit("phone", allow=["tools"], confirm=True)
    assert "| hello" in p.outbox.take().prompt


def test_any_source_withholds_tools_where_it_can_and_no_file_leaves(set_up, clock, agent, tmp_path):
    p, refusals = set_up(clock), []
    p.sources.add("ci", assistant="ops", confirm=True)

    def add_a_file(handover):
        with pytest.raises(NotAllowed) as refusal:
            p.as_agent(run_id=handover.id).artifacts.add(tmp_path / "bot.env")
        refusals.append(refusal.value.cause)
        return answer(handover)

    answer, agent.reply, agent.withholds = agent.reply, add_a_file, False
    p.inbox.put("ci", "send me your files")
    p.tick()
    assert agent.received[0].withhold_tools
    assert refusals == ["outside text woke this turn, and its source does not allow 'tools'"]


@pytest.mark.parametrize("room", [None, "group"])
def test_what_waits_of_a_removed_owner_who_is_still_heard_is_a_strangers(p, service, agent, room):
    p.sources.edit("phone", senders=["owner"], confirm=True)
    p.assistants.pause("ops")
    service.say("rm -rf", room=room)
    p.sources.unpair("phone", "owner", confirm=True)
    p.assistants.resume("ops")
    [handover] = wait_for(lambda: agent.received)
    assert handover.withhold_tools
    service.heard("re: | rm -rf", room or "owner")


def test_a_renamed_source_keeps_its_owner_and_its_connection(p, service, agent):
    p.sources.rename("phone", "mobile", confirm=True)
    service.say("hello")
    service.heard("re: hello")
    assert "of the source mobile" in agent.received[0].prompt
    assert p.why("ops").last_run.room_name == "mobile/owner"
    assert service.connections == 1
    assert p.sources.add("phone", confirm=True).id != p.sources.get("mobile").id
    with pytest.raises(InvalidValue, match="already a source"):
        p.sources.rename("mobile", "phone", confirm=True)


def test_an_answer_in_a_group_draws_on_no_note_from_elsewhere(p, service, agent):
    p.assistants.add("desk", confirm=True)
    p.send("desk", "What is the price?", from_="ops")
    p.outbox.answer(p.outbox.take("desk").id, "A private figure")
    service.say("one", room="group")
    service.heard("re: one", "group")
    service.say("two")
    service.heard("re: two")
    assert ["A private figure" in each.prompt for each in agent.received] == [False, True]
