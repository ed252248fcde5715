"""A long replay is done once, shows its progress, and holds up no one who cannot wait."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pactive_core import LedgerBusy, LedgerError, Pactive
from pactive_core.features.wiring import SCHEMA
from pactive_core.ledger import checksum, progress, projection, replay_lock, storage
from pactive_core.ledger.files import file_storage
from pactive_core.ledger.files.file_storage import FileStorage
from pactive_core.ledger.integrity import rewrite
from pactive_core.ledger.root import Root
from support.histories import append, files_in
from support.ledger import unsealed, wait_for

pytestmark = pytest.mark.usefixtures("unsynced", "eager_snapshots")

TASKS = 60


@pytest.fixture
def ledger(root, clock, monkeypatch):
    """A ledger that counts as long, and has no caches."""
    p = Pactive(root, clock=clock)
    p.tasks.schedule("hunter2", "1h")
    for _ in range(TASKS):
        p.tasks.cancel(p.tasks.schedule("x" * 500, "1h"))
    shutil.rmtree(root / "cache")
    monkeypatch.setattr(projection, "LONG_BYTES", 4096)
    monkeypatch.setattr(storage, "_BLOCK_BYTES", 1024)
    return root / "ledger.jsonl"


class Folds(list):
    """The blocks that were replayed. `before` is called ahead of each."""

    def before(self):
        pass

    @property
    def size(self):
        return sum(map(len, self))


@pytest.fixture
def folds(monkeypatch):
    seen, fold = Folds(), projection.Projection._fold

    def watched(self, block):
        seen.before()
        fold(self, block)
        seen.append(block)

    monkeypatch.setattr(projection.Projection, "_fold", watched)
    return seen


@pytest.fixture
def prompts(root, clock):
    return lambda: [task.prompt for task in Pactive(root, clock=clock).tasks.list()]


def test_a_reader_keeps_its_replay_for_the_next(ledger, folds, prompts):
    assert prompts() == prompts() == ["hunter2"]
    # The last few lines may not be worth another snapshot.
    assert 0 <= folds.size - ledger.stat().st_size < 1024


def test_a_reader_leaves_nothing_in_another_users_root(root, ledger, prompts, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: ledger.stat().st_uid + 1)
    assert prompts() == ["hunter2"]
    assert not (root / "cache").exists()


def test_a_replay_that_was_cut_short_is_taken_up_where_it_got_to(ledger, folds, prompts):
    size = ledger.stat().st_size

    def interrupt():
        if folds.size > size * 0.9:
            raise KeyboardInterrupt

    folds.before = interrupt
    with pytest.raises(KeyboardInterrupt):
        prompts()
    del folds.before, folds[:]

    assert prompts() == ["hunter2"]
    assert 0 < folds.size < size / 2


def test_of_those_who_race_one_replays(ledger, folds, prompts):
    folds.before = lambda: time.sleep(0.001)
    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(lambda _: prompts(), range(4))] == [["hunter2"]] * 4
    assert folds.size < 1.5 * ledger.stat().st_size


def test_a_frozen_replay_holds_no_one_up(root, ledger, prompts):
    frozen = replay_lock.ReplayLock(Root(root))
    frozen.wait(None)
    assert replay_lock.is_under_way(Root(root))
    os.utime(root / "cache" / "replay.lock", (0, 0))

    assert not replay_lock.is_under_way(Root(root))
    assert prompts() == ["hunter2"]
    frozen.close()


def test_no_snapshot_of_a_log_that_was_replaced_is_saved(root, ledger, folds, prompts):
    def erase():
        del folds.before
        with (files := FileStorage(Root(root))).lock():
            lines = checksum.strip(ledger.read_bytes()).replace(b"hunter2", b"erased")
            rewrite.replace_log(files, SCHEMA, [lines])

    folds.before = erase
    prompts()

    assert not any(b"hunter2" in content for content in files_in(root).values())
    assert prompts() == ["erased"]


def test_long_work_reports_how_far_it_is(root, clock, ledger, monkeypatch):
    shown, reached = {}, progress.Work.reached

    def watched(work, done):
        reached(work, done)
        shown.setdefault(progress.current().doing, []).append(work.fraction)

    monkeypatch.setattr(progress.Work, "reached", watched)
    ledger.write_bytes(unsealed(ledger.read_bytes()).replace(b'"format":2', b'"format":1'))
    (p := Pactive(root, clock=clock)).prepare()
    append(root, b"garbage\n")
    p.ledger.repair(confirm=True)

    for doing in ("rebuilding the state", "upgrading the ledger", "repairing the ledger"):
        assert shown[doing][0] < 0.1 < 0.9 < shown[doing][-1] <= 1
    assert "checking every line" in shown
    assert progress.current() is None


def test_a_writer_waits_for_as_long_as_a_rewrite_makes_progress(root, clock, monkeypatch):
    monkeypatch.setattr(file_storage, "LOCK_WAIT_SECONDS", 0.1)
    monkeypatch.setattr(progress, "_RENEWAL_SECONDS", 0)
    (p := Pactive(root, clock=clock)).pause()
    files = FileStorage(Root(root))
    with ThreadPoolExecutor(1) as pool, files.lock(), progress.Work(files, "", 40) as work:
        writer = pool.submit(p.resume)
        for done in range(40):
            work.reached(done)
            time.sleep(0.01)
        assert not writer.done()
        assert not p.prepare(wait=False)
        assert isinstance(writer.exception(), LedgerBusy)


def test_one_who_cannot_wait_is_told_why_the_background_process_failed(root, ledger):
    ledger.write_bytes(ledger.read_bytes().replace(b"hunter2", b"hunter3"))
    assert not Pactive(root).prepare(wait=False)
    wait_for((root / "cache" / "failure").exists)
    with pytest.raises(LedgerError, match=r"line \d"):
        Pactive(root).prepare(wait=False)
