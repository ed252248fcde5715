"""A team's use of one state root, day after day on a virtual clock, with all that goes wrong.

The agents keep their own record, on a clock that is never set back, and `judge` holds the ledger
against it.
"""

import json
import re
import shutil
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from itertools import pairwise
from random import Random
from typing import NamedTuple
from zoneinfo import ZoneInfo

from pactive_core import Pactive
from pactive_core.testing import ManualClock
from support.histories import append
from support.simulation.promises import DAY, DEFAULTS, HOUR, Auditor
from support.simulation.world import LIMITED_MOODS, MOODS, Agent, Chat

MINUTE = timedelta(minutes=1)
HOME = ZoneInfo("Europe/Berlin")
ZONES = (HOME.key, "America/New_York", "Asia/Shanghai", "Australia/Lord_Howe", "UTC")
WORDS = ("deploy", "检查构建", "Prüfung", "review", "🙂", "the", "log", "ошибка", "\n", '"quoted"')

# A rule, the longest that it leaves between two occurrences, and its share of the tasks.
RULES = (
    ("every 7h", 7 * HOUR, 0.3),
    ("every day at {hour}:{minute:02}", 25 * HOUR, 1.2),
    ("every weekday at 9:00", 73 * HOUR, 2),
    ("30 2 * * *", 25 * HOUR, 0.5),  # Daylight saving skips it once a year, and repeats it once.
    ("{minute} {hour} * * {weekday}", 7 * DAY + HOUR, 25),
    ("every 2w", 14 * DAY, 10),
    ("{minute} {hour} {day} * *", 31 * DAY + HOUR, 55),
    ("in {hours} hours", None, 6),
)
SHORTEST_GAP = {
    25 * HOUR: 23 * HOUR,
    73 * HOUR: 23 * HOUR,
    7 * DAY + HOUR: 7 * DAY - HOUR,
    14 * DAY: 14 * DAY,
    31 * DAY + HOUR: 28 * DAY - HOUR,
}
FIELDS = {
    "minute": (0, 0, 30),
    "hour": range(24),
    "weekday": range(7),
    "day": range(1, 29),
    "hours": range(1, 400),
}
LIMITED = {"policy.hourlyLimit": 2, "policy.minIntervalSeconds": 600}
ERRORS = (7 * HOUR, 26 * HOUR, 2 * DAY, 40 * DAY, 365 * DAY, 3650 * DAY)
LONGEST_DELAY = 4 * DAY
"""What a sleep, a clock change, a bad day, a pause and quiet hours can add up to."""


class Heard(NamedTuple):
    at: datetime
    run_id: str
    assistant_id: str
    label: str | None
    """None if it only says to continue."""


