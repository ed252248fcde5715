"""Which messages may join a running turn, and how their runs close."""

import sys
from datetime import timedelta

import pytest

from pactive_core import Answer, Arrived, Ended, NotSent
from pactive_core.adapter import store_command
from pactive_core.model.events.provenance import Heard
from pactive_core.model.events.runs import Triggered
from support.agents import with_recorder
from support.ledger import events


class Room:
    """A source with the owner's room `me`, whose first turn does what a test says."""

    def __init__(self, root, clock):
        self.p, self.agent = with_recorder(root, clock, "ops")
        self.root = root
        self.p.assistants.enable("ops", confirm=True)
        self.p.sources.add(
            "chat", assistant="ops", owner_rooms=["me", "other"], policy="steer", confirm=True
        )

    def say(self, text, room="me"):
        self.p.inbox.put("chat", text, room=room)
        return events(self.root, "triggered")[-1]["runId"]

    def during_a_turn(self, act, last=Answer("done"), room="me"):  # noqa: B008
        """Return the turn's run, and what `act` returned when it was given the handover."""
        results = []

        def reply(handover):
            self.agent.reply = lambda handover: [Answer("its own")]
            handover.report(Arrived())
            results.append(act(handover))
            return [last]

        self.agent.reply = reply
        first = self.say("first", room)
        self.p.tick()
        assert results, self.p.runs.get(first).detail
        return self.p.runs.get(first), results[0]


@pytest.fixture
def room(root, clock):
    return Room(root, clock)


def joining(room, receipt):
    def act(handover):
        second = room.say("second")
        run_id, text = handover.steering.take()
        claim = events(room.root, "claimed")[-1]
        assert (run_id, claim["runId"], claim["intoRunId"]) == (second, second, handover.id)
        assert text.endswith("\n\nsecond")
        assert handover.steering.take() is None
        if receipt:
            handover.steering.report(run_id, receipt)
        return second

    return act


@pytest.mark.parametrize(
    ("receipt", "last", "ending"),
    [
        (Arrived(), Answer("done"), ("ended", "steered")),
        (Arrived(), Ended("failed", "model-error"), ("interrupted", "steered")),
        (None, Answer("done"), ("unknown", "lost")),
    ],
)
def test_a_message_that_was_taken_is_not_sent_again(room, clock, receipt, last, ending):
    _, second = room.during_a_turn(joining(room, receipt), last)
    clock.advance("1h")
    room.p.tick()

    run = room.p.runs.get(second)
    assert (run.status, run.reason) == ending
    assert len(room.agent.texts) == 1


def test_a_message_that_the_host_refused_gets_its_own_turn(room, clock):
    _, second = room.during_a_turn(joining(room, NotSent("too late", "busy")))
    clock.advance("2s")
    room.p.tick()

    assert room.p.runs.get(second).answer == "its own"


def test_it_counts_toward_the_owner_limit(room):
    room.p.config.set("policy.hourlyOwnerLimit", 2, confirm=True)

    def act(handover):
        joining(room, Arrived())(handover)
        return room.say("third"), handover.steering.take()

    _, (third, taken) = room.during_a_turn(act)

    assert (taken, room.p.runs.get(third).reason) == (None, "owner-limit")


@pytest.mark.parametrize(
    "change",
    [
        lambda p: p.pause(),
        lambda p: p.sources.edit("chat", owner_rooms=[], confirm=True),
        lambda p: p.runs.cancel(p.runs.list(status="waiting")[0].id),
        lambda p: p.ledger.erase(text="the second", confirm=True),
    ],
    ids=["paused", "no longer the owner's", "cancelled", "erased"],
)
def test_a_message_that_may_not_go_does_not_join(room, change):
    def act(handover):
        room.say("the second message")
        change(room.p)
        return handover.steering.take()

    assert room.during_a_turn(act)[1] is None


@pytest.mark.parametrize("name", ["other", "public"])
def test_a_message_from_another_room_does_not_join(room, name):
    def act(handover):
        room.say("second", name)
        return handover.steering.take()

    assert room.during_a_turn(act)[1] is None


def as_from_a_chat(room, handover, heard, wait=timedelta(0)):
    """Open a run as a chat's connection does, which alone gives a debounce or files."""

    def decide(change):
        first = change.state.runs[handover.id].trigger
        alike = {
            name: getattr(first, name) for name in ("assistant_id", "source", "room", "steers")
        }
        times = {"due_at": change.now, "debounce_until": change.now + wait}
        change.record(Triggered, run_id=change.new_id("r"), heard=(heard,), **alike, **times)

    room.p._context.change(decide)


def test_it_joins_only_once_its_debounce_is_over(room, clock):
    def act(handover):
        as_from_a_chat(room, handover, Heard("e2", "second"), timedelta(seconds=1))
        early = handover.steering.take()
        clock.advance("1s")
        return early, handover.steering.take()

    _, (early, due) = room.during_a_turn(act)

    assert early is None
    assert due[1].endswith("second")


def test_a_message_with_files_waits_for_a_turn_that_can_read_them(room):
    def act(handover):
        as_from_a_chat(room, handover, Heard("e2", "second", attachments="attachments/e2"))
        return handover.steering.take()

    assert room.during_a_turn(act)[1] is None


def test_a_strangers_turn_cannot_be_steered(room):
    assert room.during_a_turn(lambda handover: handover.steering, room="public")[1] is None


def test_a_commands_stdin_stays_open_for_more_input(room):
    more = [b"", b" and more", b""]
    command = store_command([sys.executable, "-c", "print(input())"], room.root.parent)

    def act(handover):
        return handover.run_command(
            command, "this", more_input=lambda: more.pop(0) if more else None
        )

    assert room.during_a_turn(act)[1].stdout == "this and more\n"
