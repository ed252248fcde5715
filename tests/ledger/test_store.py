import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from pactive_core import LedgerError, Pactive, PactiveError
from pactive_core.ledger import posix
from support.agents import program, with_recorder
from support.histories import append, files_in, lay_out, lines_of, prompts, shown
from support.ledger import events

TORN = [
    b'{"type":"sched',
    '{"type":"scheduled","prompt":"提醒'.encode()[:-1],
    b'{"type":"sched' + b"\0" * 4096,
    b"\0" * 200_000,
    b'{"type":"paused","seq":4,"at":"2027-01-01T00:00:00Z"}',
]
TORN_IDS = ["cut", "inside a character", "then zeros", "only zeros", "all but the LF"]


@pytest.mark.parametrize("torn", TORN, ids=TORN_IDS)
def test_readers_ignore_a_torn_line_and_the_next_writer_sets_it_aside(p, root, clock, torn):
    p.tasks.schedule("first", "1h")
    before = shown(p)
    append(root, torn)
    files = files_in(root)

    assert shown(p) == shown(Pactive(root, clock=clock)) == before
    assert len(list(p.ledger.events())) == 3
    with pytest.raises(PactiveError):
        p.tasks.schedule("refused", "yesterday")
    assert files_in(root) == files

    p.tasks.schedule("second", "1h")
    [note] = events(root, "setAside")
    assert (root / note["file"]).read_bytes() == torn
    assert prompts(Pactive(root, clock=clock)) == ["first", "second"]
    assert (p.ledger.verify().ok, p.ledger.verify().torn_bytes) == (True, 0)


def test_a_first_line_torn_at_any_byte_is_an_empty_state(rich, root, clock, unsynced):
    for size in range(len(rich.lines[0])):
        p = Pactive(lay_out(root, rich.lines[0][:size] + b"\0" * (size % 2)), clock=clock)

        assert prompts(p) == []
        p.tasks.schedule("x", "1h")
        assert p.ledger.verify().ok


def test_the_command_that_sets_a_torn_line_aside_says_so(p, cli, root):
    p.tasks.schedule("first", "1h")
    append(root, b'{"ty')

    said = cli("schedule", "second", "--when", "1h").stderr

    assert events(root, "setAside")[0]["file"] in said


@pytest.mark.parametrize(
    "read",
    [
        shown,
        lambda p: (p.status(), p.doctor(), p.next_wake(), p.when("every 1h"), p.outbox.list()),
        lambda p: (list(p.ledger.events()), p.ledger.verify(), p.ledger.repair(confirm=True)),
        lambda p: p.tick(dry_run=True),
    ],
)
def test_a_read_changes_nothing_but_the_snapshot(p, root, clock, read, eager_snapshots):
    read(p)
    assert not root.exists()

    p.tasks.schedule("x", "now")
    files = files_in(lay_out(root, b"".join(lines_of(root))))
    read(Pactive(root, clock=clock))
    (root / "cache" / "snapshot").unlink(missing_ok=True)
    assert files_in(root) == files


@pytest.mark.parametrize(
    "refused",
    [
        lambda p: p.assistants.add("ops"),
        lambda p: p.assistants.add("a#b", confirm=True),
        lambda p: p.assistants.bind("default", command="cat"),
        lambda p: p.config.set("no.such.key", 1, confirm=True),
        lambda p: p.tasks.schedule("x", "every 0s"),
        lambda p: p.tasks.schedule("x", "now", assistant="nobody"),
        lambda p: p.tasks.cancel("t-nothing"),
        lambda p: p.tasks.run("t-nothing"),
        lambda p: p.runs.retry("r-nothing"),
        lambda p: p.outbox.answer("r-nothing", "x" * 100_000),
        lambda p: p.tick("nobody"),
    ],
)
def test_a_refusal_creates_nothing(p, root, refused):
    with pytest.raises(PactiveError):
        refused(p)
    assert not root.exists()


def test_a_refusal_halfway_through_a_decision_leaves_no_trace_in_memory(p):
    p.assistants.add("ops", confirm=True)
    with pytest.raises(PactiveError):
        p.tasks.schedule("this would have made `default`", "every 0s")

    assert [assistant.name for assistant in p.assistants.list()] == ["ops"]
    p.tasks.schedule("x", "1h")
    assert p.ledger.verify().ok


def test_folders_are_0700_and_files_0600_whatever_the_umask(p, root, eager_snapshots):
    umask = os.umask(0)
    try:
        p.assistants.bind("default", command="cat", confirm=True)
        append(root, b"{")
        p.tasks.schedule("long " * 20_000, "now")
        p.tick()
        append(root, b"rubbish\n")
        p.ledger.repair(confirm=True)
    finally:
        os.umask(umask)

    paths = [root, *root.rglob("*")]
    assert {"answers", "snapshot", "hint", "mark", "last-tick"} <= {path.name for path in paths}
    assert {(path.is_dir(), path.stat().st_mode & 0o777) for path in paths} == {
        (True, 0o700),
        (False, 0o600),
    }


