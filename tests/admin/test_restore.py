"""What the first change does in a state root that was restored or copied."""

import os
import shutil

import pytest

from pactive_core import NotFound, Pactive
from pactive_core.ledger.files.identity import FileIdentity
from support.agents import lift_limits, with_recorder
from support.daemons import start_daemon_fixture  # noqa: F401
from support.histories import files_in, holding, lines_of, state_of
from support.jobs import Commands
from support.ledger import events, wait_for
from support.turns import alive, bind_shell, end_agents, started

pytestmark = pytest.mark.usefixtures("unsynced")


@pytest.fixture
def commands(monkeypatch):
    monkeypatch.setattr(
        "pactive_core.runtime.dispatch.command_job.run_stored", stand_in := Commands()
    )
    return stand_in


@pytest.fixture
def bound(root, clock):
    p, agent = with_recorder(root, clock, "ops")
    lift_limits(p)
    p.assistants.enable("ops", confirm=True)
    return p, agent


@pytest.fixture
def copy(root):
    return root.with_name("copy")


@pytest.fixture
def copied(bound, root, copy, clock):
    def open_a_copy():
        shutil.copytree(root, copy)
        return Pactive(copy, clock=clock, adapters={"recorder": bound[1]})

    return open_a_copy


@pytest.fixture
def busy(bound, commands, clock):
    """One of each thing is owed: a run in flight, a due task, a reply, a notice and a note."""
    p, agent = bound
    p.assistants.add("desk", confirm=True)
    p.notify.set(["cat"], confirm=True)
    p.sources.add("chat", assistant="ops", reply=["tee"], confirm=True)
    commands.give("cat", 1)
    commands.give("tee", 1)
    p.inbox.put("chat", "hello")
    p.tasks.schedule("answered", "now", assistant="ops")
    p.tasks.schedule("taken", "now", assistant="desk")
    p.tick()
    p.outbox.take("desk")
    p.send("ops", "Is it done?", from_="desk")
    p.tick()
    p.tasks.schedule("due", "1m", assistant="ops")
    p.tasks.schedule("later", "1d", assistant="ops")
    clock.advance("2m")
    commands.give("cat", 0)
    commands.give("tee", 0)
    return p, agent


def sent_since(root, seq):
    """The claims and replies after that line, and the reasons of the notices that went out."""
    reasons = {each["noticeId"]: each.get("reason") for each in events(root, "noticed")}
    sends = events(root, "claimed", "replying", "notifying")
    return [reasons.get(e.get("noticeId"), e["type"]) for e in sends if e["seq"] > seq]


def test_all_that_was_owed_is_closed_and_only_one_notice_goes_out(busy, copied, root, copy, clock):
    before, p = state_of(root), copied()
    assert before.notices.pending
    assert any(source.replies for source in before.sources.values())
    assert any(before.notes.values())

    first = p.tick()
    assert sent_since(copy, before.seq) == ["restored"]
    p.resume()
    clock.advance("1h")
    p.tick()

    assert sent_since(copy, before.seq) == ["restored"]
    assert "restored" in [event.type for event in first.events]
    assert [run.reason for run in p.runs.list(status="unknown")] == ["restored"] * 2
    assert [task.prompt for task in p.tasks.list()] == ["later"]
    assert not any(state_of(copy).notes.values())
    assert "restored" not in p.status().reasons


def test_a_closing_that_is_cut_anywhere_is_done_again(busy, copied, root, copy, clock, monkeypatch):
    seq, start = state_of(root).seq, len(b"".join(lines_of(root)))
    with monkeypatch.context() as patch:
        patch.setattr(FileIdentity, "renew", lambda self, seq: None)
        copied().ledger.repair(confirm=True)
    whole, cut_root = b"".join(lines_of(copy)), copy.with_name("cut")
    shutil.copy(root / "mark", copy)
    # A torn line is set aside whole, so one cut inside each stands for all.
    ends = [end for end in range(start, len(whole) + 1) if b"\n" in whole[end - 1 : end + 1]]

    for end in ends:
        shutil.rmtree(cut_root, ignore_errors=True)
        shutil.copytree(copy, cut_root)
        (cut_root / "ledger.jsonl").write_bytes(whole[:end])
        p = Pactive(cut_root, clock=clock, adapters={"recorder": busy[1]})
        p.resume()
        p.tick()

        assert sent_since(cut_root, seq) == ["restored"], end
        assert p.ledger.verify().ok


def test_reading_says_why_and_writes_nothing(busy, copied, copy):
    p = copied()
    before = files_in(copy)

    assert "restored" in p.status().reasons
    assert "restored or copied" in p.why(p.tasks.list()[-1].id).detail
    planned = [event.type for event in p.tick(dry_run=True).events]
    assert "restored" in planned
    assert "claimed" not in planned
    assert p.ledger.verify().ok

    assert files_in(copy) == before


def test_a_task_that_is_the_first_change_is_not_closed_with_the_rest(bound, copied):
    p, agent = bound
    p.tasks.schedule("old", "now", assistant="ops")
    p = copied()

    p.tasks.schedule("new", "now", assistant="ops")
    p.resume()
    p.tick()

    assert agent.texts == ["new"]


def test_the_closing_stands_if_the_first_change_is_refused(copied, copy):
    with pytest.raises(NotFound):
        copied().tasks.cancel("t-0000000000")

    assert state_of(copy).paused


