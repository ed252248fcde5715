"""Ledger lines: each ledger is used or refused, and what repair leaves of it can be used."""

import json
import re
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from fuzz.varying import as_lines, vary_lines
from pactive_core import LedgerError, Pactive, PactiveError
from pactive_core.features.wiring import SCHEMA
from pactive_core.ledger import checksum, codec
from pactive_core.testing import ManualClock
from support.histories import lay_out, lines_of
from support.ledger import sealed, unsealed
from support.sessions import ask_for, begin_turn, switch_idle_on

WORDS = ["ok", "unknown", "claimed", "outcome", "timezone", "policy.quietHours", "* * * * *"]
KEYS = ["taskId", "usage", "nextDueAt", "times", "until", "graceSeconds", "origin", "actor"]


@cache
def seeds():
    """Short, so that a change is likely to touch what is still live at the end."""
    return [_history(story) for story in (_waiting, _answered, _in_a_session, _from_outside)]


def vary(data, random):
    varied = vary_lines(unsealed(data), random, WORDS, KEYS)
    with suppress(ValueError, TypeError, RecursionError):  # Else most would stop at once.
        events = enumerate(map(json.loads, varied.splitlines()), 1)
        return sealed(as_lines(event | {"seq": seq} for seq, event in events))
    return varied


def check(data, folder):
    for line in codec.split(data):
        with suppress(codec.BadLine):
            event = codec.decode(SCHEMA, line)
            assert codec.decode(SCHEMA, codec.encode([event])) == event

    root = lay_out(folder / "state", data)
    p = Pactive(root, clock=ManualClock("2027-01-02T09:00:00Z"))
    try:
        sound = p.ledger.verify().ok
    except LedgerError:
        return  # A foreign file, or a newer one.
    try:
        _read_everything(p)
    except LedgerError:
        assert not sound, "verify passed a ledger that cannot be used"
    assert (root / "ledger.jsonl").read_bytes() == data
    if sound and checksum.is_sealed(data):
        assert sealed(data) == data, "verify passed a line that was changed"
    if not sound:
        try:
            p.ledger.repair(confirm=True)
        except PactiveError:
            assert (root / "ledger.jsonl").read_bytes() == data
            return
        assert (left := p.ledger.verify()).ok, left.findings
        _read_everything(p)


def _read_everything(p):
    for each in (*p.assistants.list(), *p.tasks.list(), *p.runs.list(limit=None)):
        try:
            p.why(each.id)
        except LedgerError:
            raise
        except PactiveError:
            pass
    p.sources.list()
    p.next_wake()
    p.tick(dry_run=True)


def _history(story):
    """With its random ids and paths made plain, so that a seed always gives the same inputs."""
    with tempfile.TemporaryDirectory() as folder:
        clock = ManualClock("2027-01-01T08:00:00Z")
        p = Pactive(folder, clock=clock)
        story(p, clock)
        data = b"".join(lines_of(Path(folder)))
    events = [json.loads(line) for line in data.splitlines()]
    keys = ("assistantId", "taskId", "runId", "holder", "sourceId", "noteId")
    ids = dict.fromkeys(event[key] for event in events for key in keys if key in event)
    for number, id in enumerate(ids):
        plain = re.sub("[0-9a-z]+$", f"{number:010}", id)
        data = data.replace(id.encode(), plain.encode())
    return sealed(data)


def _waiting(p, clock):
    p.config.set("policy.quietHours", "08:00-10:00", confirm=True)
    p.tasks.schedule("report", "0 9 * * *", tz="Europe/Berlin", name="report", grace="2d")
    p.tasks.schedule("poll", "every 1h", until="9d", times=50, expect="1d")
    clock.advance("1h")
    p.tick()


def _answered(p, clock):
    p.config.set("policy.dailyTokenLimit", 100, confirm=True)
    task = p.tasks.schedule("poll", "every 1h", timeout="10m")
    for end in (p.outbox.fail, lambda *said: p.outbox.answer(*said, usage={"totalTokens": 7})):
        clock.advance("1h")
        end(p.outbox.take().id, "好的")
    clock.set("2027-01-01T09:30:00Z")
    p.tasks.pause(task.id)
    p.tasks.resume(task.id)
    clock.advance("3h")
    p.outbox.take()


def _in_a_session(p, clock):
    with p.sessions.open("chat", cwd="/") as session:
        switch_idle_on(p)
        ask_for(session, when="1m")
        clock.advance("1m")
        begin_turn(session)


def _from_outside(p, clock):
    p.sources.add("chat", assistant="default", policy="append", confirm=True)
    p.assistants.enable("default", confirm=True)
    p.assistants.add("ops", confirm=True)
    p.send("ops", "hello", from_="default")
    p.outbox.answer(p.outbox.take().id, "hi")
    p.inbox.put_many("chat", [{"id": id, "text": "hi"} for id in "ab"])
