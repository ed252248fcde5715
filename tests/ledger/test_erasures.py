"""Which of the other machines' erasures a local folder has yet to follow."""

from datetime import UTC, datetime

from pactive_core.ledger import erasures
from pactive_core.ledger.root import Root
from pactive_core.model.events.machines import Machines


def test_an_erasure_is_followed_though_the_clock_was_ahead_at_an_earlier_one(tmp_path):
    root, machines = Root(str(tmp_path)), Machines(reader_id="here")
    for seq, year in enumerate((2099, 2027, 2028)):
        machines.erasures[seq] = "there", datetime(year, 1, 1, tzinfo=UTC)
        steps = erasures.unfollowed(root, machines)
        assert [*steps] == [seq]
        erasures.note_followed(root, steps)
    assert not erasures.unfollowed(root, machines)
