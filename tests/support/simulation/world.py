"""A state root with its agents, and all that must be true of it between any two calls."""

import json
import shutil
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from pactive_core import (
    Answer,
    Arrived,
    Ended,
    LedgerError,
    Limited,
    MaybeSent,
    NotFound,
    NotReady,
    NotSent,
    Pactive,
    PactiveError,
    Target,
    WrongState,
)
from pactive_core.ledger import cache
from pactive_core.ledger.root import Root
from pactive_core.runtime.outbox.worker import Take
from pactive_core.testing import ManualClock
from support.histories import lay_out, lines_of, state_of
from support.simulation.commands import Commands
from support.simulation.indexes import check_the_other_indexes, check_the_queue_index
from support.simulation.promises import DAY, HOUR, Auditor

REPLIES = {
    "answers": [Answer("done", {"totalTokens": 40}, memo="chat")],
    "is silent": [Arrived(), Answer("NO_REPLY")],
    "fails": [Ended("failed", "exit", "it broke")],
    "is unsure": [MaybeSent("the line dropped")],
    "says nothing": [],
}
MOODS = [*REPLIES, "raises", "refuses", "is away"]
LIMITS = {"is at its limit": "usage-limit", "is offline": "offline", "is logged out": "login"}
LIMITED_MOODS = [*LIMITS, "is cut off"]


def _type_of(line):
    return json.loads(line)["type"]


class Received(NamedTuple):
    """A prompt as its agent got it, at the true time."""

    at: datetime
    assistant_id: str
    task_id: str | None
    tokens: int


class Agent(Target):
    reports_usage = resumes = True

    def __init__(self, world):
        self.world = world
        self.mood = "answers"
        self.in_its_next_turn = []

    def ready(self, binding):
        return NotReady("away") if self.mood == "is away" else None

    def deliver(self, handover):
        if self.mood == "refuses":
            return [NotSent("the door is shut")]
        self.world.receive(handover, tokens=40 * (self.mood in ("answers", "is cut off")))
        while self.in_its_next_turn:
            self.in_its_next_turn.pop()(handover)
        if self.mood == "raises":
            raise RuntimeError("it broke")
        if self.mood in ("answers", "is silent", "is cut off"):
            self.world.evidence.add(handover.id)
        return self._meet_a_limit(handover) if self.mood in LIMITED_MOODS else REPLIES[self.mood]

    def _meet_a_limit(self, handover):
        if reason := LIMITS.get(self.mood):
            self.world.untouched[handover.id] += 1
            return [Limited(reason, False)]
        self.world.begun[handover.id] = self
        limit = Limited("usage-limit", True, self.world.clock.now + HOUR, usage={"totalTokens": 40})
        return [Arrived(conversation=handover.id), limit]


class Chat:
    """A host with one conversation. It knows for itself when it must not be spoken to."""

    def __init__(self, world, session):
        self.world, self.session = world, session
        self.shown = {}
        self.in_turn = False
        self.run = None

    def prompt(self):
        self.in_turn = True
        self.world.attempt(self.session.prompted)
        self.run = None

    def settle(self, stop="completed"):
        self.session.replied("done", {"totalTokens": 40})
        self.world.attempt(self.session.settled, stop)
        self.in_turn, self.run = False, None

    def show(self, shown):
        self.shown = shown
        self.session.show(**shown)

    def serve(self, refuses=False):
        world, session = self.world, self.session
        if world.attempt(session.run_to_stop):
            self.settle("aborted")
        if delivery := world.attempt(session.take):
            assert not any((self.in_turn, self.run, self.shown)), "it talked over the person"
            if refuses:
                world.attempt(session.refused, delivery.id)
            else:
                self.run = delivery.id
                world.receive(delivery)
                world.evidence.add(delivery.id)
                world.attempt(session.arrived, delivery.id)
        assert session.seconds_to_wake() > 0, "its loop would spin"

    def die(self):
        """What the system does for a process that is killed."""
        for live in self.session._holder, self.session._run and self.session._run.lock:
            if live:
                live.release()


