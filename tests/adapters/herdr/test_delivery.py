"""Delivery by `agent prompt`: each of its results, and how later rounds settle a turn."""

from datetime import timedelta

import pytest

from support.ledger import events
from support.sessions import ask_for, carry, switch_idle_on

pytestmark = pytest.mark.slow

PANE = "w1:p1"


@pytest.fixture
def ops(fake, fleet):
    fleet.up(host="codex")


def send(p, text="Look", **options):
    p.tasks.schedule(text, "now", assistant="ops", **options)
    p.tick()
    return p.runs.list()[0]


def after(p, clock, seconds):
    clock.advance(timedelta(seconds=seconds))
    p.tick()
    return p.runs.list()[0]


def receipts(root):
    return [
        e["type"] for e in events(root, "released", "queued", "delivered", "answered", "outcome")
    ]


@pytest.mark.parametrize("host", ["gemini", "opencode", "qwen"])
def test_each_of_three_assistants_gets_its_own_prompt(fake, fleet, p, root, host):
    for name in ("Docs", "小助手"):
        p.assistants.add(name, confirm=True)
    members = fleet.up(host=host)
    for member in members:
        p.tasks.schedule(f"For {member.assistant}", "now", assistant=member.assistant)

    p.tick()

    typed = sorted((pane, text.splitlines()[-1]) for pane, text in fake.typed())
    assert typed == sorted((m.binding.pane_id, f"For {m.assistant}") for m in members)
    delivered = {e["assistantId"]: e["paneId"] for e in events(root, "delivered")}
    assert delivered == {m.assistant_id: m.binding.pane_id for m in members}


@pytest.mark.parametrize(("first", "last"), [("working", "done"), ("blocked", "idle")])
def test_a_turn_outlives_the_tick_and_ends_with_no_answer(ops, fake, p, clock, root, first, last):
    fake.fail("agent prompt", done=True, status=first)

    assert send(p).state == "in-flight"
    assert after(p, clock, 60).state == "in-flight"
    fake.show(PANE, last)

    assert after(p, clock, 60).status == "ended"
    assert receipts(root) == ["delivered", "outcome"]
    [argv] = [call["argv"] for call in fake.calls() if call["argv"][1] == "prompt"]
    assert " ".join(argv[4:]) == "--wait --until working --until blocked --timeout 15000"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"exit": 2, "text": "usage"}, "unreachable"),
        ({"code": "empty_agent_prompt"}, "unreachable"),
        ({"code": "server_not_running"}, "unreachable"),
        ({"code": "protocol_mismatch"}, "unreachable"),
        ({"code": "agent_not_found"}, "unreachable"),
        ({"code": "agent_target_ambiguous"}, "unreachable"),
        ({"code": "agent_blocked"}, "input-pending"),
        ({"code": "agent_not_ready"}, "busy"),
    ],
    ids=str,
)
def test_a_prompt_that_was_not_typed_goes_out_later(ops, fake, p, clock, root, fault, reason):
    fake.fail("agent prompt", once=True, **fault)

    assert send(p).state == "waiting"
    assert (p.why(p.runs.list()[0].id).reason, fake.typed()) == (reason, [])

    after(p, clock, 600)
    assert (receipts(root)[-1], len(fake.typed())) == ("delivered", 1)


@pytest.mark.parametrize(
    "fault",
    [
        {},
        {"exit": 0, "text": ""},
        {"code": "agent_prompt_stalled"},
        {"code": "timeout"},
        {"code": "agent_not_running"},
        {"code": "agent_prompt_failed"},
        {"code": "server_unavailable"},
        {"code": "a_new_code"},
        {"exit": 1, "text": "connection reset"},
        {"killed": True},
        {"hang": True},
    ],
    ids=str,
)
def test_what_may_have_been_typed_is_never_sent_again(
    fake, fleet, p, clock, root, monkeypatch, fault
):
    monkeypatch.setenv("PACTIVE_HERDR_TIMEOUT_MS", "3000" if "hang" in fault else "")
    fleet.up(host="codex")
    fake.fail("agent prompt", done=True, status="idle", **fault)

    assert send(p).state == "in-flight"
    run = after(p, clock, 1801)

    assert [e["ambiguous"] for e in events(root, "queued")] == [True]
    assert (run.status, run.reason) == ("unknown", "deadline")
    assert (receipts(root), len(fake.typed())) == (["queued", "outcome"], 1)


@pytest.fixture
def stalled(ops, fake, p):
    fake.fail("agent prompt", code="agent_prompt_stalled", done=True, status="idle", once=True)
    send(p)


def test_a_stall_is_settled_once_herdr_shows_the_turn(stalled, fake, p, clock, root):
    fake.set(running=False)
    assert after(p, clock, 60).state == "in-flight"
    fake.set(running=True)
    after(p, clock, 60)
    assert receipts(root) == ["queued"]
    fake.show(PANE, "working", "done")

    assert after(p, clock, 60).status == "ended"
    assert [e["paneId"] for e in events(root, "delivered")] == [PANE]


