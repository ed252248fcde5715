"""Everyday phrases that were written down before the grammar was, with model-labelled times."""

from datetime import UTC, datetime
from pathlib import Path

from pactive_core import Pactive
from pactive_core.testing import ManualClock

MONDAY = datetime(2027, 1, 4, 10, tzinfo=UTC)


def test_each_has_its_next_times_in_utc(root):
    p = Pactive(root, clock=ManualClock(MONDAY))
    lines = Path(__file__).with_name("everyday_phrases.tsv").read_text("utf-8").splitlines()
    expected = dict(line.split("\t") for line in lines)

    def times(phrase):
        found = (at.astimezone(UTC) for at in p.when(phrase, count=3))
        return ",".join(f"{at:%Y-%m-%d %H:%M}".removeprefix("2027-") for at in found)

    assert len(expected) == 200
    assert {phrase: times(phrase) for phrase in expected} == expected
