"""Format 2's checksums, and the step to it from format 1."""

import json
import shutil

import pytest

from faults.kept import Obliging, all_kept, opened, shown_by
from pactive_core import LedgerDamaged, Pactive
from pactive_core.testing import ManualClock
from support import release
from support.agents import with_recorder
from support.histories import append, files_in, lay_out, lines_of, prompts
from support.ledger import events, sealed, unsealed

FORMAT_1 = all_kept()[0]


@pytest.fixture
def old(root):
    """A state root of format 1."""
    return opened(shutil.copytree(FORMAT_1.folder, root), ManualClock(FORMAT_1.end), Obliging())


def ledger_of(root):
    return (root / "ledger.jsonl").read_bytes()


def test_each_line_ends_in_the_crcs_of_the_file_so_far(rich):
    assert rich.ledger == sealed(rich.ledger) != unsealed(rich.ledger)
    assert all(list(json.loads(line))[-1] == "crc" for line in rich.lines)


def test_a_changed_digit_is_never_sent_and_the_repair_names_its_line(root, clock):
    p, agent = with_recorder(root, clock)
    p.tasks.schedule("Delete what is older than 90 days", "1h")
    p.tasks.schedule("Report", "1h")
    number = events(root, "scheduled")[0]["seq"]
    (root / "ledger.jsonl").write_bytes(ledger_of(root).replace(b"90 days", b"10 days"))
    clock.advance("1h")
    fresh = Pactive(root, clock=clock)

    with pytest.raises(LedgerDamaged, match=f"^line {number} of .*checksum"):
        fresh.tick()
    assert [fault.line for fault in p.ledger.verify().findings] == [number]
    assert [fault.line for fault in p.ledger.repair(confirm=True).dropped] == [number]
    assert not agent.received
    assert "10 days" not in ledger_of(root).decode()


def test_a_changed_line_behind_the_snapshot_is_not_sent_by_a_retry(p, root, clock):
    p.tasks.schedule("Delete what is older than 90 days", "now")
    run = p.outbox.answer(p.outbox.take().id, "done")
    for _ in range(2):
        p.tasks.schedule("x" * 70_000, "1d")
    (root / "ledger.jsonl").write_bytes(ledger_of(root).replace(b"90 days", b"10 days"))

    with pytest.raises(LedgerDamaged, match="checksum"):
        Pactive(root, clock=clock).runs.retry(run)


def test_a_line_whose_checksum_was_taken_off_is_refused(p, root, clock):
    p.tasks.schedule("first", "1h")
    *earlier, last = lines_of(root)
    lay_out(root, b"".join([*earlier, unsealed(last)]))

    with pytest.raises(LedgerDamaged, match=r"^line 3 of .*does not end in a checksum"):
        Pactive(root, clock=clock).tasks.list()


def test_a_line_from_another_ledger_is_refused_though_its_number_fits(p, root, clock, tmp_path):
    p.tasks.schedule("ours", "1h")
    other = Pactive(tmp_path / "other", clock=clock)
    other.tasks.schedule("theirs", "1h")
    other.pause()
    append(root, lines_of(tmp_path / "other")[-1])

    with pytest.raises(LedgerDamaged, match=r"^line 4 of .*after another line"):
        p.tasks.list()


def test_a_ledger_saved_with_crlf_is_repaired_whole(p, root):
    p.tasks.schedule("first", "1h")
    (root / "ledger.jsonl").write_bytes(ledger_of(root).replace(b"\n", b"\r\n"))

    assert p.ledger.repair(confirm=True).dropped == ()
    assert prompts(p) == ["first"]


def test_reading_a_ledger_of_format_1_leaves_it_as_it_is(old, root):
    shown_by(old)

    assert ledger_of(root) == FORMAT_1.ledger


def test_the_first_change_gives_each_old_line_a_checksum_and_keeps_all_else(old, root):
    before = shown_by(old)

    old.config.set("policy.hourlyLimit", 3, confirm=True)
    old.config.unset("policy.hourlyLimit", confirm=True)

    assert ledger_of(root).startswith(sealed(FORMAT_1.ledger.replace(b'"format":1', b'"format":2')))
    assert old.ledger.verify().findings == ()
    assert shown_by(old)["runs"] == before["runs"]
    mark = json.loads((root / "mark").read_bytes())
    assert json.loads(ledger_of(root)[mark["offset"] :].split(b"\n")[0])["seq"] == mark["seq"]


def test_a_torn_line_of_format_1_is_set_aside_whole(old, root):
    append(root, b'{"type":"clai')

    old.pause()

    assert [each.read_bytes() for each in root.glob("torn-*")] == [b'{"type":"clai']
    assert old.ledger.verify().findings == ()


def test_a_damaged_ledger_of_format_1_gets_no_checksums(root, clock):
    lay_out(root, FORMAT_1.ledger.replace(b'"seq":9,', b'"seq":9;'))
    before = files_in(root)

    with pytest.raises(LedgerDamaged, match=r"^line 9 of"):
        Pactive(root, clock=clock).pause()
    assert files_in(root) == before


def test_a_ledger_that_is_a_link_stays_one(old, root, tmp_path):
    (root / "ledger.jsonl").rename(tmp_path / "elsewhere")
    (root / "ledger.jsonl").symlink_to(tmp_path / "elsewhere")

    old.pause()

    assert (root / "ledger.jsonl").is_symlink()
    assert events(root)[0]["format"] == 2


def test_the_release_of_format_1_refuses_the_result_by_name(old, root, tmp_path):
    checkout = release.check_out(tmp_path)
    old.pause()
    before = files_in(root)

    done = release.run_on(checkout, "-m", "pactive_cli", "tasks", PACTIVE_STATE_DIR=str(root))

    assert done.returncode == 1
    assert "format 2, and this pactive reads pactive/1 format 1" in done.stderr
    assert "repair" not in done.stderr
    assert files_in(root) == before


@pytest.mark.usefixtures("eager_snapshots")
def test_damage_that_verify_found_is_named_by_its_subject_and_stops_later_commands(root, clock):
    with Pactive(root, clock=clock) as p:
        p.config.set("policy.dailyCostLimit", 2.5, confirm=True)
        for _ in range(100):  # So that commands start from a snapshot, past that line.
            p.tasks.schedule("x " * 1000, "1h")
    with open(root / "ledger.jsonl", "r+b") as file:
        file.seek(file.read().index(b'"value":2.5'))
        file.write(b'"value":3.5')
    assert Pactive(root, clock=clock).config.get("policy.dailyCostLimit").value == 2.5

    (fault,) = Pactive(root, clock=clock).ledger.verify().findings

    assert fault.detail.endswith("(it seems to be: configSet policy.dailyCostLimit)")
    with pytest.raises(LedgerDamaged, match=f"line {fault.line}"):
        Pactive(root, clock=clock).tasks.list()
