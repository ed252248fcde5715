"""Questions about the past after a million events, the index behind them, and flat memory."""

import json

import flood
import roots
import table
from environments import side
from timing import Job, side_by_side

AN_HOUR = 100
"""The events of the root with no history, which has just enough runs to fill a listing."""
OWN = "--assistant", "assistant-0"
QUESTIONS = (
    ("runs",),
    ("runs", "--status", "ok"),
    ("runs", "--status", "failed"),
    ("runs", "--status", "stale"),
    ("runs", "--status", "waiting"),
    ("runs", "--task", "task-0"),
    ("runs", *OWN),
    ("runs", "--since", "1d"),
    ("runs", "--since", "365d"),
    ("runs", "--task", "task-1", *OWN),
    ("runs", "--task", "task-0", "--status", "stale"),
    ("runs", *OWN, "--status", "failed", "--since", "365d"),
    ("runs", "show", "OLDEST"),
    ("why", "OLDEST"),
    ("why", "task-0"),
    ("usage", "--since", "365d"),
    ("artifact", "ls"),
    ("artifact", "ls", "--assistant", "default"),
    ("memory", "ls", "--all", *OWN),
    ("summary", "log", *OWN),
    ("log", "--since", "1d"),
)


def measure(scratch, rounds):
    old, new = roots.history(), roots.history(AN_HOUR)
    spent = json.loads(roots.pactive(old, "usage", "--since", "365d", "--json").run())
    assert spent["cost"] > 500, "a year of turns, with their usage"
    table.header("Work", "1,000,000 events", "No history", "Ratio", "Target")
    for question in QUESTIONS:
        _compare(" ".join(question), [_asking(root, question) for root in (old, new)], rounds)
    agent = {"PACTIVE_ASSISTANT": "idle", "PACTIVE_RUN_ID": "unknown"}
    for root in old, new:
        roots.pactive(root, "assistant", "add", "idle", "--confirm").run()
        own = "policy.reach", "own", "--assistant", "idle", "--confirm"
        roots.pactive(root, "config", "set", *own).run()
    jobs = [roots.pactive(root, "runs", **agent) for root in (old, new)]
    assert json.loads(roots.pactive(old, "runs", "--json", **agent).run()) == []
    _compare("runs, by an agent that sees only its own", jobs, rounds)
    _board(scratch / "busy", rounds)
    _build(old)
    flooded = roots.copy(old, scratch / "flooded")
    roots.pactive(flooded, "runs").run()  # A copy builds its own index.
    table.reaches("inbox put, events", flood.rate_into(flooded, scratch), "/s", 10_000)
    _flat_memory(scratch)


def _compare(work, jobs, rounds):
    after, without = side_by_side(jobs, rounds)
    table.at_most(work, after.ms, without.ms, "ms", 1.5)


def _board(root, rounds):
    """A hundred hourly tasks, in a zone whose days are not those of the index."""
    Job(side("pactive", "history", root, roots.HISTORY_EVENTS, 100)).run()
    roots.pactive(root, "config", "set", "timezone", "Asia/Kolkata", "--confirm").run()
    rows = json.loads(roots.pactive(root, "board", "--json").run())["rows"]
    assert [row["marks"][:7] for row in rows] == [["ok"] * 7] * 100
    board, tasks = side_by_side([roots.pactive(root, each) for each in ("board", "tasks")], rounds)
    table.at_most("board for 100 hourly tasks, against `tasks`", board.ms, tasks.ms, "ms", 2)


def _asking(root, question):
    if "OLDEST" in question:
        [oldest] = json.loads(roots.pactive(root, "runs", "--status", "failed", "--json").run())
        question = *question[:-1], oldest["id"]
    return roots.pactive(root, *question)


def _build(root):
    index = root / "cache" / "index.sqlite"
    index.unlink()
    seconds, mib = roots.pactive(root, "runs").measure()
    table.note("building the index", seconds, "s")
    table.note("… peak memory", mib, "MiB")
    table.note("… its size", index.stat().st_size / 2**20, "MiB")
    table.note("… the ledger's size", (root / "ledger.jsonl").stat().st_size / 2**20, "MiB")


def _flat_memory(scratch):
    table.header("Peak memory", "1,000,000 events", "100,000 events", "Ratio", "Target")
    copies = [
        roots.copy(root, scratch / root.name) for root in (roots.history(), roots.history(100_000))
    ]
    for work in ("ledger", "verify"), ("ledger", "erase", "--before", "1d", "--confirm"):
        large, small = (roots.pactive(root, *work).measure()[1] for root in copies)
        table.at_most(" ".join(work), large, small, "MiB", 1.5)
