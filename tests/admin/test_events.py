"""`ledger.events` resumes from a cursor, filters by type, and can be stopped."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from pactive_core import InvalidValue, Pactive
from pactive_core.ledger.index.lines import Lines
from pactive_core.model.events.runs import RunEvent
from pactive_core.model.events.tasks import Scheduled
from support.ledger import PATIENCE, wait_for


def schedule(p, *prompts):
    for prompt in prompts:
        p.tasks.schedule(prompt, "1d")


def prompts(events):
    return [event.task.prompt for event in events if isinstance(event, Scheduled)]


def cursor_after(p, prompt):
    events = p.ledger.events(types=Scheduled)
    next(event for event in events if event.task.prompt == prompt)
    return events.cursor


def damage(root, prompt):
    ledger = root / "ledger.jsonl"
    ledger.write_bytes(ledger.read_bytes().replace(b'"%s"' % prompt.encode(), b'"lost"'))


def test_a_cursor_an_event_and_its_seq_all_resume_after_that_event(p, root, clock):
    schedule(p, "one", "two", "three")
    _, two, _ = p.ledger.events(types=Scheduled)
    for after in (cursor_after(p, "two"), two, two.seq):
        assert prompts(Pactive(root, clock=clock).ledger.events(after=after)) == ["three"]
    assert list(p.ledger.events(after=0)) == list(p.ledger.events())


def test_the_cursor_stays_where_nothing_is_new_and_passes_what_is_filtered_out(p):
    schedule(p, "one")
    first = p.ledger.events(types="outcome")
    assert (first.cursor, list(first)) == (None, [])
    second = p.ledger.events(after=first.cursor)
    assert (list(second), second.cursor) == ([], cursor_after(p, "one"))


def test_resuming_reads_few_of_the_earlier_events(p, monkeypatch):
    schedule(p, *map(str, range(60)))
    cursor, starts, read = cursor_after(p, "58"), [], Lines.events
    monkeypatch.setattr(Lines, "events", lambda *args: starts.append(args[1]) or read(*args))
    assert prompts(p.ledger.events(after=cursor)) == ["59"]
    assert min(starts) > 0


def test_it_reads_in_steps_and_ends_where_the_ledger_did_at_the_call(p, monkeypatch):
    monkeypatch.setattr("pactive_core.admin.events._EVENTS_PER_READ", 2)
    schedule(p, *"abcde")
    events = p.ledger.events()
    schedule(p, "later")
    assert prompts(events) == [*"abcde"]


def test_a_cursor_and_a_follower_keep_their_place_through_an_erasure(p):
    schedule(p, "a long secret", "another long secret", "three")
    cursor, follower = cursor_after(p, "another long secret"), p.ledger.events(follow=True)
    next(event for event in follower if prompts([event]) == ["three"])
    p.ledger.erase(text="long secret", confirm=True)
    assert prompts(p.ledger.events(after=cursor)) == ["three"]
    assert next(follower) == next(p.ledger.events(after=cursor_after(p, "three")))


def test_a_cursor_finds_its_event_after_a_repair_has_renumbered_it(p, root, clock):
    schedule(p, "one", "two", "three", "four")
    cursor = cursor_after(p, "two")
    damage(root, "one")
    p = Pactive(root, clock=clock)
    assert p.ledger.repair(confirm=True).dropped
    assert prompts(p.ledger.events(after=cursor)) == ["three", "four"]


def test_a_cursor_whose_event_was_lost_resumes_from_its_instant(p, root, clock):
    schedule(p, "one")
    clock.advance("1m")
    schedule(p, "two", "three", "four")
    cursor = cursor_after(p, "three")
    damage(root, "three")
    p = Pactive(root, clock=clock)
    p.ledger.repair(confirm=True)
    assert prompts(p.ledger.events(after=cursor)) == ["two", "four"]


def test_a_cursor_from_after_a_backup_skips_nothing_that_the_restored_root_records(p, root, clock):
    schedule(p, "one")
    restored = Pactive(shutil.copytree(root, root.with_name("backup")), clock=clock)
    clock.advance("1m")
    schedule(p, "two", "three", "four", "five")
    cursor = cursor_after(p, "five")
    clock.advance("1m")
    schedule(restored, "anew")
    assert prompts(restored.ledger.events(after=cursor)) == ["anew"]


def test_types_are_classes_their_bases_or_names(p):
    p.tasks.schedule("Check", "now")
    p.outbox.take()
    for types, wanted in [
        (Scheduled, ["scheduled"]),
        (RunEvent, ["triggered", "claimed"]),
        (["claimed", Scheduled], ["scheduled", "claimed"]),
        ([], []),
    ]:
        assert [event.type for event in p.ledger.events(types=types)] == wanted


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"types": "outcomes"}, "outcome"),
        ({"types": [dict]}, "not a type of event"),
        ({"types": 3}, "`types` takes"),
        ({"after": "12"}, "not a cursor"),
        ({"after": 12}, "no event 12"),
        ({"after": -1}, "no event -1"),
        ({"after": True}, "`after` takes"),
    ],
)
def test_a_bad_argument_is_refused_at_the_call(p, arguments, words):
    with pytest.raises(InvalidValue, match=words):
        p.ledger.events(**arguments)


def test_another_thread_stops_a_follower_which_then_holds_nothing_open(p):
    schedule(p, "one")
    descriptors, events = psutil.Process().num_fds(), p.ledger.events(follow=True)
    with ThreadPoolExecutor() as threads:
        followed = threads.submit(prompts, events)
        schedule(p, "two")
        wait_for(lambda: events.cursor == cursor_after(p, "two") and events._waiter)
        events.stop()
        assert followed.result(PATIENCE) == ["one", "two"]
    assert psutil.Process().num_fds() <= descriptors