def test_neither_the_outbox_nor_a_session_takes_anything(p, root, copy, clock, tmp_path):
    p.tasks.schedule("once", "now")
    for folder in (copy, other := root.with_name("other")):
        shutil.copytree(root, folder)

    assert Pactive(copy, clock=clock).outbox.take() is None
    with Pactive(other, clock=clock).sessions.open(host="test", cwd=tmp_path) as session:
        assert session.take() is None


def test_repair_does_not_call_it_sound(bound, copied):
    bound[0].tasks.schedule("once", "now", assistant="ops")
    p = copied()

    repair = p.ledger.repair(confirm=True)

    assert (repair.repaired, repair.restored, len(repair.closed_runs)) == (True, True, 1)
    assert not p.ledger.repair(confirm=True).repaired


def test_what_may_have_gone_within_the_hour_counts_toward_the_limit(bound, copied, clock):
    p, agent = bound
    p.config.set("policy.hourlyLimit", 1, confirm=True)
    p.tasks.schedule("old", "now", assistant="ops")
    p = copied()
    p.resume()
    p.tasks.schedule("new", "now", assistant="ops")

    p.tick()
    assert agent.texts == []
    clock.advance("61m")
    p.tick()
    assert agent.texts == ["new"]


def test_a_one_off_that_was_sent_early_since_the_backup_is_closed(bound, root, copy, clock):
    p, agent = bound
    task = p.tasks.schedule("early", "1d", assistant="ops")
    p.tasks.run(p.tasks.schedule("first", "now", assistant="ops").id)
    shutil.copytree(root, copy)
    p.tasks.run(task.id)
    shutil.copytree(copy, root, dirs_exist_ok=True)

    p.resume()
    clock.advance("2d")
    p.tick()

    assert agent.texts == ["first", "early"]


def test_a_restore_that_is_met_twice_gives_one_notice(bound, commands, root, copy):
    p, agent = bound
    p.notify.set(["cat"], confirm=True)
    p.tasks.schedule("once", "now", assistant="ops")
    shutil.copytree(root, copy)
    seq = state_of(root).seq
    p.tick()

    (root / "mark").unlink()
    shutil.copy(copy / "ledger.jsonl", root)
    p.tick()
    shutil.copytree(copy / "identity", root / "identity", dirs_exist_ok=True)
    p.tick()

    assert (agent.texts, sent_since(root, seq)) == (["once"], ["restored"])


def test_a_daemon_that_runs_during_the_restore_sends_nothing_again(root, copy, start_daemon):
    p, agent = with_recorder(root, None)
    lift_limits(p)
    p.tasks.run(p.tasks.schedule("first", "now").id)
    p.tasks.schedule("second", "now")
    shutil.copytree(root, copy)
    start_daemon(p, looks_every=0.05)
    wait_for(lambda: len(events(root, "outcome")) == 2)

    for name in ("mark", "ledger.jsonl"):  # The daemon need not wait for the rest.
        shutil.copy(copy / name, root / "incoming")
        (root / "incoming").replace(root / name)
    wait_for(lambda: events(root, "restored"))

    assert agent.texts == ["first", "second"]


def test_a_copy_stops_neither_the_turn_nor_the_listener_of_the_original(
    cli, root, copy, tmp_path, request, start_daemon
):
    request.addfinalizer(lambda: end_agents(tmp_path))
    hangs = "echo $$ >>pids; exec sleep 600"
    bind_shell(p := Pactive(root), tmp_path, hangs)
    listen = ["sh", "-c", hangs]
    p.sources.add("chat", assistant="default", listen=listen, cwd=tmp_path, confirm=True)
    p.tasks.schedule("Mend", "now")
    cli.start("daemon")
    pids = started(tmp_path)
    for noted in (b'"pid":%d' % each.pid for each in pids):
        wait_for(lambda noted=noted: noted in b"".join(files_in(root / "carriers").values()))
    shutil.copytree(root, copy)

    running = start_daemon(other := Pactive(copy))
    wait_for(lambda: events(copy, "restored"))
    running.stop()
    other.tick()

    assert alive(pids) == pids


def test_a_one_off_that_was_sent_early_is_closed_though_the_closing_was_cut(
    bound, root, copy, clock, monkeypatch
):
    p, agent = bound
    task = p.tasks.schedule("early", "1d", assistant="ops")
    shutil.copytree(root, copy)
    p.tasks.run(task.id)
    shutil.copy(copy / "ledger.jsonl", root)
    (root / "mark").unlink()
    with monkeypatch.context() as patch:
        patch.setattr(FileIdentity, "renew", lambda self, seq: None)
        p.ledger.repair(confirm=True)
    (root / "mark").unlink()
    [trigger] = events(root, "triggered")
    (root / "ledger.jsonl").write_bytes(b"".join(lines_of(root)[: trigger["seq"]]))

    p.resume()
    clock.advance("25h")
    p.tick()

    assert agent.texts == ["early"]


@pytest.mark.parametrize("copy_file", [shutil.copy2, os.link])
def test_an_erasure_in_a_copy_closes_it_first_and_leaves_the_original_alone(
    busy, root, copy, clock, copy_file
):
    (root / "daemon.log").write_text("Is it done?\n")
    shutil.copytree(root, copy, copy_function=copy_file)
    before, seq = files_in(root), state_of(root).seq
    p = Pactive(copy, clock=clock, adapters={"recorder": busy[1]})

    assert p.ledger.erase(text="Is it done?").events
    assert files_in(copy) == before
    p.ledger.erase(text="Is it done?", confirm=True)
    p.resume()
    p.tick()

    assert (holding(copy, "Is it done?"), files_in(root)) == ([], before)
    assert (sent_since(copy, seq), len(events(copy, "restored"))) == (["restored"], 1)
