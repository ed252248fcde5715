"""The ledger with every type of event, cut at each byte and spoilt at each line."""

import json
import re
from bisect import bisect_right
from collections import Counter
from itertools import accumulate
from pathlib import Path
from random import Random

import pytest

from faults.extent import sample
from faults.kept import PROJECT, Obliging, all_kept, opened, words_in
from pactive_core import LedgerDamaged, LedgerError
from pactive_core.ledger import posix
from pactive_core.testing import ManualClock
from support.agents import lift_limits
from support.histories import files_in, lay_out
from support.ledger import sealed, unsealed
from support.turns import lines

pytestmark = pytest.mark.slow

KEPT = all_kept()[-1]
STARTS = [0, *accumulate(map(len, KEPT.lines))]
MARKED = json.loads(KEPT.mark)["seq"]

SPOILERS = {
    "garbled": lambda line, following: [line[: len(line) // 2] + b"\xff\n", following],
    "zeroed": lambda line, following: [bytes(len(line)) + following],
    "joined": lambda line, following: [line[:-1] + following],
    "deleted": lambda line, following: [following],
    "swapped": lambda line, following: [following, line],
    "doubled": lambda line, following: [line, line, following],
    "retyped": lambda line, following: [line.replace(b'":"', b'":"x', 1), following],
}
CHANGE_ONLY_THE_END = {"zeroed", "joined", "deleted", "swapped"}
"""Done to the last line, these leave a torn line, a shorter ledger, or the same one."""


@pytest.fixture(autouse=True)
def _unsynced(monkeypatch):
    monkeypatch.setattr(posix, "sync", lambda fd: None)


class Aftermath:
    def __init__(self, root, ledger, mark):
        self.root, self.ledger = lay_out(root, ledger, mark), ledger
        self.clock, self.agent = ManualClock(KEPT.end), Obliging()
        self.p = opened(root, self.clock, self.agent)

    def is_refused(self, error, naming):
        before = files_in(self.root)
        for call in (self.p.tick, self.p.outbox.take):
            with pytest.raises(error, match=naming):
                call()
        after = files_in(self.root)
        after.pop("cache/snapshot", None)  # The sound lines before the damage may be cached.
        assert after == before

    def repair(self):
        repair = self.p.ledger.repair(confirm=True)
        assert Path(repair.original).read_bytes() == self.ledger
        assert self.p.ledger.verify().findings == ()

    def sends_nothing_twice(self, up_to_line):
        """All that reached an agent up to that line did so, whatever the ledger now says."""
        p = self.p
        allowed = Counter(word for word, _ in KEPT.received)
        before = Counter(word for word, line in KEPT.received if line <= up_to_line)
        p.resume()
        lift_limits(p)
        for may_recur in (False, True):
            self._send_all()
            for word, times in Counter(self.agent.words + lines(self.root / "posted")).items():
                recurs = word.startswith("word-every") and (may_recur or up_to_line < MARKED)
                assert recurs or before[word] + times <= max(1, allowed[word]), word
            self.clock.advance("3d")
        assert p.ledger.verify().findings == ()

    def _send_all(self):
        p = self.p
        p.tick()
        p.tick()  # For the runs that a decider woke.
        self._carry(p.outbox)
        if "desk" in [each.name for each in p.assistants.list()]:
            with p.sessions.open("chat", cwd=PROJECT, assistant="desk") as chat:
                self._carry(chat)

    def _carry(self, sender):
        while delivery := sender.take():
            self.agent.words += words_in(delivery.prompt)
            sender.answer(delivery.id, "done")

    def written(self):
        """The ledger, without the ids and names that are drawn at random."""
        ledger = unsealed((self.root / "ledger.jsonl").read_bytes())
        return re.sub(rb'\b[a-z]-\w{10}\b|"(ledger|torn)-[^"]+"(,"size":\d+)?', b"", ledger)


def cuts():
    """Each line's number, with the sizes that end within it. The first keeps none of it."""
    numbers = {*sample(range(1, len(STARTS)), 6), MARKED, MARKED + 1} - {len(STARTS)}
    for number in sorted(numbers):
        start, end = STARTS[number - 1 : number + 1]
        yield number, [start, *sample(range(start + 1, end - 1), 1, seed=number), end - 1]


def test_a_ledger_cut_at_any_byte_is_refused_if_it_lacks_a_hand_over_and_sends_nothing_twice(root):
    """Cuts within one line must all be repaired to the same ledger, so only one is played on."""
    count = 0
    for number, sizes in cuts():
        results = set()
        for size in sizes:
            aftermath = Aftermath(root, KEPT.ledger[:size], KEPT.mark)
            if number <= MARKED:
                aftermath.is_refused(LedgerDamaged, f"lacks line {MARKED} ")
                aftermath.repair()
                results.add(aftermath.written())
            else:
                aftermath.sends_nothing_twice(len(KEPT.lines))
            count += 1
        if results:
            assert len(results) == 1, number
            aftermath.sends_nothing_twice(len(KEPT.lines))
    print(f"cut at {count} of {len(KEPT.ledger)} bytes")


def test_a_write_that_was_torn_at_any_byte_is_set_aside_and_sends_nothing_twice(root):
    """What came after the torn line never happened, and so there is no mark of it."""
    count = 0
    for number, (start, *sizes) in cuts():
        Aftermath(root, KEPT.ledger[:start], None).sends_nothing_twice(number - 1)
        results = set()
        for size in sizes:
            aftermath = Aftermath(root, KEPT.ledger[:size], None)
            aftermath.p.pause()
            assert [each.read_bytes() for each in root.glob("torn-*")] == [KEPT.ledger[start:size]]
            results.add(aftermath.written())
        assert len(results) == 1, number
        aftermath.sends_nothing_twice(number - 1)
        count += 1 + len(sizes)
    print(f"torn at {count} of {len(KEPT.ledger)} bytes")


@pytest.mark.parametrize("how", SPOILERS)
def test_any_spoilt_line_is_named_and_after_the_repair_nothing_is_sent_twice(root, how):
    whole = KEPT.lines
    indices = sample(range(len(whole) - (how in CHANGE_ONLY_THE_END)), 3, seed=how)
    for index in indices:
        spoilt = SPOILERS[how](whole[index], b"".join(whole[index + 1 : index + 2]))
        ledger = b"".join([*whole[:index], *spoilt, *whole[index + 2 :]])
        aftermath, number = Aftermath(root, ledger, KEPT.mark), index + 1 + (how == "doubled")
        try:
            assert aftermath.p.ledger.verify().findings[0].line == number
            aftermath.is_refused(LedgerError, f"^line {number} of ")
            aftermath.repair()
            aftermath.sends_nothing_twice(len(whole))
        except BaseException as fault:
            fault.add_note(f"line {index + 1}: {whole[index]}")
            raise
    print(f"{how}: {len(indices)} of {len(whole)} lines")


def test_each_changed_byte_is_named_and_never_acted_on(root):
    """Every byte gets another value at random, and some bytes get all 255."""
    ledger, random = sealed(KEPT.ledger), Random(1)
    ends = [*accumulate(len(line) + 1 for line in ledger.split(b"\n")[:-1])]
    edges = [*range(ends[0] - 30, ends[0]), *range(len(ledger) - 30, len(ledger))]
    offsets = sample(range(len(ledger)), 12) + sample(edges, 6) + [len(ledger) - 1]
    changes = [(offset, random.randrange(1, 256)) for offset in offsets]
    changes += sample([(offset, flip) for offset in edges for flip in range(1, 256)], 6)
    for count, (offset, flip) in enumerate(changes):
        changed = ledger[:offset] + bytes([ledger[offset] ^ flip]) + ledger[offset + 1 :]
        aftermath, number = Aftermath(root, changed, KEPT.mark), bisect_right(ends, offset) + 1
        assert aftermath.p.ledger.verify().findings[0].line == number, (offset, flip)
        aftermath.is_refused(LedgerDamaged, f"^line {number} of ")
        if count % 97 == 0:
            aftermath.repair()
            aftermath.sends_nothing_twice(len(KEPT.lines))
    print(f"{len(changes)} changes of one byte, in {len(ledger)} bytes")


@pytest.mark.parametrize("size", [512, 4096])
def test_a_block_that_the_disk_lost_is_named_and_nothing_is_sent_twice(root, size):
    starts = range(0, len(KEPT.ledger) - size, 512)
    for start in (taken := sample(starts, 2, seed=size)):
        ledger = KEPT.ledger[:start] + bytes(size) + KEPT.ledger[start + size :]
        aftermath, number = Aftermath(root, ledger, KEPT.mark), ledger.count(b"\n", 0, start) + 1
        aftermath.is_refused(LedgerDamaged, f"^line {number} of ")
        aftermath.repair()
        aftermath.sends_nothing_twice(len(KEPT.lines))
    print(f"{size} bytes lost: at {len(taken)} of {len(starts)} sectors")
