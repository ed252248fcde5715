"""What a repair does with messages, outside events, replies and the runs of tasks."""

import pytest

from pactive_core import EventsRefused, LedgerDamaged
from support.agents import lift_limits, with_recorder
from support.histories import append, lines_of, unsealed
from support.jobs import Commands
from support.ledger import events

pytestmark = pytest.mark.usefixtures("unsynced")


@pytest.fixture
def commands(monkeypatch):
    monkeypatch.setattr(
        "pactive_core.runtime.dispatch.command_job.run_stored", stand_in := Commands()
    )
    return stand_in


@pytest.fixture
def bound(root, clock):
    p, agent = with_recorder(root, clock, "ops", "lead")
    lift_limits(p)
    p.assistants.enable("ops", confirm=True)
    return p, agent


def rewrite(root, lines):
    (root / "ledger.jsonl").write_bytes(b"".join(lines))


def lose(root, kind, nth=0):
    lines = lines_of(root)
    lines[events(root, kind)[nth]["seq"] - 1] = b"rubbish\n"
    rewrite(root, lines)


def go_on(p):
    repair = p.ledger.repair(confirm=True)
    p.resume()
    p.tick()
    p.tick()
    assert p.ledger.verify().findings == ()
    return repair


@pytest.mark.parametrize("unbound", [False, True])
def test_an_event_that_waited_for_its_decider_in_a_backup_wakes_no_second_turn(
    bound, root, commands, unbound
):
    p, agent = bound
    p.sources.add("chat", assistant="ops", route="decision", decider="false", confirm=True)
    commands.give("false", 1)
    p.inbox.put("chat", "hello", id="1", mention=True)
    if unbound:
        p.sources.unbind("chat", confirm=True)
    backup = lines_of(root)
    p.sources.bind("chat", "ops", confirm=True)
    p.tick()
    p.tick()
    rewrite(root, backup)

    closed = go_on(p).closed_runs
    p.sources.bind("chat", "ops", confirm=True)
    assert p.inbox.put("chat", "hello", id="1").repeated
    p.tick()
    p.tick()
    assert len(agent.received) == 1

    p.runs.retry(*closed)
    p.tick()
    assert ["hello" in each.prompt for each in agent.received] == [True, True]


@pytest.mark.parametrize("last_kept", ["answered", "replyOwed", "outcome"])
def test_a_backup_from_before_a_reply_is_noticed_and_the_reply_is_not_posted_again(
    bound, root, commands, last_kept
):
    p, _ = bound
    p.sources.add("chat", assistant="ops", reply="true", confirm=True)
    p.inbox.put("chat", "hello")
    p.tick()
    rewrite(root, lines_of(root)[: events(root, last_kept)[0]["seq"]])

    with pytest.raises(LedgerDamaged, match="older backup"):
        p.tick()
    go_on(p)

    assert commands.taken["true"] == ["done"]
    assert p.sources.get("chat").counts["reply-unknown"] == 1


def test_a_source_whose_first_line_is_lost_still_knows_its_events(bound, root):
    p, agent = bound
    p.sources.add("chat", assistant="ops", senders=["ann"], confirm=True)
    p.inbox.put("chat", "hello", id="1", sender="ann")
    p.tick()
    lose(root, "sourceSet")

    go_on(p)

    with pytest.raises(EventsRefused, match="unbound"):  # Its rules are not known.
        p.inbox.put("chat", "from a stranger")
    p.sources.bind("chat", "ops", confirm=True)
    assert p.inbox.put("chat", "hello", id="1").repeated
    assert (len(agent.received), p.runs.list()[0].status) == (1, "ok")


def test_a_source_goes_on_working_when_its_assistants_only_line_is_lost(p, root):
    p.assistants.add("ops", confirm=True)
    p.sources.add("chat", assistant="ops", confirm=True)
    lose(root, "assistantAdded")

    go_on(p)

    assert p.inbox.put("chat", "hello").accepted


def test_a_name_that_was_freed_on_a_lost_line_stays_with_its_later_source(bound, root):
    p, _ = bound
    p.sources.add("chat", assistant="ops", confirm=True)
    p.sources.remove("chat", confirm=True)
    later = p.sources.add("chat", assistant="lead", confirm=True)
    lose(root, "sourceRemoved")

    go_on(p)

    assert [source.id for source in p.sources.list()] == [later.id]


@pytest.mark.parametrize("in_flight", [False, True])
def test_a_message_that_a_repair_closes_ends_its_follow_up_and_its_sender_is_told(
    p, root, clock, in_flight
):
    lift_limits(p)
    for name in ("ops", "lead"):
        p.assistants.add(name, confirm=True)
    sent = p.send("ops", "Is it done?", from_="lead", check_every="1m")
    if in_flight:
        p.outbox.take("ops")
    clock.advance("1m")
    p.tick()
    p.send("default", "Something that was sent later")
    p.outbox.take("default")
    append(root, b"rubbish\n")

    go_on(p)

    assert (p.runs.get(sent.id).status, p.tasks.list()) == ("unknown", [])
    p.tasks.schedule("Carry on", "now", assistant="lead")
    assert f"{sent.id} to ops will get no answer" in p.outbox.take("lead").prompt


