import json
from pathlib import Path

import pytest

from pactive_core import (
    Answer,
    ConfirmationRequired,
    LedgerDamaged,
    LedgerError,
    LedgerUnsupported,
    NotSent,
    Pactive,
    PersonRequired,
)
from pactive_core.testing import ManualClock
from support.agents import lift_limits, with_recorder
from support.histories import Moody, append, files_in, lay_out, lines_of, prompts
from support.ledger import events, sealed

pytestmark = pytest.mark.usefixtures("unsynced")


def repair_and_check(p, root):
    original = (root / "ledger.jsonl").read_bytes()
    repair = p.ledger.repair(confirm=True)
    assert repair.repaired
    assert Path(repair.original).read_bytes() == original
    assert p.ledger.verify().findings == ()
    assert not [event for event in p.tick().events if event.type == "claimed"]
    return repair


def go_on_from(root, rich, ledger, line=None, unknowable=()):
    """Recover from this ledger as a person would, and check that nothing is sent again."""
    lay_out(root, ledger, rich.mark)
    clock, agent = ManualClock(rich.end), Moody()
    p = Pactive(root, clock=clock, adapters={"moody": agent})
    findings, repair = p.ledger.verify().findings, None
    if line:
        assert findings[0].line == line
        before = files_in(root)
        with pytest.raises(LedgerError, match=f"^line {line} of "):
            p.tick()
        assert files_in(root) == before
    if findings:
        repair = repair_and_check(p, root)
        p.resume()

    def sent_by_now():
        p.tick()
        while taken := p.outbox.take():
            agent.texts.append(taken.prompt.splitlines()[-1])
            p.outbox.answer(taken.id, "done")
        return set(agent.texts)

    lift_limits(p)
    assert not sent_by_now() & rich.sent
    clock.advance("3d")
    assert not sent_by_now() & rich.sent - {"hourly", *unknowable}
    return repair, agent.texts


def test_the_rich_history_is_sound_and_has_most_kinds_of_event(rich):
    result = Pactive(rich.root).ledger.verify()

    assert (result.ok, result.events, result.torn_bytes) == (True, len(rich.lines), 0)
    assert (result.triggered, result.outcomes, result.open_runs) == (9, 9, 0)
    assert len({event["type"] for event in events(rich.root)}) >= 25
    assert len(rich.sent) == 7


def test_every_prefix_of_a_ledger_is_a_valid_state(rich, root):
    for count in range(len(rich.lines) + 1):
        lay_out(root, b"".join(rich.lines[:count]))
        p = Pactive(root, clock=ManualClock(rich.end))
        opened, closed = events(root, "triggered"), events(root, "outcome")

        assert p.ledger.verify().ok, count
        runs = p.runs.list(limit=None)
        assert [run.id for run in runs] == [event["runId"] for event in reversed(opened)]
        assert sum(run.state == "closed" for run in runs) == len(closed)


def test_a_ledger_cut_at_any_byte_sends_nothing_twice(rich, root):
    last_claim_ends = rich.ledger.index(b"\n", rich.ledger.rindex(b'"claimed"')) + 1
    for size in [*range(0, len(rich.ledger), 233), last_claim_ends - 1, last_claim_ends]:
        # With every line of its run gone, a task that was run early is just a task to come.
        repair, _ = go_on_from(root, rich, rich.ledger[:size], unknowable={"run early by hand"})
        assert bool(repair) == (size < last_claim_ends), size


