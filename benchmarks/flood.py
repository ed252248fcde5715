"""A flood of 100,000 outside events: their intake, the cap, the guards, and the ticks after it."""

import json
import shlex
import subprocess

import roots
import table
from environments import side
from spine import CLOSE, delivering
from timing import Job, side_by_side

EVENTS = 100_000
HOURLY_SHARE = 12
"""Of the default hourly limit of 15, since a flood leaves a fifth to other runs."""


def measure(scratch, rounds):
    table.header()
    lines = _written(scratch)
    rate = float(Job(side("pactive", "put_rate", _with_source(scratch / "library"), lines)).run())
    table.reaches("inbox.put_many(), events", rate, "/s", 10_000)
    queued, merged = _with_source(scratch / "queue"), _with_source(scratch / "append", "append")
    table.reaches("inbox put, events", EVENTS / _put(queued, lines), "/s", 10_000)
    table.reaches("… again, all dropped as repeats", EVENTS / _put(queued, lines), "/s", 10_000)
    table.reaches("… with the policy append", EVENTS / _put(merged, lines), "/s", 10_000)
    _while_they_wait(queued, scratch / "received")
    plan = json.loads(_refused(queued, "source", "rm", "chat", "--confirm", "--json"))
    roots.pactive(queued, *shlex.split(plan["error"]["nextAction"].partition("pactive ")[2])).run()
    roots.pactive(merged, "tick").run()
    calm = _with_source(scratch / "calm")
    for how, root in ("cancelled", queued), ("answered", merged):
        _once_dealt_with(how, root, calm, rounds)


def rate_into(root, scratch):
    """The events a second that `inbox put` adds to a state root."""
    return EVENTS / _put(_with_source(root), _written(scratch))


def _written(scratch):
    lines = scratch / "events.jsonl"
    with lines.open("w") as file:
        file.writelines(json.dumps(_event(number)) + "\n" for number in range(EVENTS))
    return lines


def _while_they_wait(root, received):
    assert "is full" in _refused(root, "inbox", "put", "chat", "One too many")
    one_more = roots.pactive(root, "inbox", "put", "chat", "One too many")
    one_more.exit_codes = (2,)
    table.note("one more is refused, at the cap", side_by_side([one_more], 3)[0].ms, "ms")
    counting = shlex.join(["sh", "-c", f"echo >> {shlex.quote(str(received))}"])
    _confirm(root, "assistant", "bind", "default", "--command", counting)
    _confirm(root, "config", "unset", "policy.hourlyLimit")
    tick = roots.pactive(root, "tick")
    table.note("the first tick, which records why each waits", 1000 * tick.measure()[0], "ms")
    tick.before = (root / "cache" / "hint").unlink
    table.note("… a later one, with no hint to stop it early", side_by_side([tick], 3)[0].ms, "ms")
    table.within("… prompts that the agent received", len(received.read_text()), "", HOURLY_SHARE)
    _confirm(root, "assistant", "bind", "default", "--command", "cat")
    _confirm(root, "config", "set", "policy.hourlyLimit", "none")


def _once_dealt_with(how, root, calm, rounds):
    assert json.loads(roots.pactive(root, "runs", "--status", "waiting", "--json").run()) == []
    works = {
        f"tick, once all are {how} (peer: with no flood)": lambda r: roots.pactive(r, "tick"),
        "… one that delivers": delivering,
    }
    for work, make in works.items():
        after, without = side_by_side([make(root), make(calm)], CLOSE * rounds)
        table.at_most(work, after.ms, without.ms, "ms", 1.2)


def _event(number):
    text = f"{number} The build of main has failed. ".ljust(200, "x")
    return {
        "id": f"m{number}",
        "text": text,
        "sender": f"u{number % 97}",
        "room": f"r{number % 20}",
    }


def _with_source(root, policy="queue"):
    roots.with_tasks(root, 10)
    _confirm(root, "assistant", "enable", "default")
    options = "--assistant", "default", "--policy", policy, "--max-waiting", EVENTS
    _confirm(root, "source", "add", "chat", *options)
    return root


def _put(root, lines):
    job = roots.pactive(root, "inbox", "put", "chat")
    job.stdin = lines
    return job.measure()[0]


def _confirm(root, *args):
    roots.pactive(root, *args, "--confirm").run()


def _refused(root, *args):
    job = roots.pactive(root, *args)
    done = subprocess.run(job.command, env=job.env, capture_output=True, text=True)
    assert done.returncode == 2, done
    return done.stderr
