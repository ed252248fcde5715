import os
from contextlib import closing

import pytest

from faults.database_storm import LIMITED, Storm
from faults.extent import EVERY_CASE
from support.turns import lines

pytestmark = pytest.mark.slow

SEED = int(os.environ.get("PACTIVE_TEST_SEED", "9"))


def test_three_machines_send_nothing_twice_and_lose_nothing_silently(tmp_path, postgres, database):
    with closing(Storm(tmp_path, postgres, database, SEED)) as storm:
        gentle, freeze, chance = storm.gentle_faults, storm.freeze_a_lock_holder, storm.chance
        storm.start()

        for fault in (*gentle, *chance.choices(gentle, k=100 if EVERY_CASE else 0)):
            storm.strike(fault)
        storm.calm_down()
        print(storm.judge())

        mixed = chance.choices([*gentle, *storm.kills * 3, freeze], k=100 if EVERY_CASE else 0)
        for fault in (*storm.kills, freeze, *mixed):
            storm.strike(fault)
        storm.calm_down()
        print(storm.judge())

        _require_that_the_judge_can_fail(storm)


def _require_that_the_judge_can_fail(storm):
    path = storm.folder / "received"
    received = lines(path)
    went_well = {run.id for run in storm.p.runs.list(status="ok", limit=None)}
    plain = next(
        each for each in received if each.split()[0] in went_well and "limited" not in each
    )
    limited = next(each for each in received if LIMITED[1] in each).split()[0]
    extra = [f"{limited} {LIMITED[1]} word-9999{number}" for number in range(storm.limit * 9)]
    for evidence, verdict in (
        ([*received, plain], "sent twice"),
        ([each for each in received if each != plain], "never sent"),
        ([*received, *extra], "over the limit"),
    ):
        path.write_text("".join(f"{each}\n" for each in evidence))
        with pytest.raises(AssertionError, match=verdict):
            storm.judge()
    path.write_text("".join(f"{each}\n" for each in received))
    storm.accepted.add("word-0000")
    with pytest.raises(AssertionError, match="lost without a trace"):
        storm.judge()
