"""`status` and `doctor`."""

import subprocess

import pytest

from pactive_core import Ended
from support.agents import lift_limits, with_recorder
from support.ledger import events
from support.schedulers import Schedulers


def verdict(health):
    return health.infrastructure_healthy, health.user_ready, set(health.reasons)


@pytest.fixture
def working(root, clock):
    p, _ = with_recorder(root, clock)
    p.tasks.schedule("x", "every 1h", name="n")
    p.tick()
    return p


def test_a_fresh_state_root_is_healthy_but_not_ready(cli):
    health = cli.json("status")
    assert (health["infrastructureHealthy"], health["userReady"]) == (True, False)
    assert (set(health["reasons"]), health["lastTickAt"]) == ({"no-tasks", "never-ticked"}, None)
    assert health["nextAction"].startswith("pactive schedule ")


def test_a_bound_task_and_a_recent_tick_are_healthy_and_ready(cli, ops):
    ops.tasks.schedule("x", "1h", assistant="ops")
    ops.tick()
    health = cli.json("doctor")
    assert (health["infrastructureHealthy"], health["userReady"]) == (True, True)
    assert (health["reasons"], health["nextAction"]) == ([], None)
    assert health["lastTickAt"].endswith("Z")
    assert "infrastructure  healthy\nready for you   yes\n" in cli("status").stdout


def test_work_that_nothing_ticks_is_unhealthy_and_the_suggested_install_mends_it(cli, ops, paste):
    schedulers = Schedulers(cli)
    ops.tasks.schedule("x", "1h", assistant="ops")
    shown = cli("status", code=1).stdout
    assert "FAIL  never-ticked" in shown

    action = shown.partition("Next: ")[2].strip()
    paste(f"{action} --cron", env={"PATH": schedulers.path, "PACTIVE_STATE_DIR": None})

    command = schedulers.crontab.read_text().removeprefix("* * * * * ")
    subprocess.run(["/bin/sh", "-c", command], env={"HOME": cli.env["HOME"]}, cwd="/", check=True)

    health = cli.json("status")
    assert (health["userReady"], health["reasons"], health["services"]) == (True, [], ["cron"])


def test_a_quiet_day_is_told_from_a_cron_that_has_stopped(working, clock):
    clock.advance("9m")
    working.tick()
    ticked = clock.now
    clock.advance("10m")
    assert verdict(working.status()) == (True, True, set())
    clock.advance("1m")
    assert verdict(working.status()) == (False, False, {"tick-stopped"})
    assert working.status().last_tick_at == ticked


def test_ticks_that_pass_an_assistant_by_are_unhealthy(working, clock):
    working.assistants.add("other", confirm=True)
    clock.advance("75m")
    working.tick("other")
    assert verdict(working.status()) == (False, False, {"overdue"})


def set_to(key, value):
    return lambda p: p.config.set(key, value, confirm=True)


def by_an_agent(when):
    return lambda p: p.as_agent(run_id="r-0000000000").tasks.schedule("x", when)


@pytest.mark.parametrize(
    ("reason", "change"),
    [
        ("paused", lambda p: p.pause()),
        ("paused", lambda p: p.assistants.pause("default")),
        ("no-target", lambda p: p.assistants.unbind("default", confirm=True)),
        ("no-tasks", lambda p: p.tasks.cancel("n")),
        ("global-limit", set_to("globalGuard.hourlyLimit", 0)),
        ("hourly-limit", set_to("policy.hourlyLimit", 0)),
        ("token-limit", set_to("policy.dailyTokenLimit", 0)),
        ("assistant-disabled", by_an_agent("1h")),
        ("proposed", by_an_agent("@daily")),
    ],
)
def test_what_only_a_person_can_lift_is_healthy_but_not_ready(working, reason, change):
    change(working)
    assert verdict(working.status()) == (True, False, {reason})
    assert working.status().next_action.startswith("pactive ")


def test_a_task_paused_on_purpose_is_only_noted(working):
    working.tasks.pause("n")
    assert verdict(working.status()) == (True, True, set())
    assert [finding.reason for finding in working.status().findings] == ["task-paused"]


