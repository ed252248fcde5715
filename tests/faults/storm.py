"""Rounds of `kill -9` among racing ticks, a daemon, bridges, outbox takers, writers and erasures.

Each prompt has a word of its own, and the judge is what agents and hosts were really given.
Arguments: a folder to work in, and the number of rounds.
"""

import os
import random
import select
import signal
import sys
import time
from collections import Counter
from itertools import count
from pathlib import Path

from faults.crowd import Command, Host
from faults.forking import load_pactive
from faults.verdict import judge
from pactive_core import Pactive
from support.agents import lift_limits
from support.histories import as_format_1, holding

TARGETS, SESSIONS, OUTBOX, LIMITED = ("a", "b", "c", "limited"), ("x", "y"), "desk", "limited"
LIMIT = 3
SECRET = "hushed-up"
_MOST_WAITING = 20
_AT_REST = ("not-due", "after", "after-ended")
"""Why the tasks of a pipeline wait, if its start or its script was killed."""

_REPLY = 'echo "$PACTIVE_EVENT_ID" >>posted'
_SCRIPT = 'echo "$PACTIVE_RUN_ID" | tee -a scripts'
_AGENT = """
    while read -r line || [ -n "$line" ]; do
        echo "$PACTIVE_RUN_ID $PACTIVE_ASSISTANT $line" >>received && prompted=yes
    done
    [ "$prompted" ] || exit 1
    echo "begins $PACTIVE_RUN_ID" >>"turns-$PACTIVE_ASSISTANT"
    sleep 0.02
    echo "ends $PACTIVE_RUN_ID" >>"turns-$PACTIVE_ASSISTANT"
    echo "answer to $PACTIVE_RUN_ID"
"""


