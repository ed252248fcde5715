import shutil

import pytest

from pactive_core import (
    ConfirmationRequired,
    DuplicateName,
    EventsRefused,
    InvalidValue,
    Pactive,
    PersonRequired,
    UnknownSource,
)
from support.ledger import events
from support.outbox import agent_in_turn, turn


def texts(prompt):
    """The run's own events, which come last."""
    return [line[2:] for line in prompt.split("\n\n")[-1].splitlines() if line.startswith("| ")]


def drain(p):
    return [texts(prompt) for prompt in iter(lambda: turn(p), None)]


def put(p, *events):
    for room, text in events:
        p.inbox.put("chat", text, room=room)


def test_every_change_of_a_source_needs_a_persons_confirmation(p, chat, root):
    before = events(root)
    for caller, error in (p, ConfirmationRequired), (p.as_agent(), PersonRequired):
        s, confirm = caller.sources, caller is not p
        for change, args in [
            (s.add, ["ci"]),
            (s.edit, ["chat"]),
            (s.room, ["chat", "a"]),
            (s.bind, ["chat", "lead"]),
            *((each, ["chat"]) for each in (s.unbind, s.pause, s.resume, s.remove)),
        ]:
            with pytest.raises(error):
                change(*args, confirm=confirm)
    with pytest.raises(PersonRequired):
        p.as_agent().inbox.put("chat", "wake me")
    assert events(root) == before


@pytest.mark.parametrize(
    ("name", "options", "error", "match"),
    [
        ("chat", {}, DuplicateName, "already"),
        ("a/b", {}, InvalidValue, "'/'"),
        ("ci", {"route": "decision"}, InvalidValue, "needs a decider"),
        ("ci", {"policy": "merge"}, InvalidValue, "queue, append, preempt"),
        ("ci", {"allow": ["root"]}, InvalidValue, "memory, focus"),
        ("ci", {"max_waiting": 0}, InvalidValue, "from 1"),
        ("ci", {"sender": "x"}, InvalidValue, "unknown option 'sender'"),
        ("ci", {"cwd": "."}, InvalidValue, "go with"),
    ],
)
def test_a_bad_source_is_refused_with_its_cause(p, chat, name, options, error, match):
    with pytest.raises(error, match=match):
        p.sources.add(name, assistant="ops", confirm=True, **options)


def test_runs_wait_while_the_assistant_is_disabled_or_the_source_is_paused(p, chat):
    p.inbox.put("chat", "hi")
    p.assistants.disable("ops", confirm=True)
    assert (turn(p), p.why("ops").reason) == (None, "assistant-disabled")
    p.assistants.enable("ops", confirm=True)
    p.sources.pause("chat", confirm=True)
    assert (turn(p), p.why("ops").next_action) == (None, "pactive source resume chat --confirm")
    p.sources.resume("chat", confirm=True)
    assert drain(p) == [["hi"]]


@pytest.mark.parametrize(
    ("close", "reason"),
    [
        (lambda p: p.sources.pause("chat", confirm=True), "paused"),
        (lambda p: p.sources.unbind("chat", confirm=True), "unbound"),
        (lambda p: p.assistants.remove("ops", confirm=True), "unbound"),
        (lambda p: p.sources.edit("chat", senders=["bot"], confirm=True), "sender"),
    ],
)
def test_what_is_refused_is_counted_and_can_come_again(p, chat, close, reason):
    close(p)
    with pytest.raises(EventsRefused, match=reason):
        p.inbox.put("chat", "hi", id=1, sender="someone")
    assert (p.sources.get("chat").refused, p.sources.get("chat").counts) == (1, {reason: 1})
    p.sources.edit("chat", senders=[], confirm=True)
    p.sources.resume("chat", confirm=True)
    p.sources.bind("chat", "lead", confirm=True)
    assert p.inbox.put("chat", "hi", id=1).accepted == 1


@pytest.mark.parametrize("index", ["kept", "removed", "garbled", "of-a-longer-ledger"])
def test_an_id_is_taken_once_whatever_becomes_of_the_index(p, chat, root, clock, index):
    def batch(numbers):
        return [{"id": n, "text": "x" * 400} for n in numbers]

    chat(policy="append")
    p.inbox.put_many("chat", batch(range(200)))
    shorter = (root / "ledger.jsonl").read_bytes()
    p.inbox.put_many("chat", batch(range(200, 400)))
    p.inbox.put_many("chat", batch([400]))
    taken = 401
    if index == "removed":
        shutil.rmtree(root / "cache")
    elif index == "garbled":
        (root / "cache" / "index.sqlite").write_bytes(b"garbled" * 1000)
    elif index == "of-a-longer-ledger":
        (root / "ledger.jsonl").write_bytes(shorter)
        taken = 200

    again = Pactive(root, clock=clock).inbox.put_many("chat", batch([*range(402), "401"]))

    assert again.fates == ("repeated",) * taken + ("accepted",) * (402 - taken) + ("repeated",)


