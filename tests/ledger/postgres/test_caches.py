"""A machine keeps its snapshot and its index of a database in its local folder."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from pactive_core import Pactive
from support.agents import lift_limits

pytestmark = pytest.mark.slow


def test_a_machine_that_only_reads_builds_caches_and_then_fetches_little(
    p, tmp_path, database, network
):
    lift_limits(p)
    for number in range(40):
        p.tasks.schedule(f"task {number}", "now")
        p.outbox.answer(p.outbox.take().id, f"answer {number} " * 5000)
    first = p.runs.list(limit=40)[-1]

    with Pactive(tmp_path / "other", database=network.url(database)) as other:
        other.prepare()
    network.received = 0
    with Pactive(other.state_dir) as again:
        there, here = again.runs.get(first.id), p.runs.get(first.id)
        assert replace(there, other_machine=None) == here

    assert "snapshot" in {each.name for each in Path(other.state_dir, "cache").iterdir()}
    assert 0 < network.received < 1_000_000  # The log has twice as much.
