"""Erasing an assistant takes the messages that it sent to others."""

import pytest

from support.agents import lift_limits
from support.histories import holding

pytestmark = pytest.mark.usefixtures("unsynced")

MARKER = "plum-orchard-lantern"


@pytest.mark.parametrize("is_removed", [True, False])
def test_its_messages_go_with_their_answers_and_retries_and_none_is_sent(p, root, is_removed):
    lift_limits(p)
    for user in "alice", "bob", "carol":
        p.assistants.add(user, enabled=True, confirm=True)
    p.send("bob", f"First {MARKER}", from_="alice")
    failed = p.outbox.fail(p.outbox.take("bob"), f"No use for {MARKER}")
    p.runs.retry(failed)
    p.outbox.answer(p.outbox.take("bob"), f"You said {MARKER}")
    waiting = p.send("bob", f"Second {MARKER}", from_="alice")
    p.send("bob", "Of carol", from_="carol")
    if is_removed:
        p.assistants.remove("alice", confirm=True)

    result = p.ledger.erase(assistant="alice", confirm=True)

    assert not holding(root, MARKER)
    assert result.cancelled_runs == (waiting.id,)
    assert "Of carol" in p.outbox.take("bob").text
    assert p.ledger.verify().findings == ()