def test_a_failed_run_shows_until_one_goes_well(root, clock):
    p, agent = with_recorder(root, clock, reply=lambda handover: [Ended("failed")])
    p.tasks.schedule("x", "every 1h", name="n")
    p.tick()
    p.tasks.run("n")
    assert verdict(p.status()) == (True, False, {"failing"})
    agent.reply = lambda handover: [Ended("ended")]
    p.tasks.run("n")
    assert verdict(p.status()) == (True, True, set())


def failing_details(p):
    return [finding.detail for finding in p.status().findings if finding.reason == "failing"]


def fails_on_a(handover):
    return [Ended("failed" if handover.prompt.endswith("a") else "ended")]


def test_a_failing_task_is_named_until_it_succeeds_itself(root, clock):
    p, agent = with_recorder(root, clock, reply=fails_on_a)
    a, _ = (p.tasks.schedule(name, "every 1w", name=name) for name in "ab")
    for name in "aaab":
        p.tasks.run(name)
    p.pause()
    p.resume()
    clock.advance("2d")
    p.tick()

    [detail] = failing_details(p)
    assert f'task "a" ({a.id})' in detail
    assert (p.status().user_ready, p.status().next_action) == (False, f"pactive why {a.id}")
    agent.reply = lambda handover: [Ended("ended")]
    p.tasks.run("a")
    assert verdict(p.status()) == (True, True, set())


def test_a_one_off_that_failed_is_named_until_its_retry_succeeds(root, clock):
    p, agent = with_recorder(root, clock, reply=fails_on_a)
    lift_limits(p)
    for name in "ab":
        p.tasks.schedule(name, "now", name=name)
        p.tick()
    [failed] = [run for run in p.runs.list() if run.status == "failed"]

    assert '"a"' in failing_details(p)[0]
    agent.reply = lambda handover: [Ended("ended")]
    p.runs.retry(failed.id)
    p.tick()
    assert failing_details(p) == []


def test_every_reason_is_listed_and_a_failure_gives_the_next_action(ops):
    ops.tasks.schedule("x", "1h")
    ops.config.set("policy.dailyTokenLimit", 1000, confirm=True)
    ops.pause()
    reasons = {"never-ticked", "no-target", "paused", "budget-not-enforced"}
    assert verdict(ops.status()) == (False, False, reasons)
    assert ops.status().next_action.endswith(" pactive service install --confirm")


def test_doctor_finds_a_missing_program_before_a_run_does(cli, ops):
    ops.assistants.bind("ops", command="./gone", confirm=True)
    ops.tasks.schedule("x", "1h", assistant="ops")
    ops.tick()
    shown = cli("doctor", code=1).stdout
    assert "FAIL  unreachable" in shown
    assert "./gone" in shown
    ops.tasks.schedule("x", "now", assistant="ops")
    ops.tick()
    assert verdict(ops.status()) == (False, False, {"unreachable"})


def test_doctor_fails_a_ledger_that_others_can_read_and_its_command_mends_it(working, root, paste):
    (root / "ledger.jsonl").chmod(0o644)
    assert verdict(working.doctor()) == (False, False, {"permissions"})
    paste(working.doctor().next_action)
    assert verdict(working.doctor()) == (True, True, set())


def test_a_damaged_ledger_is_a_verdict_and_not_a_crash(cli, ops, root):
    ledger = root / "ledger.jsonl"
    ledger.write_bytes(ledger.read_bytes().replace(b'"assistantAdded"', b"assistantAdded"))
    assert cli.json("status", code=1)["reasons"] == ["ledger-damaged"]
    shown = cli("doctor", code=1).stdout
    assert "line 2" in shown
    assert "Next: pactive ledger verify" in shown


def test_the_npm_packages_state_is_a_warning_until_the_ledger_has_something(cli, tmp_path):
    def levels(command):
        return [
            line.split()[0] for line in cli(command).stdout.splitlines() if "~/.pactive" in line
        ]

    assert levels("status") == levels("doctor") == []
    (tmp_path / "home" / ".pactive").mkdir()
    cli("tick")
    assert levels("status") == levels("doctor") == ["WARN"]
    cli("assistant", "add", "ops", "--confirm")
    assert (levels("status"), levels("doctor")) == ([], ["NOTE"])


