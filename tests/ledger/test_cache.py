"""The snapshot, the hint and the list of adapters save time, and change no result."""

import shutil

import pytest

from pactive_core import LedgerDamaged, Pactive
from pactive_core.ledger import cache, codec
from pactive_core.ledger.root import Root
from pactive_core.ledger.storage import Log
from pactive_core.testing import ManualClock
from support.agents import lift_limits, with_recorder
from support.histories import append, files_in, lay_out, lines_of, prompts, shown, state_of

pytestmark = pytest.mark.usefixtures("unsynced")


def with_all_caches(root, clock, text):
    p = Pactive(root, clock=clock)
    lift_limits(p)
    p.assistants.bind("default", command="tail -n 1", confirm=True)
    p.tasks.schedule(text, "now")
    p = Pactive(root, clock=clock)
    p.tick()
    assert set(files_in(root / "cache")) == {"snapshot", "hint", "identity", "pactive.targets"}
    return p


@pytest.mark.parametrize(
    "spoil",
    [
        lambda now, earlier, other: None,
        lambda now, earlier, other: b"",
        lambda now, earlier, other: now[: len(now) // 2],
        lambda now, earlier, other: now.replace(b"e", b"f").replace(b"1", b"2"),
        lambda now, earlier, other: earlier,
        lambda now, earlier, other: other,
    ],
    ids=["missing", "empty", "torn", "altered", "stale", "another ledger's"],
)
def test_caches_that_are_missing_or_wrong_change_no_result(
    root, tmp_path, clock, eager_snapshots, spoil
):
    with_all_caches(tmp_path / "other", clock, "other")
    p = with_all_caches(root, clock, "first")
    earlier, other = files_in(root / "cache"), files_in(tmp_path / "other" / "cache")
    p.tasks.schedule("second " * 100, "now")
    before = shown(p)
    for name, now in files_in(root / "cache").items():
        (root / "cache" / name).unlink()
        if (content := spoil(now, earlier[name], other[name])) is not None:
            (root / "cache" / name).write_bytes(content)

    p = Pactive(root, clock=clock)

    assert shown(p) == before
    p.tick()
    assert [run.answer.split()[0] for run in p.runs.list()] == ["second", "first"]


def test_caches_that_cannot_be_written_change_no_result(root, clock, eager_snapshots):
    p, agent = with_recorder(root, clock)
    shutil.rmtree(root / "cache")
    (root / "cache").write_text("in the way")
    p.tasks.schedule("x", "now")
    p.tick()

    assert agent.texts == ["x"]


def test_a_cache_of_another_version_reads_as_absent(root, monkeypatch):
    cache.save(Root(root), "hint", b"content")
    assert cache.load(Root(root), "hint") == b"content"

    monkeypatch.setattr(cache, "__version__", "99")
    assert cache.load(Root(root), "hint") is None


def test_a_copy_of_the_ledger_alone_gives_the_same_assistants_tasks_and_runs(rich, root):
    original, copy = (
        Pactive(folder, clock=ManualClock(rich.end))
        for folder in (rich.root, lay_out(root, rich.ledger))
    )

    assert shown(copy) == shown(original)
    assert (prompts(copy), len(copy.runs.list())) == (["hourly", "still to come"], 9)


def test_a_snapshot_spares_a_command_the_history_and_equals_a_replay(root, clock, monkeypatch):
    p, _ = with_recorder(root, clock)
    for _ in range(40):
        p.tasks.cancel(p.tasks.schedule("x" * 20_000, "1h").id)
    p.tasks.schedule("live", "every 1h")
    read, decode_block = [], codec.decode_block
    monkeypatch.setattr(
        codec, "decode_block", lambda s, b: read.append(len(b)) or decode_block(s, b)
    )

    from_snapshot = state_of(root)
    assert sum(read) < 70_000

    shutil.rmtree(root / "cache")
    assert state_of(root) == from_snapshot
    assert sum(read) > 800_000


def test_a_snapshot_that_is_ahead_of_a_restored_ledger_is_not_used(p, root, clock, eager_snapshots):
    p.tasks.schedule("kept", "1h")
    backup = b"".join(lines_of(root))
    p.tasks.schedule("lost", "1h")
    (root / "ledger.jsonl").write_bytes(backup)

    assert prompts(Pactive(root, clock=clock)) == prompts(p) == ["kept"]


def test_a_running_process_notices_a_ledger_that_was_restored_and_has_grown_again(p, root, clock):
    p.tasks.schedule("kept", "1h")
    backup = b"".join(lines_of(root))
    p.tasks.schedule("lost", "1h")
    (root / "ledger.jsonl").write_bytes(backup)
    Pactive(root, clock=clock).tasks.schedule("anew", "1h")

    assert prompts(p) == ["kept", "anew"]


def test_options_that_fit_in_json_do_not_break_the_snapshot(root, clock, eager_snapshots):
    p, _ = with_recorder(root, clock)
    options = {"account": 2**70, "ratio": 0.1, "nested": [None, {"at": "2027-01-01T00:00:00Z"}]}
    p.assistants.bind("default", adapter="recorder", options=options, confirm=True)

    assert Pactive(root, clock=clock).assistants.get("default").target.options == options
    assert p.tick(dry_run=True).events == ()


def test_a_reader_that_meets_a_writer_setting_a_torn_line_aside_sees_no_damage(
    p, root, clock, monkeypatch
):
    p.tasks.schedule("first", "1h")
    append(root, b'{"type":"scheduled","seq":4,')

    def overtaken(log, start):
        """The start of the read has the torn line, and its rest has the line that replaced it."""
        monkeypatch.undo()
        before = log.read(start, log.size)
        p.tasks.schedule("second", "1h")
        yield before + log.read(start + len(before), 10_000)

    monkeypatch.setattr(Log, "blocks", overtaken)

    assert prompts(Pactive(root, clock=clock)) == ["first", "second"]


def stops_early(root, clock):
    return cache.skip_tick(Root(root), clock.now.timestamp())


def test_the_hint_holds_only_between_its_tick_and_the_next_wake(p, root, clock):
    p.tasks.schedule("x", "1h")
    p.tick()

    for instant, holds in [
        ("2026-12-31T23:59:59.999Z", False),
        ("2027-01-01T00:00:00Z", True),
        ("2027-01-01T00:59:59.999Z", True),
        ("2027-01-01T01:00:00Z", False),
    ]:
        clock.set(instant)
        assert stops_early(root, clock) == holds, instant


def test_the_hint_does_not_hold_while_a_run_is_in_flight(p, root, clock):
    p.tasks.schedule("x", "now")
    p.outbox.take()
    p.tick()

    assert not stops_early(root, clock)


def test_the_hint_of_an_empty_root_ends_with_the_first_task(p, root, clock):
    p.tick()
    assert stops_early(root, clock)

    p.tasks.schedule("x", "now")
    assert p.tick().events[0].type == "triggered"


def test_the_hint_does_not_hide_new_damage(p, root):
    p.tasks.schedule("x", "1h")
    p.tick()
    append(root, b"rubbish\n")

    with pytest.raises(LedgerDamaged, match="line 4"):
        p.tick()
