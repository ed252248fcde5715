import json

import pytest

from pactive_core.features.inbox.rules.triage import opinion_in
from pactive_core.model.runs.finished import Finished as Result
from support.jobs import TIMES_OUT
from support.ledger import events
from support.outbox import next_prompt, turn


@pytest.fixture
def decider(chat, commands):
    chat(route="decision", decider="true decider")
    return lambda *said: commands.give(
        "decider", *(Result(0, each, "") if isinstance(each, str) else each for each in said)
    )


@pytest.mark.parametrize(
    ("said", "of_a_mention", "of_another"),
    [
        ("wake 0.6", "wake", "wake"),
        ("wake 0.59", "note", "note"),
        ("note 1", "note", "note"),
        ("ignore 0.6", "note", "ignore"),
        ("ignore 0.59", "note", "note"),
        ("perhaps", "wake", "note"),
        (3, "wake", "note"),
        (TIMES_OUT, "wake", "note"),
    ],
)
def test_each_decision_is_recorded_and_no_mention_is_dropped(
    p, root, decider, said, of_a_mention, of_another
):
    decider(said)
    for mention, expected in (True, of_a_mention), (False, of_another):
        p.inbox.put("chat", "Is it down?", mention=mention)
        woken, later = turn(p), next_prompt(p)
        assert events(root, "decided")[-1]["decision"] == expected
        assert (bool(woken), "Is it down?" in later) == (expected == "wake", expected == "note")
        assert "Is it down?" not in next_prompt(p)
    assert p.sources.get("chat").waiting == 0


@pytest.mark.parametrize(
    ("stdout", "opinion"),
    [
        ("Let me think.\nWAKE: 0.9\n", ("wake", 0.9)),
        ('```json\n{"decision": "Note", "confidence": "0.7"}\n```', ("note", 0.7)),
        ('{"decision": "wake", "confidence": 1, "reason": "{job}", "x": {"y": 1}}', ("wake", 1)),
        ("```\nwake 0.9\n```", ("wake", 0.9)),
        ("ignore 1%", ("ignore", 0.01)),
        ("wake", (None, None)),
        ("wake 90", (None, None)),
        ('{"decision": "wake", "confidence": "nan"}', (None, None)),
        ("I would not say wake 0.9", (None, None)),
    ],
)
def test_a_decision_needs_its_word_and_a_confidence(stdout, opinion):
    assert opinion_in(stdout)[:2] == opinion


def test_the_decider_reads_the_event_and_the_focus_and_mentions_go_first(p, decider, commands):
    decider("ignore 1")
    p.focus.set("Outages", assistant="ops")
    p.inbox.put("chat", "chatter")
    p.inbox.put("chat", "help", id="7", sender="u1", room="ops", mention=True)
    p.tick()
    first, second = map(json.loads, commands.taken["decider"])
    event = {"id": "7", "text": "help", "sender": "u1", "room": "ops", "mention": True}
    assert first == {"source": "chat", "assistant": "ops", "focus": "Outages", "event": event}
    assert second["event"]["text"] == "chatter"


def test_a_resting_assistant_costs_no_decision(p, decider, commands):
    decider("wake 1")
    p.assistants.disable("ops", confirm=True)
    p.inbox.put("chat", "hi")
    p.tick()
    assert (commands.ran, p.next_wake()) == ([], None)
    p.assistants.enable("ops", confirm=True)
    assert p.next_wake() == p.now()
    assert "| hi" in turn(p)


def test_past_its_hourly_limit_the_decider_is_not_asked(p, root, clock, decider, commands):
    decider("ignore 1")
    p.config.set("policy.hourlyDecisionLimit", 2, confirm=True)
    p.inbox.put_many("chat", [{"text": "x"}] * 3)
    p.tick()
    clock.advance("1h")
    p.inbox.put("chat", "x")
    p.tick()
    reasons = [event.get("reason") for event in events(root, "decided")]
    assert (reasons, len(commands.ran)) == ([None, None, "decision-limit", None], 3)


def test_a_decider_that_hangs_is_waited_for_once_and_shows_in_status(p, decider, commands):
    decider(TIMES_OUT)
    p.inbox.put_many("chat", [{"text": "x"}] * 5)
    p.tick()
    assert (len(commands.ran), p.sources.get("chat").counts["note"]) == (1, 5)
    assert "decider-down" in p.status().reasons


def test_chatter_leaves_room_for_mentions(p, chat, decider):
    chat(max_waiting=10)
    given = [{"text": "x"}] * 10 + [{"text": "help", "mention": True}] * 2
    with pytest.raises(Exception, match="full") as refusal:
        p.inbox.put_many("chat", given)
    assert refusal.value.intake.fates == ("accepted",) * 9 + ("full", "accepted", "full")


def test_notes_that_do_not_fit_in_one_prompt_ride_with_the_next(p, decider):
    decider("note 1")
    p.inbox.put_many("chat", [{"text": letter * 40_000} for letter in "yz"])
    p.tick()
    prompts = [next_prompt(p) for _ in range(3)]
    assert [("y" * 11 in t, "z" * 11 in t) for t in prompts] == [
        (True, False),
        (False, True),
        (False,) * 2,
    ]