@pytest.mark.parametrize("brought_back", [False, True])
@pytest.mark.parametrize("loss", ["exit", "restart", "resume"])
def test_an_agent_that_was_lost_leaves_its_run_unknown(
    stalled, fake, fleet, p, clock, root, loss, brought_back
):
    fake.end_agent(PANE) if loss == "exit" else fake.restart(resume=loss == "resume")
    if brought_back:
        fleet.ensure()

    run = after(p, clock, 60)

    assert (run.status, run.reason) == ("unknown", "pane-gone")
    assert receipts(root) == ["queued", "outcome"]


@pytest.mark.parametrize(
    ("shown", "reason"),
    [
        ({"agent_status": "working"}, "busy"),
        ({"agent_status": "unknown"}, "busy"),
        ({"launch_pending": True}, "busy"),
        ({"agent_status": "blocked"}, "input-pending"),
    ],
    ids=str,
)
def test_an_agent_that_is_not_free_is_not_prompted(ops, fake, p, root, shown, reason):
    fake.pane(PANE, **shown)

    send(p)

    assert ([e["reason"] for e in events(root, "queued")], fake.typed()) == ([reason], [])


@pytest.mark.parametrize("host", ["codex", "pi"])
def test_the_shell_that_an_agent_left_gets_no_prompt(fake, fleet, p, root, host):
    fleet.up(host=host)
    fake.end_agent(PANE)

    send(p)

    assert "pactive fleet up" in events(root, "unreachable")[0]["detail"]
    assert fake.typed() == []


@pytest.mark.parametrize("host", ["pi", "claude", "dsh", "opcteam"])
def test_a_host_with_the_plugin_waits_for_its_session_and_nothing_is_typed(
    fake, fleet, p, root, host
):
    fleet.up(host=host)
    changes = fake.changes()

    assert send(p).state == "waiting"

    assert [e["reason"] for e in events(root, "queued")] == ["no-session"]
    assert (fake.changes(), fleet.list()[0].status) == (changes, "no-session")


def test_a_focused_pane_is_waited_for_but_only_two_minutes(ops, fake, fleet, p, clock):
    fleet.open()

    send(p)
    after(p, clock, 119)
    assert fake.typed() == []

    after(p, clock, 1)
    assert len(fake.typed()) == 1


def test_no_control_character_or_agent_command_reaches_the_pane(fake, fleet, p):
    p.assistants.add("web", role="/clear", confirm=True)
    fleet.up("web", host="codex")
    p.tasks.schedule("!a\x1b[201~\r\x03\x7f\x9bb\n\tc", "now", assistant="web")

    p.tick()

    [(_, text)] = fake.typed()
    assert text.startswith("[pactive]")
    assert text.endswith("!a[201~b\n\tc")


def test_a_prompt_may_be_nearly_120_kib_and_a_longer_one_fails_unsent(ops, fake, p):
    run = send(p, "字" * (40 * 1024))
    assert (run.status, run.reason, fake.typed()) == ("failed", "too-long", [])

    send(p, "字" * (39 * 1024))
    assert fake.typed()[0][1].count("字") == 39 * 1024


def test_a_pane_gets_no_idle_runs(ops, fake, p, clock):
    p.config.set("idle.enabled", True, confirm=True)
    p.assistants.enable("ops", confirm=True)
    send(p)
    fake.show(PANE, "done")

    for _ in range(3):
        after(p, clock, 3600)

    assert [run.source for run in p.runs.list()] == ["task"]


def test_a_prompt_that_the_panes_session_carries_is_delivered_with_the_panes_id(
    fake, fleet, p, root, monkeypatch
):
    [member] = fleet.up(host="pi")
    with p.sessions.open("private", assistant="ops") as private:
        ask_for(private, when="now")
        carry(private)
    monkeypatch.setenv("PACTIVE_PANE", member.binding.agent_name)
    with p.sessions.open("pane", assistant="ops") as session:
        monkeypatch.delenv("PACTIVE_PANE")
        send(p)
        carry(session)

    assert [e.get("paneId") for e in events(root, "delivered")] == [None, PANE]


@pytest.mark.parametrize("status", ["working", "blocked"])
def test_a_pane_gets_one_check_in_once_it_has_been_free_for_long_enough(
    ops, fake, p, clock, status
):
    switch_idle_on(p, "ops")
    p.config.set("policy.idleTargets", True, confirm=True)
    send(p)
    fake.show(PANE, "done")
    assert after(p, clock, 60).status == "ended"
    fake.show(PANE, status)
    assert after(p, clock, 600).state == "waiting"
    fake.show(PANE, "idle")
    assert after(p, clock, 60).status == "stale"
    assert len(fake.typed()) == 1

    assert after(p, clock, 300).state == "in-flight"
    fake.show(PANE, "done")
    for _ in range(2):
        after(p, clock, 600)

    assert ["check-in" in text for _, text in fake.typed()] == [False, True]
