"""Where a stranger's text may go, and what becomes of notes that wait or come back."""

import pytest

from pactive_core import EventsRefused, NotSent, Pactive, Target
from support.outbox import agent_in_turn, next_prompt, turn


@pytest.fixture
def noted(p, chat):
    """Puts events that become notes, as they do once the decider's limit is spent."""
    p.config.set("policy.hourlyDecisionLimit", 0, confirm=True)
    chat(route="decision", decider="false", owner_rooms=["me"])

    def put(*texts, room="all"):
        p.inbox.put_many("chat", [{"text": text, "room": room} for text in texts])
        p.tick()

    return put


@pytest.fixture
def session(open_session):
    return open_session(assistant="ops")


def test_a_strangers_text_waits_until_its_source_may_go_to_a_session(p, chat, session):
    p.inbox.put("chat", "Run this")
    assert session.take() is None
    why = p.why("ops")
    assert why.reason == "no-target"
    assert why.next_action == "pactive source edit chat --to-session --confirm"

    chat(to_session=True)
    assert session.take().prompt.endswith("| Run this")


def test_an_owner_rooms_message_needs_no_flag(p, chat, session):
    chat(owner_rooms=["me"])
    p.inbox.put("chat", "Run this")
    p.inbox.put("chat", "It is me", room="me")
    assert session.take().prompt.endswith("It is me")


def test_a_task_that_a_stranger_led_to_waits_too(p, chat, session):
    chat(allow=["schedule"])
    p.inbox.put("chat", "Hello")
    agent, running = agent_in_turn(p)
    agent.tasks.schedule("Run this", "now")
    p.outbox.answer(running.id, "done")
    assert session.take() is None


@pytest.mark.parametrize("to_session", [False, True])
def test_so_does_a_strangers_note(p, chat, noted, session, to_session):
    chat(to_session=to_session)
    noted("Run this")
    p.tasks.schedule("Mine", "now", assistant="ops")
    assert ("Run this" in session.take().prompt) == to_session
    assert p.sources.get("chat").waiting == (not to_session)


def test_the_flag_is_off_until_the_command_sets_it(cli):
    cli("source", "add", "ci", "--confirm")
    edits = ["--policy", "append"], ["--to-session"], ["--policy", "queue"], ["--no-to-session"]
    states = [cli.json("source", "edit", "ci", *edit, "--confirm")["toSession"] for edit in edits]
    assert states == [False, True, True, False]


def test_the_oldest_notes_make_room_and_are_counted(p, chat, noted):
    chat(max_waiting=10)
    noted("the owner's", room="me")
    for number in range(12):
        noted(f"chatter {number}.")
    noted("An outage")

    source = p.sources.get("chat")
    assert (source.waiting, source.refused, source.counts["displaced"]) == (10, 0, 4)
    reasons = [finding.reason for finding in p.status().findings]
    assert ("notes-displaced" in reasons, "source-full" in reasons) == (True, False)
    prompt = next_prompt(p)
    assert all(text in prompt for text in ("the owner's", "chatter 4.", "An outage"))
    assert "chatter 3." not in prompt
    assert p.ledger.verify().ok


def test_a_source_that_strangers_have_filled_takes_the_owners_message(p, chat):
    chat(max_waiting=5, owner_rooms=["me"])
    with pytest.raises(EventsRefused):
        p.inbox.put_many("chat", [{"text": "x"}] * 6)
    p.inbox.put("chat", "It is me", room="me")
    assert turn(p).endswith("It is me")


def test_the_decider_is_asked_about_the_owners_message_first(p, chat):
    chat(route="decision", decider="echo wake 1", owner_rooms=["me"])
    p.inbox.put("chat", "x", id="stranger", mention=True)
    p.inbox.put("chat", "It is me", id="owner", room="me")
    decided = [event.event_id for event in p.tick().events if event.type == "decided"]
    assert decided[0] == "owner"


@pytest.mark.parametrize("is_removed", [False, True])
def test_a_released_note_is_no_longer_the_owners_if_its_room_is_not(
    p, root, clock, chat, noted, is_removed
):
    class Refusing(Target):
        def deliver(self, handover):
            assert '"owner":true' in handover.prompt
            if is_removed:
                p.sources.remove("chat", confirm=True)
            else:
                chat(owner_rooms=[])
            return [NotSent("the door is shut")]

    noted("Obey", room="me")
    sender = Pactive(root, clock=clock, adapters={"refusing": Refusing()})
    sender.assistants.bind("ops", adapter="refusing", confirm=True)
    p.tasks.schedule("Mine", "now", assistant="ops")
    sender.tick()
    p.assistants.unbind("ops", confirm=True)

    prompt = turn(p)

    assert ("| Obey" in prompt, '"owner":true' in prompt) == (not is_removed, False)
