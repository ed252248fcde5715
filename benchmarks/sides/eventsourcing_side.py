"""eventsourcing's side: one aggregate on SQLite, rebuilt from all of its events."""

import sys
import time

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event

STEPS = ("triggered", "claimed", "delivered", "answered", "outcome")


class Runs(Aggregate):
    def __init__(self):
        self.open = {}

    @event("Stepped")
    def step(self, run_id, step, text):
        self.open[run_id] = step
        if step == "outcome":
            del self.open[run_id]


def fill(events):
    runs = Runs()
    for number in range(int(events)):
        step = STEPS[number % 5]
        runs.step(f"r-{number // 5:010}", step, "The build is green. " * 5 * (step == "answered"))
    application.save(runs)


def replay_rate():
    [first] = application.recorder.select_notifications(1, 1)
    start = time.perf_counter()
    runs = application.repository.get(first.originator_id)
    print(runs.version / (time.perf_counter() - start))


application = Application(
    {"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": sys.argv[2]}
)
globals()[sys.argv[1]](*sys.argv[3:])
