"""Notices that a channel posts, or that go to the notify command since it does not."""

import pytest

from pactive_core import NotifyError
from pactive_core.adapter import Refused
from support.daemons import falls_asleep, rounds_fixture  # noqa: F401
from support.ledger import wait_for


@pytest.fixture
def keep(tmp_path):
    """The words of a notify command that appends to the file `told`."""
    return ["sh", "-c", f"cat >>{tmp_path / 'told'}"]


def test_the_test_waits_for_the_channel_and_gives_its_refusal(p, service):
    p.notify.set(to="phone", confirm=True)
    p.notify.test()
    assert service.texts() == ["[pactive] This is a test."]
    service.faults.append(Refused("chat not found"))
    with pytest.raises(NotifyError, match="phone/owner: chat not found"):
        p.notify.test()


def test_an_answer_that_the_service_refuses_goes_to_the_command(p, service, keep, tmp_path):
    p.notify.set(keep, confirm=True)
    service.faults.append(Refused("chat not found"))
    p.tasks.schedule("Report", "now", assistant="ops", to="phone/typo", confirm=True)
    told = wait_for(lambda: (file := tmp_path / "told").exists() and file.read_text())
    assert told.endswith("Report\n\nThis was for phone/typo, but its source did not post it.\n")


def test_with_no_daemon_a_tick_gives_it_to_the_command(set_up, clock, keep, tmp_path):
    p = set_up(clock)
    assert (
        "only under `pactive daemon`" in p.notify.set(keep, to="phone/1", confirm=True).warnings[-1]
    )
    with pytest.raises(NotifyError, match="only under `pactive daemon`"):
        p.notify.test()
    (tmp_path / "told").unlink()
    p.tasks.schedule("Report", "now", assistant="ops")
    p.tick()
    clock.advance("9m")
    p.tick()
    assert not (tmp_path / "told").exists()
    clock.advance("1m")
    p.tick()
    assert "re: Report" in (tmp_path / "told").read_text()
    assert p.sources.get("phone").unsent_replies == 0


def test_the_daemon_sleeps_while_a_notice_waits_for_its_room(rounds, p, service):
    p.sources.pause("phone", confirm=True)
    p.tasks.schedule("Report", "now", assistant="ops", to="phone", confirm=True)
    wait_for(lambda: p.runs.list(status="ok"))
    falls_asleep(rounds)
    assert service.posts == []
    p.sources.resume("phone", confirm=True)
    assert service.heard("re: Report")
