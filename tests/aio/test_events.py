"""The async form of `ledger.events`."""

import pytest

from pactive_core import InvalidValue
from support.coroutines import cancel, started


async def test_it_has_the_events_and_the_cursor_of_the_blocking_form(p, ap):
    p.tasks.schedule("First", "1h")
    events = ap.ledger.events()
    assert [event async for event in events] == list(p.ledger.events())
    p.tasks.schedule("Second", "1h")
    assert [each.task.prompt async for each in ap.ledger.events(after=events.cursor)] == ["Second"]


async def test_it_follows_on_after_a_cancelled_wait_until_it_is_stopped(p, ap):
    p.tasks.schedule("First", "1h")
    events = ap.ledger.events(types="scheduled", follow=True)
    assert (await anext(events)).task.prompt == "First"
    waiting = await started(anext(events))
    p.tasks.schedule("Second", "1h")
    await cancel(waiting)
    assert (await anext(events)).task.prompt == "Second"

    waiting = await started(anext(events, None))
    events.stop()
    assert await waiting is None


async def test_a_bad_argument_is_raised_by_the_first_step(ap):
    with pytest.raises(InvalidValue, match="not a cursor"):
        await anext(ap.ledger.events(after="yesterday"))


async def test_before_its_first_step_the_cursor_is_where_it_was_told_to_begin(p, ap):
    p.tasks.schedule("First", "1h")
    *_, last = events = p.ledger.events()
    for after in last, events.cursor:
        assert ap.ledger.events(after=after).cursor == p.ledger.events(after=after).cursor