@pytest.mark.parametrize("policy", ["queue", "append"])
def test_events_whose_trigger_is_lost_are_known_by_the_lines_that_name_them(
    bound, root, commands, policy
):
    p, _ = bound
    reply = "true" if policy == "queue" else None
    p.sources.add("chat", assistant="ops", policy=policy, reply=reply, confirm=True)
    p.inbox.put_many("chat", [{"text": "hello", "id": number} for number in (1, 2)])
    p.tick()
    lose(root, "triggered", nth=-1)

    go_on(p)

    assert p.inbox.put("chat", "hello", id=2).repeated
    assert len(commands.taken["true"]) == (2 if reply else 0)


@pytest.mark.parametrize("cut_after", [None, "answered", "noteLeft"])
def test_a_note_that_rode_with_a_lost_hand_over_does_not_ride_again(bound, root, cut_after):
    p, agent = bound
    p.send("ops", "Is it done?", from_="lead")
    p.tick()
    p.tasks.schedule("First", "now", assistant="lead")
    p.tick()
    if cut_after:
        rewrite(root, lines_of(root)[: events(root, cut_after)[0]["seq"]])
    else:
        lose(root, "claimed", nth=-1)

    repair = go_on(p)
    p.tasks.schedule("Second", "now", assistant="lead")
    p.tick()

    assert ["the answer of ops" in each.prompt for each in agent.received] == [False, True, False]
    assert len(repair.dropped_notes) == 1


def test_a_note_after_which_no_line_is_lost_still_rides(bound, root):
    p, agent = bound
    p.send("ops", "Is it done?", from_="lead")
    p.tick()
    lose(root, "configSet")

    assert go_on(p).dropped_notes == ()
    p.tasks.schedule("First", "now", assistant="lead")
    p.tick()

    assert "the answer of ops" in agent.received[-1].prompt


@pytest.mark.parametrize("damage", ["an old backup", "no watermark", "a garbled trigger"])
def test_a_note_does_not_ride_again_whichever_line_shows_the_loss(bound, root, damage):
    p, agent = bound
    p.send("ops", "Is it done?", from_="lead")
    p.tick()
    backup = lines_of(root)
    if damage == "a garbled trigger":
        p.send("lead", "First")
        p.tick()
        lose(root, "triggered", nth=-1)
    else:
        p.tasks.schedule("First", "now", assistant="lead")
        p.tick()
        rewrite(root, [*backup, b"rubbish\n"])
    if damage == "no watermark":
        (root / "mark").unlink()

    go_on(p)
    p.tasks.schedule("Second", "now", assistant="lead")
    p.tick()

    assert ["the answer of ops" in each.prompt for each in agent.received] == [False, True, False]


@pytest.mark.parametrize(("when", "later"), [("2h", []), ("every 2h", ["x"])])
def test_a_task_that_was_run_early_and_lost_its_trigger_keeps_only_the_times_to_come(
    bound, root, clock, when, later
):
    p, agent = bound
    p.tasks.run(p.tasks.schedule("x", when, assistant="ops"))
    lose(root, "triggered")

    go_on(p)
    clock.advance("2h")
    p.tick()

    assert agent.texts == ["x", *later]
    assert p.runs.list()[-1].status == "ok"


def test_a_trigger_that_is_lost_is_made_again_for_its_own_occurrence(bound, root, clock):
    p, agent = bound
    task = p.tasks.schedule("x", "every 1h", assistant="ops")
    clock.advance("61m")
    p.tick()
    lose(root, "triggered")

    assert go_on(p).closed_runs == ()
    [run] = p.runs.list()
    assert (run.status, run.due_at, agent.texts) == ("ok", task.next_due_at, ["x"])


def test_a_run_whose_outcome_is_lost_is_closed_before_the_next_of_its_task(bound, root, clock):
    p, agent = bound
    p.tasks.schedule("x", "every 1h", assistant="ops")
    for _ in range(2):
        clock.advance("1h")
        p.tick()
    lose(root, "outcome")

    go_on(p)

    assert ([run.status for run in p.runs.list()], agent.texts) == (["ok", "ok"], ["x", "x"])


def test_no_run_that_a_step_was_owed_in_a_backup_goes_again(bound, root):
    p, agent = bound
    p.tasks.schedule("first", "manual", assistant="ops", name="first")
    p.tasks.schedule("second", "after ops/first", assistant="lead")
    for _ in range(3):
        p.tasks.run("ops/first")
    backup = lines_of(root)
    for _ in range(3):
        p.tick()
    rewrite(root, backup)

    assert len(go_on(p).closed_runs) == 3
    assert len(agent.received) == 6


def test_a_first_line_of_an_unknown_protocol_costs_no_other(p, root):
    task = p.tasks.schedule("x", "2h")
    lines = lines_of(root)
    rewrite(root, [unsealed(lines[0]).replace(b"pactive/1", b"pactive/!"), *lines[1:]])

    go_on(p)

    assert [each.id for each in p.tasks.list()] == [task.id]
