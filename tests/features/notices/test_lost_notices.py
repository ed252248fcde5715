"""A notice that may have arrived is not sent again, and `status` reports one that may be lost."""

import signal

import pytest

from pactive_core import NotifyError, Pactive
from support.jobs import TIMES_OUT
from support.ledger import PATIENCE, events
from support.notices import tick_after
from support.turns import bind_shell, lines, started


def notify_findings(p):
    return [each for each in p.status().findings if each.reason == "notify-failing"]


@pytest.mark.parametrize("then", ["sleep 600", "kill -9 $$", "head -c 17000000 /dev/zero"])
def test_a_command_that_posts_and_does_not_exit_by_itself_posts_once(
    p, root, clock, tmp_path, monkeypatch, then
):
    if "sleep" in then:
        monkeypatch.setattr("pactive_core.features.notices.jobs.NOTIFY_SECONDS", 1)
    p.notify.set(["sh", "-c", f"tail -n 1 >>told; {then}"], cwd=tmp_path, confirm=True)
    p.tasks.schedule("Report", "now")

    tick_after(p, clock, "1s", "1h")

    [failure] = events(root, "notifyFailed")
    assert (len(lines(tmp_path / "told")), failure["maybeSent"]) == (1, True)
    assert "may not have arrived" in notify_findings(p)[0].detail


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda each: each.name)
def test_a_notice_whose_tick_is_killed_is_not_sent_again(live, cli, root, tmp_path, number):
    bind_shell(live, tmp_path, "echo green")
    script = "tail -n 1 >>told; [ -e pids ] || { echo $$ >>pids; exec sleep 600; }"
    live.notify.set(["sh", "-c", script], cwd=tmp_path, confirm=True)
    live.tasks.schedule("Report", "now")
    tick = cli.start("tick")
    started(tmp_path, 1)

    tick.send_signal(number)
    tick.wait(PATIENCE)
    live.tick()

    assert lines(tmp_path / "told") == ["green"]
    assert [event["maybeSent"] for event in events(root, "notifyFailed")] == [True]
    assert notify_findings(live)


def test_a_command_that_did_not_start_is_tried_again(p, clock, tmp_path):
    p.notify.set("./phone", cwd=tmp_path, confirm=True)
    p.tasks.schedule("Report", "now")
    p.tick()
    (tmp_path / "phone").write_text("#!/bin/sh\ntail -n 1 >>told\n")
    (tmp_path / "phone").chmod(0o755)

    tick_after(p, clock, "30s")

    assert (len(lines(tmp_path / "told")), notify_findings(p)) == (1, [])


def test_the_notices_behind_one_that_timed_out_still_go(p, clock, commands, told):
    commands.give("phone", 1, 1, TIMES_OUT, 0)
    for _ in range(2):
        p.tasks.schedule("Report", "now")
        p.tick()

    tick_after(p, clock, "30s")
    assert len(commands.ran) == 3
    tick_after(p, clock, "1h", "1h")

    assert (len(commands.ran), len(told), notify_findings(p)) == (4, 1, [])


@pytest.fixture
def given_up(p, clock, commands, told):
    commands.give("phone", 1)
    p.tasks.schedule("Report", "now")
    tick_after(p, clock, *["6h"] * 22, "30d")


def test_status_keeps_a_given_up_notice_until_a_later_one_goes_through(p, commands, given_up):
    assert "was given up" in notify_findings(p)[0].detail
    commands.give("phone", 0)
    p.tasks.schedule("Report", "now")
    p.tick()

    assert notify_findings(p) == []


def test_a_test_notice_that_goes_through_counts_as_a_later_one(p, commands, given_up):
    commands.give("phone", 1, 0)
    with pytest.raises(NotifyError):
        p.notify.test()
    assert [each.next_action for each in notify_findings(p)] == ["pactive notify test"]

    p.notify.test()

    assert notify_findings(p) == []


def test_another_commands_notice_does_not_hide_a_given_up_one(p, commands, told):
    p.assistants.add("ops", confirm=True)
    p.assistants.bind("ops", adapter="recorder", confirm=True)
    p.notify.set("true pager", assistant="ops", confirm=True)
    commands.give("pager", TIMES_OUT)
    for name in "ops", "default":
        p.tasks.schedule("Report", "now", assistant=name)
        p.tick()

    [finding] = notify_findings(p)
    assert (len(told), finding.next_action) == (1, "pactive notify test --assistant ops")
    assert notify_findings(p.as_agent(assistant="default")) == []


def test_a_notice_that_waits_in_a_restored_backup_is_not_sent_again(p, root, clock, commands, told):
    commands.give("phone", 1, 0)
    p.tasks.schedule("Report", "now")
    p.tick()
    backup = (root / "ledger.jsonl").read_bytes()
    tick_after(p, clock, "30s")
    p.tasks.schedule("Report", "now")
    p.tick()

    (root / "ledger.jsonl").write_bytes(backup)
    restored = Pactive(root, clock=clock)
    restored.ledger.repair(confirm=True)
    tick_after(restored, clock, "1h")

    assert len(told) == 2
    assert notify_findings(restored)
