import pytest

from pactive_core import Pactive
from support.jobs import TIMES_OUT
from support.ledger import events
from support.outbox import agent_in_turn, next_prompt, turn


def test_an_answer_goes_to_its_own_room_and_no_other(p, chat, clock, tmp_path):
    post = 'printf "%s|%s|%s|" "$PACTIVE_ROOM" "$PACTIVE_SENDER" "$PACTIVE_EVENT_ID"; cat; echo'
    chat(reply=["sh", "-c", f"({post}) >>posted"], cwd=tmp_path, allow=["schedule", "send"])
    p.inbox.put("chat", "1", room="$(touch x); a", sender="u1", id="e1")
    p.inbox.put("chat", "2", room="b", id="e2")
    p.inbox.put("chat", "3", room="c")
    turn(p, answer="PACTIVE_ROOM=b for a")
    agent, delivery = agent_in_turn(p)
    agent.tasks.schedule("Remind them", "1m")
    agent.send("lead", "Private?")
    p.outbox.answer(delivery.id, "for b")
    turn(p, answer="NO_REPLY")
    turn(p, "lead", "for ops alone")
    next_prompt(p)
    clock.advance("1m")
    turn(p, answer="the reminder")

    assert (tmp_path / "posted").read_text().splitlines() == [
        "$(touch x); a|u1|e1|PACTIVE_ROOM=b for a",
        "b||e2|for b",
        "b|||the reminder",
    ]


def test_a_reply_that_failed_is_tried_again_and_keeps_its_rooms_order(p, chat, clock, commands):
    chat(reply="true reply")
    commands.give("reply", 1, 0)
    for room, answer in ("a", "first"), ("a", "second"), ("b", "other"):
        p.inbox.put("chat", "hi", room=room)
        turn(p, answer=answer)
    assert commands.taken["reply"] == ["other"]
    assert "reply-failing" in p.status().reasons
    clock.set(p.next_wake())
    p.tick()
    assert commands.taken["reply"] == ["other", "first", "second"]
    assert p.next_wake() is None


def test_a_reply_is_given_up_after_ten_tries(p, chat, clock, commands):
    chat(reply="true reply")
    commands.give("reply", 1)
    p.inbox.put("chat", "hi")
    turn(p)
    while wake := p.next_wake():
        clock.set(wake)
        p.tick()
    assert (len(commands.ran), p.sources.get("chat").counts["reply-failed"]) == (10, 1)


def _dies():
    raise KeyboardInterrupt


@pytest.mark.parametrize("end", [TIMES_OUT, -9, _dies])
def test_a_reply_that_may_have_been_posted_is_not_posted_again(p, chat, root, clock, commands, end):
    chat(reply="true reply")
    commands.give("reply", end, 0)
    p.inbox.put("chat", "hi")
    try:
        turn(p)
    except KeyboardInterrupt:
        assert events(root)[-1]["type"] == "replying"
    clock.advance("1d")
    Pactive(root, clock=clock).tick()
    assert (commands.ran, [e["status"] for e in events(root, "replied")]) == (
        ["reply"],
        ["unknown"],
    )


@pytest.mark.parametrize(
    "switch",
    [
        lambda p, verb: getattr(p, verb)(),
        lambda p, verb: getattr(p.assistants, verb)("ops"),
        lambda p, verb: getattr(p.sources, verb)("chat", confirm=True),
    ],
)
def test_a_pause_holds_a_reply(p, chat, commands, switch):
    chat(reply="true reply")
    p.inbox.put("chat", "hi")
    delivery = p.outbox.take()
    switch(p, "pause")
    p.outbox.answer(delivery.id, "Hello")
    assert (commands.ran, p.next_wake()) == ([], None)
    switch(p, "resume")
    p.tick()
    assert commands.taken["reply"] == ["Hello"]
