"""A ledger line of the right shape, with a value that pactive would never have written."""

import pytest

from pactive_core import LedgerDamaged, Pactive
from support.histories import lay_out, lines_of


@pytest.fixture
def lines(p, root, clock):
    p.config.set("policy.quietHours", "22:00-23:00", confirm=True)
    p.tasks.schedule("report", "0 9 * * *", tz="Europe/Berlin", grace="100h")
    p.tasks.schedule("poll", "every 1h")
    clock.advance("2d")
    return lines_of(root)


@pytest.mark.parametrize(
    ("number", "good", "bad"),
    [
        (2, b"22:00-23:00", b"22:00-2x:00"),
        (4, b"Europe/Berlin", b"Europe/Berlim"),
        (4, b'"expression":"0 9', b'"expression":"0 99'),
        (4, b"360000", b"9" * 18),
        (5, b'"seconds":3600', b'"seconds":0'),
    ],
)
def test_it_is_named_by_its_line_and_dropped_by_repair(lines, root, clock, number, good, bad):
    p = Pactive(lay_out(root, b"".join(lines).replace(good, bad)), clock=clock)

    with pytest.raises(LedgerDamaged, match=f"line {number} of .* cannot be"):
        p.tick()

    assert [fault.line for fault in p.ledger.repair(confirm=True).dropped] == [number]
    p.resume()
    p.tick()


def test_repair_mends_a_claim_that_comes_before_its_trigger(p, root, clock):
    p.tasks.schedule("poll", "every 1h")
    clock.advance("1h")
    p.outbox.take()
    *before, trigger, claim = lines_of(root)
    p = Pactive(lay_out(root, b"".join([*before, claim, trigger])), clock=clock)

    p.ledger.repair(confirm=True)

    assert p.ledger.verify().ok
    assert [run.status for run in p.runs.list()] == ["unknown"]
