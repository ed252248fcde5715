"""Finds the run whose post a message replies to."""

import re
from itertools import islice

from pactive_core.errors import WrongState
from pactive_core.features.conversations.rules import continuation_of
from pactive_core.features.inbox.events import POSTS_LOOKED_AT, Replied, ReplyOwed
from pactive_core.features.inbox.rules.intake import RepliedTo
from pactive_core.features.inbox.rules.parse import Arrival
from pactive_core.ledger.index.history import History
from pactive_core.model.events.provenance import Room, outside
from pactive_core.model.state import State

_RUN_ID = r"\br-[0-9a-z]{10}\b"


def answered_run(history: History, state: State, room: Room, event: Arrival) -> RepliedTo:
    """Return the post and the run that a message replies to, and for an owner its conversation."""
    post = _post_replied_to(history, room, event)
    run_id = post.run_id
    trigger, steps = (history.run(run_id) if run_id and room.owner else None) or (None, [])
    if trigger is None or outside(state.current_room(trigger.room)):
        return post
    task = history.last_definition(trigger.task_id) if trigger.task_id else None
    try:
        return post._replace(continuation=continuation_of(state, trigger, steps, task))
    except WrongState:
        return post  # The message gets a turn of its own, with the room's history.


def _post_replied_to(history: History, room: Room, event: Arrival) -> RepliedTo:
    """Find the post by its message id, or if the service gives none, by the run in the quote."""
    key = Replied.key_of_message(room.source_id, event.reply_to or "")
    posted, named = next(history.find(Replied, key), None), _run_named_in(event.quote)
    posts = history.find(ReplyOwed, ReplyOwed.key_of_room(room)) if posted or named else ()
    for owed in islice(posts, POSTS_LOOKED_AT):
        run_id = owed.answer_of or _run_named_in(owed.text)
        if owed.key == posted.key if posted else run_id == named:
            return RepliedTo(owed.key, run_id) if run_id else RepliedTo()
    return RepliedTo()


def _run_named_in(text: str) -> str | None:
    found = re.search(_RUN_ID, text.strip().partition("\n")[0])
    return found[0] if found else None
