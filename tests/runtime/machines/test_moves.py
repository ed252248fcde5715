"""What moves to another machine, or to another ledger, while it is at work."""

from datetime import timedelta

import pytest

from pactive_core import LedgerGone
from pactive_core.model.events import outgoing
from support.ledger import wait_for
from support.machines import meanwhile
from support.turns import lines

pytestmark = pytest.mark.slow

SLOW = ["sh", "-c", "echo sent >>told; until [ -e go ]; do sleep 0.02; done"]
QUICK = ["sh", "-c", "echo again >>told"]


def set_notify(machine, command, folder):
    machine.p.notify.set(command, cwd=folder, confirm=True)


def set_reply(machine, command, folder):
    machine.p.sources.edit("feed", reply=command, cwd=folder, confirm=True)


def ends(p):
    kinds = ("notified", "notifyFailed", "replied")
    return [getattr(each, "status", each.type) for each in p.ledger.events() if each.type in kinds]


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize(
    ("set_up", "sent", "lost"),
    [(set_notify, "notified", "notifyFailed"), (set_reply, "sent", "unknown")],
)
def test_a_send_is_left_to_the_machine_that_began_it_until_it_is_late(
    server, laptop, tmp_path, monkeypatch, set_up, sent, lost, is_late
):
    server.bind()
    if set_up is set_reply:
        server.p.assistants.enable("default", confirm=True)
        server.p.config.set("policy.debounceSeconds", 0, confirm=True)
        server.p.sources.add("feed", assistant="default", allow=["tools"], confirm=True)
    set_up(server, SLOW, tmp_path)
    if set_up is set_reply:
        server.p.inbox.put("feed", "Hello", mention=True)
    else:
        server.p.tasks.schedule("Work", "now")
    if is_late:
        monkeypatch.setattr(outgoing, "_LEFT_TO_ITS_MACHINE", timedelta())
    with meanwhile(server.p.tick):
        wait_for((tmp_path / "told").exists)
        set_up(laptop, QUICK, tmp_path)
        laptop.p.tick()
        (tmp_path / "go").touch()
    laptop.p.tick()
    assert (lines(tmp_path / "told"), ends(laptop.p)) == (["sent"], [lost if is_late else sent])


def test_a_send_outlasts_a_new_notify_command_for_its_assistant(server, tmp_path):
    server.bind()
    set_notify(server, SLOW, tmp_path)
    server.p.tasks.schedule("Work", "now")
    with meanwhile(server.p.tick), server.open() as other:
        wait_for((tmp_path / "told").exists)
        other.notify.set(QUICK, assistant="default", cwd=tmp_path, confirm=True)
        other.tick()
        (tmp_path / "go").touch()
    assert (lines(tmp_path / "told"), ends(server.p)) == (["sent"], ["notified"])


def test_a_worker_of_a_ledger_that_has_moved_raises(server, laptop, tmp_path):
    def work():
        with pytest.raises(LedgerGone, match="was moved to"), server.p.deliveries() as deliveries:
            next(deliveries)

    server.p.tasks.schedule("Later", "1h")
    with meanwhile(work):
        wait_for(laptop.storage.live_workers)
        warnings = laptop.p.ledger.copy(tmp_path / "new", confirm=True).warnings
    assert any("takes deliveries" in each for each in warnings)