def test_lines_that_come_at_once_are_taken_in_batches(p, chat, root, clock, tmp_path, monkeypatch):
    monkeypatch.setattr("pactive_core.features.inbox.api.inbox._BATCH_EVENTS", 2)
    (file := tmp_path / "lines").write_text("".join(f'{{"id":"{c}","text":"x"}}\n' for c in "abca"))
    on_disk = []
    p = Pactive(root, clock=clock, on_event=lambda _: on_disk.append(events(root, "triggered")))

    with file.open() as lines:
        fates = p.inbox.put_lines("chat", lines.fileno()).fates

    assert fates == ("accepted", "accepted", "accepted", "repeated")
    assert len(on_disk[0]) == 2


def test_ids_are_each_sources_own(p, chat):
    p.sources.add("ci", assistant="ops", confirm=True)
    assert [p.inbox.put(name, "x", id=1).accepted for name in ("chat", "ci", "ci")] == [1, 1, 0]


def test_one_malformed_event_keeps_its_whole_batch_out(p, chat):
    with pytest.raises(InvalidValue, match="mention"):
        p.inbox.put_many("chat", [{"text": "good"}, {"text": "bad", "mention": "yes"}])
    with pytest.raises(UnknownSource, match="Did you mean 'chat'"):
        p.inbox.put("chta", "x")
    assert p.runs.list() == []


def test_a_room_has_its_own_capture(p, chat):
    chat(capture="mention")
    p.sources.room("chat", "alerts", capture="all", confirm=True)
    given = [("a", "talk", False), ("b", "talk", True), ("c", "alerts", False)]
    taken = p.inbox.put_many("chat", [{"text": t, "room": r, "mention": m} for t, r, m in given])
    assert (taken.skipped, drain(p)) == (1, [["b"], ["c"]])
    p.sources.room("chat", "alerts", confirm=True)
    assert p.inbox.put("chat", "d", room="alerts").skipped == 1


def test_queue_gives_each_event_a_turn(p, chat):
    put(p, ("a", "1"), ("b", "2"), ("a", "3"))
    assert drain(p) == [["1"], ["2"], ["3"]]


def test_append_merges_one_rooms_waiting_events_and_never_joins_a_turn(p, chat):
    chat(policy="append")
    put(p, ("a", "1"), ("b", "2"), ("a", "3"))
    running = p.outbox.take("ops")
    put(p, ("a", "4"), ("a", "5"))
    p.outbox.fail(running.id, "down")
    p.runs.retry(running.id)
    assert texts(running.prompt) == ["1", "3"]
    assert drain(p) == [["2"], ["4", "5"], ["1", "3"]]
    assert p.sources.get("chat").accepted == 5


def test_an_appended_run_has_a_bounded_size(p, chat):
    chat(policy="append")
    p.inbox.put_many("chat", [{"text": "x"}] * 501 + [{"text": "y" * 100_000}] * 2)
    assert [len(each) for each in drain(p)] == [500, 2, 1]


def test_preempt_goes_to_the_front_but_waits_for_the_turn_under_way(p, chat, clock):
    p.sources.room("chat", "pager", policy="preempt", confirm=True)
    put(p, ("a", "running"), ("a", "older"))
    running = p.outbox.take("ops")
    clock.advance("5m")
    put(p, ("pager", "first"), ("pager", "second"))
    assert p.outbox.take("ops") is None
    p.outbox.answer(running.id, "done")
    assert drain(p) == [["first"], ["second"], ["older"]]


@pytest.mark.parametrize("policy", ["queue", "preempt"])
def test_a_flood_is_capped_passes_no_guard_and_starves_no_reminder(p, clock, chat, policy):
    p.config.unset("policy.hourlyLimit", confirm=True)
    chat(max_waiting=50, policy=policy)
    with pytest.raises(EventsRefused, match="at most 50 events") as refusal:
        p.inbox.put_many("chat", [{"id": n, "text": "x"} for n in range(80)])
    assert (refusal.value.intake.accepted, refusal.value.intake.refused) == (50, 30)
    assert "source-full" in p.status().reasons

    assert len(drain(p)) == 6
    for _ in range(5):
        clock.advance("6m")
        assert len(drain(p)) == 1
    p.tasks.schedule("The reminder", "now", assistant="ops")
    assert turn(p).endswith("The reminder")
    assert turn(p) is None
    assert p.inbox.put("chat", "x", id=50).accepted == 1


def test_rm_shows_what_would_go_and_refuses_once_that_has_changed(p, chat):
    chat(policy="append", allow=["memory", "schedule"])
    put(p, ("a", "1"))
    agent, running = agent_in_turn(p)
    agent.memory.note("A fact of this room")
    agent.tasks.schedule("Later", "1h")
    put(p, ("a", "2"))
    with pytest.raises(ConfirmationRequired, match="1 waiting run, 1 task, 1 memory note") as seen:
        p.sources.remove("chat", confirm=True)
    put(p, ("a", "3"))
    with pytest.raises(InvalidValue, match="has changed"):
        p.sources.remove("chat", plan_id=seen.value.plan_id, confirm=True)

    p.sources.remove("chat", plan_id=p.sources.removal("chat").plan_id, confirm=True)

    assert p.outbox.answer(running.id, "done").status == "ok"
    assert p.runs.list()[0].reason == "source-removed"
    assert (p.sources.list(), p.tasks.list(), p.memory.list(assistant="ops")) == ([], [], [])
    assert p.ledger.verify().ok
