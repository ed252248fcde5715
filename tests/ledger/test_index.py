"""The index changes no result, whatever has become of it, and is built once."""

import os
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from itertools import pairwise
from types import SimpleNamespace

import pytest

from faults.hazards import obey_file_modes, set_writable
from pactive_core import Pactive
from pactive_core.ledger import posix, progress, store
from pactive_core.ledger.index import database, index, pages
from pactive_core.ledger.index.lines import Lines
from pactive_core.ledger.root import Root
from support import past
from support.agents import lift_limits
from support.histories import files_in, lay_out
from support.ledger import PATIENCE, events, sealed

pytestmark = pytest.mark.usefixtures("unsynced")

STEP = 8000


@pytest.fixture(autouse=True)
def _small_sizes(monkeypatch):
    """So that a short ledger takes many pages and several steps."""
    monkeypatch.setattr(index, "RECENT_BYTES", 2000)
    monkeypatch.setattr(index, "STEP_BYTES", STEP)
    monkeypatch.setattr(pages, "_MOST_ROWS", 8)


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    root = tmp_path_factory.mktemp("lived") / "state"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(posix, "sync", lambda fd: None)
        clock = past.live(root, seed=1)
    ledger = (root / "ledger.jsonl").read_bytes()
    return SimpleNamespace(ledger=ledger, clock=clock, questions=past.questions(root))


@pytest.fixture
def p(root, lived):
    return Pactive(lay_out(root, lived.ledger), clock=lived.clock)


@pytest.fixture
def file(root):
    return root / "cache" / "index.sqlite"


@pytest.fixture
def steps(monkeypatch, root):
    """For each step of a build: where it began, and whether the ledger was locked."""
    taken, add = [], database.Database.add

    def noting(self, *arguments):
        taken.append((self.position.end, posix.is_locked(str(root))))
        add(self, *arguments)

    monkeypatch.setattr(database.Database, "add", noting)
    return taken


def check(p, questions):
    assert [ask(p) for ask, _ in questions] == [answer for _, answer in questions]


def covered(file):
    with database.transaction(str(file)) as stored:
        return stored.position.end


def test_a_new_index_answers_as_a_scan_does_and_holds_no_free_text(p, root, lived, file):
    check(p, lived.questions)

    assert {"clockStepped", "late", "assistantRemoved"} <= {e["type"] for e in events(root)}
    assert any("retryOf" in event for event in events(root, "triggered"))
    assert covered(file) == len(lived.ledger) > 4 * STEP
    assert b"private" not in file.read_bytes()
    assert file.stat().st_mode & 0o077 == 0


def test_an_index_that_grew_with_its_ledger_answers_as_a_scan_does(tmp_path):
    clock = past.live(root := tmp_path / "other", seed=2)

    check(Pactive(root, clock=clock), past.questions(root))


def test_a_changed_byte_or_a_cut_changes_no_result(p, lived, file, monkeypatch):
    p.runs.list()
    whole, chance = file.read_bytes(), random.Random(3)
    in_use = [at for at, byte in enumerate(whole) if byte]
    headers = [at for at in in_use if at % 4096 < 40]
    spoilt = [whole[:0], whole[:100], whole[:8192], whole[:-1000]]
    for at in chance.sample(in_use, 8) + chance.sample(headers, 8):
        spoilt.append(whole[:at] + bytes([whole[at] ^ 1 << chance.randrange(8)]) + whole[at + 1 :])
    monkeypatch.setattr(index, "STEP_BYTES", len(lived.ledger))
    os.link(file, same_inode := file.with_name("kept"))

    for content in spoilt:
        same_inode.write_bytes(content)
        file.unlink()
        os.link(same_inode, file)
        check(p, lived.questions[:3])


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM pages WHERE content LIKE '%closed ok all%'",
        "DELETE FROM pages WHERE content LIKE '%used%'",
        "UPDATE pages SET content = CAST(replace(content, ',1,1,', ',2,1,') AS BLOB)",
        "UPDATE pages SET content = (SELECT content FROM pages WHERE low = x'')",
        "DELETE FROM position",
    ],
)
def test_damage_that_sqlite_accepts_is_noticed(p, lived, file, steps, change):
    p.runs.list()
    with closing(sqlite3.connect(file)) as connection, connection:
        statement = change.replace("content LIKE", "CAST(substr(content, 5) AS TEXT) LIKE")
        assert connection.execute(statement).rowcount
    steps.clear()

    check(p, lived.questions[:3])

    assert steps[0] == (0, False)


