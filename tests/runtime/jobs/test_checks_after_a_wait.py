"""What a run's tests found does not hold once the run has had to wait."""

import sys

from pactive_core import NotSent
from support.agents import with_recorder

PAUSES = "import sys, pactive_core; pactive_core.Pactive(sys.argv[1]).pause()"


def test_work_that_was_done_by_hand_during_a_pause_is_not_sent(root, tmp_path):
    p, agent = with_recorder(root, None)
    pause = f'env -u PACTIVE_RUN_ID "$0" -c "$1" "{root}"'
    done = ["sh", "-c", f"[ -e done ] || {{ {pause}; false; }}", sys.executable, PAUSES]
    p.tasks.schedule("publish", "now", done=done, cwd=tmp_path, confirm=True)
    p.tick()
    assert p.runs.list()[0].reason == "paused"

    (tmp_path / "done").touch()
    p.resume()
    p.tick()

    assert (agent.received, p.runs.list()[0].reason) == ([], "already-done")


def test_a_run_that_its_target_refused_is_tested_again(root, clock, tmp_path):
    p, agent = with_recorder(root, clock, reply=lambda handover: [NotSent("it is down")])
    p.tasks.schedule("publish", "now", done="test -e done", cwd=tmp_path, confirm=True)
    p.tick()

    (tmp_path / "done").touch()
    clock.advance("40s")
    p.tick()

    assert (len(agent.received), p.runs.list()[0].reason) == (1, "already-done")
