"""Whatever is asked, in whatever order, and however the clock moves, the promises hold."""

import shutil
from contextlib import contextmanager
from datetime import timedelta
from itertools import cycle

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from pactive_core.ledger import posix, projection
from pactive_core.runtime.api import runs
from pactive_core.runtime.dispatch import command_job, jobs
from pactive_core.runtime.outbox import worker
from support.histories import append
from support.simulation.commands import run_stored
from support.simulation.features import FeatureRules
from support.simulation.world import LIMITED_MOODS, MOODS, World
from support.slow import slow_after

one_of = st.sampled_from
index = st.integers(0, 5)
whens = one_of(["now", "10m", "9:00", "every 1m", "every 1h", "*/5 * * * *", "every day at 9:00"])
STANDING_ORDERS = [
    {**order, "confirm": True}
    for order in (
        {"check": "true"},
        {"done": "true"},
        {"retries": 1},
        {"check": "true", "done": "true", "retries": 1},
    )
]
exit_codes = st.lists(one_of([0, 0, 1, 1, 2, None]), min_size=1, max_size=4)
task_options = one_of(
    [
        {},
        {"name": "job"},
        {"grace": "2m"},
        {"times": 2},
        {"until": "90m"},
        {"timeout": "1m"},
        {"priority": 5},
        {"urgent": True},
        {"tz": "Asia/Kolkata"},
        {"expect": "1h"},
        *STANDING_ORDERS,
    ]
)
config_values = one_of(
    [
        (key, value)
        for key, values in {
            "globalGuard.hourlyLimit": [0, 3, None],
            "policy.hourlyLimit": [0, 1, 2, None],
            "policy.minIntervalSeconds": [0, 600],
            "policy.cooldownSeconds": [0, 600],
            "policy.dailyTokenLimit": [25, 50, None],
            "policy.quietHours": ["09:00-11:00", "22:00-07:00"],
            "idle.enabled": [True, False],
            "policy.idleTargets": [True, False],
            "policy.maxPerEpoch": [2],
            "timezone": ["America/New_York"],
        }.items()
        for value in values
    ]
)
tight_limits = one_of(
    [("policy.hourlyLimit", 2), ("globalGuard.hourlyLimit", 3), ("policy.dailyTokenLimit", 50)]
)
adapters = one_of(["first", "second"])
chat_ids = one_of(["s-1", "s-2"])
presences = one_of([{}, {"busy": True}, {"input_pending": True}])
forwards = one_of([0.001, 30, 61, 600, 3599, 3600, 86_400, 40 * 86_400])
backwards = one_of([-5, -61, -300, -4 * 3600, -3 * 86_400])
errors = st.builds(
    lambda hours, sign: timedelta(hours=hours * sign),
    one_of([2, 7.5, 24, 26, 48, 24 * 40, 24 * 365, 24 * 3650]),
    one_of([1, -1]),
)
PERIODS = {"every 1h": 1, "every day at 9:00": 24, "every fri at 9:00": 168, "every 3d": 72}


def pick(items, number):
    """Counted from the newest. With none to pick from, something that does not exist."""
    ids = [getattr(item, "id", item) for item in items]
    return ids[-1 - number % len(ids)] if ids else "r-0000000000"


