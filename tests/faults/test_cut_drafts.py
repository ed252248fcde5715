"""A process that dies at any byte of a new ledger, in an erasure or the step from format 1."""

import shutil

import pytest

from faults.extent import sample
from pactive_core import Pactive
from pactive_core.ledger import posix
from support.agents import Recorder, with_recorder
from support.histories import as_format_1, as_original, holding
from support.ledger import events

SECRET = "hushed-up"


class Death(BaseException):
    pass


def erase(p):
    p.ledger.erase(text=SECRET, confirm=True)


def write(p):
    p.memory.nothing_to_save()


def dies_after(size, write_synced):
    def cut_short(path, blocks):
        if not path.endswith("ledger.new"):
            return write_synced(path, blocks)
        draft = b"".join(blocks)
        write_synced(path, [draft[:size]])
        raise Death(len(draft))

    return cut_short


@pytest.mark.parametrize("work", [erase, write])
def test_a_draft_cut_at_any_byte_costs_nothing(tmp_path, clock, monkeypatch, work):
    monkeypatch.setattr(posix, "sync", lambda fd: None)
    start, root = tmp_path / "start", tmp_path / "state"
    p, _ = with_recorder(start, clock)
    p.tasks.schedule(f"Sent with {SECRET}", "now")
    p.tick()
    p.tasks.schedule("Still to come", "1h")
    clock.advance("1h")
    before = events(start)

    def cut_at(size):
        shutil.rmtree(root, ignore_errors=True)
        as_original(shutil.copytree(start, root))
        if work is write:
            as_format_1(root)
        with monkeypatch.context() as patch:
            patch.setattr(posix, "write_synced", dies_after(size, posix.write_synced))
            with pytest.raises(Death) as death:
                work(Pactive(root, clock=clock))
        return death.value.args[0]

    whole = cut_at(0)
    for size in (sizes := {0, *sample(range(whole), 2), whole}):
        cut_at(size)
        p = Pactive(root, clock=clock, adapters={"recorder": (agent := Recorder())})
        assert events(root)[1 : len(before)] == before[1:]
        assert p.ledger.verify().ok
        assert not events(root, "erased")
        work(p)
        p.tick()
        assert agent.texts == ["Still to come"]
        assert holding(root, SECRET) == ([] if work is erase else ["ledger.jsonl"])
        assert (events(root)[0]["format"], p.ledger.verify().ok) == (2, True)
        assert not (root / "ledger.new").exists()
    print(f"{work.__name__}: cut at {len(sizes)} of {whole + 1} sizes")