class Storm:
    def __init__(self, folder):
        self.folder, self.chance = folder, random.Random(9)
        self.p = Pactive(folder / "state")
        self.words = (f"word-{number}" for number in count())
        self.accepted, self.answered = set(), set()
        """The words and the runs for which a command reported success."""
        self.taken = []
        self.after_scripts = {}
        """By the id of a script's task: the word of the task that follows it."""
        self.has_leaked, self.erasures, self.steps_from_format_1 = False, 0, 0
        self.last_put = "inbox", "put", OUTBOX, (word := next(self.words)), "--id", word
        self.kills = Counter()
        self.crowd = {}
        self.starters = {
            "daemon": lambda: self.command("daemon"),
            "tick 1": lambda: self.command("tick"),
            "tick 2": lambda: self.command("tick"),
            "writer 1": self.write,
            "writer 2": self.write,
            "eraser": self.leak_or_erase,
            "outbox": self.work_the_outbox,
            **{f"bridge {name}": lambda name=name: Host(self, name) for name in SESSIONS},
        }

    def prepare(self):
        p, here = self.p, {"cwd": self.folder, "confirm": True}
        os.environ["PACTIVE_STATE_DIR"] = p.state_dir
        lift_limits(p)
        for name in (*TARGETS, *SESSIONS, OUTBOX):
            p.assistants.add(name, confirm=True)
            p.assistants.enable(name, confirm=True)
            # No answer that is posted outside comes from a session.
            replies = (
                {"to_session": True, "confirm": True}
                if name in SESSIONS
                else {"reply": ["sh", "-c", _REPLY], **here}
            )
            p.sources.add(name, assistant=name, **replies)
        for name in TARGETS:
            p.assistants.bind(name, command=["sh", "-c", _AGENT], **here)
        p.config.set("policy.hourlyLimit", LIMIT, assistant=LIMITED, confirm=True)
        p.config.set("policy.timeoutSeconds", 2, assistant=OUTBOX, confirm=True)
        for _ in range(2 * LIMIT):
            p.tasks.schedule(next(self.words), "now", assistant=LIMITED)
        self.go_back_to_format_1()

    def go_back_to_format_1(self):
        """While nothing runs, so that the next crowd races to take the step."""
        as_format_1(self.folder / "state")
        self.steps_from_format_1 += 1

    def leak_or_erase(self):
        self.has_leaked = not self.has_leaked
        if self.has_leaked:
            return self.command("memory", "note", "--nothing", SECRET, "--assistant", OUTBOX)
        args = "ledger", "erase", "--text", "-", "--confirm", "--json"
        return Command(self.folder, args, self.note_erasure, given=SECRET)

    def note_erasure(self, result):
        self.erasures += result["events"] > 0
        assert not holding(self.folder / "state", SECRET)

    def command(self, *args, on_report=None):
        return Command(self.folder, args, on_report)

    def receive(self, run_id, assistant, prompt):
        with (self.folder / "received").open("ab", 0) as file:
            file.write(f"{run_id} {assistant} {' '.join(prompt.split())}\n".encode())

    def write(self):
        waiting = Counter(run.assistant for run in self.p.runs.list(status="waiting", limit=None))
        names = [*TARGETS[:-1], *SESSIONS, OUTBOX]
        to = self.chance.choice(names)
        if waiting[to] >= _MOST_WAITING:
            to = min(names, key=lambda name: waiting[name])
        word, author = next(self.words), self.chance.choice(names)
        if self.chance.random() < 0.2:
            return self.start_a_pipeline(word, to)
        args = self.chance.choice(
            [
                ("schedule", word, "--when", "now", "--assistant", to),
                ("send", to, word, "--from", author),
                ("inbox", "put", to, word, "--id", word),
                self.last_put,  # As by a producer that cannot tell whether it got through.
            ]
        )
        if args[0] == "inbox":
            self.last_put, word = args, args[-1]
        return self.command(*args, "--json", on_report=lambda _: self.accepted.add(word))

    def start_a_pipeline(self, word, to):
        """A watch, then a script, then the word. Only the command that starts it can be killed."""
        tasks, here = self.p.tasks, {"assistant": to, "cwd": self.folder, "confirm": True}
        first = tasks.schedule(None, "1d", script=["sh", "-c", _SCRIPT], on_change="pwd", **here)
        tasks.schedule(word, f"after {first.id}", assistant=to)
        self.after_scripts[first.id] = word
        return self.command("edit", first.id, "--when", "now", "--confirm", "--json")

    def work_the_outbox(self):
        if self.taken:
            run_id = self.taken.pop()
            args = "outbox", "answer", run_id, f"answer to {run_id}", "--json"
            return self.command(*args, on_report=self.note_answer)
        return self.command("outbox", "take", "--assistant", OUTBOX, "--json", on_report=self.take)

    def take(self, delivery):
        if delivery:
            self.receive(delivery["id"], OUTBOX, delivery["prompt"])
            self.taken.append(delivery["id"])

    def note_answer(self, run):
        if run["status"] == "ok":
            self.answered.add(run["id"])

    def tend(self, places):
        """Read what the crowd has said, and fill each of these places that is empty."""
        select.select(list(self.crowd.values()), [], [], 0.002)
        for place, member in list(self.crowd.items()):
            if member.has_ended():
                del self.crowd[place]
        for place in places:
            if place not in self.crowd:
                self.crowd[place] = self.starters[place]()

    def tend_until(self, condition, places):
        deadline = time.monotonic() + 300
        while not condition():
            assert time.monotonic() < deadline, self.p.runs.list(status="waiting", limit=None)
            self.tend(places)

    def round(self):
        """Let the ledger grow a little, and then kill one process, or now and then all."""
        ledger, chance = self.folder / "state" / "ledger.jsonl", self.chance
        size, killed = ledger.stat().st_size + chance.randrange(1, 3000), self.kills.total()
        self.tend_until(lambda: ledger.stat().st_size >= size, self.starters)
        while self.kills.total() == killed:  # One that has just exited is no kill.
            self.tend(self.starters)
            time.sleep(chance.uniform(0, 0.005))
            places = list(self.crowd) if chance.random() < 0.1 else [chance.choice([*self.crowd])]
            for place in places:
                self.crowd[place].signal(signal.SIGKILL)
            for place in places:
                self.kills[place.split()[0]] += self.crowd.pop(place).wait() == -signal.SIGKILL
        if not self.crowd:
            self.go_back_to_format_1()

    def calm_down(self):
        """With no more kills and no more writers, every run must close by itself."""
        senders = [place for place in self.starters if not place.startswith(("writer", "eraser"))]
        self.tend_until(lambda: not self._is_busy(), senders)

    def _is_busy(self):
        """In the order in which a prompt moves on, so that none slips between two looks."""
        p = self.p
        return (
            any(place.startswith("writer") for place in self.crowd)
            or any(
                task.assistant != LIMITED and p.why(task.id).reason not in _AT_REST
                for task in p.tasks.list()
            )
            or any(run.assistant != LIMITED for run in p.runs.list(status="waiting", limit=None))
            or p.runs.list(status="in-flight")
        )

    def end(self):
        for member in self.crowd.values():
            member.signal(signal.SIGKILL)
        for member in self.crowd.values():
            member.wait()


def main(folder, rounds):
    load_pactive()
    storm, began = Storm(Path(folder)), time.monotonic()
    storm.prepare()
    try:
        for _ in range(int(rounds)):
            storm.round()
        storm.calm_down()
    finally:
        storm.end()
    hours = 1 + int(time.monotonic() - began) // 3600
    print(f"{rounds} rounds, {storm.kills.total()} kills: {dict(storm.kills)}")
    storm.note_erasure({"events": storm.p.ledger.erase(text=SECRET, confirm=True).events})
    print(f"{storm.erasures} erasures, and {storm.steps_from_format_1} steps from format 1")
    print(judge(storm, {LIMITED: LIMIT * hours}, storm.after_scripts))


if __name__ == "__main__":
    main(*sys.argv[1:])
