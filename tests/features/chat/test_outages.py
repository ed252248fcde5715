"""A channel that is not connected for a while."""

import shutil
from math import inf

import pytest

from pactive_core import Pactive
from pactive_core.testing import ManualClock
from support.channels.in_memory import InMemory
from support.ledger import events, wait_for
from support.secrets import TOKEN

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("keeps", "away", "is_told"),
    [
        (0, "2h", True),
        (0, "2s", True),
        (86400, "2h", False),
        (86400, "25h", True),
        (inf, "25h", False),
    ],
)
def test_owners_hear_of_a_gap_in_which_the_service_may_have_dropped_messages(
    set_up, service, start_daemon, monkeypatch, keeps, away, is_told
):
    monkeypatch.setattr(InMemory, "keeps_seconds", keeps)
    p = set_up(clock := ManualClock())
    p.sources.edit("phone", owner_rooms=["owner"], confirm=True)
    first = start_daemon(p)
    wait_for(lambda: service.connections)
    first.stop()
    clock.advance(away)

    start_daemon(p)
    service.say("/tasks")

    service.heard("has 0 tasks")
    assert ["may have missed messages" in each for each in service.texts()[:-1]] == [True] * is_told


def test_a_connection_that_keeps_breaking_floods_no_room(p, service, start_daemon, monkeypatch):
    p.running.stop()
    monkeypatch.setattr(InMemory, "keeps_seconds", 0)
    start_daemon(p)
    for number in range(2, 6):
        wait_for(lambda: service.connections == number)  # noqa: B023
        service.incoming.put("no message, which ends the connection")
    service.say("/tasks")
    service.heard("has 0 tasks")
    assert str(service.texts()).count("may have missed") == 1


def test_a_channel_that_stays_down_has_an_alert_and_an_all_clear(
    set_up, env_file, start_daemon, monkeypatch, tmp_path
):
    for name in ("DOWN_SECONDS", "LONGEST_WAIT_SECONDS"):
        monkeypatch.setattr(f"pactive_core.features.inbox.jobs.connection.{name}", 0.2)
    monkeypatch.setattr("pactive_core.runtime.daemon._QUIET_SECONDS", 0.05)
    p, notices = set_up(), tmp_path / "notices"
    notices.touch()
    p.notify.set(f"sh -c 'cat >> {notices}'", confirm=True)
    env_file.write_text("BOT_TOKEN=revoked-long-ago\n")
    start_daemon(p)
    wait_for(lambda: "ALERT the channel of phone" in notices.read_text())

    env_file.write_text(f"BOT_TOKEN={TOKEN}\n")

    wait_for(lambda: "All clear, the channel of phone" in notices.read_text())
    assert notices.read_text().count("[pactive]") == 2


def test_a_restore_is_told_where_the_channel_keeps_no_place(set_up, root, agent):
    p = set_up()
    p.sources.edit("phone", owner_rooms=["owner"], confirm=True)
    copy = shutil.copytree(root, root.with_name("copy"))
    Pactive(copy, adapters={"recorder": agent}).resume()
    assert ["send again" in each["text"] for each in events(copy, "replyOwed")] == [True]