@pytest.mark.parametrize("fate", ["rewritten", "cut-short", "another"])
def test_the_index_of_another_ledger_is_not_used(p, root, lived, tmp_path, fate):
    p.runs.list()
    ledger, clock = lived.ledger, lived.clock
    if fate == "rewritten":
        ledger = sealed(ledger.replace(b'"status":"failed"', b'"status":"ended" ', 1))
    elif fate == "cut-short":
        ledger = ledger[: ledger.index(b"\n", len(ledger) * 3 // 4) + 1]
    else:
        clock = past.live(tmp_path / "other", seed=4, rounds=8)
        ledger = (tmp_path / "other" / "ledger.jsonl").read_bytes()
    (root / "ledger.jsonl").write_bytes(ledger)

    check(Pactive(root, clock=clock), past.questions(root)[:3] + past.questions(root)[-9:])


def test_a_full_disk_keeps_the_steps_that_were_made(p, lived, file):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (28 * 1024, usual[1]))
    try:
        check(p, lived.questions[:6])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    assert 0 < covered(file) < len(lived.ledger)


def test_the_index_may_be_deleted_in_the_middle_of_a_build(p, root, lived, monkeypatch):
    add, calls = database.Database.add, iter(range(100))

    def deleting(self, *arguments):
        if next(calls) == 2:
            index.delete(Root(root))
        add(self, *arguments)

    monkeypatch.setattr(database.Database, "add", deleting)
    check(p, lived.questions[:3])


def in_a_child(work):
    if not (pid := os.fork()):
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return pid


@pytest.mark.parametrize("has_index", [False, True])
def test_a_root_that_cannot_be_written_answers_the_same(p, root, lived, has_index):
    if has_index:
        p.runs.list()
    before = files_in(root)

    def ask():
        set_writable(root, False)
        obey_file_modes()
        check(p, lived.questions[:6])

    status = os.waitpid(in_a_child(ask), 0)[1]
    set_writable(root, True)
    assert (status, files_in(root)) == (0, before)


def test_another_user_leaves_no_index_that_the_owner_could_not_use(p, lived, file, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)

    check(p, lived.questions[:3])

    assert list(file.parent.glob("index*")) == []


def test_a_build_goes_on_from_where_one_was_killed(p, lived, steps, monkeypatch):
    def die_in_the_third_step():
        add = database.Database.add

        def dying(self, *arguments):
            add(self, *arguments)
            if len(steps) == 3:
                os.kill(os.getpid(), signal.SIGKILL)

        monkeypatch.setattr(database.Database, "add", dying)
        p.runs.list()

    assert os.waitpid(in_a_child(die_in_the_third_step), 0)[1] == signal.SIGKILL
    check(p, lived.questions[:3])

    assert 2 * STEP <= steps[0][0] < 3 * STEP


def test_racing_processes_take_each_step_once(p, lived, steps, tmp_path):
    def ask():
        check(p, lived.questions[:3])
        with (tmp_path / "steps").open("a") as noted:
            noted.writelines(f"{start}\n" for start, _ in steps)

    assert [os.waitpid(pid, 0)[1] for pid in [in_a_child(ask) for _ in range(3)]] == [0] * 3

    starts = (tmp_path / "steps").read_text().split()
    assert len(starts) == len(set(starts)) >= 4


def test_a_frozen_builder_holds_nobody_up_for_long(p, root, lived, monkeypatch):
    monkeypatch.setattr(index, "_STALL_SECONDS", 0.01)
    Root(root).folder("cache")
    with closing(posix.Lock(str(root / "cache" / "index.lock"), create=True)) as lock:
        assert lock.try_acquire()
        check(p, lived.questions[:3])


def test_a_long_build_reports_its_progress(p, monkeypatch):
    seen, add = [], database.Database.add

    def noting(self, *arguments):
        seen.append(progress.current().fraction)
        add(self, *arguments)

    monkeypatch.setattr(database.Database, "add", noting)
    p.runs.list()

    assert seen == sorted(set(seen))
    assert seen[0] == 0 < 0.7 < seen[-1]


def test_the_steps_of_a_long_build_grow_up_to_a_limit(p, lived, steps, monkeypatch):
    monkeypatch.setattr(index, "STEP_BYTES", step := 300)

    p.prepare()

    sizes = [later[0] - earlier[0] for earlier, later in pairwise(steps)]
    longest_line = max(map(len, lived.ledger.splitlines(keepends=True)))
    assert 4 * step <= sizes[-1] <= max(sizes) <= 4 * step + longest_line
    check(p, lived.questions[:3])


def test_a_change_that_needs_a_long_build_leaves_the_lock_for_it(p, root, steps):
    assert p.inbox.put("chat", "again", id="first").fates == ("repeated",)

    assert len(steps) >= 4
    assert not any(was_locked for _, was_locked in steps)


def test_a_thread_that_waits_for_anothers_build_keeps_no_writer_out(p, root, monkeypatch):
    writer, add, locked = threading.Thread(target=p.pause), database.Database.add, []

    def with_a_writer(self, *arguments):
        if not locked:
            writer.start()
            writer.join(0.2)
            locked.append(posix.is_locked(str(root)))
        add(self, *arguments)

    monkeypatch.setattr(database.Database, "add", with_a_writer)
    p.runs.list()
    writer.join()

    assert locked == [False]


def test_a_build_that_an_erasure_overtakes_leaves_the_new_index_alone(
    p, root, lived, file, monkeypatch
):
    other, reached = Pactive(root, clock=lived.clock), progress.Work.reached
    wanted, new_index = p.runs.list(limit=None), []
    file.unlink()

    def overtaken(self, done):
        if done:
            monkeypatch.setattr(progress.Work, "reached", reached)
            other.ledger.erase(before="1s", confirm=True)
            other.prepare()
            new_index.append(file.read_bytes())

    monkeypatch.setattr(progress.Work, "reached", overtaken)

    assert [run.id for run in p.runs.list(limit=None)] == [run.id for run in wanted]
    assert events(root, "erased")[0]["events"]
    assert [file.read_bytes()] == new_index


def test_writers_keep_the_index_near_the_end(p, root, file, monkeypatch):
    monkeypatch.setattr(store, "_BYTES_BETWEEN_INDEXING", 4000)

    for _ in range(24):
        p.tasks.schedule("x" * 1500, "1h")

    assert (root / "ledger.jsonl").stat().st_size - covered(file) < 4000


def test_a_rare_filter_reads_only_the_lines_that_it_shows(p, monkeypatch):
    [failed] = p.runs.list(status="failed", limit=1)
    read, event_at = [], Lines.event_at
    monkeypatch.setattr(Lines, "event_at", lambda *at: read.append(at) or event_at(*at))

    assert p.runs.list(status="stale") == []
    assert read == []
    assert p.usage(since="365d").runs
    assert len(read) == 1, "the name of the task that has ended"
    read.clear()
    assert len(p.runs.get(failed.id).steps) == len(read)


def test_an_agent_lists_all_that_is_not_hidden_from_it_also_of_the_removed(p, monkeypatch):
    p.config.set("policy.reach", "own", assistant="dev", confirm=True)
    p.config.set("policy.reach", "all", assistant="ops", confirm=True)
    runs, artifacts = p.runs.list(limit=None), p.artifacts.list(limit=None)
    monkeypatch.setenv("PACTIVE_RUN_ID", "unknown")

    for name, readable in ("dev", ("dev#",)), ("ops", ("ops#", "gone#")):
        monkeypatch.setenv("PACTIVE_ASSISTANT", name)
        for everything, listing in (runs, p.runs.list), (artifacts, p.artifacts.list):
            own = [
                each.assistant_id for each in everything if each.assistant_id.startswith(readable)
            ]
            assert [each.assistant_id for each in listing(limit=None)] == own
    assert {run.assistant_id.partition("#")[0] for run in runs} == set(past.NAMES)


def test_everyday_calls_and_a_small_ledger_do_without_sqlite(root, tmp_path):
    large = Pactive(root)
    lift_limits(large)
    large.tasks.schedule("x" * 100_000, "1h")
    program = """
import sys
from pactive_core import Pactive
large, small = Pactive(sys.argv[1]), Pactive(sys.argv[2])
for p in large, small:
    p.tasks.schedule("x", "now"), p.tick(), p.tasks.list()
assert not any("ledger.index" in name for name in sys.modules)
assert small.runs.list() and "sqlite3" not in sys.modules
"""
    command = [sys.executable, "-c", program, root, tmp_path / "small"]
    subprocess.run(command, check=True, timeout=PATIENCE)