class Promises(FeatureRules, RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World()
        self.do = self.world.attempt
        self.taken = []

    def teardown(self):
        self.world.close()

    @property
    def p(self):
        return self.world.p

    def assistant(self, number):
        return pick(self.p.assistants.list(), number)

    def task(self, number):
        return pick(self.p.tasks.list(), number)

    @initialize(tasks=st.tuples(whens, whens, whens), mood=one_of(MOODS), limit=tight_limits)
    def begin(self, tasks, mood, limit):
        self.p.config.set(*limit, confirm=True)
        self.world.agents["second"].mood = mood
        for name, when in zip(("first", "second", "outbox"), tasks, strict=True):
            self.p.assistants.add(name, confirm=True)
            if name in self.world.agents:
                self.p.assistants.bind(name, adapter=name, confirm=True)
            self.p.tasks.schedule("check", when, assistant=name)
        self.p.config.set("idle.enabled", True, confirm=True)
        self.p.config.set("policy.idleTargets", True, confirm=True)
        self.p.assistants.enable("first", confirm=True)
        self.world.open_chat("s-1", "here", "first")

    def chats(self, id):
        """That conversation, if it is open."""
        return [chat for key, chat in self.world.chats.items() if key == id]

    @invariant()
    def the_promises_hold(self):
        self.world.check()

    @rule(seconds=forwards | backwards)
    def move_the_clock(self, seconds):
        if seconds < 0:
            self.world.set_the_clock(timedelta(seconds=seconds))
        else:
            self.world.clock.advance(seconds)

    @rule(seconds=st.just(0) | forwards | backwards)
    def tick(self, seconds):
        self.move_the_clock(seconds)
        self.world.tick()

    @rule(times=st.integers(1, 6))
    def sleep_and_wake_as_a_loop_does(self, times):
        for _ in range(times):
            self.world.clock.set(self.p.next_wake() or self.p.now())
            self.world.tick()

    @rule(who=index, gap=one_of([31, 601, -300]))
    def press_on_the_limits(self, who, gap):
        for _ in range(4):
            self.schedule("now", who, {})
            self.world.tick()
            self.move_the_clock(gap)

    @rule(who=index, step=backwards)
    def live_through_nine_oclock_twice(self, who, step):
        self.schedule("every day at 9:00", who, {"name": "report"})
        [nine] = self.p.when("9:00")
        self.world.clock.set(nine)
        for seconds in (0, step, -step):
            self.tick(seconds)

    @rule(
        error=errors, when=one_of([*PERIODS, "2d"]), pauses=st.lists(one_of([61, 1500]), max_size=3)
    )
    def live_on_a_wrong_clock(self, error, when, pauses):
        world, until = self.world, {"until": "20d"} if when in PERIODS else {}
        if not (task := self.do(self.p.tasks.schedule, "check", when, assistant="first", **until)):
            return
        due = task.next_due_at - world.error
        with world.clock_wrong_by(error):
            for seconds in (0, *pauses):
                self.tick(seconds)
        self.tick(0)

        got = [each.at for each in world.prompts if each.task_id == task.id]
        if error < timedelta():
            assert all(at >= due - timedelta(minutes=1) for at in got), "it came early"
        # At most 75 minutes have passed, and a jump ahead may send what looks due, once.
        came_due = 2 if when == "every 1h" else due <= world.true_time
        assert len(got) <= (error > timedelta()) + came_due, "it was repeated"
        if when in PERIODS and not world.auditor.open.keys() & {
            self.p.tasks.get(task.id).open_run_id
        }:
            coming = self.p.tasks.get(task.id).next_due_at
            periods = 2 + bool(world.error)  # A step back that still stands may skip one more.
            assert coming <= self.p.now() + periods * timedelta(hours=PERIODS[when]), "it is silent"

    @rule(adapter=adapters, hours=one_of([1, 8, 100]))
    def sleep_in_a_targets_turn(self, adapter, hours):
        world, agent, slept_in = self.world, self.world.agents[adapter], []

        def sleep_and_tick(handover):
            slept_in.append(handover.id)
            world.clock.sleep(timedelta(hours=hours))
            self.p.tick("default")

        agent.in_its_next_turn = [sleep_and_tick]
        self.do(self.p.tasks.schedule, "check", "now", assistant=adapter, retries=1, confirm=True)
        self.do(self.p.tick, adapter)
        agent.in_its_next_turn = []
        for run in map(self.p.runs.get, slept_in):
            assert run.reason not in ("deadline", "timeout"), "its sleep was counted"

    @rule(hours=one_of([1, 8, 100]), who=index)
    def sleep_in_a_live_turn_or_one_from_the_outbox(self, hours, who):
        first = len(self.world.received)
        self.schedule("now", who, {})
        self.take(0)
        self.serve_a_session("s-1", {}, 0, refuses=False)
        begun = self.world.received[first:]

        self.world.clock.sleep(timedelta(hours=hours))
        self.tick(0)
        for chat in self.chats("s-1"):
            chat.serve()
        assert all(self.p.runs.get(run).state == "in-flight" for run in begun), "its sleep counted"

    @rule(who=index)
    def tick_one_assistant(self, who):
        self.do(self.p.tick, self.assistant(who))

    @rule(when=whens, who=index, options=task_options)
    def schedule(self, when, who, options):
        self.do(self.p.tasks.schedule, "check", when, assistant=self.assistant(who), **options)

    @rule(who=index, order=one_of(STANDING_ORDERS), codes=exit_codes, notify=st.booleans())
    def run_under_supervision(self, who, order, codes, notify):
        self.world.commands.exit_codes = cycle(codes)
        if notify:
            self.do(self.p.notify.set, "true", confirm=True)
        self.schedule("now", who, order)
        self.work(0, 601)

    @rule(task=index, when=st.none() | whens, options=task_options)
    def edit(self, task, when, options):
        self.do(self.p.tasks.edit, self.task(task), when=when, **options)

    @rule(task=index, verb=one_of(["cancel", "pause", "resume", "run", "snooze"]))
    def act_on_a_task(self, task, verb):
        self.do(getattr(self.p.tasks, verb), self.task(task), by_hand=verb == "run")

    @rule(task=index)
    def approve(self, task):
        self.do(self.p.tasks.approve, self.task(task), confirm=True)

    @rule(run=index, verb=one_of(["retry", "cancel"]))
    def act_on_a_run(self, run, verb):
        among = self.world.auditor.outcomes if verb == "retry" else self.world.auditor.open
        self.do(getattr(self.p.runs, verb), pick(among, run))

    @rule(who=st.none() | index, verb=one_of(["resume", "pause", "resume"]))
    def pause_or_resume(self, who, verb):
        if who is None:
            self.do(getattr(self.p, verb))
        else:
            self.do(getattr(self.p.assistants, verb), self.assistant(who))

    @rule(setting=config_values, who=st.none() | index, unset=one_of([False, False, True]))
    def configure(self, setting, who, unset):
        scope = {"assistant": None if who is None else self.assistant(who), "confirm": True}
        if unset:
            self.do(self.p.config.unset, setting[0], **scope)
        else:
            self.do(self.p.config.set, *setting, **scope)

    @rule(who=index, verb=one_of(["enable", "disable", "unbind", "remove"]))
    def act_on_an_assistant(self, who, verb):
        self.do(getattr(self.p.assistants, verb), self.assistant(who), confirm=True)
        for id in set(self.world.chats) - {each.id for each in self.p.sessions.list()}:
            self.world.leave_chat(id)

    @rule(who=st.none() | index, name=one_of(["first", "default", "运维"]))
    def add_or_rename(self, who, name):
        if who is None:
            self.do(self.p.assistants.add, name, confirm=True)
        else:
            self.do(self.p.assistants.rename, self.assistant(who), name, confirm=True)

    @rule(who=index, adapter=adapters)
    def bind(self, who, adapter):
        self.do(self.p.assistants.bind, self.assistant(who), adapter=adapter, confirm=True)

    @rule(adapter=adapters, mood=one_of(MOODS))
    def change_a_mood(self, adapter, mood):
        self.world.agents[adapter].mood = mood

    @rule(adapter=adapters, mood=one_of([*LIMITED_MOODS, "is cut off"]), lasts=st.booleans())
    def meet_a_limit(self, adapter, mood, lasts):
        self.change_a_mood(adapter, mood)
        self.do(self.p.tasks.schedule, "work", "now", assistant=adapter, retries=1, confirm=True)
        self.tick(60)
        if not lasts:
            self.change_a_mood(adapter, "answers")

    @rule(seconds=st.just(0) | forwards)
    def take(self, seconds):
        self.move_the_clock(seconds)
        if delivery := self.do(self.p.outbox.take):
            self.world.receive(delivery)
            self.taken.append(delivery.id)

    @rule(run=one_of([0, 0, 1]), verb=one_of(["answer", "fail"]))
    def report(self, run, verb):
        run_id = pick(self.taken, run)
        if verb == "answer":
            self.world.evidence.add(run_id)
        self.do(getattr(self.p.outbox, verb), run_id, "so it went", usage={"inputTokens": 30})

    @rule(run=index, when=whens, task=index, verb=one_of(["schedule", "edit", "cancel"]))
    def call_as_an_agent(self, run, when, task, verb):
        """In a turn that pactive started, or before there is any, in one that a person did."""
        turn = {"run_id": pick(self.world.received, run)} if self.world.received else {}
        tasks = self.p.as_agent(assistant="first", session_id="s-1", **turn).tasks
        subject = "follow up" if verb == "schedule" else self.task(task)
        self.do(getattr(tasks, verb), subject, **({} if verb == "cancel" else {"when": when}))

    @rule(id=chat_ids, folder=one_of(["here", "there"]), who=index)
    def open_a_session(self, id, folder, who):
        self.world.open_chat(id, folder, self.assistant(who))

    @rule(id=chat_ids, killed=st.booleans())
    def leave_a_session(self, id, killed):
        self.world.leave_chat(id, killed)

    @rule(id=chat_ids, when=st.none() | whens, ends=st.booleans())
    def prompt_in_a_session(self, id, when, ends):
        for chat in self.chats(id):
            chat.prompt()
            if when:
                self.do(chat.session.tools.call, "pactive_schedule", {"prompt": "x", "when": when})
            if ends:
                chat.settle()

    @rule(id=chat_ids, stop=one_of(["completed", "error", "aborted"]))
    def end_a_turn(self, id, stop):
        for chat in self.chats(id):
            chat.settle(stop)

    @rule(id=chat_ids, shown=presences, seconds=st.just(0) | forwards, refuses=st.booleans())
    def serve_a_session(self, id, shown, seconds, refuses):
        for chat in self.chats(id):
            chat.show(shown)
            self.move_the_clock(seconds)
            chat.serve(refuses)

    @rule(id=chat_ids, shown=presences, when=st.none() | whens)
    def talk_and_go_quiet(self, id, shown, when):
        self.prompt_in_a_session(id, when, ends=True)
        for presence in (shown, {}, {}):
            self.serve_a_session(id, presence, 601, refuses=False)
            self.end_a_turn(id, "completed")

    @rule(loss=one_of(["nothing", "caches", "mark", "half a line"]))
    def restart(self, loss):
        root = self.world.root
        if loss == "caches":
            shutil.rmtree(root / "cache", ignore_errors=True)
        elif loss == "mark":
            (root / "mark").unlink(missing_ok=True)
        elif loss == "half a line":
            append(root, b'{"type":"clai')
        self.world.restart()
        assert self.p.ledger.verify().findings == ()


@pytest.fixture(autouse=True)
def _frequent_snapshots_and_no_syncing(monkeypatch):
    monkeypatch.setattr(projection, "_LEAST_BYTES_BETWEEN_SNAPSHOTS", 700)
    monkeypatch.setattr(posix, "sync", lambda fd: None)


@pytest.fixture(autouse=True)
def _no_waiting_for_a_session(monkeypatch):
    """`run` and the sessions share one thread here."""
    monkeypatch.setattr(runs, "BY_HAND_TIMEOUT", timedelta())


@pytest.fixture(autouse=True)
def _jobs_without_processes_or_threads(monkeypatch):
    monkeypatch.setattr(command_job, "run_stored", run_stored)
    monkeypatch.setattr(worker, "LOOK_SECONDS", 0)  # Real time must not change a result.

    @contextmanager
    def on_this_thread(context):
        with jobs.pending_jobs() as pending:
            yield pending
        jobs.run_chain(context, pending)

    monkeypatch.setattr(jobs, "in_background", on_this_thread)


@pytest.mark.parametrize("share", slow_after(1, [1 / 15, 1]), ids=["some", "all"])
def test_the_promises_hold_after_every_step(share):
    examples = round(settings().max_examples * share)
    run_state_machine_as_test(
        Promises, settings=settings(max_examples=examples, stateful_step_count=40)
    )


def test_a_time_far_ahead_in_the_state_is_not_taken_for_the_last_jump():
    machine, daily, ten_years = Promises(), "every day at 9:00", timedelta(days=3650)
    try:
        machine.begin(
            limit=("globalGuard.hourlyLimit", 3),
            mood="says nothing",
            tasks=("every 1h", daily, "10m"),
        )
        machine.live_on_a_wrong_clock(error=ten_years, when=daily, pauses=[61] * 3)
        machine.edit(task=4, when="every 1m", options={"timeout": "1m"})
        machine.live_on_a_wrong_clock(
            error=timedelta(hours=7.5), when="every fri at 9:00", pauses=[]
        )
        machine.live_on_a_wrong_clock(error=ten_years, when=daily, pauses=[61] * 3)
        machine.take(seconds=3600)
        machine.live_on_a_wrong_clock(error=timedelta(days=40), when=daily, pauses=[61])
        machine.the_promises_hold()
    finally:
        machine.teardown()
