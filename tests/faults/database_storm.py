"""Three machines on one database, under cuts, restarts, `kill -9` and a frozen lock holder.

Each prompt has a word of its own, and the judge is what the agents were really given.
"""

import random
import signal
import time
from collections import Counter
from contextlib import ExitStack, closing
from itertools import count

from faults.machines import AGENT, Machine
from faults.verdict import judge
from pactive_core import Pactive
from support.agents import lift_limits
from support.turns import lines

MACHINES = "north", "east", "west"
"""Each has an assistant of that name, whose target only it runs."""
DESKS = tuple(f"desk-{number}" for number in range(6))
"""Their runs go to whichever machine takes them."""
LIMITED = "limited-target", "limited-desk"

_PATIENCE = 300
_TURNS_OF_A_PROCESS = 2
_MOST_OPEN = 3
_OVER_THE_LIMIT = 2


class Storm:
    def __init__(self, folder, server, database, seed):
        self.folder, self.chance = folder, random.Random(seed)
        self.server, self.database = server, database
        self.words = (f"word-{number}" for number in count())
        self.accepted, self.limit, self.struck = set(), 0, Counter()
        self._began, self._killed = time.monotonic(), 0
        self._on_exit = ExitStack()
        self.p = self._on_exit.enter_context(Pactive(folder / "laptop", database=database))
        self.machines = [
            self._on_exit.enter_context(closing(Machine(name, folder, server, database)))
            for name in MACHINES
        ]

    def close(self):
        self._on_exit.close()

    @property
    def answered(self):
        return set(lines(self.folder / "answered"))

    def start(self):
        lift_limits(self.p)
        for name in (*MACHINES, *DESKS, *LIMITED):
            self.p.assistants.add(name, confirm=True)
        here = {"command": ["sh", "-c", AGENT], "cwd": self.folder, "confirm": True}
        for machine in self.machines:
            machine.p.assistants.bind(machine.name, **here)
        self.machines[0].p.assistants.bind(LIMITED[0], **here)
        for machine in self.machines:
            machine.p.close()
            machine.start()
        self._raise_the_limit()
        self._until(lambda: {each.split()[1] for each in self._received()} >= {*MACHINES})

    def strike(self, fault):
        """Let turns get under way, and strike."""
        self._raise_the_limit()
        enough = len(self._received()) + self.chance.randint(2, 8)
        self._until(lambda: len(self._received()) >= enough)
        time.sleep(self.chance.uniform(0, 0.1))
        fault(self.chance.choice(self.machines))
        self.struck[fault.__name__] += 1
        for machine in self.machines:
            machine.network.sent.clear()

    def calm_down(self):
        """With no more faults and no more work, every run within the limits must close."""
        held = Counter(dict.fromkeys(LIMITED, _OVER_THE_LIMIT))
        self._until(lambda: self._open() <= held, writes=False)
        self._until(lambda: not self.p.runs.list(status="in-flight"), writes=False)

    # Faults that may cost no turn

    def cut_a_network(self, machine):
        machine.network.is_down = True
        machine.network.cut()
        self._go_on_for(self.chance.uniform(0, 1))
        machine.network.is_down = False

    def end_all_sessions(self, _):
        self.server.cut_connections(self.database)

    def lose_a_claims_commit(self, machine):
        self._lose_answer(machine.network, b'"type":"claimed"')

    def lose_an_answers_commit(self, machine):
        self._lose_answer(machine.network, b'"type":"answered"')

    def restart_the_database(self, _):
        with self.server.stopped():
            time.sleep(self.chance.uniform(0, 1))

    def crash_the_database(self, _):
        self.server.restart(crash=True)

    # Faults that may leave a turn unknown

    def kill_a_daemon(self, machine):
        self._kill(machine, "daemon")

    def kill_a_worker(self, machine):
        self._kill(machine, "worker")

    def kill_a_machine(self, machine):
        self._kill(machine, "daemon", "worker")

    def freeze_a_lock_holder(self, machine):
        """Stop a process in the middle of a change. The others have to go on without it."""
        process = machine.processes[self.chance.choice(["daemon", "worker"])]
        self._until(lambda: self._is_caught_with_the_lock(process), pause=0)
        try:
            self._raise_the_limit()  # It needs the lock.
            enough = len(self._received()) + 3
            self._until(lambda: len(self._received()) >= enough)
        finally:
            process.send_signal(signal.SIGCONT)

    @property
    def gentle_faults(self):
        cuts = self.cut_a_network, self.end_all_sessions
        commits = self.lose_a_claims_commit, self.lose_an_answers_commit
        return *cuts, *commits, self.restart_the_database, self.crash_the_database

    @property
    def kills(self):
        return self.kill_a_machine, self.kill_a_daemon, self.kill_a_worker

    # The verdicts

    def judge(self):
        """Return the counts, in words."""
        verdict = judge(self, dict.fromkeys(LIMITED, self._allowed()))
        self._require_few_spoilt()
        homes = {machine.name: machine.p.state_dir for machine in self.machines}
        for assistant, place in (line.split(" ", 1) for line in lines(self.folder / "places")):
            assert place == homes.get(assistant, homes[MACHINES[0]]), f"{assistant} ran in {place}"
        assert all(self._open()[name] for name in LIMITED), "the limits have held nothing"
        return f"{dict(self.struck)}\n{verdict}"

    def _require_few_spoilt(self):
        """Only a kill may cost a turn, and only those that its process had in hand."""
        spoilt = [
            (run.id, run.assistant, run.status, run.reason)
            for run in self.p.runs.list(limit=None)
            if run.status not in ("ok", None)
        ]
        assert len(spoilt) <= _TURNS_OF_A_PROCESS * self._killed, f"turns were lost: {spoilt}"

    def _allowed(self):
        return self.limit * (1 + int(time.monotonic() - self._began) // 3600)

    def _raise_the_limit(self):
        """Let one more run through, for which the machines race while the next fault strikes."""
        given = Counter(each.split()[1] for each in self._received())
        assert all(given[name] <= self._allowed() for name in LIMITED), "over the limit"
        self.limit += 1
        for name in LIMITED:
            self.p.config.set("policy.hourlyLimit", self.limit, assistant=name, confirm=True)
            for _ in range(1 + _OVER_THE_LIMIT if self.limit == 1 else 1):
                self.p.tasks.schedule(next(self.words), "now", assistant=name)

    def _received(self):
        return lines(self.folder / "received")

    def _open(self):
        """By assistant: how many of its words are not done with. A task lasts until its outcome."""
        return Counter(task.assistant for task in self.p.tasks.list())

    def _write(self):
        waiting = self._open()
        for name in (*MACHINES, *DESKS):
            if waiting[name] < _MOST_OPEN:
                self.p.tasks.schedule(word := next(self.words), "now", assistant=name)
                self.accepted.add(word)

    def _until(self, condition, *, writes=True, pause=0.02):
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            said = self.folder / "stderr"
            assert time.monotonic() < deadline, (self.p.runs.list(limit=10), said.read_text())
            for machine in self.machines:
                for role, process in machine.processes.items():
                    assert process.poll() is None, f"a {role} has ended: {said.read_text()}"
            if writes:
                self._write()
            time.sleep(pause)

    def _go_on_for(self, seconds):
        end = time.monotonic() + seconds
        self._until(lambda: time.monotonic() >= end)

    def _lose_answer(self, network, step):
        """Let the server commit that step, and cut the connection before it can say so."""
        network.loses_answer_to = step
        network.sent.clear()
        self._until(lambda: any(step in each for each in network.sent[:]))
        network.loses_answer_to = None

    def _kill(self, machine, *roles):
        machine.kill(*roles)
        self._killed += len(roles)
        machine.start()

    def _is_caught_with_the_lock(self, process):
        """Stop the process, and leave it stopped if the lock then stays taken."""
        storage = self.p._context.store.storage
        for _ in range(20):
            time.sleep(self.chance.uniform(0, 0.005))
            process.send_signal(signal.SIGSTOP)
            end = time.monotonic() + 3
            while not (lock := storage.try_lock()):
                if time.monotonic() >= end:
                    return True
                time.sleep(0.005)
            with lock:
                process.send_signal(signal.SIGCONT)
        return False
