"""One machine of a storm: a home, a network, a daemon, and a program that takes from the outbox.

As a program, this is that last one.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from pactive_core import Pactive
from support.network import Network

TURN_SECONDS = 0.15
AGENT = f"""
    prompt=$(tr '\\n' ' ') && [ "$prompt" ] || exit 1
    echo "$PACTIVE_RUN_ID $PACTIVE_ASSISTANT $prompt" >>received
    echo "$PACTIVE_ASSISTANT $PACTIVE_STATE_DIR" >>places
    echo "begins $PACTIVE_RUN_ID" >>"turns-$PACTIVE_ASSISTANT"
    sleep {TURN_SECONDS}
    echo "ends $PACTIVE_RUN_ID" >>"turns-$PACTIVE_ASSISTANT"
    echo "answer to $PACTIVE_RUN_ID"
"""
_PROGRAMS = {"daemon": ("-m", "pactive_cli", "daemon"), "worker": ("-m", "faults.machines")}
_BATCH = 2


class Machine:
    def __init__(self, name, folder, server, database):
        self.name, self._folder, self.network = name, folder, Network(server.port)
        (home := folder / name).mkdir()
        url = self.network.url(database)
        self.p = Pactive(home / "state", database=url)
        self._env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "PYTHONPATH": os.path.dirname(os.path.dirname(__file__)),
            "PACTIVE_STATE_DIR": str(home / "state"),
            "PACTIVE_DATABASE_URL": url,
        }
        self.processes = {}

    def start(self):
        """Start each of its programs that does not run."""
        with (self._folder / "stderr").open("a") as said:
            how = {"env": self._env, "cwd": self._folder, "stdout": said, "stderr": said}
            for role in _PROGRAMS.keys() - self.processes.keys():
                argv = sys.executable, *_PROGRAMS[role]
                self.processes[role] = subprocess.Popen(argv, stdin=subprocess.DEVNULL, **how)

    def kill(self, *roles):
        for role in roles:
            self.processes[role].kill()
        for role in roles:
            self.processes.pop(role).wait()

    def close(self):
        self.kill(*self.processes)
        self.p.close()
        self.network.close()


def _note(name, line):
    with open(name, "ab", 0) as file:
        file.write(f"{line}\n".encode())


def _take_turn(p, delivery):
    _note("received", f"{delivery.id} {delivery.assistant} {' '.join(delivery.prompt.split())}")
    _note(turns := f"turns-{delivery.assistant}", f"begins {delivery.id}")
    time.sleep(TURN_SECONDS)
    _note(turns, f"ends {delivery.id}")
    if p.outbox.answer(delivery, f"answer to {delivery.id}").status == "ok":
        _note("answered", delivery.id)


def work_the_outbox():
    p = Pactive()
    with p.deliveries() as deliveries, ThreadPoolExecutor(_BATCH) as threads:
        while batch := deliveries.next_batch(_BATCH):
            list(threads.map(lambda each: _take_turn(p, each), batch))


if __name__ == "__main__":
    work_the_outbox()
