"""herdr's live handoff, as in an update: processes go on, and every terminal gets a new id."""

from datetime import timedelta

import pytest

pytestmark = pytest.mark.slow

PANE = "w1:p1"


@pytest.fixture
def later(p, clock):
    """Runs a round a minute later, and gives the newest run."""

    def tick():
        clock.advance(timedelta(minutes=1))
        p.tick()
        return p.runs.list()[0]

    p.tasks.schedule("Look", "now", assistant="ops")
    return tick


@pytest.mark.parametrize("ensured", [False, True])
@pytest.mark.parametrize("named", [True, False])
def test_a_turn_goes_on_through_a_handoff(fake, fleet, later, named, ensured):
    if not named:
        fake.fail("agent start", code="timeout", done=True)
    fleet.up(host="codex")
    later()

    fake.hand_off()
    if ensured:
        assert [each.status for each in fleet.ensure()] == ["adopted"]

    assert later().state == "in-flight"
    fake.show(PANE, "working")
    assert later().state == "in-flight"
    fake.show(PANE, "done")
    assert (later().status, len(fake.typed())) == ("ended", 1)


@pytest.mark.parametrize(("shown", "status"), [("working", "ended"), ("idle", None)])
def test_after_a_handoff_only_a_turn_that_was_seen_has_ended(fake, fleet, later, shown, status):
    fleet.up(host="codex")
    fake.fail("agent prompt", done=True, status=shown)
    later()

    fake.hand_off()
    later()

    assert later().status == status


def test_an_agent_that_was_replaced_during_a_handoff_leaves_its_run_unknown(fake, fleet, later):
    fleet.up(host="codex")
    later()
    fake.hand_off()
    fake.end_agent(PANE)
    fake("agent", "start", "theirs", "--kind", "codex", "--pane", PANE)

    assert later().reason == "pane-gone"


@pytest.mark.parametrize("host", ["dsh", "opcteam", "pi", "codex"])
def test_a_pane_is_still_ours_after_a_handoff(fake, fleet, host):
    fleet.up(host=host)
    fake.hand_off()

    [member] = fleet.ensure()

    assert (member.status, member.binding.resumed) == ("adopted", False)
    assert [pane["terminal_id"] for pane in fake.panes().values()] == [member.binding.terminal_id]
    fake.hand_off()
    assert ([each.status for each in fleet.down()], fake.panes()) == (["closed"], {})
