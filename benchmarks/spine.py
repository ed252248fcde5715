"""Ticks, scheduling, listing and replay, against APScheduler and eventsourcing."""

import roots
import table
from environments import side
from timing import Job, rates, side_by_side

PROMPT = "Look at the deploy. " * 10
CLOSE = 4
"""How many times as many rounds it takes to tell two figures apart that are 20% from each other."""


def measure(scratch, rounds):
    table.header()
    for tasks in (10, 10_000):
        _commands(scratch / str(tasks), tasks, rounds)
    _phrases(scratch / "phrases", rounds)
    _in_process(scratch, max(3, rounds // 3))


def delivering(root):
    tick = roots.pactive(root, "tick")
    tick.before = roots.pactive(root, "schedule", PROMPT, "--when", "now", "--json").run
    return tick


def _commands(folder, tasks, rounds):
    new = roots.with_tasks(folder / "xdg" / "pactive", tasks)
    old = roots.with_tasks(folder / "old", tasks, aged=True)
    ours, jobs = roots.pactive, folder / "jobs.sqlite"
    Job(side("apscheduler", "add", jobs, tasks)).run()

    def peer(action):
        return Job(side("apscheduler", action, jobs))

    def compare(work, make, theirs, target):
        cost, other = side_by_side([make(new), theirs], rounds)
        table.at_least(f"{work}, {tasks:,} tasks", cost.ms, other.ms, "ms", target)
        fresh, aged = side_by_side([make(new), make(old)], CLOSE * rounds)
        table.at_most(
            "… after 1,000,000 events (peer: itself, with none)", aged.ms, fresh.ms, "ms", 1.2
        )
        return cost, other

    idle, idle_peer = compare("tick, nothing due", lambda r: ours(r, "tick"), peer("idle"), 10)
    table.at_least("… memory", idle.mib, idle_peer.mib, "MiB", 2)
    by_default = ours(new, "tick")
    by_default.env = {"XDG_STATE_HOME": str(new.parent), "HOME": str(folder)}
    found, other = side_by_side([by_default, peer("idle")], rounds)
    table.at_least("… without PACTIVE_STATE_DIR", found.ms, other.ms, "ms", 10)
    table.at_least("… without PACTIVE_STATE_DIR, memory", found.mib, other.mib, "MiB", 2)

    compare("tasks", lambda root: ours(root, "tasks"), peer("list_jobs"), 4)
    deliver = peer("deliver")
    deliver.before = peer("add_due").run
    compare("tick that delivers", delivering, deliver, 4)
    assert int(Job(side("pactive", "answered", old)).run()) == CLOSE * rounds + 1
    compare(
        "schedule", lambda r: ours(r, "schedule", PROMPT, "--when", "every 30d"), peer("add"), 4
    )


def _phrases(root, rounds):
    roots.with_tasks(root, 10)
    phrases = ("weekdays at 9am", "每周一上午9点", "every other friday at 16:00")
    jobs = [roots.pactive(root, "schedule", PROMPT, "--when", w) for w in ("0 9 * * 1-5", *phrases)]
    cron, *costs = side_by_side(jobs, CLOSE * rounds)
    for phrase, cost in zip(phrases, costs, strict=True):
        table.at_most(f"schedule `{phrase}` (peer: a cron rule)", cost.ms, cron.ms, "ms", 1.1)


def _in_process(scratch, rounds):
    adding = [
        Job(side("pactive", "schedule_rate", scratch / "adds", 2000)),
        Job(side("apscheduler", "add_rate", scratch / "adds.sqlite", 2000)),
    ]
    table.at_least("tasks.schedule() in process, synced", *rates(adding, rounds), "/s", 3)
    events = scratch / "events.sqlite"
    Job(side("eventsourcing", "fill", events, 100_000)).run()
    replaying = [
        Job(side("pactive", "replay_rate", roots.history())),
        Job(side("eventsourcing", "replay_rate", events)),
    ]
    table.at_least("full replay, events", *rates(replaying, rounds), "/s", 15)
