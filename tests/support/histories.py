"""Ledgers with something in them, and ways to look at and to spoil a state root."""

import shutil
from contextlib import suppress

from pactive_core import Answer, Ended, NotSent, Pactive, Target
from pactive_core.features.wiring import SCHEMA
from pactive_core.ledger.files.file_storage import FileStorage
from pactive_core.ledger.projection import Projection
from pactive_core.ledger.root import Root
from support.agents import lift_limits
from support.ledger import unsealed


def files_in(root, but=None):
    """Every file under a folder, with its bytes."""
    files = {str(f.relative_to(root)): f for f in root.rglob("*") if f.is_file()}
    return {name: file.read_bytes() for name, file in files.items() if name != but}


def lines_of(root):
    return [line + b"\n" for line in (root / "ledger.jsonl").read_bytes().split(b"\n")[:-1]]


def lay_out(root, ledger, mark=None):
    """Make `root` hold this ledger, this mark, and nothing else."""
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir()
    (root / "ledger.jsonl").write_bytes(ledger)
    if mark:
        (root / "mark").write_bytes(mark)
    return as_original(root)


def as_original(root, sent_seq=0):
    """Have a root that a test copied, cut short or wrote by hand not count as a restored one."""
    FileStorage(Root(root)).identity.renew(sent_seq)
    return root


def as_format_1(root):
    """Make a root what the release of format 1 would have left."""
    ledger = root / "ledger.jsonl"
    ledger.write_bytes(unsealed(ledger.read_bytes()).replace(b'"format":2', b'"format":1', 1))
    shutil.rmtree(root / "identity", ignore_errors=True)


def holding(root, text):
    """The names of the files under a folder that have the text."""
    found = []
    for path in root.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):  # Other processes may be at work.
            found += [str(path.relative_to(root))] if text.encode() in path.read_bytes() else []
    return found


def append(root, data):
    with (root / "ledger.jsonl").open("ab") as file:
        file.write(data)


def state_of(root):
    """The state as a new process finds it, with whatever caches there are."""
    replica = Projection(FileStorage(Root(root)), SCHEMA)
    replica.catch_up()
    return replica.state


def shown(p):
    return p.assistants.list(), p.tasks.list(), p.runs.list(limit=None), p.config.list()


def prompts(p):
    return [task.prompt for task in p.tasks.list()]


class Moody(Target):
    """What it does depends on the task's text. `texts` are those that really reached it."""

    reports_usage = True

    def __init__(self, refusals=0):
        self.texts = []
        self._refusals = refusals

    def deliver(self, handover):
        text = handover.prompt.splitlines()[-1]
        if text == "refused at first" and self._refusals:
            self._refusals -= 1
            return [NotSent("the door is shut")]
        self.texts.append(text)
        if text == "fails":
            return [Ended("failed", "exit", "it broke")]
        if text == "raises":
            raise RuntimeError("lost the line")
        return [Answer("好的 🙂", {"totalTokens": 7}, memo="chat-1")]


def write_rich_history(root, clock):
    """Most kinds of event. Returns the texts that were sent; by its end, none of them is due."""
    agent = Moody(refusals=1)
    p = Pactive(root, clock=clock, adapters={"moody": agent})
    lift_limits(p)
    for name in ("ops", "运维", "gone"):
        p.assistants.add(name, confirm=True)
    p.assistants.bind("ops", adapter="moody", confirm=True)
    p.assistants.enable("ops", confirm=True)
    p.tasks.schedule("hourly", "every 1h", assistant="ops", name="hourly")
    for text in ("提醒我 🙂", "fails", "raises", "refused at first"):
        p.tasks.schedule(text, "now", assistant="ops")
    early = p.tasks.schedule("run early by hand", "2d", assistant="ops")
    p.tasks.cancel(p.tasks.schedule("cancelled", "5m", assistant="ops").id)
    p.tasks.schedule("taken", "now", assistant="运维", timeout="10m")
    p.tasks.schedule("never taken", "now", assistant="gone")
    p.tick()
    taken = p.outbox.take("运维")
    p.tasks.run(early.id)
    p.assistants.remove("gone", confirm=True)
    p.assistants.rename("运维", "gone", confirm=True)
    p.assistants.remove("gone", confirm=True)

    p.config.set("policy.hourlyLimit", 0, assistant="ops", confirm=True)
    clock.advance("1h")
    p.tick()
    p.outbox.answer(taken.id, "too late")
    clock.advance("70m")
    p.config.unset("policy.hourlyLimit", assistant="ops", confirm=True)
    p.tick()

    clock.set("2027-01-01T02:05:00Z")
    p.tasks.pause("hourly")
    append(root, b'{"type":"resu')
    p.tasks.resume("hourly")
    p.tasks.edit("hourly", grace="2h")
    p.tasks.schedule("still to come", "1d", assistant="ops")
    p.runs.retry(p.runs.list(status="failed")[0].id)
    p.tick()
    return {*agent.texts, "taken"}
