"""`status` reports a reply that may not have reached its room."""

import pytest

from support.jobs import TIMES_OUT
from support.outbox import turn


@pytest.mark.parametrize("end", [1, TIMES_OUT], ids=["given up", "unknown"])
def test_status_keeps_a_lost_reply_until_a_later_one_is_posted(p, chat, clock, commands, end):
    chat(reply="true reply")
    commands.give("reply", end)
    p.inbox.put("chat", "hi")
    turn(p)
    while wake := p.next_wake():
        clock.set(wake)
        p.tick()
    assert "reply-failing" in p.status().reasons

    commands.give("reply", 0)
    clock.advance("1h")
    p.inbox.put("chat", "hi again")
    turn(p)

    assert "reply-failing" not in p.status().reasons