class World:
    def __init__(self):
        self._folder = Path(tempfile.mkdtemp())
        self.root = self._folder / "state"
        self.clock = ManualClock("2027-01-01T08:50:00.123457Z")
        self.agents = {"first": Agent(self), "second": Agent(self)}
        self.auditor = Auditor()
        self.chats = {}
        self.received = []
        self.prompts = []
        self.untouched = Counter()
        """By run: how many of its turns met a limit before the model had done anything."""
        self.begun = {}
        """By run: the agent whose work on it a limit cut off."""
        self._sent_twice = []
        self.error = timedelta()
        """How far the clock is from the true time."""
        self._first_counted = 0
        self._over_a_limit = []
        self.evidence = set()
        self._unrecorded = []
        self._lines = []
        self.commands = Commands(self.root)
        self._deliveries = None
        self.restart()

    def close(self):
        self._deliveries.close()
        for chat in self.chats.values():
            chat.die()
        shutil.rmtree(self._folder)

    def open_chat(self, id, folder, assistant):
        """A conversation that is open is left first, as when its host is killed."""
        self.leave_chat(id, killed=True)
        cwd = self._folder / folder
        if session := self.attempt(self.p.sessions.open, id, cwd=cwd, assistant=assistant):
            self.chats[id] = Chat(self, session)

    def leave_chat(self, id, killed=False):
        if chat := self.chats.pop(id, None):
            self.attempt(chat.die if killed else chat.session.close)

    def restart(self):
        self.p = Pactive(self.root, clock=self.clock, adapters=self.agents)
        if self._deliveries:
            self._deliveries.close()
        self._deliveries = self.p.deliveries()

    def take_a_batch(self, most):
        """One step of a worker that lasts until the next restart, and never waits."""
        worker = self._deliveries._worker
        worker._sleep = lambda take, pause: worker.interrupt(take)
        lines, batch = self._lines, self.attempt(worker.run, Take(most))
        if self._lines == lines:
            assert not self.attempt(self.p.outbox.take), "a worker left a free run behind"
        return batch

    def erase(self, **selector):
        """The one call that changes old lines. Each keeps its place and its type."""
        with suppress(NotFound, WrongState):
            self.p.ledger.erase(**selector, confirm=True)
        lines = lines_of(self.root)[: len(self._lines)]
        assert [*map(_type_of, lines)] == [*map(_type_of, self._lines)]
        self._lines = lines
        self._read_on(by_hand=False)

    @property
    def true_time(self):
        return self.clock.now - self.error

    def set_the_clock(self, by):
        self.clock.now += by
        self.error += by

    @contextmanager
    def clock_wrong_by(self, error):
        """A clock that is ahead looks like a machine that was off, so the limits start afresh."""
        self._first_counted = len(self.prompts) if error > timedelta() else 0
        self.set_the_clock(error)
        yield
        self.set_the_clock(-error)
        self._first_counted = 0

    def _note_limits_that_it_passes(self, assistant_id):
        now, earlier = self.true_time, self.prompts[self._first_counted :]
        own = [each for each in earlier if each.assistant_id == assistant_id]
        for key, count in {
            "globalGuard.hourlyLimit": sum(now - each.at < HOUR for each in earlier),
            "policy.hourlyLimit": sum(now - each.at < HOUR for each in own),
            "policy.dailyTokenLimit": sum(each.tokens for each in own if now - each.at < DAY),
        }.items():
            limit = self.auditor.setting(key, assistant_id)
            if limit is not None and count >= limit:
                self._over_a_limit.append(key)

    def receive(self, delivery, tokens=0):
        """An agent's thread calls this, so what is wrong is noted for `check` to raise."""
        self._note_limits_that_it_passes(delivery.assistant_id)
        self.prompts.append(
            Received(self.true_time, delivery.assistant_id, delivery.task_id, tokens)
        )
        if self._repeats_work(delivery):
            self._sent_twice.append(delivery.id)
        self.received.append(delivery.id)
        self.commands.note_prompt(delivery)
        if not any(
            b'"claimed"' in line and delivery.id.encode() in line for line in lines_of(self.root)
        ):
            self._unrecorded.append(delivery.id)

    def _repeats_work(self, delivery):
        is_continued = "Continue where you stopped" in delivery.prompt
        if agent := self.begun.get(delivery.id):
            is_there = self.agents[delivery.binding.adapter] is agent
            return not (is_continued and is_there and delivery.conversation == delivery.id)
        return is_continued or self.received.count(delivery.id) > self.untouched[delivery.id]

    def attempt(self, call, *args, by_hand=False, **options):
        """The call's result, or None if it was refused, and then it wrote nothing."""
        try:
            return call(*args, **options)
        except PactiveError as refusal:
            if isinstance(refusal, LedgerError):
                raise
            assert lines_of(self.root) == self._lines
            return None
        finally:
            self._read_on(by_hand)

    def _read_on(self, by_hand):
        lines = lines_of(self.root)
        assert lines[: len(self._lines)] == self._lines, "the ledger only grows"
        for line in lines[len(self._lines) :]:
            self.auditor.read(json.loads(line), by_hand)
        self._lines = lines

    def tick(self):
        """Tick, and tick again until one finds nothing to do, as a loop would without sleeping."""
        for _ in range(4):
            self.attempt(self.p.tick)
            wake = self.p.next_wake()
            if wake is None or wake > self.clock.now:
                break
            assert self.attempt(self.p.tick, dry_run=True).events, "a loop would spin"
        else:
            raise AssertionError("a loop would spin")
        for run in self.p.runs.list(status="waiting", limit=None):
            adapter = self.p.assistants.get(run.assistant_id).target
            if adapter and self.agents[adapter.adapter].mood != "is away":
                assert self.p.why(run.id).reason != "awaiting-tick", "a free run was left behind"
        for task in self.p.tasks.list():
            assert not self.auditor.is_left_waiting(task.id), "a step of a pipeline was lost"

    def check(self):
        self._read_on(by_hand=False)
        self._check_what_agents_received()
        self._check_what_the_library_shows()
        self._check_the_caches()

    def _check_what_agents_received(self):
        auditor = self.auditor
        assert self._unrecorded == []
        assert self._over_a_limit == []
        assert self._sent_twice == []
        self.commands.check(auditor)
        scripts = self.commands.scripts_run
        assert len(scripts) == len(set(scripts)), "a script ran twice"
        self.evidence.update(scripts)
        received = Counter(self.received + scripts)
        for run_id, steps in auditor.steps.items():
            assert steps.count("claimed") - steps.count("released") == received[run_id]
            assert "delivered" not in steps or run_id in self.evidence
            ended_by_a_test = "checked" in steps and received[run_id] == self.untouched[run_id]
            answered = auditor.outcomes.get(run_id) in ("ok", "noop") and not ended_by_a_test
            assert not answered or run_id in self.evidence

    def _check_what_the_library_shows(self):
        p, auditor = self.p, self.auditor
        runs = p.runs.list(limit=None)
        assert {run.id: run.status for run in runs} == {
            run_id: auditor.outcomes.get(run_id) for run_id in auditor.steps
        }
        assert {run.id for run in runs if run.state != "closed"} == set(auditor.open)
        assert all(p.why(run_id).reason for run_id in auditor.open)
        assert all(p.why(task.id).reason for task in p.tasks.list())
        assert all(each.triggered == auditor.triggered[each.id] for each in p.assistants.list())

    def _check_the_caches(self):
        replayed = state_of(lay_out(self._folder / "copy", b"".join(self._lines)))
        assert state_of(self.root) == replayed
        store = self.p._context.store
        with store._caught_up() as replica:
            assert replica.state == replayed
            check_the_queue_index(replica.state, self.clock.now)
            check_the_other_indexes(replica.state, self.clock.now)
        wake = self.p.next_wake()
        now = self.clock.now
        just_before = (wake or now + timedelta(days=400)) - timedelta(milliseconds=1)
        for instant in {now, max(now, just_before)}:
            self._check_the_hint_at(instant)

    def _check_the_hint_at(self, instant):
        root = Root(self.root)
        if cache.skip_tick(root, instant.timestamp()):
            later = Pactive(self.root, clock=lambda: instant, adapters=self.agents)
            work = {event.type for event in later.tick(dry_run=True).events} - {"clockRestored"}
            assert not work, "the hint hides work"
