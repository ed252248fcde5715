import pytest

from pactive_core.features.inbox.events import Paired
from pactive_core.features.inbox.rules import intake
from pactive_core.features.inbox.rules.parse import Arrival
from support.setups.peers import *  # noqa: F403


@pytest.fixture
def group(p, chat, commands):
    """Writes in the group `g`, whose answers are posted. The sender `me` is a paired owner."""
    chat(reply="true reply")
    change = p._context.store.change
    source_id = p.sources.get("chat").id
    change(lambda c: c.record(Paired, source_id=source_id, sender="me", room="dm", event_id="0"))

    def write(sender, text):
        event = Arrival(text, None, sender, "g", True, is_direct=False)
        change(lambda c: intake.put(c, intake.source_named(c.state, "chat"), [event], ()))

    return write