def test_taking_from_the_outbox_does_not_hide_a_cron_that_has_stopped(working, clock):
    clock.advance("11m")
    working.outbox.take()
    assert verdict(working.status()) == (False, False, {"tick-stopped"})


def test_work_in_the_outbox_needs_takes_and_no_ticks(p, clock):
    p.tasks.schedule("x", "1h")
    p.outbox.take()
    assert p.status().infrastructure_healthy
    clock.advance("11m")
    assert not p.status().infrastructure_healthy


@pytest.fixture
def once_unreachable(p, tmp_path):
    """A run has met a missing program, which this puts in its place."""
    p.assistants.bind("default", command="./agent", cwd=tmp_path, confirm=True)
    p.tasks.schedule("x", "now")
    p.tick()
    assert "unreachable" in p.status().reasons

    def mend():
        (tmp_path / "agent").write_text("#!/bin/sh\ncat\n")
        (tmp_path / "agent").chmod(0o755)

    return mend


def test_doctor_does_not_call_a_target_unreachable_once_it_is_back(p, once_unreachable):
    once_unreachable()
    assert verdict(p.doctor()) == (True, True, set())


def test_status_drops_unreachable_when_no_tick_would_try_the_target_again(p, once_unreachable):
    once_unreachable()
    p.pause()
    assert verdict(p.status()) == (True, False, {"paused"})


def test_a_script_with_no_interpreter_line_is_named_before_anything_is_claimed(p, root, tmp_path):
    (tmp_path / "agent").write_text("echo done\n")
    (tmp_path / "agent").chmod(0o755)
    bound = p.assistants.bind("default", command="./agent", cwd=tmp_path, confirm=True)
    p.tasks.schedule("x", "now")
    p.tick()
    assert "no #! line" in bound.warnings[-1]
    assert "no #! line" in p.doctor().findings[0].detail
    assert events(root, "claimed") == []


def test_work_that_fell_due_during_a_long_turn_is_not_overdue(root, clock):
    def takes_long(handover):
        clock.advance("20m")
        p.tick()
        clock.advance("30s")
        return [Ended("ended")]

    p, _ = with_recorder(root, clock, reply=takes_long)
    p.tasks.schedule("long", "now")
    p.tasks.schedule("behind it", "1m")
    p.tick()
    assert [run.state for run in p.runs.list()] == ["waiting", "closed"]
    assert verdict(p.status()) == (True, True, set())


def test_work_that_a_resume_has_just_freed_is_not_overdue(working, clock):
    working.tasks.schedule("x", "1m")
    working.pause()
    clock.advance("30m")
    working.tick()
    clock.advance("10s")
    working.resume()
    assert verdict(working.status()) == (True, True, set())


@pytest.mark.parametrize(("when", "after_a_day"), [("now", False), ("every 1w", True)])
def test_a_failure_is_forgotten_after_a_day_unless_its_task_lives(root, clock, when, after_a_day):
    p, _ = with_recorder(root, clock, reply=lambda handover: [Ended("failed")])
    p.tasks.run(p.tasks.schedule("x", when).id)
    clock.advance("23h")
    assert "failing" in p.status().reasons
    clock.advance("1h")
    assert ("failing" in p.status().reasons) == after_a_day


def test_ticks_of_another_state_root_matter_only_to_work_that_needs_ticks(cli, live):
    cli("tick", env={"PACTIVE_STATE_DIR": None})
    with live.sessions.open("chat", cwd=cli.folder):
        live.tasks.schedule("x", "1h")
        assert cli.json("status")["reasons"] == []
        live.assistants.bind("default", command="cat", confirm=True)
        assert set(cli.json("status", code=1)["reasons"]) == {"never-ticked", "ticks-elsewhere"}


def test_a_spent_budget_is_named_while_a_shorter_wait_holds_too(working, clock):
    clock.advance("1h")
    working.tick()  # The gap between two hand-overs now holds the task.
    working.config.set("policy.dailyTokenLimit", 0, confirm=True)
    assert verdict(working.status()) == (True, False, {"token-limit"})
