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
STEADY = "pactive_core.features.inbox.jobs.channel._STEADY_SECONDS"


@pytest.fixture(autouse=True)
def steady_at_once(monkeypatch):
    monkeypatch.setattr(STEADY, 0)


@pytest.fixture
def reconnect(set_up, service, start_daemon, monkeypatch):
    """The library, its clock, and a function that starts the daemon anew and gives its receiver."""
    receivers, daemons, listen = [], [], InMemory.listen
    monkeypatch.setattr(InMemory, "keeps_seconds", 0)
    monkeypatch.setattr(InMemory, "listen", lambda c, r: (receivers.append(r), listen(c, r)))
    p = set_up(clock := ManualClock("2027-01-04T22:00:00Z"))
    p.sources.edit("phone", owner_rooms=["owner"], confirm=True)

    def after(away):
        if daemons:
            daemons[-1].stop()
        clock.advance(away)
        daemons.append(start_daemon(p))
        wait_for(lambda: service.connections == len(daemons))
        return receivers[-1]

    after("1s")
    return p, clock, after


def gaps_told(root):
    return sum("may have missed" in each.get("text", "") for each in events(root, "replyOwed"))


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


def test_a_daemon_that_keeps_restarting_floods_no_room(reconnect, root):
    for _ in range(3):
        reconnect[2]("10s")
    assert gaps_told(root) == 1


def test_a_machine_that_wakes_for_a_moment_tells_nobody(reconnect, root, monkeypatch):
    monkeypatch.setattr(STEADY, 3600)
    receiver = reconnect[2]("1h")
    assert gaps_told(root) == 0
    monkeypatch.setattr(STEADY, 0)
    receiver.connected()
    assert gaps_told(root) == 1


@pytest.mark.parametrize("hold", ["quiet hours", "a pause"])
def test_a_gap_is_told_once_the_assistant_may_speak(reconnect, root, hold):
    p, clock, after = reconnect
    if hold == "a pause":
        p.assistants.pause("ops")
    else:
        p.config.set("timezone", "UTC", confirm=True)
        p.config.set("policy.quietHours", "23:00-07:00", confirm=True)
    receiver = after("5h")
    assert gaps_told(root) == 0
    clock.advance("5h")
    if hold == "a pause":
        p.assistants.resume("ops")
    receiver.connected()
    assert gaps_told(root) == 1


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
