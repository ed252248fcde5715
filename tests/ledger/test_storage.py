"""What every `Storage` promises, on the file and on PostgreSQL."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime

import pytest

from pactive_core.errors import WrongState
from pactive_core.ledger.opening import open_storage
from pactive_core.ledger.posix import wait_until
from pactive_core.ledger.root import NO_LEDGER
from pactive_core.ledger.storage import LogReplaced

LINES = b"".join(b"line %d %s\n" % (n, b"x" * (n % 700)) for n in range(4000))


@pytest.fixture(params=["file", pytest.param("postgres", marks=pytest.mark.slow)])
def another(request, root):
    """Opens the same storage again, as another process would."""
    url = request.getfixturevalue("database") if request.param == "postgres" else None
    return lambda: open_storage(root, url)


@pytest.fixture
def storage(another):
    with closing(another()) as opened:
        yield opened


def add(storage, lines, watermark=None):
    with storage.lock():
        with storage.open_log() as log:
            end = log.size
        return storage.append(lines, end, watermark, None)


def content(storage):
    with storage.open_log() as log:
        return log.read(0, log.size)


def test_before_the_first_write_everything_reads_as_empty(storage):
    with storage.open_log() as log:
        assert (log.size, log.version, log.read(0, 10)) == (0, NO_LEDGER, b"")
    assert storage.read_watermark() is None
    assert storage.read_file("answers/none") is None
    assert (storage.file_names(), storage.live_workers(), storage.machines()) == ([], set(), [])
    assert not storage.identity.origin().is_original
    assert (storage.has_long_writer(), storage.has_daemon()) == (False, False)


def test_another_process_reads_what_was_appended_with_its_watermark_and_version(storage, another):
    first = add(storage, b"one\n", b"mark")
    second = add(storage, b"\0\xff two\n")

    with (other := another()).open_log() as log:
        assert (log.read(0, 99), log.version) == (b"one\n\0\xff two\n", second)
    assert first != second
    assert other.read_watermark().strip() == b"mark"


def test_any_range_of_the_log_can_be_read(storage, another):
    for start, end in ((0, 10), (10, 20_000), (20_000, 20_001), (20_001, len(LINES))):
        add(storage, LINES[start:end])

    with another().open_log() as log:
        for start in (0, 9, 10, 7999, 8010, 20_000, 131_071, 900_000, len(LINES) - 1, len(LINES)):
            for size in (0, 1, 8000, 300_000):
                assert log.read(start, size) == LINES[start : start + size]
        assert b"".join(log.blocks(0)) == LINES


def test_a_torn_line_is_set_aside_by_the_next_append(storage):
    add(storage, b"one\ntw")
    add(storage, b"o is torn")

    with storage.lock():
        storage.append(b"three\n", 4, None, "torn-1")

    assert content(storage) == b"one\nthree\n"
    assert (storage.file_names(), storage.read_file("torn-1")) == (["torn-1"], b"two is torn")


def test_the_log_is_replaced_by_blocks_that_are_made_from_it(storage, another):
    before = add(storage, LINES)

    with storage.lock(), storage.open_log() as log:
        storage.replace_log((block.upper() for block in log.blocks(0)), "ledger-1.damaged")

    assert content(another()) == content(storage) == LINES.upper()
    assert storage.read_file("ledger-1.damaged") == LINES
    with storage.open_log() as log:
        assert log.version != before


def test_a_replacement_that_fails_leaves_the_log_as_it_was(storage):
    def blocks():
        yield LINES
        raise ZeroDivisionError

    add(storage, b"one\n")
    with storage.lock():
        with pytest.raises(ZeroDivisionError):
            storage.replace_log(blocks(), None)
        storage.append(b"two\n", 4, None, None)

    assert content(storage) == b"one\ntwo\n"


def test_an_open_log_never_gives_bytes_of_the_one_that_replaced_it(storage, another):
    add(storage, LINES)
    read = None

    with another().open_log() as log:
        with storage.lock():
            storage.replace_log([LINES.upper()], None)
        with suppress(LogReplaced):
            read = log.read(500_000, 100)

    assert read in (None, LINES[500_000:500_100])


def test_the_lock_outlasts_an_append_and_keeps_all_others_out(storage, another):
    with storage.lock():
        storage.append(b"one\n", 0, None, None)
        assert another().try_lock() is None
        assert storage.try_lock() is None
        assert content(another()) == b"one\n"

    with another().lock():
        assert storage.try_lock() is None


def test_writers_that_start_at_once_take_turns(storage, another):
    start = threading.Barrier(6)

    def write(number):
        own = storage if number % 2 else another()
        start.wait()
        for _ in range(5):
            add(own, b"%d\n" % number)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(6)))

    assert sorted(content(storage).split()) == sorted([b"%d" % n for n in range(6)] * 5)


def test_long_work_shows_to_others_while_it_has_the_lock(storage, another):
    other = another()
    with storage.lock():
        assert not other.has_long_writer()
        storage.renew_lock()
        assert other.has_long_writer()

    assert wait_until(lambda: not other.has_long_writer(), 60)


def test_files_are_stored_replaced_listed_and_removed(storage, another):
    storage.save_file("artifacts/b", b"old")
    storage.save_file("artifacts/b", LINES)
    storage.save_file("artifacts/empty", b"")
    storage.save_answer("answers/a.txt", "é".encode())

    other = another()
    assert other.file_names() == ["answers/a.txt", "artifacts/b", "artifacts/empty"]
    assert (other.read_file("artifacts/b"), other.read_file("artifacts/empty")) == (LINES, b"")
    assert other.read_answer("answers/a.txt") == "é"
    other.remove_file("artifacts/b")
    other.remove_file("artifacts/b")
    assert storage.read_file("artifacts/b") is None


def test_the_identity_counts_from_renew_until_detach_and_knows_the_last_send(storage, another):
    with storage.lock():
        storage.identity.renew(0)
        storage.identity.note_send(7, ["task_early"])
    assert another().identity.origin() == (True, 7)
    assert another().identity.sent_early() == {"task_early"}

    with storage.lock():
        storage.identity.detach()
    assert not another().identity.origin().is_original

    with storage.lock():
        storage.identity.renew(0)
    assert another().identity.origin() == (True, 0)


def test_a_watch_wakes_for_any_write_since_its_mark_and_for_nothing_else(storage, another):
    add(storage, b"one\n")
    with closing(storage.watch()) as watch, ThreadPoolExecutor(1) as pool:
        watch.mark()
        waiting = pool.submit(watch.wait, 120)
        assert not wait_until(waiting.done, 0.1)
        add(another(), b"two\n")
        assert waiting.result(60) == []

        watch.mark()
        add(storage, b"three\n")
        assert pool.submit(watch.wait, 120).result(60) == []


def test_a_watch_ends_at_its_timeout_or_at_a_readable_descriptor(storage):
    reader, writer = os.pipe()
    with closing(storage.watch()) as watch, open(reader), open(writer, "wb", 0) as pipe:
        watch.mark()
        assert watch.wait(0.01, [reader]) == []
        pipe.write(b"!")
        assert watch.wait(120, [reader]) == [reader]


def test_a_worker_is_live_until_it_is_released(storage, another):
    first, second = storage.hold_worker("first"), storage.hold_worker("second")
    assert another().live_workers() == {"first", "second"}

    first.release()
    assert another().live_workers() == {"second"}
    second.release()
    assert another().live_workers() == set()


def test_a_named_lock_shows_its_content_while_it_is_held(storage, another):
    with storage.lock():
        held = storage.hold("work")
    held.write(b"so far")

    other = another()
    assert (other.is_held("work"), other.read_lock("work")) == (True, b"so far")
    held.release()
    assert (other.is_held("work"), other.lock_names()) == (False, [])


def test_a_machine_has_one_daemon(storage, another):
    with storage.lock_daemon():
        assert another().has_daemon()
        with pytest.raises(WrongState):
            another().lock_daemon()
    assert not another().has_daemon()


def test_the_clock_is_in_utc_and_goes_on(storage):
    before, now = datetime.now(UTC), storage.now()

    assert now.utcoffset().total_seconds() == 0
    assert before <= now < storage.now() <= datetime.now(UTC)


def test_a_closed_storage_opens_again(storage):
    add(storage, b"one\n")
    storage.close()

    assert content(storage) == b"one\n"
