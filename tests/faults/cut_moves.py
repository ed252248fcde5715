"""Kills `ledger copy` at each of its steps, and then tries to send from both places.

Arguments: a folder to work in, the number of cases in a sample, and the way, such as
`folder-database`. A way with a database takes the URL of a server's administrator too.
"""

import itertools
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from faults.extent import sample
from faults.forking import fork, load_pactive
from faults.striking import changes_a_file
from pactive_core import LedgerGone, Pactive, WrongState
from support.agents import lift_limits

LONG = "A long answer. " * 10_000


def place(kind, folder, admin_url):
    """Return an empty folder, or a new schema in the administrator's database."""
    if kind == "folder":
        return str(folder)
    import psycopg

    schema = f"s{os.urandom(6).hex()}"
    with psycopg.connect(admin_url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
    return f"{admin_url}?options=-csearch_path%3D{schema}"


def opened(where, state_dir):
    return Pactive(state_dir, database=where) if "://" in where else Pactive(where)


def copy_until(step, old, to, counted):
    """Copy, and die before that write, sync, rename or exchange with the database."""
    steps = itertools.count()

    def on_call(frame, event, call):
        is_exchange = event == "call" and frame.f_code.co_qualname == "Connection.run"
        if (is_exchange or (event == "c_call" and changes_a_file(call))) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(on_call)
    old.ledger.copy(to, confirm=True)
    sys.setprofile(None)
    counted.write_text(str(next(steps)))


def take_all(p, received):
    with suppress(LedgerGone):
        while delivery := p.outbox.take():
            received.append(delivery.text)
            p.outbox.answer(delivery.id, "Done")


def play(folder, way, admin_url, step):
    """Return which ledgers could send after the kill."""
    origin, to = (
        place(kind, folder / side, admin_url) for side, kind in zip("ab", way, strict=True)
    )
    old = opened(origin, folder / "a")
    lift_limits(old)
    old.tasks.schedule("first", "now")
    first = old.outbox.answer(old.outbox.take().id, LONG)
    old.tasks.schedule("before", "now")

    child = fork(lambda: copy_until(step, old, to, folder / "steps"))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL), f"the copy ended with {code}"

    new, from_old, from_new, expected = opened(to, folder / "a"), [], [], ["before"]
    with suppress(LedgerGone):
        old.resume()
        old.tasks.schedule("between", "now")
        expected.append("between")
    take_all(new, from_new)
    take_all(old, from_old)
    assert not (from_old and from_new), "both have sent"
    senders = "old" if from_old else "new" if from_new else "neither"

    assert old.ledger.copy(to, confirm=True).copied
    new.tasks.schedule("after", "now")
    take_all(new, from_new)
    with suppress(LedgerGone, WrongState):
        old.resume()
    take_all(old, from_old)
    assert sorted(from_old + from_new) == sorted([*expected, "after"])
    assert {run.status for run in new.runs.list()} == {"ok"}
    assert len(new.runs.list()) == len(expected) + 2
    assert new.runs.get(first.id).answer == LONG
    assert new.ledger.verify().findings == old.ledger.verify().findings == ()
    old.close()
    new.close()
    return senders


def main(folder, size, way, admin_url=None):
    load_pactive()
    kinds, whole = way.split("-"), Path(folder, "whole")
    assert play(whole, kinds, admin_url, None) == "new"
    steps = int((whole / "steps").read_text())
    senders = []
    for step in sample(range(steps), int(size), seed=way):
        try:
            senders.append(play(Path(folder, str(step)), kinds, admin_url, step))
        except BaseException as fault:
            fault.add_note(f"at step {step} of {way}")
            raise
    counts = {each: senders.count(each) for each in ("old", "neither", "new")}
    print(f"{way}: killed at {len(senders)} of {steps} steps, after which these sent: {counts}")


if __name__ == "__main__":
    main(*sys.argv[1:])