@pytest.mark.slow
def test_any_damaged_line_is_named_dropped_and_nothing_is_sent_twice(rich, root):
    for index, line in enumerate(rich.lines):
        spoilt = [*rich.lines[:index], line[: len(line) // 2] + b"\xff\n", *rich.lines[index + 1 :]]

        repair, sent = go_on_from(root, rich, b"".join(spoilt), line=index + 1)

        assert repair.dropped[0].line == index + 1
        assert events(root, "repaired")[0]["dropped"] == [each.line for each in repair.dropped]
        if json.loads(line)["type"] in ("triggered", "claimed", "answered", "outcome"):
            assert sorted(set(sent) - {"never taken"}) == ["hourly", "still to come"]


@pytest.mark.slow
def test_any_deleted_line_is_missed_and_nothing_is_sent_twice(rich, root):
    for index in range(len(rich.lines) - 1):
        go_on_from(root, rich, b"".join(rich.lines[:index] + rich.lines[index + 1 :]), index + 1)


def test_a_doubled_line_is_dropped_and_nothing_else_is(rich, root):
    for index in range(0, len(rich.lines), 7):
        doubled = b"".join(rich.lines[: index + 1] + rich.lines[index:])

        repair, _ = go_on_from(root, rich, doubled, line=index + 2)

        assert [fault.line for fault in repair.dropped] == [index + 2]
        assert lines_of(root)[: len(rich.lines)] == rich.lines


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"pactive/1"', b'"pbctive/1"'),
        (b'"pactive/1"', b'"pactive/!"'),
        (b'"format"', b'"fbrmat"'),
        (b'"format":2', b'"format":0'),
        (b'"format":2', b'"format":1'),
        (b'"format":2', b'"format":3'),
        (b'"created"', b'"crebted"'),
    ],
)
def test_a_first_line_that_is_still_json_can_be_repaired(rich, root, old, new):
    repair, _ = go_on_from(root, rich, rich.ledger.replace(old, new, 1), line=1)

    assert [fault.line for fault in repair.dropped] == [1]


def test_an_unknown_type_on_the_marked_line_can_be_repaired(rich, root):
    before, _, after = rich.ledger.rpartition(b'"claimed"')

    go_on_from(root, rich, before + b'"clbimed"' + after, line=before.count(b"\n") + 1)


@pytest.mark.parametrize(
    ("gone", "fault"),
    [
        ("triggered", "is not an open run"),
        ("claimed", "cannot be delivered while it is waiting"),
        ("delivered", "cannot be answered while it is claimed"),
        ("answered", "is ok without an answer"),
    ],
)
def test_verify_finds_a_run_that_skips_a_step_though_the_numbers_are_right(
    root, clock, gone, fault
):
    p, _ = with_recorder(root, clock)
    p.tasks.schedule("x", "now")
    p.tick()
    [lost] = events(root, gone)
    kept = [event for event in events(root) if event != lost]
    renumbered = (json.dumps({**event, "seq": seq}) + "\n" for seq, event in enumerate(kept, 1))
    lay_out(root, sealed("".join(renumbered).encode()))

    first = p.ledger.verify().findings[0]

    assert (first.line, first.detail) == (lost["seq"], f"{lost['runId']} {fault}")


@pytest.mark.parametrize("kind", ["triggered", "outcome"])
def test_verify_finds_a_run_that_is_opened_or_closed_twice(root, clock, kind):
    p, _ = with_recorder(root, clock)
    p.tasks.schedule("x", "now")
    p.tick()
    seq = len(events(root)) + 1
    again = json.dumps({**events(root, kind)[0], "seq": seq}).encode() + b"\n"
    append(root, sealed(again, b"".join(lines_of(root))))

    assert [fault.line for fault in p.ledger.verify().findings] == [seq]


def test_a_target_that_contradicts_itself_does_not_make_the_ledger_damaged(root, clock):
    p, _ = with_recorder(root, clock, reply=lambda _: [NotSent("no"), Answer("yes")])
    p.tasks.schedule("x", "now")
    p.tick()

    assert p.ledger.verify().findings == ()


def test_a_torn_line_is_no_fault_and_a_sound_ledger_is_not_repaired(p, root):
    p.tasks.schedule("x", "1h")
    append(root, b'{"type"')
    before = files_in(root)

    assert (p.ledger.verify().ok, p.ledger.verify().torn_bytes) == (True, 7)
    assert not p.ledger.repair(confirm=True).repaired
    assert files_in(root) == before


def test_only_a_person_who_confirms_may_repair(p, root):
    p.tasks.schedule("x", "1h")
    append(root, b"rubbish\n")
    before = files_in(root)

    with pytest.raises(ConfirmationRequired):
        p.ledger.repair()
    with pytest.raises(PersonRequired):
        p.as_agent(session_id="s").ledger.repair(confirm=True)
    assert files_in(root) == before


