"""The fleet leaves another machine's panes alone."""

import pytest

from pactive_core.model.events.machines import Copied

pytestmark = pytest.mark.slow


def test_another_machines_pane_is_neither_taken_over_nor_closed(p, fleet, herdr):
    [member] = fleet.up("ops")
    target = p.assistants.get("ops").target
    for copy in ({"to_id": "server#1"}, {"from_id": "laptop#1"}):
        p._context.store.change(lambda change, copy=copy: change.record(Copied, **copy))
    [again] = fleet.up("ops")
    assert (member.status, again.status, "server#1" in again.detail) == ("started", "skipped", True)
    assert (fleet.ensure(), fleet.list(), fleet.down()) == ([], [], [])
    assert p.assistants.get("ops").target == target