def test_a_month_of_empty_ticks_grows_nothing_but_moves_the_stamp(p, root, clock):
    p.tasks.schedule("x", "60d")
    lines = lines_of(root)
    for _ in range(60):
        clock.advance("12h")
        assert p.tick().events == p.tick("default").events == ()
        assert p.status().last_tick_at == clock.now

    assert lines_of(root) == lines


@pytest.mark.parametrize(
    ("key", "value"), [("policy.hourlyLimit", 0), ("policy.quietHours", "22:00-07:00")]
)
def test_a_month_of_waiting_does_not_grow_the_ledger(p, root, clock, key, value):
    p.config.set(key, value, confirm=True)
    p.tasks.schedule("x", "every 1h")
    sizes = []
    for _ in range(150):
        clock.advance("5h")
        p.tick()
        sizes.append(len(lines_of(root)))

    assert sizes[10] == sizes[-1] <= 7


def test_a_library_user_and_the_command_write_in_turn(cli, root):
    p = Pactive(root)
    for turn in range(2):
        p.tasks.schedule(f"library {turn}", "1h")
        cli("schedule", f"command {turn}", "--when", "1h")

    expected = ["library 0", "command 0", "library 1", "command 1"]
    assert prompts(p) == [task["prompt"] for task in cli.json("tasks")] == expected


def test_threads_that_race_to_begin_a_ledger_lose_nothing(p, root, clock):
    users = [p, p, Pactive(root, clock=clock), Pactive(root, clock=clock)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: users[n % 4].tasks.schedule(str(n), "1h"), range(40)))

    assert sorted(map(int, prompts(p))) == list(range(40))
    assert len(events(root, "created")) == len(events(root, "assistantAdded")) == 1


def test_a_claim_and_its_mark_are_synced_before_anything_is_sent(root, clock, monkeypatch):
    synced, at_sending = [], []
    p, _ = with_recorder(root, clock, reply=lambda _: at_sending.extend(synced) or [])
    p.tasks.schedule("x", "now")
    monkeypatch.setattr(posix, "sync", lambda fd: synced.append(os.fstat(fd)))
    p.tick()

    def last_size(path):
        return [stat.st_size for stat in at_sending if stat.st_ino == path.stat().st_ino][-1]

    up_to_the_claim = lines_of(root)[: events(root, "claimed")[0]["seq"]]
    assert last_size(root / "ledger.jsonl") == len(b"".join(up_to_the_claim))
    assert last_size(root / "mark") == (root / "mark").stat().st_size


def test_a_new_ledger_is_synced_with_its_folder(p, root, monkeypatch):
    synced = set()
    monkeypatch.setattr(posix, "sync", lambda fd: synced.add(os.fstat(fd).st_ino))
    p.tasks.schedule("x", "1h")

    assert synced >= {path.stat().st_ino for path in (root / "ledger.jsonl", root, root.parent)}


ON_A_FULL_DISK = """
    import os, resource, sys
    from pactive_core import Answer, LedgerError, Pactive, Target

    class Agent(Target):
        def deliver(self, handover):
            print("sent", flush=True)
            return [Answer("done")]

    p = Pactive(sys.argv[1], adapters={"agent": Agent()})
    p.assistants.bind("default", adapter="agent", confirm=True)
    p.config.set("policy.hourlyLimit", 0, confirm=True)
    p.tasks.schedule("x", "now")
    p.tick()
    p.config.unset("policy.hourlyLimit", confirm=True)
    ledger = os.path.join(sys.argv[1], "ledger.jsonl")
    before = open(ledger, "rb").read()
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (0, 1, 60):
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + room, usual[1]))
        for call in (p.tick, lambda: p.tasks.schedule("lost", "now")):
            try:
                call()
            except LedgerError as error:
                print("cannot write" in error.cause, open(ledger, "rb").read() == before)
    resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    print(len(p.tasks.list()), p.runs.list()[0].state)
    p.tick()
"""


def test_an_append_that_really_fails_changes_nothing_and_hands_nothing_over(root, tmp_path):
    python, _, script = program(tmp_path, ON_A_FULL_DISK)

    done = subprocess.run([python, script, root], capture_output=True, text=True, timeout=60)

    assert done.stdout.splitlines() == [*["True True"] * 6, "1 waiting", "sent"], done.stderr
    assert Pactive(root).ledger.verify().ok


@pytest.mark.parametrize("failing", range(3), ids=["ledger", "mark", "folder"])
def test_a_claim_whose_sync_fails_is_not_handed_out_and_can_be_made_again(
    p, root, monkeypatch, failing
):
    p.tasks.schedule("x", "now")
    before, calls = lines_of(root), iter(range(100))

    def sync(fd):
        if next(calls) == failing:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(posix, "sync", sync)
    with pytest.raises(LedgerError, match="No space left"):
        p.outbox.take()

    assert lines_of(root) == before
    assert p.outbox.take().prompt.endswith("x")


def test_a_listener_hears_only_of_events_that_are_on_disk(root, clock):
    heard = []
    p = Pactive(root, clock=clock, on_event=lambda e: heard.append((e.seq, len(events(root)))))
    with suppress(PactiveError):
        p.tasks.schedule("x", "never")
    p.tasks.schedule("x", "1h")

    assert heard == [(1, 3), (2, 3), (3, 3)]