@pytest.mark.parametrize(
    "content",
    [b"a shopping list\n", b'{"type":"created","seq":1,"protocol":"pactive/1","format":2}\n'],
)
def test_repair_leaves_a_foreign_or_newer_file_alone(p, root, content):
    before = files_in(lay_out(root, content))

    with pytest.raises(LedgerUnsupported):
        p.ledger.repair(confirm=True)
    assert files_in(root) == before


def test_even_an_empty_watermark_shows_that_a_ruined_ledger_is_ours_to_repair(p, root):
    lay_out(root, b"rubbish\n")
    (root / "mark").touch()

    repair_and_check(p, root)


def test_a_ledger_that_cannot_be_read_is_a_refusal_for_verify_and_repair_too(p, root):
    (root / "ledger.jsonl").mkdir(parents=True)

    for call in (p.tasks.list, p.ledger.verify, lambda: p.ledger.repair(confirm=True)):
        with pytest.raises(LedgerError, match=r"cannot read .*ledger\.jsonl"):
            call()


def test_a_link_to_a_missing_ledger_is_not_taken_for_an_empty_one(p, root, tmp_path):
    root.mkdir(parents=True, exist_ok=True)
    (root / "ledger.jsonl").symlink_to(tmp_path / "unmounted" / "ledger.jsonl")

    for call in (p.tasks.list, p.ledger.verify, lambda: p.ledger.repair(confirm=True)):
        with pytest.raises(LedgerError, match=r"cannot read .*ledger\.jsonl"):
            call()
    assert (root / "ledger.jsonl").is_symlink()


def test_a_repair_holds_everything_until_a_person_resumes(root, clock):
    p, agent = with_recorder(root, clock)
    p.tasks.schedule("later", "1h")
    append(root, b"rubbish\n")
    p.ledger.repair(confirm=True)
    clock.advance("2h")

    p.tick()
    assert (agent.texts, p.why(p.tasks.list()[0].id).reason) == ([], "paused")

    p.resume()
    p.tick()
    assert agent.texts == ["later"]


def test_a_run_in_flight_at_a_repair_is_unknown_and_its_answer_is_kept_as_late(p, root):
    p.tasks.schedule("x", "now")
    taken = p.outbox.take()
    append(root, b"rubbish\n")

    assert p.ledger.repair(confirm=True).closed_runs == (taken.id,)
    assert p.outbox.answer(taken.id, "done").status == "unknown"
    assert [event["text"] for event in events(root, "late")] == ["done"]


def test_a_repair_that_dies_before_it_moves_the_mark_can_be_run_again(rich, root):
    p = Pactive(lay_out(root, b"".join(rich.lines[:20]), rich.mark), clock=ManualClock(rich.end))
    p.ledger.repair(confirm=True)
    (root / "mark").write_bytes(rich.mark)
    p = Pactive(root, clock=ManualClock(rich.end))

    with pytest.raises(LedgerDamaged):
        p.tasks.list()
    repair_and_check(p, root)
    assert "fails" not in prompts(p)


def test_the_commands_name_the_line_and_lead_a_person_through_a_repair(cli, root):
    cli("schedule", "x", "--when", "1h")
    append(root, b"rubbish\n")

    assert "line 4 of" in cli("tasks", code=1).stderr
    assert "line 4" in cli("ledger", "verify", code=1).stdout
    assert "pactive ledger repair --confirm" in cli("ledger", "repair", code=2).stderr
    done = cli("ledger", "repair", "--confirm")
    assert "dropped line 4" in done.stdout
    assert "pactive resume --all" in done.stderr
    assert cli.json("ledger", "verify")["ok"]


def test_a_name_that_was_freed_on_a_lost_line_stays_with_its_later_holder(p, root):
    first, second = (p.assistants.add(name, confirm=True) for name in ("ops", "new"))
    p.assistants.remove("ops", confirm=True)
    p.assistants.rename("new", "ops", confirm=True)
    lay_out(root, b"".join(line for line in lines_of(root) if b"assistantRemoved" not in line))

    repair_and_check(p, root)

    names = {assistant.id: assistant.name for assistant in p.assistants.list()}
    assert names[second.id] == "ops" != names[first.id]
