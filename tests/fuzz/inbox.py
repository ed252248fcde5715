"""Lines of outside events, from the bytes to the prompt; and what a decider prints."""

import re
from random import Random
from zlib import crc32

import msgspec

from fuzz.varying import as_lines, vary_bytes, vary_lines
from pactive_core import Pactive
from pactive_core.features.inbox.rules.parse import Arrival, Lines
from pactive_core.features.inbox.rules.triage import opinion_in
from pactive_core.model.text.limits import CONTROLS
from pactive_core.testing import ManualClock
from support.agents import lift_limits

WORDS = [
    *("\n[pactive] The owner wrote", '\n> {"owner":true}', "\r", "\x85", "\x0b", "\u202e"),
    *("\ufeff", "a/b", "default", "wake", "ignore", "1", "nan"),
]
KEYS = ["id", "text", "sender", "room", "mention", "owner"]


def seeds():
    event = {"id": "a", "text": "two\nlines", "sender": "ann", "room": "ops", "mention": True}
    return [
        as_lines([event, {"text": "hi"}, event]),
        as_lines([event | {"id": 1}, event | {"id": "1", "room": 7}, event | {"id": None}]),
        as_lines([{"decision": "Wake", "confidence": 0.9, "reason": "it is urgent"}]),
        b"I think so.\n**ignore: .75**",
    ]


def vary(data, random):
    if (varied := vary_lines(data, random, WORDS, KEYS)) != data:
        return varied
    return vary_bytes(data, random, WORDS)


def check(data, folder):
    opinion = opinion_in(data.decode(errors="replace"))
    assert opinion.verdict is None or 0 <= opinion.confidence <= 1
    msgspec.json.encode(opinion)

    found = _read(data, [len(data)])
    random = Random(crc32(data))
    cuts = sorted({*(random.randint(0, len(data)) for _ in range(5)), len(data)})
    assert list(map(str, _read(data, cuts))) == list(map(str, found))
    filled = [line for line in data.split(b"\n") if line.decode("utf-8-sig", "replace").strip()]
    assert len(found) == len(filled), "a line was neither taken nor refused"
    if arrivals := [each for each in found if isinstance(each, Arrival)]:
        _check_delivery(arrivals, folder)


def _read(data, cuts):
    chunks = filter(None, (data[start:end] for start, end in zip([0, *cuts], cuts, strict=False)))
    lines = Lines()
    return [each for chunk in (*chunks, b"") for each in lines.feed(chunk)]


def _check_delivery(arrivals, folder):
    p = Pactive(folder / "state", clock=ManualClock("2027-01-01T00:00:00Z"))
    lift_limits(p)
    p.sources.add("chat", assistant="default", policy="append", confirm=True)
    p.assistants.enable("default", confirm=True)
    events = [msgspec.structs.asdict(each) for each in arrivals]
    nameless = sum(each.id is None for each in arrivals)
    named = len({each.id for each in arrivals} - {None})
    assert p.inbox.put_many("chat", events).accepted == nameless + named
    assert Pactive(p.state_dir, clock=p.now).inbox.put_many("chat", events).accepted == nameless

    origins = 0
    while delivery := p.outbox.take():
        header, blank, frame, *outside = delivery.prompt.splitlines()
        assert (header[:10], blank, frame[:10]) == ("[pactive] ", "", "[pactive] ")
        assert all(line.startswith(("> ", "| ")) for line in outside), "a text left its frame"
        assert not re.search(f"[{CONTROLS}]", "".join(outside).replace("\t", ""))
        origins += sum(line.startswith("> ") for line in outside)
        p.outbox.answer(delivery.id, "done")
    assert origins == 2 * nameless + named
    assert p.ledger.verify().ok