class Year:
    """Of each ten assistants, one has no target, one has tight limits, and one has quiet hours."""

    def __init__(self, root, start, assistants, tasks, seed=0):
        self.root, self.clock = root, ManualClock(start)
        self.heard, self.evidence, self.mishaps = [], set(), Counter()
        self.untouched, self.begun = Counter(), {}  # As in `World`.
        # Racing turns may change which runs go first, and must not change the mishaps.
        self._random, self._fate, self._set_back = Random(seed), Random(seed), timedelta()
        self._agents = {f"a{number}": Agent(self) for number in range(assistants)}
        self._ids, self._limited, self._tasks = {}, set(), tasks
        self._spans = {}  # By label: when it was made, its period or its one time, and its end.
        self._paused_at, self._undo, self._deck = defaultdict(list), [], []
        self._sent_ahead, self._slept_in, self._retries = set(), [], {}
        self._restart()
        self.p.config.set("timezone", HOME.key, confirm=True)
        for number, name in enumerate(self._agents):
            self._add_assistant(name, number % 10)
        for _ in range(tasks):
            self._add_task()

    @property
    def now(self):
        return self.clock.now + self._set_back

    def receive(self, delivery, tokens=0):
        is_continued = "Continue where you stopped" in delivery.prompt
        label = None if is_continued else re.findall(r"label-\d+", delivery.prompt)[-1]
        self.heard.append(Heard(self.now, delivery.id, delivery.assistant_id, label))

    def attempt(self, call, *args):
        return call(*args)

    def live(self, days, between_mishaps):
        """Then it goes on without mishaps until no run is open."""
        end = self.clock.now + days * DAY
        while self.clock.now < end:
            self._next_mishap()
            self._work_for(self._fate.uniform(2, 6) * HOUR)
            self._mend()
            self._replace_a_task()
            self._work_for(min(self._fate.random() * 2 * between_mishaps, end - self.clock.now))
        while self.p.runs.list(status="waiting") or self.p.runs.list(status="in-flight"):
            assert self.clock.now < end + LONGEST_DELAY, "a run stays open"
            self._work_for(HOUR)

    def judge(self):
        """Fails on the first broken promise. Returns the auditor, which has the counts."""
        auditor = Auditor()
        with (self.root / "ledger.jsonl").open("rb") as ledger:
            for line in ledger:
                auditor.read(json.loads(line))
        assert not auditor.open
        assert self.p.ledger.verify().ok
        self._judge_the_runs(auditor)
        self._judge_the_limits()
        self._judge_the_tasks()
        return auditor

    def _judge_the_runs(self, auditor):
        heard = Counter(each.run_id for each in self.heard)
        assert heard.keys() <= auditor.steps.keys(), "a prompt has no run"
        in_full = Counter(each.run_id for each in self.heard if each.label)
        for run_id, steps in auditor.steps.items():
            assert steps.count("claimed") - steps.count("released") == heard[run_id]
            assert in_full[run_id] <= 1 + self.untouched[run_id], "a prompt was sent twice"
            assert in_full[run_id] == heard[run_id] or run_id in self.begun
            assert auditor.outcomes[run_id] not in ("ok", "noop") or run_id in self.evidence
        assert all(auditor.outcomes[run_id] == "ok" for run_id in self._slept_in), "a sleep counted"

    def _judge_the_limits(self):
        assert self._keeps_to(self.heard, DEFAULTS["globalGuard.hourlyLimit"], HOUR)
        for assistant_id in self._ids.values():
            own = [each for each in self.heard if each.assistant_id == assistant_id]
            policy = LIMITED if assistant_id in self._limited else DEFAULTS
            assert self._keeps_to(own, policy["policy.hourlyLimit"], HOUR)
            assert self._keeps_to(own, 1, timedelta(seconds=policy["policy.minIntervalSeconds"]))

    def _judge_the_tasks(self):
        times, early = defaultdict(list), {}
        for each in {each.run_id: each for each in self.heard if each.label}.values():
            times[each.label].append(each.at)
            if each.run_id in self._sent_ahead:
                early.setdefault(each.label, []).append(each.at)
        for label, (made, period, ended) in self._spans.items():
            assert all(made <= at <= (ended or at) for at in times[label]), f"{label} is mistimed"
            if isinstance(period, datetime):
                overdue = period + LONGEST_DELAY < (ended or self.now)
                assert overdue <= len(times[label]) <= 1, f"the one-off {label}"
            else:
                marks = sorted([made, *times[label], *self._paused_at[label], ended or self.now])
                gaps = [b - a for a, b in pairwise(marks)]
                # One that went out early on a clock that was ahead does not come again.
                longest = period * (1 + (label in early)) + LONGEST_DELAY
                assert max(gaps) <= longest, f"{label} fell silent"
                if period >= DAY and not self._retries[label]:
                    on_time = [at for at in times[label] if at not in early.get(label, ())]
                    most = ((ended or self.now) - made) / SHORTEST_GAP[period] + 2
                    assert len(on_time) <= most, f"{label} was repeated"

    def _keeps_to(self, heard, limit, window):
        """What a clock that is ahead sends is not held by what came before, but holds the next."""
        pairs = zip(heard, heard[limit:], strict=False)
        return all(b.at - a.at >= window or b.run_id in self._sent_ahead for a, b in pairs)

    def _add_assistant(self, name, kind):
        p = self.p
        self._ids[name] = p.assistants.add(name, confirm=True).id
        p.assistants.enable(name, confirm=True)
        p.sources.add(name, assistant=name, confirm=True)
        if kind != 0:
            p.assistants.bind(name, adapter=name, confirm=True)
        if kind == 1:
            self._limited.add(self._ids[name])
            for key, value in LIMITED.items():
                p.config.set(key, value, assistant=name, confirm=True)
        if kind == 2:
            p.config.set("policy.quietHours", "22:00-07:00", assistant=name, confirm=True)

    def _add_task(self):
        random, label = self._random, f"label-{len(self._spans)}"
        [(rule, period, _)] = random.choices(RULES, [share for *_, share in RULES])
        when = rule.format(**{name: random.choice(values) for name, values in FIELDS.items()})
        text = " ".join(random.choices(WORDS, k=int(random.lognormvariate(3.5, 1)) + 1))
        task = self.p.tasks.schedule(
            f"Look at {text} {label}",
            when,
            assistant=random.choice(list(self._agents)),
            name=label,
            tz=random.choice(ZONES),
            priority=random.choice((0, 0, 0, 5)),
            retries=random.choice((0, 0, 2)) if period else 0,
            confirm=True,
        )
        self._retries[label] = task.retries
        self._spans[label] = self.now, period or task.next_due_at + self._set_back, None

    def _replace_a_task(self):
        """And those that have ended, so that their number stays."""
        live = self.p.tasks.list()
        task = self.p.tasks.cancel(self._random.choice(live).id)
        self._spans[task.name] = (*self._spans[task.name][:2], self.now)
        for _ in range(self._tasks - len(live) + 1):
            self._add_task()

    def _work_for(self, span):
        """Cron's ticks, less those that would find nothing, and a script that takes the outbox."""
        until = self.clock.now + span
        while self.clock.now < until:
            self.p.tick()
            if self.p.outbox.list():
                self._take_the_outbox()
            wake = max(min(self.p.next_wake() or until, until), self.clock.now + MINUTE / 60)
            self.clock.set(wake + (datetime.min.replace(tzinfo=wake.tzinfo) - wake) % MINUTE)

    def _take_the_outbox(self):
        while delivery := self.p.outbox.take():
            self.receive(delivery)
            if self._random.random() < 0.97:  # Else the script died, and the deadline closes it.
                self.evidence.add(delivery.id)
                self.p.outbox.answer(delivery.id, "All is well. " * 20, usage={"totalTokens": 900})

    def _next_mishap(self):
        """They are dealt from a deck, so that a short life has one of each too."""
        if not self._deck:
            self._deck = [self._sleep, self._set_the_clock_back, self._have_a_bad_day]
            self._deck += self._lose_power, self._pause, self._die_in_a_turn, self._be_flooded
            self._deck += self._sleep_in_a_turn, self._run_behind, self._run_ahead, self._hit_limits
            self._fate.shuffle(self._deck)
        mishap, self._mishap_at = self._deck.pop(), self.now
        self.mishaps[mishap.__name__.replace("_", " ").strip()] += 1
        mishap()

    def _mend(self):
        while self._undo:
            self._undo.pop()()
        for agent in self._agents.values():
            agent.mood = "answers"

    def _sleep(self):
        self.clock.advance(self._fate.choice(("20m", "9h", "14h", "22h")))

    def _set_the_clock_back(self):
        self._set_the_clock(-self._fate.choice((MINUTE / 2, 5 * MINUTE, HOUR, 3 * HOUR, 26 * HOUR)))

    def _set_the_clock(self, by):
        self.clock.set(self.clock.now + by)
        self._set_back -= by

    def _run_behind(self):
        """Until it is mended, which is some hours."""
        self.p.send("a1", self._due_now())
        self._set_the_clock(-(error := self._fate.choice(ERRORS)))
        self._undo.append(lambda: self._set_the_clock(error))

    def _run_ahead(self):
        """For one tick, which may send what looks due."""
        first, error = len(self.heard), self._fate.choice(ERRORS)
        self._set_the_clock(error)
        self.p.tick()
        self._set_the_clock(-error)
        self._sent_ahead.update(each.run_id for each in self.heard[first:])

    def _sleep_in_a_turn(self):
        """A tick runs as the machine wakes, and the turn then goes on to its answer."""

        def sleep_and_tick(handover):
            self._slept_in.append(handover.id)
            self.clock.sleep("8h")
            self.p.tick("a0")

        self._agents["a3"].in_its_next_turn.append(sleep_and_tick)
        self.p.send("a3", self._due_now())
        self._undo.append(self._agents["a3"].in_its_next_turn.clear)

    def _have_a_bad_day(self):
        moods = [mood for mood in MOODS if mood != "answers"]
        first = self._random.randrange(len(moods))
        for number, agent in enumerate(self._agents.values(), first):
            agent.mood = moods[number % len(moods)]

    def _hit_limits(self):
        for agent in self._agents.values():
            agent.mood = self._random.choice(LIMITED_MOODS)
        self.p.send("a4", self._due_now())

    def _lose_power(self):
        append(self.root, b'{"type":"claim')
        shutil.rmtree(self.root / "cache", ignore_errors=True)
        self._restart()

    def _pause(self):
        name = self._random.choice(list(self._agents))
        self.p.assistants.pause(name)
        self._undo.append(lambda: self.p.assistants.resume(name))
        self._undo.append(lambda: self._excuse(name))

    def _excuse(self, name):
        """What fell due in a pause is skipped, so a silence counts from its end too."""
        for task in self.p.tasks.list(name):
            self._paused_at[task.name] += self._mishap_at, self.now

    def _die_in_a_turn(self):
        """A person has a conversation with the first assistant, and its host is killed."""
        chat = Chat(self, self.p.sessions.open("chat", cwd=self.root, assistant="a0"))
        chat.prompt()
        self.p.send("a0", self._due_now())
        chat.serve()
        chat.settle()
        chat.serve()
        chat.die()

    def _be_flooded(self):
        """The sender does not hear that they were taken, and puts them again."""
        source = self._random.choice(list(self._agents))
        events = [{"id": (label := self._due_now()), "text": label} for _ in range(20)]
        for _ in range(2):
            self.p.inbox.put_many(source, events)

    def _due_now(self):
        label = f"label-{len(self._spans)}"
        self._spans[label] = self.now, self.now, None
        return label

    def _restart(self):
        self.p = Pactive(self.root, clock=self.clock, adapters=self._agents)
